"""`register_family` and `check_family`: add a model family from outside the package."""

from collections.abc import Iterable
from typing import Any

from selection.api.contract import CHECKS, ContractCase
from selection.api.validation import Spaces
from selection.base.errors import InputError
from selection.base.formatting import format_list
from selection.models import registry
from selection.models.family import Family


def register_family(family: Family[Any, Any]) -> None:
    """Make a model family available to searches and to `load`, in this process and its workers.

    It replaces a plug-in of the same name, so a notebook's cell can run again. An installed package
    declares an entry point in the group "sweepcast.families" instead.

    Parameters
    ----------
    family : selection.extending.Family
        The family. Its names and space types are then accepted in `spaces`.

    Raises
    ------
    InputError
        If `family` is malformed, or has the name of a built-in family or of another's space type.

    Examples
    --------
    >>> from selection import register_family
    >>> register_family("theta")
    Traceback (most recent call last):
    search_spaces.errors.InputError: family must be a selection.extending.Family; got 'theta'.
    """
    registry.add_family(family)


def check_family(
    family: Family[Any, Any], spaces: Spaces = None, *, skip: str | Iterable[str] = ()
) -> None:
    """Run the checks that every built-in family passes, including that for leaked future values.

    They search 84 simulated months with gaps and regressors five times. `family` is registered
    only while they run.

    Parameters
    ----------
    family : selection.extending.Family
        The family to check.
    spaces : search space or iterable of them, optional
        The spaces of `family` to search. By default, those that its names select.
    skip : str or iterable of str, default ()
        The checks to omit, of "folds", "windows", "determinism", "leakage", "scaling",
        "intervals", "residuals", "saving", "pickling" and "report".

    Raises
    ------
    AssertionError
        At the first check that fails. The message names the check and the cause.
    InputError
        If `family` is malformed, or `spaces` or `skip` is invalid.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import numpy as np
    >>> from selection import check_family
    >>> from selection.extending import Candidate, Family, FittedModel, LocalModel, Prediction
    >>> @dataclass(frozen=True)
    ... class Median(Candidate):
    ...     family = "median"
    >>> class FittedMedian(FittedModel):
    ...     def __init__(self, candidate, window):
    ...         self.level = np.nanmedian(window.y)
    ...
    ...     def predict(self, known):
    ...         return Prediction(np.full(len(known), self.level))
    >>> family = Family(
    ...     names=("median",),
    ...     spaces=(Median,),
    ...     candidate_type=Median,
    ...     propose=lambda space, context: [space],
    ...     model=LocalModel(FittedMedian),
    ... )
    >>> check_family(family, skip="report")
    """
    skipped = {skip} if isinstance(skip, str) else set(skip)
    if unknown := skipped - CHECKS.keys():
        raise InputError(f"skip takes {', '.join(CHECKS)}; got {format_list(sorted(unknown))}.")
    with registry.use_plugins(registry.merge_plugin(registry.list_plugins(), family)):
        for case in _build_cases(family, spaces):
            for name, check in CHECKS.items():
                if name in skipped:
                    continue
                try:
                    check(case)
                except Exception as error:  # The family's own code can raise anything.
                    raise AssertionError(
                        f"The family {family.names[0]!r} failed the {name} check. "
                        f"{type(error).__name__}: {error}"
                    ) from error


def _build_cases(family: Family[Any, Any], spaces: Spaces) -> list[ContractCase]:
    """Return a case for each name of `family`, or one for `spaces` if they are given."""
    if spaces is None and family.defaults:
        return [ContractCase([name], family.names) for name in family.names]
    requested = list(spaces) if isinstance(spaces, Iterable) else [spaces]
    if not requested or not all(isinstance(space, family.spaces) for space in requested):
        names = " or ".join(space_type.__name__ for space_type in family.spaces)
        raise InputError(f"spaces must hold instances of {names}; got {spaces!r}.")
    return [ContractCase(requested, family.names)]
