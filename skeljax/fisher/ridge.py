"""A linear classifier in closed form, which leave-one-out regularises and calibrates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

PENALTIES = np.geomspace(0.01, 10, 10)  # in units of the vectors' mean squared length, centred
TEMPERATURES = np.geomspace(1, 300, 120)
USUAL = 0.3, 12.0  # the penalty and the temperature where most classes have one clip
FEW = 16  # clips, below which a class's scores are raised


class Ridge(NamedTuple):
    """softmax(vectors @ kernel + bias) gives calibrated probabilities."""

    kernel: Float[np.ndarray, "F classes"]
    bias: Float[np.ndarray, " classes"]
    penalty: float
    temperature: float  # the logits are scores that aim at 0 and 1, times this
    # The scores of some training clips, by position, had they all been left out of the fit.
    without: Callable[[np.ndarray], Float[np.ndarray, "rows classes"]]


def fit_ridge(
    vectors: Float[np.ndarray, "N F"], labels: Int[np.ndarray, " N"], classes: int
) -> Ridge:
    """Ridge regression onto one-hot labels, with an intercept that is not penalised.

    With the hat matrix H, a clip that is left out has the residual r / (1 − H_ii), so one
    eigendecomposition serves every penalty. The one with the least such squared error wins. The
    logits are then scaled for the least cross-entropy on those same held-out scores.

    Time grows with N F min(N, F), and memory with N F.

    >>> x = np.array([[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]])
    >>> ridge = fit_ridge(x, np.array([0, 0, 0, 1, 1, 1]), classes=2)
    >>> (np.array([[0.3], [0.9]]) @ ridge.kernel + ridge.bias).argmax(1).tolist()
    [0, 1]
    """
    counts, mean = np.bincount(labels, minlength=classes), vectors.mean(0)
    centred, wanted = vectors - mean, np.eye(classes, dtype=mean.dtype)[labels]
    prior = wanted.mean(0)
    basis, spread = _spectrum(centred)
    projected, squares = basis.T @ (wanted - prior), np.square(basis)
    unit = spread.sum() / len(vectors) or 1.0

    def residuals(penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Those of the fit to all clips, and of the fits that leave each one out."""
        kept = (spread / (spread + unit * penalty)).astype(basis.dtype)  # or NumPy copies it
        left = wanted - prior - basis @ (kept[:, None] * projected)
        return left, left / (1 - 1 / len(vectors) - squares @ kept)[:, None]

    # A class of few clips has small scores, even for its own: they shrink like the root.
    few = np.clip(counts, 1, FEW)
    gain = np.sqrt(np.maximum(np.median(few[counts > 0]) / few, 1)) * (counts > 0)
    judged = can_be_held_out(labels)
    penalty, temperature = USUAL
    if judged.any():
        penalty = min(PENALTIES, key=lambda each: np.square(residuals(each)[1][judged]).sum())
    left, held_out = residuals(penalty)
    if judged.any():
        temperature = _temperature((gain * (wanted - held_out))[judged], wanted[judged])

    def without(rows: np.ndarray) -> np.ndarray:
        hat = (basis[rows] * (spread / (spread + unit * penalty))) @ basis[rows].T + 1 / len(basis)
        return gain * (wanted[rows] - np.linalg.solve(np.eye(len(rows)) - hat, left[rows]))

    kernel = centred.T @ (left / (unit * penalty)).astype(centred.dtype)
    kernel, bias = ((temperature * gain * w).astype("f4") for w in (kernel, prior - mean @ kernel))
    return Ridge(kernel, bias, float(penalty), float(temperature), without)


def can_be_held_out(labels: Int[np.ndarray, " N"]) -> Bool[np.ndarray, " N"]:
    """The clips whose class has another, provided that half of the classes do."""
    counts = np.bincount(labels)
    return (counts[labels] > 1) & (2 * (counts > 1).sum() >= (counts > 0).sum())


def _spectrum(x: Float[np.ndarray, "N F"]) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvectors and eigenvalues of x xᵀ, by way of the smaller of that and xᵀ x."""
    is_wide = len(x) <= x.shape[1]
    values, vectors = np.linalg.eigh((x @ x.T if is_wide else x.T @ x).astype(float))
    real = values > 1e-7 * values.max()
    values, vectors = values[real], vectors[:, real]
    return vectors if is_wide else x @ (vectors / np.sqrt(values)).astype(x.dtype), values


def _temperature(scores: np.ndarray, wanted: np.ndarray) -> float:
    """The labels are smoothed as by Platt, so that a faultless fit stays short of certainty."""
    doubt = 1 / (len(scores) + 2)
    scores = scores - scores.max(1, keepdims=True)
    right = (scores * ((1 - doubt) * wanted + doubt / wanted.shape[1])).sum()
    return min(TEMPERATURES, key=lambda t: np.log(np.exp(t * scores).sum(1)).sum() - t * right)
