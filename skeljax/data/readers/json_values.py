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


def numbers(rows: Any, row_shape: tuple[int, ...], name: str) -> np.ndarray:
    """A list of one or more rows of that shape, as floats. A null is NaN."""
    try:
        array = np.array(rows, float)
    except (ValueError, TypeError, OverflowError):
        array = np.empty(0)
    if array.shape[1:] != row_shape:
        raise UserError(f"each entry of {name} must be {' × '.join(map(str, row_shape))} numbers.")
    return array
