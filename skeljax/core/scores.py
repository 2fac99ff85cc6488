"""Class probabilities that carry their clips' ids: metrics, fusion and the score file."""

import dataclasses
import io
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from skeljax.core import files
from skeljax.errors import UserError


@dataclasses.dataclass(frozen=True)
class Scores:
    """A row of zeros is a clip in which nobody was found. It has no answer, and counts as wrong."""

    ids: np.ndarray  # str [N]
    labels: np.ndarray  # int [N]
    probabilities: Float[np.ndarray, "N classes"]
    classes: tuple[str, ...]

    def take(self, rows: np.ndarray) -> "Scores":
        return Scores(self.ids[rows], self.labels[rows], self.probabilities[rows], self.classes)

    def metrics(self) -> dict[str, Any]:
        """Accuracies from 0 to 1. Classes with no clip are left out of those by class."""
        ranking = np.argsort(-self.probabilities, axis=1, kind="stable")
        hits = (ranking[:, :5] == self.labels[:, None]) & self.probabilities.any(1, keepdims=True)
        per_class = {
            self.classes[label]: float(hits[self.labels == label, 0].mean())
            for label in np.unique(self.labels)
        }
        return {
            "top1": float(hits[:, 0].mean()),
            "top5": float(hits.any(1).mean()),
            "mean_class": float(np.mean(list(per_class.values()))),
            "per_class": per_class,
        }

    def save(self, path: Path) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, **dataclasses.asdict(dataclasses.replace(self, ids=self.ids.astype(str))))
        files.write_bytes(path, buffer.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Scores":
        try:
            with np.load(path) as stored:
                arrays = [stored[field.name] for field in dataclasses.fields(cls)]
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(
                f"{path}: not a score file, an .npz of ids, labels, probabilities and classes."
            ) from error
        ids, labels, probabilities, classes = arrays
        if not (
            ids.shape == labels.shape == (len(np.unique(ids)),)
            and probabilities.shape == (*ids.shape, *classes.shape)
            and np.isin(labels, np.arange(classes.size)).all()
        ):
            raise UserError(f"{path}: expected one row for each clip, with a label and unique id.")
        sums = probabilities.sum(1)
        if not (np.all(probabilities >= 0) and np.allclose(sums[sums != 0], 1, atol=1e-2)):
            raise UserError(f"{path}: the rows are not probabilities. Apply a softmax to logits.")
        return cls(ids.astype(str), labels.astype(int), probabilities, tuple(map(str, classes)))


def weighted_mean(probabilities: Sequence[Any], weights: Sequence[float]) -> Any:
    """Fusion itself, for NumPy or JAX arrays."""
    if len(weights) != len(probabilities):
        raise UserError(f"There are {len(weights)} weights for {len(probabilities)} runs.")
    if not (min(weights) >= 0 and 0 < sum(weights) < np.inf):
        raise UserError(f"The weights {list(weights)} must be at least zero, and not all zero.")
    return sum(p * (w / sum(weights)) for p, w in zip(probabilities, weights, strict=True))


def fuse(scores: Mapping[str, Scores], weights: Sequence[float] | None = None) -> Scores:
    """The weighted mean of the runs' probabilities, joined on clip ids."""
    ordered = {name: each.take(np.argsort(each.ids)) for name, each in scores.items()}
    first_name, first = next(iter(ordered.items()))
    for name, other in ordered.items():
        both = f"{first_name} and {name}"
        if other.classes != first.classes:
            raise UserError(f"{both} have different classes, or list them in another order.")
        if (odd := np.setxor1d(first.ids, other.ids)).size:
            raise UserError(f"{both} score different clips: {odd.size} differ, such as {odd[0]}.")
        if (odd := first.ids[first.labels != other.labels]).size:
            raise UserError(f"{both} give the clip {odd[0]} different labels.")
    parts = [each.probabilities for each in ordered.values()]
    mean = weighted_mean(parts, [1.0] * len(parts) if weights is None else weights)
    return dataclasses.replace(first, probabilities=mean)
