"""How a setting is declared and checked, so that its default, meaning and limits stand once."""

import ast
import dataclasses
import math
import typing
from collections.abc import Sequence
from typing import Any, NamedTuple

from skeljax.errors import UserError, require_choice


def setting(
    default: Any,
    meaning: str,
    choices: Sequence[Any] = (),
    within: tuple[float, float] = (0, math.inf),
) -> Any:
    """A field of a settings dataclass. The checks, `--help` and the reference are made from it.

    Args:
        default: Its value, unless a preset or the user gives another.
        meaning: A full sentence for users.
        choices: The only values that it may have, if there are few.
        within: The least and the greatest value of a number, or of each number in a tuple.
    """
    about = {"meaning": meaning, "choices": choices, "within": within}
    return dataclasses.field(default=default, metadata=about)


class Setting(NamedTuple):
    """What is known about one setting."""

    type: Any  # bool, int, float, str, or a tuple of one of them
    default: Any
    meaning: str = ""
    choices: Sequence[Any] = ()
    within: tuple[float, float] = (-math.inf, math.inf)

    def parse(self, value: Any, key: str) -> Any:
        """The checked value, from a Python value or from text as on a command line."""
        if typing.get_origin(self.type) is tuple:
            if isinstance(value, str):
                words = (word.strip(" '\"") for word in value.strip("()[]").split(","))
                value = [word for word in words if word]
            if not isinstance(value, list | tuple):
                raise UserError(f"The setting {key} takes a list, not {value!r}.")
            item = self._replace(type=typing.get_args(self.type)[0])
            return tuple(item.parse(each, key) for each in value)
        value = str(value) if self.type is str else self._number(value, key)
        if self.choices:
            require_choice(key, str(value), [str(choice) for choice in self.choices])
        return value

    def _number(self, value: Any, key: str) -> Any:
        kinds = {bool: "true or false", int: "a whole number", float: "a number"}
        if self.type not in kinds:
            raise UserError(f"The setting {key} must be a bool, int, float, str or tuple of them.")
        try:
            parsed = ast.literal_eval(str(value).capitalize())
        except (ValueError, SyntaxError):
            parsed = None
        if type(parsed) not in ((int, float) if self.type is float else (self.type,)):
            raise UserError(f"The setting {key} takes {kinds[self.type]}, not {value!r}.")
        low, high = self.within
        if not low <= parsed <= high:
            limits = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise UserError(f"The setting {key} must be {limits}, not {parsed}.")
        return self.type(parsed)


def settings_of(kind: type, prefix: str = "") -> dict[str, Setting]:
    """The settings of a dataclass, by name.

    Ours are the fields made by `setting`. In a user's class, plain fields count too.
    """
    types, ours = typing.get_type_hints(kind), kind.__module__.startswith("skeljax.")
    return {
        prefix + field.name: Setting(types[field.name], field.default, **field.metadata)
        for field in dataclasses.fields(kind)
        if field.metadata or not ours
    }
