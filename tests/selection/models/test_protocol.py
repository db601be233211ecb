"""The model protocol and the evaluator, through families whose forecasts have a closed form."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from selection import InputError, RollingOrigin, load, search, search_many
from selection.base.errors import FitError
from selection.base.failures import FailureCode
from selection.models import registry
from selection.models.family import Defaults, SearchContext, Tuner
from selection.models.protocol import GlobalModel, LocalModel
from tests.stub_family import MEAN_FAMILY, FittedMean, MeanCandidate, MeanSpace, fit_mean

ORIGINS = [12, 16, 20]
CV = RollingOrigin(origins=ORIGINS)
HORIZON = 2
VALUES = 50 + np.random.default_rng(0).normal(size=24).cumsum()


@dataclass(frozen=True)
class FittedGlobalMean:
    level: float

    def predict_windows(self, windows):
        return [self.fit(window).predict(window.known[len(window.y) :]) for window in windows]

    def fit(self, window):
        return FittedMean(self.level)

    def get_weights(self):
        return {"level": np.array([self.level])}


def fit_global_mean(candidate, windows):
    return FittedGlobalMean(np.mean([fit_mean(candidate, window).level for window in windows]))


GLOBAL_MEAN = GlobalModel(fit_global_mean, lambda _, weights: FittedGlobalMean(weights["level"][0]))
parametrize_models = pytest.mark.parametrize(
    "model", [MEAN_FAMILY.model, GLOBAL_MEAN], ids=["local", "global"]
)


def run_search(spaces="mean", cv=CV, **options):
    return search(VALUES, HORIZON, spaces=spaces, cv=cv, **{"n_jobs": 1} | options)


def get_trial(result, name):
    return result.run.single_series.ranking.get_row(name)


def compute_means(values, span):
    """Return the expected backtest forecasts (folds, horizon)."""
    return np.array([[values[origin - span : origin].mean()] * HORIZON for origin in ORIGINS])


@parametrize_models
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_default_backtest_fits_each_training_window(add_family, model, n_jobs):
    add_family(replace(MEAN_FAMILY, model=model))
    result = run_search(n_jobs=n_jobs)
    for span in MeanSpace().spans:
        trial = get_trial(result, f"Mean({span})")
        np.testing.assert_allclose(trial.forecasts, compute_means(VALUES, span))
    forecast = result.model("Mean(3)").forecast()
    np.testing.assert_allclose(forecast["forecast"], VALUES[-3:].mean())
    assert (forecast["lower_80"] < forecast["upper_80"]).all()


def test_default_local_backtest_uses_new_data_between_refits(stub_family):
    trial = get_trial(run_search(cv=replace(CV, refit_every=3)), "Mean(3)")
    np.testing.assert_allclose(trial.forecasts, compute_means(VALUES, 3))


def test_global_model_trains_on_all_series_up_to_each_origin(add_family):
    add_family(replace(MEAN_FAMILY, model=GLOBAL_MEAN))
    panel = {"a": VALUES, "b": 3 * VALUES}
    result = search_many(panel, HORIZON, spaces=MeanSpace((3,)), cv=CV, n_jobs=1)
    for series_run in result.run.series.values():
        forecasts = series_run.ranking.get_row("Mean(3)").forecasts
        np.testing.assert_allclose(forecasts, compute_means(2 * VALUES, 3))


@parametrize_models
def test_fit_failure_is_typed_and_survives_a_checkpoint(add_family, model, tmp_path):
    add_family(replace(MEAN_FAMILY, model=model))
    for _ in ("written", "read"):
        result = run_search(MeanSpace((3, 14)), checkpoint=tmp_path)
        failure = get_trial(result, "Mean(14)").failure
        assert (failure.code, failure.fold) == (FailureCode.MODEL, 1)
        assert failure == "fold 1: the training window is shorter than span=14"
        assert get_trial(result, "Mean(3)").failure is None


def test_failure_on_the_full_series_has_no_fold(add_family):
    def raise_fit_error(candidate, window):
        raise FitError("no convergence")

    add_family(replace(MEAN_FAMILY, model=LocalModel(raise_fit_error)))
    failure = get_trial(run_search(), "Mean(3)").failure
    assert (failure.message, failure.fold) == ("no convergence", None)


@parametrize_models
def test_tuner_receives_scores_proportional_to_the_loss(add_family, model):
    scores = []

    def run_tuner(space, context, evaluate):
        for span in space.spans:
            scores.extend(evaluate([MeanCandidate(span)]))

    add_family(
        replace(MEAN_FAMILY, model=model, propose=Tuner(run_tuner, lambda space, context: 3))
    )
    run_search(MeanSpace((3, 6, 14)), metric="mae")
    actuals = np.array([VALUES[origin : origin + HORIZON] for origin in ORIGINS])
    losses = np.array([np.abs(compute_means(VALUES, span) - actuals).mean() for span in (3, 6)])
    scale = losses[0] if model is GLOBAL_MEAN else 1
    np.testing.assert_allclose(scores, [*losses / scale, np.nan])


@parametrize_models
def test_saved_run_restores_spaces_and_candidates(add_family, model, tmp_path):
    add_family(replace(MEAN_FAMILY, model=model))
    result = run_search(MeanSpace((4,)))
    loaded = load(result.save(tmp_path / "run.sweepcast"))
    assert get_trial(loaded, "Mean(4)").candidate == MeanCandidate(4)
    assert list(loaded.run.settings.spaces[0].spans) == [4]
    pd.testing.assert_frame_equal(*(run.model("Mean(4)").forecast(5) for run in (result, loaded)))


def test_family_is_disabled_by_default():
    context = SearchContext(HORIZON, (), min_observation_count=12, series_length=24, seed=0)
    assert not Defaults().is_enabled(context)
    assert MEAN_FAMILY.get_default_spaces("mean", context) == [MeanSpace()]


def test_removed_family_is_rejected(stub_family, clear_families):
    clear_families()
    for spaces in ("mean", MeanSpace()):
        with pytest.raises(InputError, match="spaces takes"):
            run_search(spaces)


def test_duplicate_name_leaves_the_registry_unchanged():
    with pytest.raises(ValueError, match="already registered for theta"):
        registry.add_family(replace(MEAN_FAMILY, names=("mean", "theta")))
    assert registry.find_family("mean") is None


def test_family_without_serialization_is_rejected():
    with pytest.raises(TypeError, match="needs candidate_type"):
        replace(MEAN_FAMILY, candidate_type=None)
