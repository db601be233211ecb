"""ARIMA on the STL-adjusted series, with the last seasonal cycle added to its forecasts."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from search_spaces import StlArima
from search_spaces.settings import TransformSetting
from search_spaces.stl import to_adjusted_space
from selection.base.arrays import FloatArray
from selection.base.errors import FitError, InputError
from selection.base.failures import Failure
from selection.features.seasonality import get_max_history, has_two_cycles
from selection.features.transforms import Transform, choose_transform, format_transform_suffix
from selection.features.window import Window
from selection.models import arima
from selection.models.arima.candidates import ArimaCandidate
from selection.models.arima.metadata import build_unresolved_metadata
from selection.models.effort import get_default_effort, is_long_series
from selection.models.family import Codec, Defaults, Family, Json, SearchContext, Tags
from selection.models.prediction import Prediction
from selection.models.preprocessed import add_preprocessing
from selection.models.protocol import CandidateMetadata, Choices, Forecasts, LocalModel
from selection.models.residuals import get_unscaled_residuals
from selection.models.stl.adjustment import SeasonalAdjustment, StlConfig, remove_seasons

__all__ = ["FAMILY", "StlCandidate"]

# In cycles. Compared with 7, it lowered the backtest error on daily and hourly business data by 3%.
LONG_SERIES_SEASONAL_WINDOW = 21


@dataclass(frozen=True)
class StlCandidate:
    """An ARIMA candidate, `inner`, for the series after `transform` and seasonal adjustment."""

    inner: ArimaCandidate
    transform: TransformSetting
    smoothing: StlConfig

    family = "stl"

    @property
    def group(self) -> Hashable:
        return self.inner.group, self.transform, self.smoothing


@dataclass(frozen=True, eq=False)
class StlFit:
    """An ARIMA fit on the seasonally adjusted series, with the adjustment that it reverses."""

    _inner: Any  # an order, or an average of them
    _adjustment: SeasonalAdjustment

    @property
    def params(self) -> Any:
        return self._inner.params

    @property
    def transform(self) -> Transform:
        return self._adjustment.transform

    @property
    def residuals(self) -> FloatArray:
        return self._inner.residuals

    @property
    def _unscaled_residuals(self) -> FloatArray:
        return get_unscaled_residuals(self._inner)

    @property
    def members(self) -> tuple[StlFit, ...]:
        """The fitted orders of an average."""
        return tuple(StlFit(member, self._adjustment) for member in self._inner.members)

    @property
    def name(self) -> str:
        return f"STL + {self._inner.name}"

    @property
    def resolved_name(self) -> str:
        """The name with the removed seasons and the transform: "STL[12] + ARIMA(0,1,1), log"."""
        seasons = ", ".join(map(str, self._adjustment.cycles)) or "no season"
        inner_name = getattr(self._inner, "name", "ARIMA average")
        return f"STL[{seasons}] + {inner_name}{self.transform.name_suffix}"

    def predict(self, known: FloatArray) -> Prediction:
        """Forecast the adjusted series with the future regressors `known`, and add the seasons."""
        adjusted_prediction = self._inner.predict(known)
        center = adjusted_prediction.center + self._adjustment.forecast_season(len(known))
        return Prediction(center, adjusted_prediction.deviation, self._adjustment.transform)

    def summary(self) -> str:
        seasons = ", ".join(map(str, self._adjustment.cycles)) or "none found"
        return f"Seasons taken out by STL: {seasons}\n{self._inner.summary()}"


def propose_candidates(space: StlArima, context: SearchContext) -> list[StlCandidate]:
    """Return the ARIMA candidates of `space`, for each of its transforms and STL settings."""
    if not context.seasons:
        raise InputError(
            "StlArima needs a season, and this series has none. Pass season_length= "
            "(--season-length), or use Arima."
        )
    grid = to_adjusted_space(space)
    arima_candidates = arima.propose_candidates(grid, replace(context, seasons=()))
    candidates = []
    for transform in space.transform:
        inner = (
            arima_candidates
            if transform is None
            else list(map(_mark_transformed, arima_candidates))
        )
        for settings in itertools.product(
            space.robust, space.seasonal_window, space.trend_window, space.seasonal_degree
        ):
            smoothing = StlConfig(*settings)
            candidates += [
                StlCandidate(inner_candidate, transform, smoothing) for inner_candidate in inner
            ]
    return candidates


def _mark_transformed(candidate: ArimaCandidate) -> ArimaCandidate:
    """Return `candidate` marked as fitted to transformed data, which always get a mean."""
    return replace(candidate, config=replace(candidate.config, is_transformed=True))


def backtest_candidates(
    candidates: Sequence[StlCandidate], windows: Sequence[Window]
) -> list[Forecasts]:
    """Fit `candidates`, which form one group, on `windows[0]`, and forecast from every window."""
    first_candidate = candidates[0]
    inner = [candidate.inner for candidate in candidates]
    try:
        first_adjustment = _get_adjustment(first_candidate, windows[0], None)
        adjustments = [
            first_adjustment,
            *(
                _get_adjustment(first_candidate, later_window, first_adjustment.transform)
                for later_window in windows[1:]
            ),
        ]
    except FitError as error:
        all_metadata = [
            _build_metadata(first_candidate, build_unresolved_metadata(inner_candidate), "")
            for inner_candidate in inner
        ]
        return [
            Forecasts.from_failure(window, all_metadata, Failure.from_error(error))
            for window in windows
        ]
    results = []
    for adjustment, forecasts in zip(
        adjustments,
        arima.backtest_candidates(inner, [adjustment.window for adjustment in adjustments]),
        strict=True,
    ):
        mean = adjustment.transform.invert(
            forecasts.mean + adjustment.forecast_season(adjustment.window.horizon)
        )
        note = "" if adjustment.cycles else "no season found"
        results.append(
            Forecasts(
                mean,
                forecasts.failures,
                [
                    _build_metadata(first_candidate, metadata, note)
                    for metadata in forecasts.metadata
                ],
                _add_season_choice(forecasts.choices, adjustment),
            )
        )
    return results


def _add_season_choice(
    arima_choices: Sequence[Choices], adjustment: SeasonalAdjustment
) -> list[Choices]:
    """Return `arima_choices` with the removed seasons. A grid's automatic rows have no choices.

    The name "STL" stands for at least one season, so removing none counts as a second value.
    """
    values = [str(list(adjustment.cycles))] if adjustment.cycles else ["none", "any"]
    pairs = {("season", value) for value in values}
    extended = {choices: choices and choices | pairs for choices in set(arima_choices)}
    return [extended[choices] for choices in arima_choices]


def fit_candidate(candidate: StlCandidate, window: Window) -> StlFit:
    """Fit `candidate` on `window`. Raise `FitError` if it cannot be fitted."""
    adjustment = _get_adjustment(candidate, window, None)
    return StlFit(arima.fit_candidate(candidate.inner, adjustment.window), adjustment)


def _get_adjustment(
    candidate: StlCandidate, window: Window, fitted_transform: Transform | None
) -> SeasonalAdjustment:
    """Return the cached seasonal adjustment of `window`.

    The transform is estimated on `window` unless `fitted_transform` is given.
    """
    recent = window.get_recent(candidate.inner.config.history or get_max_history(window.seasons))
    transform = fitted_transform or choose_transform(
        candidate.transform, recent.y, recent.season_length
    )
    is_low_effort = candidate.inner.config.effort == "low"
    key = (transform, candidate.smoothing, is_low_effort)
    return recent.memoize(
        key, lambda: remove_seasons(recent, transform, candidate.smoothing, is_low_effort)
    )


def _build_metadata(
    candidate: StlCandidate, arima_metadata: CandidateMetadata, note: str
) -> CandidateMetadata:
    """Return `arima_metadata` with the STL settings of `candidate` and `note` added."""
    smoothing = candidate.smoothing
    widths = {"s": smoothing.seasonal_window, "t": smoothing.trend_window}
    settings = ["robust"] * smoothing.robust + [
        f"{symbol}={width}" for symbol, width in widths.items() if width
    ]
    prefix = f"STL({', '.join(settings)})" if settings else "STL"
    suffix = format_transform_suffix(candidate.transform)
    return CandidateMetadata(
        f"{prefix} + {arima_metadata.name}{suffix}",
        arima_metadata.parameter_count,
        arima_metadata.regressors,
        arima_metadata.aic,
        arima_metadata.aic_group
        and f"{prefix}/{smoothing.seasonal_degree} {arima_metadata.aic_group}{suffix}",
        "; ".join(filter(None, [note, arima_metadata.note])),
        ", ".join(
            filter(None, [arima_metadata.qualifier, "degree 0" * (not smoothing.seasonal_degree)])
        ),
        arima_metadata.is_automatic,
    )


def _get_default_spaces(name: str, context: SearchContext) -> list[StlArima]:
    """Return the default spaces, tuned on M3, Tourism, and long daily and hourly business data."""
    if not has_two_cycles(context.series_length, context.seasons):
        return []
    effort = get_default_effort(context)
    if is_long_series(context):
        grid = StlArima(
            d=1,
            seasonal_window=LONG_SERIES_SEASONAL_WINDOW,
            seasonal_degree=0,
            effort=effort,
        )
        return [replace(grid, transform=(None, "log")) if context.is_positive else grid]
    return [
        StlArima(d=(None, 1), seasonal_degree=0, effort=effort),
        StlArima(0, 1, 0, constant=True, seasonal_degree=0, effort=effort),
    ]


def _to_json(candidate: StlCandidate, codec: Codec) -> Json:
    inner = arima.FAMILY.dump_candidate(candidate.inner, codec)
    return {
        "arima": inner,
        "transform": candidate.transform,
        "smoothing": {
            "robust": candidate.smoothing.robust,
            "seasonal_window": candidate.smoothing.seasonal_window,
            "trend_window": candidate.smoothing.trend_window,
            "seasonal_degree": candidate.smoothing.seasonal_degree,
        },
    }


def _from_json(saved: Json, codec: Codec) -> StlCandidate:
    inner = arima.FAMILY.load_candidate(saved["arima"], codec)
    smoothing = StlConfig(
        robust=saved["smoothing"]["robust"],
        seasonal_window=saved["smoothing"]["seasonal_window"],
        trend_window=saved["smoothing"]["trend_window"],
        seasonal_degree=saved["smoothing"]["seasonal_degree"],
    )
    return StlCandidate(inner, saved["transform"], smoothing)


FAMILY = Family[StlArima, StlCandidate](
    names=("stl",),
    spaces=(StlArima,),
    defaults=Defaults(_get_default_spaces, is_enabled=lambda context: True),
    propose=propose_candidates,
    model=add_preprocessing(LocalModel(fit_candidate, backtest_candidates)),
    tags=Tags(regressors=("known", "observed")),
    to_json=_to_json,
    from_json=_from_json,
)
