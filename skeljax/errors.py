"""The one exception that a user's mistake raises."""

import contextlib
import re
from collections.abc import Collection, Iterator


class UserError(ValueError):
    """Bad input. The message names the file, the place and the remedy; commands print it alone."""


@contextlib.contextmanager
def errors_at(place: object) -> Iterator[None]:
    """Puts a file's name, or another place, before the message of a user's mistake."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from error


@contextlib.contextmanager
def as_options() -> Iterator[None]:
    """The readers' remedies name settings, which commands without a config take as options."""
    try:
        yield
    except UserError as error:
        message = re.sub(
            r"(--config\.|(setting ))reading\.(\w+)",
            lambda match: f"{'option ' if match[2] else ''}--{match[3].replace('_', '-')}",
            str(error),
        )
        raise UserError(message) from error


def require_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UserError(f"There is no {what} {value!r}. Choose from {', '.join(choices)}.")
