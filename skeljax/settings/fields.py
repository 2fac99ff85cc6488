"""How a setting is declared, so that its default, meaning and limits stand in one place."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any


def setting(
    default: Any,
    meaning: str,
    choices: Sequence[Any] = (),
    within: tuple[float, float] = (0, math.inf),
) -> Any:
    """A field of a settings dataclass. The checks, `--help` and the reference are made from it.

    Args:
        default: Its value, whose type is that of the setting.
        meaning: A full sentence for users.
        choices: The only values that it may have, if there are few.
        within: The least and the greatest value of a number, or of each number in a tuple.
    """
    about = {"meaning": meaning, "choices": choices, "within": within}
    return dataclasses.field(default=default, metadata=about)
