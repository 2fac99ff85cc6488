"""The one exception that a user's mistake raises."""


class UserError(ValueError):
    """Bad input. The message names the file, the place and the remedy; commands print it alone."""
