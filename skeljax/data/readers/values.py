"""Tells whether a joint's third value is z or a confidence."""

import numpy as np

from skeljax.errors import UserError

PIXELS = 20  # coordinates beyond this are pixels or millimetres, not metres or image fractions
MAX_CONFIDENCE = 1.25  # heat-map peaks overshoot 1 a little


def dimensions_of(values: np.ndarray, stated: int | None) -> int:
    """How many of the values on the last axis are coordinates. An evident z always counts."""
    if stated not in (None, 0, 2, 3):
        raise UserError(f"--config.reading.dimensions is 2 or 3, not {stated}.")
    if values.shape[-1] != 3:
        return min(values.shape[-1], 3)
    x, y, third = np.ascontiguousarray(np.moveaxis(values, -1, 0))
    reach = np.maximum(abs(x), abs(y))
    seen = (reach > 0) & np.isfinite(reach) & np.isfinite(third)
    if not seen.any():
        return stated or 3
    third = third[seen]
    scores = third[third != -1]  # some estimators mark lost joints so
    flags = ((scores == 0) | (scores == 1) | (scores == 2)).all()
    like_confidence = flags or (scores.min() >= 0 and scores.max() <= MAX_CONFIDENCE)
    if reach[seen].max() <= PIXELS:
        evident = None if like_confidence else 3
    elif like_confidence:
        evident = 2 if third.any() else None
    else:
        evident = 3 if abs(third).max() > PIXELS else None
    span = f"each joint's third value, from {third.min():.3g} to {third.max():.3g},"
    if (stated, evident) == (3, 2):
        raise UserError(f"{span} is a confidence, so the poses are 2-D and not 3-D.")
    if dimensions := evident or stated:
        return dimensions
    raise UserError(
        f"{span} could be a confidence or z. Say which with --config.reading.dimensions=2 (x, y, "
        "confidence) or --config.reading.dimensions=3 (x, y, z); in Python, with `dimensions`."
    )
