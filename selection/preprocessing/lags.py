"""Select the lags at which regressors lead the target, by prewhitened cross-correlation.

As in Box and Jenkins's transfer function models, an autoregression phi(B) is fitted to each
regressor x, and both x and the target y are filtered by it. phi(B) x is white noise, so its
correlation with phi(B) y at lag k measures the effect at that lag alone, and the autocorrelation of
the two series cannot inflate it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from selection.base.arrays import BoolArray, FloatArray, interpolate_gaps
from selection.features.window import Window
from selection.preprocessing.cycles import compute_seasonal_strength
from selection.preprocessing.decomposition import (
    compute_seasonal_profile,
    select_main_period,
    subtract_running_median,
)
from selection.preprocessing.stepwise import (
    LEVEL_WIDTH_STEPS,
    MIN_OBSERVATIONS_PER_COLUMN,
    DetrendingFilter,
    compute_ols_residuals,
    compute_t_threshold,
)

FAMILYWISE_ERROR_RATE = 0.01  # over all columns and lags, by Bonferroni's correction
MIN_OBSERVATION_COUNT = 20
MAX_HISTORY_STEPS = 2000
MAX_LAG_COUNT = 8  # over all columns


@dataclass(frozen=True)
class Lag:
    """A known or observed column, delayed by `step_count` steps."""

    name: str
    column: int  # in `Window.known` if `is_known`, and else in `Window.observed`
    is_known: bool
    step_count: int

    def shift_column(self, window: Window, known: FloatArray) -> FloatArray:
        """Return x[t - `step_count`] for each past and future step t of `window`.

        `known` replaces `window.known`. Values before the window equal the first one, and those of
        an observed column after its last observation are forecasts from its own history.
        """
        length = len(window.y) + window.horizon
        if self.is_known:
            values = known[:, self.column]
        else:
            values = window.memoize(
                ("extended observed", self.column),
                lambda: _extend_column(window.observed[:, self.column], length, window.seasons),
            )
        return _shift_values(values, self.step_count)


def select_lags(window: Window) -> tuple[Lag, ...]:
    """Return the significant lags of the regressors of `window`, the strongest first.

    Only its history is used. Lags from 1 to min(10 log10(n), n / 4) are tested, by forward
    selection: the target is first regressed on the known columns and on the lags selected so far.
    """
    return window.memoize_history("lags", lambda: _select_lags(window))


def detrend_window(window: Window, columns: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the target of `window` and `columns` (k, n) without level and season, and 0 in gaps.

    The target is winsorized first, at three times the 95th percentile of its deviations.
    """
    y, is_observed = window.y, ~np.isnan(window.y)
    m = select_main_period(window.seasons, len(y))
    m = m if len(y) >= MIN_OBSERVATIONS_PER_COLUMN * m else 1
    deviations = subtract_running_median(y, LEVEL_WIDTH_STEPS)
    limit = 3 * np.quantile(np.abs(deviations[is_observed]), 0.95) or np.inf
    target = np.where(is_observed, y - deviations + deviations.clip(-limit, limit), 0)
    columns = columns - columns.mean(axis=1, keepdims=True)
    detrending_filter = DetrendingFilter(
        is_observed.astype(float), np.arange(len(y)) % m, LEVEL_WIDTH_STEPS, np.empty((0, len(y)))
    )
    target, columns = detrending_filter.detrend_columns(target, columns)
    return target * is_observed, columns * is_observed


def _select_lags(window: Window) -> tuple[Lag, ...]:
    names = window.known_names + window.observed_names
    observation_count = int(np.count_nonzero(~np.isnan(window.y[-MAX_HISTORY_STEPS:])))
    if not names or observation_count < MIN_OBSERVATION_COUNT:
        return ()
    window = window.get_recent(MAX_HISTORY_STEPS)
    n = len(window.y)
    known_count = len(window.known_names)
    is_observed = ~np.isnan(window.y)
    raw_columns = np.array(
        [
            np.zeros(n) if np.isnan(column).all() else interpolate_gaps(column)
            for column in (*window.known[:n].T, *window.observed.T)
        ]
    )
    target, columns = detrend_window(window, raw_columns)
    max_lag = int(min(10 * np.log10(observation_count), observation_count / 4))
    tests = {
        index: _CrossCorrelationTest.from_column(column, max_lag, is_observed)
        for index, column in enumerate(columns)
        if column.any()
    }
    max_control_count = observation_count // MIN_OBSERVATIONS_PER_COLUMN
    controls = list(columns[:known_count]) if known_count <= max_control_count else []
    lags: list[Lag] = []
    while tests and len(lags) < min(MAX_LAG_COUNT, max_control_count):
        residuals = compute_ols_residuals(target, np.array(controls).reshape(len(controls), n))
        if np.linalg.norm(residuals) <= 1e-9 * np.nanmax(np.abs(window.y)) * np.sqrt(n):
            break
        t_threshold = compute_t_threshold(
            FAMILYWISE_ERROR_RATE / (len(tests) * max_lag),
            observation_count - len(controls) - max_lag,
        )
        (t_statistic, step_count), index = max(
            (test.find_strongest_lag(residuals, t_threshold), index)
            for index, test in tests.items()
        )
        is_known = index < known_count
        lag = Lag(names[index], index if is_known else index - known_count, is_known, step_count)
        if t_statistic <= t_threshold or lag in lags:
            break
        lags.append(lag)
        shifted = _shift_values(raw_columns[index], step_count)
        controls.append(detrend_window(window, shifted[None])[1][0])
    return tuple(lags)


@dataclass(frozen=True, eq=False)
class _CrossCorrelationTest:
    """Tests one regressor's lags against any target."""

    polynomial: FloatArray  # phi(B), from its constant term
    innovations: FloatArray  # (max_lag, n): phi(B) x at lags 1 to max_lag, 0 before its start
    is_observed: BoolArray  # (n,), of the target

    @classmethod
    def from_column(
        cls, column: FloatArray, max_lag: int, is_observed: BoolArray
    ) -> _CrossCorrelationTest:
        polynomial = np.append(1, -_fit_autoregression(column))
        padded = np.append(np.zeros(max_lag), np.convolve(column, polynomial)[: len(column)])
        return cls(polynomial, sliding_window_view(padded, len(column))[-2::-1], is_observed)

    def find_strongest_lag(self, target: FloatArray, t_threshold: float) -> tuple[float, int]:
        """Return (|t|, lag) of the strongest cross-correlation over `t_threshold`, or (0, 0).

        Its |t| must also pass with the HC3 standard error (MacKinnon and White 1985), which rejects
        a correlation that rests on a few coinciding spikes.
        """
        y = np.convolve(target, self.polynomial)[: len(target)][self.is_observed]
        x = self.innovations[:, self.is_observed]
        products, squares = x @ y, np.maximum(np.vecdot(x, x), 1e-300)
        slopes = products / squares
        variances = np.maximum(y @ y - slopes * products, 1e-12 * (y @ y)) / (len(y) - 2)
        # Bartlett's formula, for the autocorrelation that prewhitening leaves after detrending.
        inflation = max(1 + 2 * _compute_acf(x[0], len(x)) @ _compute_acf(y, len(x)), 1)
        t_statistics = np.abs(slopes) * np.sqrt(squares / (inflation * variances))
        for index in np.argsort(-t_statistics)[: np.sum(t_statistics > t_threshold)].tolist():
            leverages = x[index] ** 2 / squares[index]
            scores = x[index] * (y - slopes[index] * x[index]) / np.maximum(1 - leverages, 1e-12)
            if abs(products[index]) > t_threshold * np.linalg.norm(scores):
                return float(t_statistics[index]), index + 1
        return 0.0, 0


def _compute_acf(values: FloatArray, max_lag: int) -> FloatArray:
    """Return the autocorrelations of the zero-mean `values` at lags 1 to `max_lag`."""
    covariances = np.correlate(np.append(values, np.zeros(max_lag)), values)
    return covariances[1:] / max(covariances[0], 1e-300)


def _shift_values(values: FloatArray, step_count: int) -> FloatArray:
    return values[np.maximum(np.arange(len(values)) - step_count, 0)]


def _fit_autoregression(values: FloatArray) -> FloatArray:
    """Return the Yule-Walker coefficients of the zero-mean `values` (n,), of order n^(1/3)."""
    n, lags = len(values), np.arange(int(np.cbrt(len(values))) + 1)
    covariances = np.array([values[lag:] @ values[: n - lag] for lag in lags])
    toeplitz = covariances[np.abs(lags[1:, None] - lags[1:])]
    return np.linalg.lstsq(toeplitz, covariances[1:])[0]


def _extend_column(column: FloatArray, length: int, seasons: tuple[int, ...]) -> FloatArray:
    """Return `column` with its gaps interpolated, and forecast from its last value up to `length`.

    The forecast is a linear trend, plus a seasonal profile that is weighted by its strength, plus
    an autoregression of the remainder.
    """
    observed_indices = np.flatnonzero(~np.isnan(column))
    if len(observed_indices) < 2:
        return np.full(length, np.nansum(column))
    history = interpolate_gaps(column[: observed_indices[-1] + 1])
    recent = history[observed_indices[0] :][-MAX_HISTORY_STEPS:]
    n, m = len(recent), select_main_period(seasons, len(recent))
    steps = np.arange(n + length - len(history))
    strength = max(compute_seasonal_strength(recent, m), 0)
    pattern = strength * compute_seasonal_profile(recent, steps[:n] % m, m)[steps % m]
    pattern += np.polyval(np.polyfit(steps[:n], recent - pattern[:n], 1), steps)
    remainder = np.append(recent - pattern[:n], np.zeros(len(steps) - n))
    coefficients = _fit_autoregression(remainder[:n])[::-1]
    for step in steps[n:]:
        remainder[step] = coefficients @ remainder[step - len(coefficients) : step]
    return np.append(history, (pattern + remainder)[n:])
