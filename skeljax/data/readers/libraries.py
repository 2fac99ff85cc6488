"""What the readers that call a format's own library share."""

import contextlib
import warnings
from collections.abc import Iterator

from skeljax.errors import UserError


@contextlib.contextmanager
def reading_as(kind: str, extra: str = "") -> Iterator[None]:
    """Blames the file for whatever a library raises. `extra` is the one that installs it."""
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
