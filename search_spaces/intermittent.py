"""The search space of methods for intermittent demand."""

from dataclasses import dataclass

from search_spaces.errors import InputError
from search_spaces.settings import (
    OneOrMany,
    make_enum_validator,
    parse_choices,
    reject_unknown_settings,
    store_settings,
)

LOCAL_METHODS = ("sba", "tsb", "aggregation")
POOLED = "pooled"  # The one global method.


@reject_unknown_settings()
@dataclass(frozen=True, init=False)
class Intermittent:
    """Methods that forecast the mean of demand that is often zero.

    Parameters
    ----------
    method : str or iterable of str, default ("sba", "tsb", "aggregation")
        - "sba": Croston's method with the Syntetos-Boylan correction. It smooths the demand sizes
          and the intervals between demands.
        - "tsb": the Teunter-Syntetos-Babai method. It smooths the demand sizes and the demand
          probability, so the forecast decays when demand stops.
        - "aggregation": smooths the series at several levels of temporal aggregation.
        - "pooled": a global model that learns from all series of a panel how to weight the recent
          averages of a series. It must be the only method of its space.

    Raises
    ------
    InputError
        If a method is unknown, or "pooled" is combined with another method.

    Examples
    --------
    >>> from selection import Intermittent
    >>> Intermittent(["sba", "tsb"])
    Intermittent(method=('sba', 'tsb'))
    """

    method: tuple[str, ...]

    def __init__(self, method: OneOrMany[str] = LOCAL_METHODS) -> None:
        validate_method = make_enum_validator(*LOCAL_METHODS, POOLED)
        store_settings(self, method=parse_choices("method", method, validate_method))
        if POOLED in self.method and len(self.method) > 1:
            raise InputError(
                f"The method 'pooled' needs a space of its own; got method={self.method!r}. Write "
                "[Intermittent(), Intermittent('pooled')]."
            )
