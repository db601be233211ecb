"""The exact likelihood, forecasts and forecast variances of a regression with ARIMA errors.

After filtering by its AR polynomial, the series has a banded covariance matrix. The Schur algorithm
gives one column of that matrix's Cholesky factor per step, in O(bandwidth): these are the
Chandrasekhar recursions (Morf, Sidhu and Kailath 1974) with the AR coefficients moved out of the
loop. The steps to forecast are treated as trailing gaps. All variances are relative to the
innovation variance.

Gaps are handled in one of two ways, which give the same likelihood (Gómez, Maravall and Peña 1999).
The factor of gaps.py also gives prediction errors and forecasts. A dummy regressor for each gap,
with log det(X' V^-1 X) of those dummies X added to log det(V), is faster if gaps are few.
"""

import math
from typing import NamedTuple

from selection.base.arrays import BoolArray, FloatArray, IntArray
from selection.models.arima.gaps import add_gap_column
from selection.models.arima.polynomials import (
    add_multiple,
    compute_autocovariances,
    expand_polynomial,
    fill_zeros,
    is_zero,
)
from selection.numerics.compiling import jit_helper, jit_inline
from selection.numerics.products import accumulate_product, compute_dot_product
from selection.numerics.simd import (
    Lanes,
    Pointer,
    absolute,
    broadcast,
    exp,
    get_lane,
    get_row,
    is_below,
    log,
    sqrt,
)

# The prior variance of a value that is missing among the first d + mD (the start-up values). The
# square-root form keeps five more digits than a Kalman filter would.
DIFFUSE_VARIANCE = 1e10
# Below this prediction variance, the gains are no longer updated.
STEADY_STATE_VARIANCE = 1 + 1e-10
# A gap's dummy is no longer filtered once all of its pending errors are below this.
NEGLIGIBLE_DUMMY_ERROR = 1e-9

# Rows of `FilterWorkspace.polynomial_rows`. INTEGRATED is the AR polynomial times the differencing
# polynomial. COLUMN is a new column of the gap factor. GAMMA and AR_GAMMA are the autocovariances
# of the ARMA process and of its AR part.
REFLECTIONS, AR, MA, INTEGRATED, CHOLESKY, COLUMN, GAMMA, AR_GAMMA, SCRATCH, SLOPES = range(10)
POLYNOMIAL_ROW_COUNT = 10
# Rows of `FilterWorkspace.series_rows`. WEIGHT is 1 / sqrt(VARIANCE), or 0 in a gap. From ERRORS
# on, there is one row of prediction errors for each row of `data`, and then for each gap's dummy.
GENERATOR, VARIANCE, WEIGHT, ERRORS = range(4)


class FilterWorkspace(NamedTuple):
    """A differenced series, and the preallocated arrays of the filter."""

    data: FloatArray  # (columns, n + horizon): regressors, then the target; finite in gaps too
    # (1, n + horizon) vectors, a series in each lane, to filter instead of `data`; or empty
    lane_data: FloatArray
    is_missing: BoolArray  # (n + horizon,)
    # (gaps, 2): the start and stop of the steps where each gap's dummy has nonzero errors; or empty
    # to use no dummies. Start-up gaps come first, and start at 0. The filter sets the stops.
    dummy_spans: IntArray
    difference_polynomial: FloatArray  # (1 - B)^d (1 - B^m)^D
    # (start-up gaps, d + mD + 1): each gap's effect on the first differenced values
    diffuse_impulses: FloatArray
    m: int
    n: int  # steps up to the last observation
    complete_length: int  # steps before the first gap
    observation_count: int
    order: IntArray  # p, P, q, Q of the current model
    polynomial_rows: FloatArray  # scratch rows as long as a polynomial
    series_rows: FloatArray  # scratch rows as long as the series
    gap_factor: FloatArray  # see gaps.py
    gram: FloatArray  # square, of vectors: the normal equations of the dummies and the regressors


@jit_helper
def run_filter(
    workspace: FilterWorkspace,
    parameters: Pointer,
    steps: int,
    exact_steps: int,
    allow_dummies: bool,
) -> Lanes:
    """Filter `steps` steps at `parameters`, and return the log determinant of the covariance.

    Return NaN if rounding errors dominate. Each step's prediction error, net of the regression, is
    left in the target's ERRORS row. VARIANCE is exact for the first `exact_steps` steps.
    With `allow_dummies`, `steps` must be n, and only the weighted sum of squares of the errors is
    meaningful.
    """
    p, q = _set_polynomials(workspace, parameters)
    column_count, width = len(workspace.data), max(p + len(workspace.difference_polynomial), q + 1)
    integrated = get_row(workspace.polynomial_rows, INTEGRATED)
    column = get_row(workspace.polynomial_rows, COLUMN)
    cholesky = get_row(workspace.polynomial_rows, CHOLESKY)
    generator = get_row(workspace.series_rows, GENERATOR)
    variances = get_row(workspace.series_rows, VARIANCE)
    weights = get_row(workspace.series_rows, WEIGHT)
    _initialize_generators(workspace, p, q, steps)
    _apply_ar_polynomial(workspace, p, steps, width)
    # The gap factor has at most `width` columns, so it is the faster way for more gaps than that.
    has_dummies = allow_dummies and 0 < len(workspace.dummy_spans) <= width
    dummy_count = len(workspace.dummy_spans) if has_dummies else 0
    diffuse_count = 0 if has_dummies else len(workspace.diffuse_impulses)
    complete_length = workspace.n if has_dummies else workspace.complete_length
    _initialize_dummies(workspace, dummy_count, p, width)
    gap_column_count = _add_diffuse_columns(workspace, diffuse_count, p, width)
    paired_steps = complete_length - complete_length % 2
    product, log_determinant, is_steady = _filter_pairs(
        workspace, p, q, paired_steps, steps, dummy_count, width
    )
    log_determinant -= diffuse_count * math.log(DIFFUSE_VARIANCE)
    precision = 1.0 / cholesky[0]
    weight = sqrt(precision)
    for t in range(paired_steps, steps):
        band = min(max(p - 1 - t, q) + 1, steps - t)
        if not is_steady:
            precision = 1.0 / cholesky[0]
            weight = sqrt(precision)
        gain, gain_length, variance, scale = cholesky, band, cholesky[0], precision
        weights[t] = weight
        if (gap_column_count or workspace.is_missing[t]) and t < exact_steps:
            gain_length = min(width, steps - t)  # Nothing past the last step is needed.
            fill_zeros(column, 0, gain_length + 1)
            add_multiple(column, cholesky, weight, 0, band)
            gap_column_count = add_gap_column(
                workspace.gap_factor, t, min(gap_column_count, gain_length), column, gain_length
            )
            gap_column_count -= 1  # This step consumes the first column, as its gain.
            gain = get_row(workspace.gap_factor, t % len(workspace.gap_factor))
            variance, scale = gain[0] * gain[0], 1.0 / gain[0]
            weights[t] = absolute(scale)
            if workspace.is_missing[t]:
                for i in range(gain_length):
                    column[i] = gain[i] - integrated[i] * gain[0]
                gap_column_count = add_gap_column(
                    workspace.gap_factor, t + 1, gap_column_count, column + 1, gain_length
                )
        variances[t] = variance
        if workspace.is_missing[t]:  # The prediction replaces the value in all later lags.
            gain = integrated
            gain_length = p + len(workspace.difference_polynomial)
            scale = broadcast(1.0)
            weights[t] = broadcast(0.0)
        else:
            product, log_determinant = accumulate_product(product, log_determinant, variance)
        for column_index in range(column_count):
            errors = get_row(workspace.series_rows, ERRORS + column_index) + t
            add_multiple(errors, gain, 0.0 - errors[0] * scale, 1, gain_length)
        is_steady = is_steady or is_below(cholesky[0], STEADY_STATE_VARIANCE)
        if not is_steady and t < exact_steps:
            _apply_schur_step(cholesky, generator + t + 1, precision, band)
    _solve_regression(workspace, steps, dummy_count)
    for dummy in range(dummy_count):
        pivot = get_row(workspace.gram, dummy)[dummy]
        product, log_determinant = accumulate_product(product, log_determinant, pivot)
    if not get_lane(cholesky[0], 0) > 1 - 1e-7:
        return broadcast(math.nan)
    return log_determinant + log(product)


@jit_inline
def compute_scaled_residuals(workspace: FilterWorkspace, parameters: Pointer, out: Pointer) -> None:
    """Write to `out` the n residuals whose sum of squares is least at the maximum likelihood.

    They are the standardized errors times determinant^(1 / (2 observation_count)).
    """
    scale = exp(
        run_filter(workspace, parameters, workspace.n, workspace.n, True)
        * (0.5 / workspace.observation_count)
    )
    errors = get_row(workspace.series_rows, ERRORS + len(workspace.data) - 1)
    weights = get_row(workspace.series_rows, WEIGHT)
    for t in range(workspace.n):
        out[t] = errors[t] * weights[t] * scale


@jit_inline
def _filter_pairs(
    workspace: FilterWorkspace, p: int, q: int, stop: int, steps: int, dummy_count: int, width: int
) -> tuple[Lanes, Lanes, bool]:
    """Filter the steps before `stop`, which have no gaps without a dummy, two at a time.

    That halves the stores and the dependency chain. Return the determinant as the pair that
    `accumulate_product` uses, and whether the filter is in its steady state.
    """
    cholesky = get_row(workspace.polynomial_rows, CHOLESKY)
    variances = get_row(workspace.series_rows, VARIANCE)
    weights = get_row(workspace.series_rows, WEIGHT)
    product, log_scale, is_steady = broadcast(1.0), broadcast(0.0), False
    variance = next_variance = precision = next_precision = weight = next_weight = broadcast(1.0)
    reflection = broadcast(0.0)
    column_count, spans = len(workspace.data), workspace.dummy_spans
    started_count = decayed_count = 0  # The dummies between these two counts are filtered.
    for t in range(0, stop, 2):
        generator = get_row(workspace.series_rows, GENERATOR) + t + 1
        band = min(max(p - 1 - t, q) + 1, steps - t)
        if not is_steady:
            variance = cholesky[0]
            is_steady = is_below(variance, STEADY_STATE_VARIANCE)
            lead = broadcast(0.0) if is_steady else generator[0]
            precision = 1.0 / variance
            next_precision = variance / ((variance - lead) * (variance + lead))
            reflection = lead * precision
            next_variance = variance - reflection * lead
            weight, next_weight = sqrt(precision), sqrt(next_precision)
        variances[t], variances[t + 1] = variance, next_variance
        weights[t], weights[t + 1] = weight, next_weight
        product, log_scale = accumulate_product(product, log_scale, variance * next_variance)
        while started_count < dummy_count and spans[started_count, 0] <= t + 1:
            started_count += 1
        for dummy in range(decayed_count, started_count):
            errors = get_row(workspace.series_rows, ERRORS + column_count + dummy) + t
            if dummy == decayed_count and _has_decayed(errors, width + 1):
                spans[dummy, 1] = t
                decayed_count += 1
            errors[width + 1] = errors[width + 2] = broadcast(0.0)  # for the next pair
        for i in range(column_count + started_count - decayed_count if band > 1 else 0):
            row = ERRORS + (i if i < column_count else i + decayed_count)
            errors = get_row(workspace.series_rows, row) + t
            _update_errors_twice(
                errors, cholesky, generator, reflection, precision, next_precision, band
            )
        if not is_steady:
            _apply_two_schur_steps(cholesky, generator, reflection, next_precision, band)
    return product, log_scale, is_steady


@jit_helper
def _update_errors_twice(
    errors: Pointer,
    cholesky: Pointer,
    generator: Pointer,
    reflection: Lanes,
    precision: Lanes,
    next_precision: Lanes,
    band: int,
) -> None:
    """Subtract from later `errors` what `errors[0]` and `errors[1]` predict. Needs `band` >= 2."""
    first_scaled = errors[0] * precision
    gain = cholesky[1]
    errors[1] -= gain * first_scaled
    second_scaled = errors[1] * next_precision
    for i in range(1, band - 1):
        next_gain = gain - reflection * generator[i]
        gain = cholesky[i + 1]
        errors[i + 1] = errors[i + 1] - gain * first_scaled - next_gain * second_scaled
    errors[band] -= (gain - reflection * generator[band - 1]) * second_scaled


@jit_helper
def _has_decayed(errors: Pointer, length: int) -> bool:
    """Return whether the first `length` of a dummy's `errors` are negligible in every lane."""
    i = 0
    while i < length and is_below(absolute(errors[i]), NEGLIGIBLE_DUMMY_ERROR):
        i += 1
    return i == length


@jit_helper
def _apply_two_schur_steps(
    cholesky: Pointer, generator: Pointer, reflection: Lanes, next_precision: Lanes, band: int
) -> None:
    """Apply two Schur steps to `cholesky` and `generator` in one pass over the band."""
    cholesky_once = cholesky[0] - reflection * generator[0]
    lead = generator[1] - reflection * cholesky[1] if band > 1 else generator[1]
    next_reflection = lead * next_precision
    for i in range(1, band):
        cholesky_value, generator_value = cholesky[i], generator[i]
        generator_once = generator_value - reflection * cholesky_value
        cholesky[i - 1] = cholesky_once - next_reflection * generator_once
        generator[i] = generator_once - next_reflection * cholesky_once
        cholesky_once = cholesky_value - reflection * generator_value
    cholesky[band - 1] = cholesky_once - next_reflection * generator[band]
    generator[band] -= next_reflection * cholesky_once


@jit_helper
def _apply_schur_step(cholesky: Pointer, generator: Pointer, precision: Lanes, band: int) -> None:
    """Advance `cholesky` and `generator` by one step, with a hyperbolic rotation."""
    reflection = generator[0] * precision
    for i in range(band):
        cholesky_value, generator_value = cholesky[i], generator[i]
        cholesky[i] = cholesky_value - reflection * generator_value
        generator[i] = generator_value - reflection * cholesky_value


@jit_helper
def _set_polynomials(workspace: FilterWorkspace, parameters: Pointer) -> tuple[int, int]:
    """Fill in the AR, MA and INTEGRATED rows, and return the degrees of the first two.

    An AR parameter is the artanh of a reflection coefficient, which excludes unit roots. An MA
    parameter is the reflection coefficient itself, because optima often lie on the unit circle.
    """
    p, P, q, Q = workspace.order[0], workspace.order[1], workspace.order[2], workspace.order[3]
    ar = get_row(workspace.polynomial_rows, AR)
    ma = get_row(workspace.polynomial_rows, MA)
    integrated = get_row(workspace.polynomial_rows, INTEGRATED)
    reflections = get_row(workspace.polynomial_rows, REFLECTIONS)
    scratch = get_row(workspace.polynomial_rows, SCRATCH)
    # Lanes differ only by the finite-difference step, so tanh is linearized around lane 0.
    for i in range(p + P):
        base = get_lane(parameters[i], 0)
        tanh = math.tanh(base)
        reflections[i] = tanh + (1 - tanh * tanh) * (parameters[i] - base)
    ar_degree, ma_degree = p + workspace.m * P, q + workspace.m * Q
    width = max(ar_degree + len(workspace.difference_polynomial), ma_degree + 1)
    fill_zeros(ar, 0, width)
    fill_zeros(ma, 0, width)
    fill_zeros(integrated, 0, width)
    expand_polynomial(reflections, p, P, workspace.m, ar, scratch)
    expand_polynomial(parameters + p + P, q, Q, workspace.m, ma, scratch)
    for lag in range(len(workspace.difference_polynomial)):
        if workspace.difference_polynomial[lag]:
            add_multiple(
                integrated + lag,
                ar,
                broadcast(workspace.difference_polynomial[lag]),
                0,
                ar_degree + 1,
            )
    return ar_degree, ma_degree


@jit_helper
def _initialize_generators(workspace: FilterWorkspace, p: int, q: int, steps: int) -> None:
    """Set the first Cholesky column, ar(B) applied to the autocovariances, and its generator."""
    ar, gamma = get_row(workspace.polynomial_rows, AR), get_row(workspace.polynomial_rows, GAMMA)
    cholesky = get_row(workspace.polynomial_rows, CHOLESKY)
    generator = get_row(workspace.series_rows, GENERATOR)
    compute_autocovariances(
        ar,
        p,
        get_row(workspace.polynomial_rows, MA),
        q,
        gamma,
        get_row(workspace.polynomial_rows, AR_GAMMA),
        get_row(workspace.polynomial_rows, SCRATCH),
    )
    size = max(p, q) + 1
    fill_zeros(cholesky, 0, size)
    for lag in range(p + 1):
        if not is_zero(ar[lag]):
            add_multiple(cholesky + lag, gamma, ar[lag], 0, size - lag)
    fill_zeros(generator, size, steps + size + 1)
    for lag in range(size):
        generator[lag] = cholesky[lag] - ar[lag] * gamma[0]


@jit_helper
def _apply_ar_polynomial(workspace: FilterWorkspace, p: int, steps: int, width: int) -> None:
    """Write ar(B) applied to each row of `data` to its ERRORS row, with `width` zeros appended."""
    ar = get_row(workspace.polynomial_rows, AR)
    for column_index in range(len(workspace.data)):
        errors = get_row(workspace.series_rows, ERRORS + column_index)
        if len(workspace.lane_data):
            _apply_ar_filter(get_row(workspace.lane_data, 0), ar, p, steps, errors)
        else:
            _apply_ar_filter(workspace.data[column_index], ar, p, steps, errors)
        fill_zeros(errors, steps, steps + width)


@jit_helper
def _apply_ar_filter(
    values: Pointer | FloatArray, ar: Pointer, p: int, steps: int, out: Pointer
) -> None:
    """Write ar(B) applied to the first `steps` of `values` to `out`."""
    one = broadcast(1.0)
    for t in range(steps):
        out[t] = one * values[t]
    for lag in range(1, p + 1):
        coefficient, shifted = ar[lag], out + lag
        if not is_zero(coefficient):
            for t in range(steps - lag):
                shifted[t] += coefficient * values[t]


@jit_inline
def _initialize_dummies(workspace: FilterWorkspace, dummy_count: int, p: int, width: int) -> None:
    """Write ar(B) applied to each gap's differenced dummy to the start of its span in ERRORS."""
    integrated = get_row(workspace.polynomial_rows, INTEGRATED)
    for gap in range(dummy_count):
        errors = get_row(workspace.series_rows, ERRORS + len(workspace.data) + gap)
        start = workspace.dummy_spans[gap, 0]
        workspace.dummy_spans[gap, 1] = workspace.n
        if gap < len(workspace.diffuse_impulses):
            _write_startup_effect(workspace, gap, 1.0, p, width + 1, errors)
        else:
            errors[start - start % 2] = errors[start + width] = broadcast(0.0)
            for i in range(width):
                errors[start + i] = integrated[i]


@jit_inline
def _add_diffuse_columns(workspace: FilterWorkspace, gap_count: int, p: int, width: int) -> int:
    """Add a diffuse prior for `gap_count` start-up gaps to the factor. Return its column count."""
    column, gap_column_count = get_row(workspace.polynomial_rows, COLUMN), 0
    for gap in range(gap_count):
        _write_startup_effect(workspace, gap, math.sqrt(DIFFUSE_VARIANCE), p, width, column)
        gap_column_count = add_gap_column(workspace.gap_factor, 0, gap_column_count, column, width)
    return gap_column_count


@jit_helper
def _write_startup_effect(
    workspace: FilterWorkspace, gap: int, size: float, p: int, length: int, out: Pointer
) -> None:
    """Write to `out` the first `length` effects of an impulse of `size` at the start-up `gap`."""
    fill_zeros(out, 0, length)
    for t in range(len(workspace.difference_polynomial)):
        if workspace.diffuse_impulses[gap, t]:
            loading = broadcast(workspace.diffuse_impulses[gap, t] * size)
            add_multiple(out + t, get_row(workspace.polynomial_rows, AR), loading, 0, p + 1)


@jit_inline
def _solve_regression(workspace: FilterWorkspace, steps: int, dummy_count: int) -> None:
    """Write the generalized least-squares fit to SLOPES, and subtract it from the target.

    The dummies are eliminated first, so their pivots in `gram` multiply to their determinant.
    """
    rows, spans, n = workspace.series_rows, workspace.dummy_spans, workspace.n
    column_count = len(workspace.data)
    k = dummy_count + column_count - 1
    weights, weighted = get_row(rows, WEIGHT), get_row(rows, GENERATOR)
    for i in range(k):
        row, start, stop = _locate_column(spans, i, dummy_count, column_count, n)
        errors, products = get_row(rows, row), get_row(workspace.gram, i)
        for t in range(start, stop):
            weighted[t] = errors[t] * weights[t] * weights[t]
        for j in range(i, k + 1):
            other_row, other_start, other_stop = _locate_column(
                spans, j, dummy_count, column_count, n
            )
            first = max(start, other_start)
            length = max(min(stop, other_stop) - first, 0)
            products[j] = compute_dot_product(
                weighted + first, get_row(rows, other_row) + first, length
            )
        for j in range(i):
            pivot_row = get_row(workspace.gram, j)
            add_multiple(products, pivot_row, 0.0 - pivot_row[i] / pivot_row[j], i, k + 1)
    slopes = get_row(workspace.polynomial_rows, SLOPES)
    target = get_row(rows, ERRORS + column_count - 1)
    for i in range(k - 1, -1, -1):
        products = get_row(workspace.gram, i)
        total = products[k]
        for j in range(i + 1, k):
            total -= products[j] * slopes[j]
        slopes[i] = total / products[i]
        row, start, stop = _locate_column(spans, i, dummy_count, column_count, steps)
        add_multiple(target, get_row(rows, row), 0.0 - slopes[i], start, stop)


@jit_helper
def _locate_column(
    spans: IntArray, index: int, dummy_count: int, column_count: int, steps: int
) -> tuple[int, int, int]:
    """Return the ERRORS row, start and stop of column `index` of [dummies, regressors, target]."""
    if index < dummy_count:
        return ERRORS + column_count + index, spans[index, 0], spans[index, 1]
    return ERRORS + index - dummy_count, 0, steps
