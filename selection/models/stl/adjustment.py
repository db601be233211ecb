"""Seasonal adjustment of a window by STL, or by MSTL's backfitting for several seasons."""

from dataclasses import dataclass, replace

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.features.seasonality import compute_component_strength, fill_gaps
from selection.features.transforms import Transform
from selection.features.window import Window
from selection.numerics.stl import R_PASSES, decompose_stl

# STL finds a weak season even in noise. Removing it reduces accuracy on M3 and Tourism.
MIN_SEASONAL_STRENGTH = 0.3


@dataclass(frozen=True)
class StlConfig:
    """The smoother settings of `StlArima`. A window of None has statsmodels' default width."""

    robust: bool
    seasonal_window: int | None
    trend_window: int | None
    seasonal_degree: int


@dataclass(frozen=True, eq=False)
class SeasonalAdjustment:
    """A seasonally adjusted window, and the seasonal components that were removed."""

    window: Window  # transformed, without its seasons
    transform: Transform
    cycles: dict[int, FloatArray]  # each season's last cycle, which the forecast repeats

    def forecast_season(self, horizon: int) -> FloatArray:
        """Return the sum (horizon,) of the last cycles, each repeated over the horizon."""
        return sum((np.resize(cycle, horizon) for cycle in self.cycles.values()), np.zeros(horizon))


def remove_seasons(
    window: Window, transform: Transform, smoothing: StlConfig, is_low_effort: bool = False
) -> SeasonalAdjustment:
    """Apply `transform` to `window`, and subtract its seasons of at least MIN_SEASONAL_STRENGTH.

    `is_low_effort` uses R's faster STL settings. Raise `FitError` if no season has over two cycles.
    """
    y = transform.apply(window.y)
    periods = [m for m in window.seasons if len(y) > 2 * m]
    if not periods:
        raise FitError("STL needs more than two full seasons")
    filled = fill_gaps(y, periods[0])
    seasons = dict.fromkeys(periods, np.zeros(len(y)))
    for _ in range(min(len(periods), 2)):
        for index, m in enumerate(periods):
            other_seasons = sum(season for period, season in seasons.items() if period != m)
            # statsmodels' defaults: 7 for STL, and 11, 15, ... for MSTL.
            default_width = 11 + 4 * index if len(periods) > 1 else 7
            seasonal_width = smoothing.seasonal_window or default_width
            trend_width = smoothing.trend_window and max(smoothing.trend_window, m + 1 + m % 2)
            seasons[m], remainder = decompose_stl(
                filled - other_seasons,
                m,
                seasonal_width,
                smoothing.seasonal_degree,
                trend_width,
                smoothing.robust,
                passes=R_PASSES if is_low_effort else None,
                use_r_jumps=is_low_effort,
            )
    strong_seasons = {
        m: component
        for m, component in seasons.items()
        if compute_component_strength(filled, component, remainder) >= MIN_SEASONAL_STRENGTH
    }
    adjusted_window = replace(window, y=y - sum(strong_seasons.values()), seasons=())
    return SeasonalAdjustment(
        adjusted_window, transform, {m: season[-m:] for m, season in strong_seasons.items()}
    )
