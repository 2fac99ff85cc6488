"""Named arrays from a MATLAB file."""

import io
import warnings

import numpy as np

from skeljax.errors import UserError


def load_arrays(data: bytes, names: list[str]) -> list[np.ndarray]:
    import scipy.io

    try:
        with warnings.catch_warnings(action="error"):
            content = scipy.io.loadmat(io.BytesIO(data), variable_names=names)
    except Exception as error:  # SciPy meets damage with errors of many kinds
        raise UserError(f"not a whole MATLAB file of version 7 or earlier ({error}).") from error
    if missing := [name for name in names if name not in content]:
        raise UserError(f"has no variable {missing[0]!r}.")
    return [np.asarray(content[name]) for name in names]
