"""The confidence set and the Diebold-Mariano test: size and power, and reference values."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS

from selection import RollingOrigin, Theta, search
from selection.evaluation.rolling_origin import Fold
from selection.ranking.significance import (
    SIGNIFICANCE_LEVEL,
    compute_diebold_mariano,
    compute_p_values,
    count_degrees_of_freedom,
    count_effective_origins,
)


def find_tied_rows(losses, origin_count):
    return compute_p_values(losses, origin_count) >= SIGNIFICANCE_LEVEL


@cache
def simulate_tie_rates(model_count, origin_count, horizon, run_count=300):
    """Return how often an equally good model, and one with three times the error, are tied."""
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(run_count):
        errors = rng.normal(size=(origin_count, horizon)) + rng.normal(
            size=(model_count, origin_count, horizon)
        )
        errors[1] *= 3
        losses = np.abs(errors).mean(axis=2)
        order = np.argsort(losses.mean(axis=1))
        outcomes.append(find_tied_rows(losses[order], origin_count)[np.argsort(order)][:2])
    return np.mean(outcomes, axis=0)


@pytest.mark.parametrize("horizon", [1, 12])
@pytest.mark.parametrize("origin_count", [4, 12, 48])
@pytest.mark.parametrize("model_count", [3, 20, pytest.param(300, marks=pytest.mark.slow)])
def test_equally_good_model_is_tied(model_count, origin_count, horizon):
    assert simulate_tie_rates(model_count, origin_count, horizon)[0] >= 0.9


@pytest.mark.parametrize(
    ("model_count", "origin_count"),
    [
        (20, 6),
        (20, 12),
        pytest.param(300, 12, marks=pytest.mark.slow),
        pytest.param(300, 48, marks=pytest.mark.slow),
    ],
)
def test_much_worse_model_is_not_tied(model_count, origin_count):
    assert simulate_tie_rates(model_count, origin_count, 12)[1] <= 0.05


@pytest.mark.parametrize("origin_count", [5, 12, pytest.param(48, marks=pytest.mark.slow)])
@pytest.mark.parametrize("noise_scale", [0.1, 0.5, 1.5])
def test_equally_good_models_with_correlated_errors_are_tied(origin_count, noise_scale):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(300):
        group_errors = rng.normal(size=(6, origin_count, 6)).repeat(40, axis=0)
        errors = (group_errors + noise_scale * rng.normal(size=group_errors.shape)) * rng.lognormal(
            size=(origin_count, 1)
        )
        losses = np.abs(errors).mean(axis=2)
        order = np.argsort(losses.mean(axis=1))
        outcomes.append(find_tied_rows(losses[order], origin_count).mean())
    assert np.mean(outcomes) >= 0.9


def test_duplicates_of_the_top_row_are_tied():
    assert find_tied_rows(np.tile([1.0, 2, 3, 4, 5], (4, 1)), 5).all()


def test_overlapping_folds_count_fractionally():
    assert count_effective_origins([Fold(0, t, t, t + 12) for t in range(50, 63)]) == 2
    assert count_effective_origins([Fold(0, t, t, t + 12) for t in (50, 80, 110)]) == 3


def test_tied_is_missing_with_too_few_origins(monthly):
    result = search(monthly(), 6, spaces=Theta(), cv=RollingOrigin(folds=2))
    assert result.leaderboard[["p_value", "tied"]].isna().all(axis=None)
    assert "too few origins" in result.notes[-1]


def simulate_ranked_losses(excess, fold_count, seed=0):
    """Return losses near 100 in rank order, for rows with the expected `excess` loss."""
    rng = np.random.default_rng(seed)
    losses = 100 + np.array(excess)[:, None] + rng.normal(size=(len(excess), fold_count))
    return losses[np.argsort(losses.mean(axis=1))]


def test_best_of_many_correlated_rows_is_tied_and_one_with_twice_its_error_is_not():
    rng, outcomes = np.random.default_rng(0), []
    scales = np.append(np.linspace(1, 1.5, 99), 2)[:, None, None]
    for _ in range(100):
        future_shocks = rng.normal(size=(8, 12)).cumsum(axis=1)
        family_errors = rng.normal(size=(5, 8, 12)).cumsum(axis=2).repeat(20, axis=0)
        errors = future_shocks + 0.5 * family_errors + 0.3 * rng.normal(size=(100, 8, 12))
        losses = np.abs(scales * errors).mean(axis=2)
        order = np.argsort(losses.mean(axis=1))
        outcomes.append(find_tied_rows(losses[order], 8)[np.argsort(order)][[0, -1]])
    best_rate, doubled_rate = np.mean(outcomes, axis=0)
    assert best_rate >= 0.9
    assert doubled_rate <= 0.2


def test_equally_good_model_is_tied_on_overlapping_folds():
    rng, outcomes = np.random.default_rng(0), []
    origin_count = count_effective_origins([Fold(0, t, t, t + 6) for t in range(24)])
    for _ in range(200):
        paths = np.lib.stride_tricks.sliding_window_view(rng.normal(size=(10, 29)), 6, axis=1)
        losses = np.abs(paths.cumsum(axis=2)).mean(axis=2)
        outcomes.append(find_tied_rows(losses[np.argsort(losses.mean(axis=1))], origin_count))
    assert np.mean(outcomes) >= 0.9


@pytest.mark.parametrize("fold_count", [3, 8, 40])
def test_p_value_of_two_close_rows_is_that_of_a_paired_t_test(fold_count):
    losses = simulate_ranked_losses([0, 0.5], fold_count)
    expected = stats.ttest_rel(losses[1], losses[0], alternative="greater").pvalue
    assert compute_p_values(losses, fold_count) == pytest.approx([1, expected], abs=0.02)


@pytest.mark.slow
def test_p_values_match_arch_in_a_large_sample():
    from arch.bootstrap import MCS, SPA

    losses = simulate_ranked_losses([0, 0, 0.05, 0.1, 0.15, 0.6, 1], 300)
    options = {"reps": 2000, "block_size": 1, "seed": 0}
    expected = []
    for index in range(1, len(losses)):
        test = SPA(losses[index], losses[:index].T, studentize=False, **options)
        test.compute()
        expected.append(test.pvalues["upper"])
    p_values = compute_p_values(losses, 300)
    assert p_values[1:] == pytest.approx(np.maximum.accumulate(expected[::-1])[::-1], abs=0.04)
    confidence_set = MCS(losses.T, 2 * SIGNIFICANCE_LEVEL, **options)  # Its test is two-sided.
    confidence_set.compute()
    assert np.flatnonzero(p_values >= SIGNIFICANCE_LEVEL).tolist() == confidence_set.included


def test_row_that_explodes_on_one_fold_keeps_no_other_tied():
    losses = simulate_ranked_losses([0, 0, 50, 60], 8)
    losses[-1, 3] = 1e200
    assert compute_p_values(losses, 8) == pytest.approx([*compute_p_values(losses[:-1], 8), 0.001])
    assert not find_tied_rows(losses, 8)[2:].any()


def test_one_dominant_fold_is_no_evidence():
    losses = simulate_ranked_losses([0, 0], 8)
    losses[:, 3] = [10_000, 15_000]
    assert find_tied_rows(losses, 8).all()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_tests_do_not_depend_on_units(scale):
    losses = simulate_ranked_losses([0, 0.5, 1], 8)
    assert compute_p_values(scale * losses, 8) == pytest.approx(compute_p_values(losses, 8))
    expected = compute_diebold_mariano(*losses[:2], 3)
    assert compute_diebold_mariano(*scale * losses[:2], 3) == pytest.approx(expected)


def build_folds(fold_count, step, horizon):
    return [Fold(0, t, t, t + horizon) for t in range(0, fold_count * step, step)]


@pytest.mark.parametrize(("fold_count", "step"), [(2, 12), (3, 12), (20, 12), (20, 17)])
def test_diebold_mariano_without_overlap_is_the_paired_t_test(fold_count, step):
    first, second = np.random.default_rng(0).exponential(size=(2, fold_count))
    degrees_of_freedom = count_degrees_of_freedom(build_folds(fold_count, step, 12))
    assert compute_diebold_mariano(first, second, degrees_of_freedom) == pytest.approx(
        tuple(stats.ttest_rel(first, second))
    )


@pytest.mark.parametrize("cosine_count", [2, 5, 18])
def test_diebold_mariano_matches_a_regression_on_cosines(cosine_count):
    """The long-run variance is the mean square that the lowest-frequency cosines explain."""
    first, second = np.random.default_rng(0).exponential(size=(2, 20))
    design = np.cos(np.pi * np.outer((np.arange(20) + 0.5) / 20, range(cosine_count + 1)))
    fit = OLS(first - second, design).fit()
    statistic = fit.params[0] / np.sqrt(fit.mse_model / 20)
    assert compute_diebold_mariano(first, second, cosine_count) == pytest.approx(
        (statistic, 2 * stats.t.sf(abs(statistic), cosine_count))
    )


@pytest.mark.parametrize("design", [(24, 3, 12), (12, 3, 12), (48, 1, 12), (12, 11, 12)])
def test_diebold_mariano_has_its_nominal_size_on_overlapping_folds(design):
    """Each row's errors are a shared random walk plus its own, from each origin."""
    folds = build_folds(*design)
    steps = np.array([range(fold.test_start, fold.test_stop) for fold in folds])
    shocks = np.random.default_rng(0).normal(size=(2000, 3, steps.max() + 1))
    losses = np.abs((shocks[:, :1] + shocks[:, 1:])[..., steps].cumsum(axis=3)).mean(axis=3)
    degrees_of_freedom = count_degrees_of_freedom(folds)
    p_values = np.array([compute_diebold_mariano(*pair, degrees_of_freedom)[1] for pair in losses])
    # The tolerance is three standard errors.
    assert np.mean(p_values < 0.05) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize(
    ("design", "expected"),
    [
        ((24, 3, 12), 4),
        ((22, 3, 12), 3),
        ((12, 11, 12), 10),
        ((5, 6, 12), 2),
        ((4, 6, 12), 0),
        ((1, 1, 1), 0),
    ],
)
def test_degrees_of_freedom_fall_with_overlap(design, expected):
    assert count_degrees_of_freedom(build_folds(*design)) == expected


def test_diebold_mariano_of_degenerate_losses():
    assert compute_diebold_mariano(np.zeros(5), np.zeros(5), 4) == (0, 1)
    assert compute_diebold_mariano(np.zeros(5), np.ones(5), 4) == (-np.inf, 0)
    assert np.isnan(compute_diebold_mariano(np.zeros(3), np.arange(3.0), 0)).all()


def test_gap_counts_as_overlap():
    folds = [Fold(0, t, t + 3, t + 4) for t in range(50, 59)]
    assert count_effective_origins(folds) == 9
    assert count_effective_origins(folds, include_gap=True) == 3
    assert count_degrees_of_freedom(folds) == 2
