"""The exception that every package raises for invalid input."""


class InputError(ValueError):
    """Invalid input. The message states the rule, the offending values and how to correct them.

    Examples
    --------
    >>> from selection import InputError, Sarima
    >>> try:
    ...     Sarima(p=-1)
    ... except InputError as error:
    ...     print(error)
    p must be an integer from 0 to 200; got -1.
    """
