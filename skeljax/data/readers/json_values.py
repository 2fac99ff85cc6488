"""JSON whose shape is checked before it is used."""

import json
from typing import Any

import numpy as np

from skeljax.errors import UserError


def json_object(data: bytes) -> dict[str, Any]:
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UserError(f"not valid JSON ({error}).") from error
    if not isinstance(content, dict):
        raise UserError(f"expected a JSON object, not a {type(content).__name__}.")
    return content


def numbers(rows: list, row_shape: tuple[int, ...], name: str) -> np.ndarray:
    """A list of one or more rows of that shape, as floats. A null is NaN."""
    if (array := _floats(rows)).shape[1:] != row_shape:
        bad = next(n for n, row in enumerate(rows, 1) if _floats(row).shape != row_shape)
        raise UserError(f"{name} {bad} is not {' × '.join(map(str, row_shape))} numbers.")
    return array


def _floats(values: Any) -> np.ndarray:
    try:
        return np.array(values, float)
    except (ValueError, TypeError, OverflowError):
        return np.empty(0)
