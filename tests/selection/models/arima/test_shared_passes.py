"""The kernel's faster paths give the results of the direct ones."""

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.statespace.sarimax import SARIMAX

from selection import Sarima, select_order
from selection.base.failures import Failure
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.arima import differenced
from selection.models.arima.candidates import OrderGrid, SweepConfig
from selection.models.arima.differenced import difference_window
from selection.models.arima.kernel import StartStrategy
from selection.models.arima.lattice import build_lattice
from selection.models.arima.pilot import whiten_columns
from selection.models.arima.problem import LikelihoodProblem
from selection.models.arima.refiltering import generate_means
from selection.models.arima.structure import Structure
from selection.models.arima.sweep import fit_order_grid

M = 4


def simulate_airline(n, gaps=()):
    """Return ARIMA(1,1,1)(0,1,1)[4] values with NaN at `gaps`."""
    ar = np.convolve(np.convolve([1, -0.6], [1, -1]), [1, 0, 0, 0, -1])
    ma = np.convolve([1, 0.3], [1, 0, 0, 0, -0.5])
    y = lfilter(ma, ar, np.random.default_rng(0).normal(size=n))
    y[list(gaps)] = np.nan
    return y


def build_window(y, known, start=0):
    names = tuple(f"x{i}" for i in range(known.shape[1]))
    return Window(y, known, np.empty((len(y), 0)), names, (), (M,), len(known) - len(y), start)


GAP_CASES = {
    "scattered": (80, [9, 30, 51, 78]),
    "odd length": (81, [10, 79]),
    "start-up": (80, [1, 4, 5, 40]),
    "consecutive": (80, range(20, 25)),
    "decayed before the next": (900, [7, 12, 400, 405, 890]),
}


@pytest.mark.parametrize("regressor_count", [0, 2])
@pytest.mark.parametrize(("n", "gaps"), GAP_CASES.values(), ids=GAP_CASES)
def test_gap_dummies_and_gap_factor_reach_the_same_maxima(n, gaps, regressor_count, monkeypatch):
    known = np.random.default_rng(1).normal(size=(n, regressor_count))
    window = build_window(simulate_airline(n, gaps) + known.sum(axis=1), known)
    problem = LikelihoodProblem(difference_window(Structure(1, 1, M, IDENTITY), window), False)
    lattice = build_lattice(frozenset({(1, 1, 0, 1), (1, 0, 1, 0)}))
    actual = problem.estimate_orders(lattice, StartStrategy.MULTIPLE)
    monkeypatch.setattr(differenced, "MAX_GAP_DUMMIES", 0)
    expected = problem.estimate_orders(lattice, StartStrategy.MULTIPLE)
    assert not np.array_equal(actual.parameters, expected.parameters)
    np.testing.assert_allclose(actual.loglik, expected.loglik, atol=0.005)


def test_estimates_with_gaps_maximize_the_likelihood_of_statsmodels():
    y = simulate_airline(60, [2, 11, 12, 30, 47])
    best = select_order(y, Sarima(1, 1, 0, 0, 1, 1), season_length=M, n_jobs=1).best
    model = SARIMAX(y, None, best.order, best.seasonal_order, use_exact_diffuse=True)
    estimates = best.params.to_numpy()
    reference = model.fit(estimates, disp=False, cov_type="none")
    assert reference.llf - model.loglike(estimates) < 0.002
    np.testing.assert_allclose(estimates, reference.params, atol=0.01)


@pytest.mark.parametrize("gaps", [(), (2, 30)])
def test_columns_whitened_together_equal_those_whitened_alone(gaps):
    known = np.random.default_rng(1).normal(size=(60, 11))
    window = build_window(simulate_airline(60, gaps), known)
    series = difference_window(Structure(1, 1, M, IDENTITY), window)
    lattice = build_lattice(frozenset({(2, 1, 0, 1)}))
    model = lattice, len(lattice.orders) - 1, np.array([0.5, -0.2, 0.3, -0.6])
    expected = [whiten_columns(series, column[:, None], *model) for column in series.regressors.T]
    actual = whiten_columns(series, series.regressors, *model)
    np.testing.assert_array_equal(actual, np.hstack(expected))


def test_windows_filtered_together_equal_those_filtered_alone():
    y = simulate_airline(90, [3, 83])
    known = np.random.default_rng(1).normal(size=(93, 1))
    windows = [build_window(y[i : i + 60], known[i : i + 63], i) for i in range(4, 28)]
    windows.insert(11, build_window(y[:4], known[:7]))
    config = SweepConfig(0, 1, None, 0, M, None, "aic", False)
    grid = OrderGrid.from_pairs((((1, 1, 0, 1), True),))
    grid_fit = fit_order_grid(config, build_window(y[:60], known[:63]), grid)
    is_required = np.ones(len(grid_fit.loglik), dtype=bool)
    actual = list(generate_means(grid_fit, is_required, windows))
    assert [i for i, means in enumerate(actual) if isinstance(means, Failure)] == [11]
    for means, window in zip(actual, windows, strict=True):
        np.testing.assert_array_equal(means, *generate_means(grid_fit, is_required, [window]))


@pytest.mark.parametrize(("d", "D"), [(0, 0), (1, 0), (0, 1), (2, 1)])
def test_differenced_regressors_equal_the_differences_of_the_regressors(d, D):
    known = np.random.default_rng(1).normal(size=(50, 2))
    window = build_window(simulate_airline(45), known, start=17)
    structure = Structure(d, D, M, IDENTITY, ((12, 3), (5, 1)), frozenset({1, 6}))
    np.testing.assert_array_equal(
        structure.build_regressors(window, True, is_differenced=True),
        structure.apply_differencing(structure.build_regressors(window, True)),
    )
