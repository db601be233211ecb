"""The exceptions for invalid input and for a model that cannot be fitted."""

from search_spaces.errors import InputError

__all__ = ["FitError", "InputError"]


class FitError(ArithmeticError):
    """A candidate cannot be fitted to a window. The message is its leaderboard `reason`."""
