"""Class probabilities that carry their clips' ids: metrics, fusion and the score file."""

import dataclasses
import io
import math
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from skeljax.core import files, statistics
from skeljax.errors import UserError

NOBODY = -1  # the answer for a clip in which nobody was found
MOST_BYTES = 2**31  # of the arrays in a score file: a million clips of 500 classes


@dataclasses.dataclass(frozen=True)
class Scores:
    """A row of zeros is a clip in which nobody was found. It has no answer, and counts as wrong."""

    ids: np.ndarray  # str [N]
    labels: np.ndarray  # int [N]
    probabilities: Float[np.ndarray, "N classes"]
    classes: tuple[str, ...]

    def take(self, rows: np.ndarray) -> "Scores":
        return Scores(self.ids[rows], self.labels[rows], self.probabilities[rows], self.classes)

    @property
    def answers(self) -> np.ndarray:
        """Each clip's likeliest class, or `NOBODY`."""
        return np.where(self.probabilities.any(1), self.probabilities.argmax(1), NOBODY)

    @property
    def right(self) -> np.ndarray:
        return self.answers == self.labels

    def by_class(self) -> dict[str, np.ndarray]:
        """Each class's `clips`, `precision`, `recall` and `f1`. A share of no clips is NaN."""
        answers = self.answers
        clips, answered, right = (
            np.bincount(each, minlength=len(self.classes))
            for each in (self.labels, answers[answers != NOBODY], answers[self.right])
        )
        with np.errstate(invalid="ignore"):
            f1 = 2 * right / (clips + answered)
            return {
                "clips": clips,
                "precision": right / answered,
                "recall": right / clips,
                "f1": f1,
            }

    def metrics(self) -> dict[str, Any]:
        """Shares from 0 to 1. Classes with no clip are left out of those by class."""
        ranking = np.argsort(-self.probabilities, axis=1, kind="stable")
        in_top5 = (ranking[:, :5] == self.labels[:, None]).any(1) & (self.answers != NOBODY)
        right, by_class, present = self.right, self.by_class(), np.unique(self.labels)
        return {
            "top1": float(right.mean()),
            "top1_interval": statistics.interval(int(right.sum()), len(right)),
            "top5": float(in_top5.mean()),
            "mean_class": float(by_class["recall"][present].mean()),
            "mean_f1": float(by_class["f1"][present].mean()),
            "per_class": {self.classes[i]: float(by_class["recall"][i]) for i in present},
        }

    def save(self, path: Path) -> None:
        buffer = io.BytesIO()
        np.savez(buffer, **dataclasses.asdict(dataclasses.replace(self, ids=self.ids.astype(str))))
        files.write_bytes(path, buffer.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Scores":
        names = [f"{field.name}.npy" for field in dataclasses.fields(cls)]
        try:
            with zipfile.ZipFile(path) as stored:
                size = sum(_declared_bytes(stored, name) for name in names)
                if size <= MOST_BYTES:
                    arrays = [np.lib.format.read_array(stored.open(name)) for name in names]
        except (ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as e:
            raise UserError(
                f"{path}: not a score file, an .npz of ids, labels, probabilities and classes."
            ) from e
        if size > MOST_BYTES:
            raise UserError(
                f"{path}: its arrays would take over {MOST_BYTES >> 30} GiB, which is the limit "
                "for a score file. It may be damaged."
            )
        ids, labels, probabilities, classes = arrays
        if not (
            ids.shape == labels.shape == (len(np.unique(ids)) or None,)
            and classes.ndim == 1
            and {labels.dtype.kind, probabilities.dtype.kind} <= set("biuf")
            and probabilities.shape == (*ids.shape, *classes.shape)
            and np.isin(labels, np.arange(classes.size)).all()
        ):
            raise UserError(f"{path}: expected one row for each clip, with a label and unique id.")
        sums = probabilities.sum(1)
        if not (np.all(probabilities >= 0) and np.allclose(sums[sums != 0], 1, atol=1e-2)):
            raise UserError(f"{path}: the rows are not probabilities. Apply a softmax to logits.")
        return cls(ids.astype(str), labels.astype(int), probabilities, tuple(map(str, classes)))


def _declared_bytes(stored: zipfile.ZipFile, name: str) -> int:
    """What an array's header asks for, which NumPy would allocate before it read any value."""
    with stored.open(name) as file:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = read(file)
    return math.prod(max(abs(size), 1) for size in shape) * max(dtype.itemsize, 1)


def weighted_mean(probabilities: Sequence[Any], weights: Sequence[float]) -> Any:
    """Fusion itself, for NumPy or JAX arrays."""
    if len(weights) != len(probabilities):
        raise UserError(f"There are {len(weights)} weights for {len(probabilities)} runs.")
    if not (min(weights) >= 0 and 0 < sum(weights) < np.inf):
        raise UserError(f"The weights {list(weights)} must be at least zero, and not all zero.")
    return sum(p * (w / sum(weights)) for p, w in zip(probabilities, weights, strict=True))


def _joined(scores: Mapping[str, Scores]) -> list[Scores]:
    """The scores in one order of clips. They must have the same clips, labels and classes."""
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
    return list(ordered.values())


def fuse(scores: Mapping[str, Scores], weights: Sequence[float] | None = None) -> Scores:
    """The weighted mean of the runs' probabilities, joined on clip ids.

    Args:
        scores: Those of each run, by a name for messages.
        weights: One for each run. Without any, all are equal.
    """
    runs = _joined(scores)
    weights = [1.0] * len(runs) if weights is None else weights
    mean = weighted_mean([run.probabilities for run in runs], weights)
    # Where only some runs found somebody, those share the whole weight.
    answered = np.array([run.answers != NOBODY for run in runs])
    partly = ~answered.all(0) & mean.any(1)
    mean[partly] /= mean[partly].sum(1, keepdims=True)
    return dataclasses.replace(runs[0], probabilities=mean)


def compare(first: Scores, second: Scores, names: tuple[str, str]) -> statistics.Comparison:
    """A paired test of two runs on the same clips. Their `names` are for messages."""
    runs = _joined(dict(zip(names, (first, second), strict=True)))
    return statistics.paired_test(runs[0].right, runs[-1].right)


def pool(folds: Sequence[Scores]) -> Scores | None:
    """The scores of several folds as one, or None if they share a clip."""
    ids, labels, probabilities = (
        np.concatenate([getattr(fold, name) for fold in folds])
        for name in ("ids", "labels", "probabilities")
    )
    return Scores(ids, labels, probabilities, folds[0].classes) if len({*ids}) == len(ids) else None
