"""What the JSON formats share."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skeljax.data.sources import SourceFile
from skeljax.errors import UserError


def load(path: Path) -> Any:
    """A JSON file, with its keys in lower case."""
    data = SourceFile.on_disk(path, path.name).read()
    try:
        return json.loads(data, object_pairs_hook=_object)
    except RecursionError as error:
        raise UserError("is nested too deeply to be a pose file.") from error
    except ValueError as error:
        raise UserError(f"is not valid JSON ({error}).") from error


@contextlib.contextmanager
def within(place: str) -> Iterator[None]:
    """Blames a place in a document for not having the structure that the code inside assumes."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from error
    except KeyError as error:
        raise UserError(f"{place} has no {error!s:.50}.") from error
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise UserError(f"{place} is malformed ({error!s:.100}).") from error


def flat_pose(values: Any, width: int = 3) -> np.ndarray | None:
    """[x, y, confidence, x, y, confidence, ...] as a row a joint. Null is a lost value."""
    pose = np.array(values, float)
    if pose.ndim != 1 or len(pose) % width:
        raise UserError(f"expected one list with {width} numbers a joint, not {pose.size} in all.")
    return pose.reshape(-1, width) if len(pose) else None


def identity(value: Any) -> float | None:
    """A track id, which may come in a list. Estimators that do not track write -1 or nothing."""
    number = np.append(np.array(value, float), -1)[0]
    return float(number) if number >= 0 else None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("an object has the same key twice")
    return {key.lower(): value for key, value in pairs}
