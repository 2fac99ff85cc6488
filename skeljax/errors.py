"""The one exception that a user's mistake raises."""

from collections.abc import Collection


class UserError(ValueError):
    """Bad input. The message names the file, the place and the remedy; commands print it alone."""


def require_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UserError(f"There is no {what} {value!r}. Choose from {', '.join(choices)}.")
