"""Errors and warnings of the libraries that read a format for us, such as h5py and ezc3d."""

import contextlib
import warnings
from collections.abc import Iterator

from skeljax.errors import UserError


@contextlib.contextmanager
def reading_as(kind: str, extra: str = "") -> Iterator[None]:
    """Turns whatever a library raises into a `UserError`. `extra` installs that library."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # A damaged file can raise anything.
        if extra and isinstance(error, ImportError):
            raise UserError(f"{kind} needs a library: pip install 'skeljax[{extra}]'") from error
        cause = " ".join(f"{error!s:.150}".split()) or type(error).__name__
        raise UserError(f"cannot be read as {kind} ({cause}).") from error


def quietly() -> warnings.catch_warnings:
    """For a library that warns of what does not concern the joints' positions."""
    return warnings.catch_warnings(action="ignore")
