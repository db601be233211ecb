"""Exponential smoothing in state-space form, with the form chosen by AICc."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from search_spaces import Ets
from selection.base.arrays import FloatArray
from selection.base.errors import FitError, InputError
from selection.features.seasonality import get_max_history
from selection.features.window import Window
from selection.models.criteria import compute_akaike_weights
from selection.models.effort import is_long_series
from selection.models.ets.fitted import EtsFit, EtsForm, fit_form
from selection.models.family import Codec, Defaults, Family, Json, SearchContext, Tags
from selection.models.mixture import MixtureFit
from selection.models.preprocessed import add_preprocessing
from selection.models.protocol import CandidateMetadata, Forecasts, LocalModel
from selection.models.refits import backtest_separately, catch_fit_error, map_over_windows


@dataclass(frozen=True)
class EtsCandidate:
    """One form; or, on each window, the best of several by AICc or their weighted average."""

    forms: tuple[EtsForm, ...]
    is_average: bool = False

    family = "ets"
    group = "ets"


def propose_candidates(space: Ets, context: SearchContext) -> list[EtsCandidate]:
    """Return each form of `space`, and their automatic selection and average."""
    if not context.seasons and "N" not in space.season:
        raise InputError(
            "Seasonal ETS forms need a season, and this series has none. Pass season_length= "
            "(--season-length), or add season='N'."
        )
    seasons = space.season if context.seasons else ("N",)
    forms = list(itertools.starmap(EtsForm, itertools.product(space.error, space.trend, seasons)))
    # An additive error on a multiplicative season has infinite forecast variance.
    forms = [form for form in forms if (form.error, form.season) != ("A", "M")] or forms
    automatic = [
        EtsCandidate(tuple(forms), is_average) for is_average in (False, True) if len(forms) > 1
    ]
    fixed = (
        [] if automatic and context.automatic_only else [EtsCandidate((form,)) for form in forms]
    )
    return fixed + automatic


def backtest_candidates(
    candidates: Sequence[EtsCandidate], windows: Sequence[Window]
) -> list[Forecasts]:
    """Fit `candidates` on `windows[0]`, and forecast from every window."""

    def forecast_window(mixture: MixtureFit, window: Window) -> FloatArray:
        def forecast_member(member: EtsFit) -> FloatArray:
            current = member if window.refit else member.advance_to(window)
            return current.forecast_mean(window.horizon)

        means = [
            window.memoize(member, partial(forecast_member, member)) for member in mixture.members
        ]
        return mixture._weights @ np.array(means)

    return backtest_separately(
        candidates, windows, _fit_mixture, map_over_windows(forecast_window), _build_metadata
    )


def fit_candidate(candidate: EtsCandidate, window: Window) -> EtsFit | MixtureFit:
    """Fit `candidate` on `window`. Raise `FitError` if none of its forms can be fitted."""
    mixture = _fit_mixture(candidate, window)
    return mixture if candidate.is_average else mixture.members[0]


def _fit_mixture(candidate: EtsCandidate, window: Window) -> MixtureFit:
    """Fit the forms of `candidate`, and return the best one or their average as a mixture."""
    recent = window.get_recent(get_max_history(window.seasons))
    outcomes = [
        recent.memoize(form, partial(catch_fit_error, fit_form, form, recent))
        for form in candidate.forms
    ]
    fits = [outcome for outcome in outcomes if isinstance(outcome, EtsFit)]
    if not fits:
        raise FitError(outcomes[0])
    if len(fits) == 1:
        return MixtureFit((fits[0],), np.ones(1))
    aicc_values = np.array([form_fit.aicc for form_fit in fits])
    parameter_counts = np.array([form_fit.parameter_count for form_fit in fits])
    indices, weights = compute_akaike_weights(aicc_values, parameter_counts, candidate.is_average)
    return MixtureFit(tuple(fits[i] for i in indices), weights)


def _build_metadata(candidate: EtsCandidate, mixture: MixtureFit | None) -> CandidateMetadata:
    """Return the metadata of `candidate`. `mixture` is None if the fit failed."""
    if len(candidate.forms) > 1:
        name, note_prefix = (
            ("ETS average", "led by") if candidate.is_average else ("ETS by AICc", "now")
        )
        if mixture is None:
            return CandidateMetadata(name, 0, is_automatic=candidate.is_average)
        best = mixture.members[0]
        return CandidateMetadata(
            name,
            best.parameter_count + 1,
            note=f"{note_prefix} {best.name}",
            is_automatic=candidate.is_average,
        )
    if mixture is None:
        return CandidateMetadata(candidate.forms[0].name, 0)
    form_fit = mixture.members[0]
    return CandidateMetadata(
        form_fit.name, form_fit.parameter_count, aic=form_fit.aic, aic_group="ETS"
    )


def _get_default_spaces(name: str, context: SearchContext) -> list[Ets]:
    """Return the default space, which is additive unless the data are positive."""
    space = Ets() if context.is_positive else Ets(error="A", season=("N", "A"))
    if is_long_series(context) and any(
        season % context.seasons[0] == 0 for season in context.seasons[1:]
    ):
        # ETS models only the shortest season. A trend would follow a longer one, such as the week
        # of hourly data, and its forecasts would diverge.
        return [replace(space, trend=("N",))]
    return [space]


def _to_json(candidate: EtsCandidate, codec: Codec) -> Json:
    forms = [[form.error, form.trend, form.season] for form in candidate.forms]
    return {"forms": forms, "average": candidate.is_average}


def _from_json(saved: Json, codec: Codec) -> EtsCandidate:
    return EtsCandidate(tuple(EtsForm(*parts) for parts in saved["forms"]), saved["average"])


FAMILY = Family[Ets, EtsCandidate](
    names=("ets",),
    spaces=(Ets,),
    defaults=Defaults(_get_default_spaces, is_enabled=lambda context: True),
    propose=propose_candidates,
    model=add_preprocessing(LocalModel(fit_candidate, backtest_candidates)),
    tags=Tags(regressors=("known", "observed")),
    to_json=_to_json,
    from_json=_from_json,
)
