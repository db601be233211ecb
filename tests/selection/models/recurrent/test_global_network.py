"""The global network of a panel."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selection import InputError, Recurrent, RollingOrigin, load, search, search_many
from selection.base.errors import FitError
from selection.base.failures import Failure
from selection.features.lags import FeatureSchema
from selection.features.window import Window
from selection.models.prediction import PROBABILITIES
from selection.models.recurrent import global_network
from selection.models.recurrent.global_features import (
    build_forecast_examples,
    sample_global_examples,
)
from selection.models.recurrent.layout import QUANTILE_LEVELS
from selection.models.recurrent.program import compute_losses
from tests.selection.models.lagged.cases import make_network

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")
SMALL_SETTINGS = {"cell": "gru", "lookback": 7, "dropout": 0, "learning_rate": 0.01}


def simulate_shop(seed, n=300):
    """Return sales, a promotion flag and the mean. A promotion adds 50% and triples the noise."""
    rng = np.random.default_rng(seed)
    promo = rng.random(n) < 0.2
    mean = 10 ** rng.uniform(1, 4) * np.resize([1, 1, 1, 1, 1.3, 0.8, 0.6], n) * (1 + promo / 2)
    return mean * (1 + 0.04 * (1 + 2 * promo) * rng.normal(size=n)), promo, mean


def make_daily_window(y, promo):
    grid = pd.date_range("2018-01-01", periods=len(y), freq="D")
    known, observed = promo[:, None].astype(float), np.empty((len(y), 0))
    return Window(y, known, observed, ("promo",), (), (7,), 0, grid=grid)


def hold_out_steps(window, horizon):
    return replace(
        window, y=window.y[:-horizon], observed=window.observed[:-horizon], horizon=horizon
    )


@pytest.fixture(scope="module")
def trained_model():
    windows = [make_daily_window(y, promo) for y, promo, _ in map(simulate_shop, range(20))]
    return global_network.fit_global_network(
        make_network(**SMALL_SETTINGS, epochs=8, horizon=14, pooled=True), windows
    ), windows


@pytest.mark.slow
def test_quantiles_are_calibrated_on_unseen_series(trained_model):
    ys, promos, means = (
        np.array(part) for part in zip(*map(simulate_shop, range(100, 180)), strict=True)
    )
    windows = [make_daily_window(y, promo) for y, promo in zip(ys, promos, strict=True)]

    predictions = trained_model[0].predict_windows(
        [hold_out_steps(window, 14) for window in windows]
    )

    quantiles = np.array([item.quantiles for item in predictions]).transpose(1, 0, 2)
    low, middle, high = quantiles[np.isin(PROBABILITIES, [0.1, 0.5, 0.9])]
    y, promo, mean = ys[:, 286:], promos[:, 286:], means[:, 286:]
    assert np.abs(middle / mean - 1).mean() < 0.03
    assert 0.74 < ((low <= y) & (y <= high)).mean() < 0.88
    assert ((high - low) / mean)[promo].mean() > 1.6 * ((high - low) / mean)[~promo].mean()


def test_quantile_loss_is_twice_the_mean_pinball_loss():
    from sklearn.metrics import mean_pinball_loss

    rng = np.random.default_rng(0)
    outputs, targets = rng.normal(size=(50, len(QUANTILE_LEVELS))), rng.normal(size=50)
    expected = [
        mean_pinball_loss(targets, outputs[:, i], alpha=a) for i, a in enumerate(QUANTILE_LEVELS)
    ]
    assert compute_losses(np, outputs, targets).mean() == pytest.approx(
        2 * np.mean(expected), rel=1e-6
    )


@pytest.mark.slow
def test_exported_model_matches_the_compiled_network(trained_model):
    model, windows = trained_model
    fit = model.fit(windows[0])
    inputs, targets = fit.keras_data()

    expected = fit.to_keras()(inputs)

    actual = global_network._build_task(model.network, *inputs).predict_outputs(
        model.weight_vector, np.arange(len(targets))
    )
    assert actual.shape == (*targets.shape, len(QUANTILE_LEVELS))
    np.testing.assert_allclose(expected, actual, atol=1e-4)
    assert f"{fit.to_keras().count_params():,} weights" in fit.summary()


@pytest.mark.slow
def test_batch_with_mixed_horizons_and_a_failure_matches_single_forecasts(trained_model):
    model, windows = trained_model
    empty = replace(hold_out_steps(windows[1], 5), y=np.full(295, np.nan))
    batch = [hold_out_steps(windows[0], 3), empty, hold_out_steps(windows[2], 17)]

    predictions = model.predict_windows(batch)

    assert isinstance(predictions[1], Failure)
    for index in (0, 2):
        (expected,) = model.predict_windows([batch[index]])
        assert expected.quantiles.shape == (len(PROBABILITIES), batch[index].horizon)
        np.testing.assert_allclose(predictions[index].quantiles, expected.quantiles, rtol=1e-5)


@pytest.mark.slow
def test_last_residual_is_the_one_step_forecast_error(trained_model):
    model, windows = trained_model
    (prediction,) = model.predict_windows([hold_out_steps(windows[0], 1)])
    fitted_value = windows[0].y[-1] - model.fit(windows[0]).residuals[-1]
    assert fitted_value == pytest.approx(prediction.point[0], rel=0.01)


def test_forecast_examples_are_padded_and_flag_gaps():
    y, promo, _ = simulate_shop(0, 20)
    y[7] = np.nan
    window = hold_out_steps(make_daily_window(y, promo), 11)
    examples = build_forecast_examples(FeatureSchema.from_windows([window]), window, 10)
    assert examples.rows.leads.tolist() == [*range(1, 12), *[11] * 5]
    assert examples.lags.shape == (2, 10, 2)
    # Lag 0 precedes the series, and lag 8 is step 7.
    assert np.flatnonzero(examples.lags[0, :, 1]).tolist() == [0, 8]


def test_only_the_calendar_phase_gets_fourier_terms():
    y, promo, _ = simulate_shop(0, 40)
    window = replace(make_daily_window(y, promo), grid=pd.RangeIndex(40), known_names=("phase_2",))
    window = hold_out_steps(window, 8)
    examples = build_forecast_examples(FeatureSchema.from_windows([window]), window, 7)
    fourier_terms = examples.encode_lead_features()[:, len(examples.rows.names) :]
    assert fourier_terms.shape == (8, 4)
    expected = np.sin(2 * np.pi * np.arange(32, 40) / 7)
    np.testing.assert_allclose(fourier_terms[:, 0], expected, atol=1e-12)


def test_sampled_examples_cover_every_lead_and_do_not_depend_on_units():
    y, promo, _ = simulate_shop(0, 100)
    window = make_daily_window(y, promo)
    schema = FeatureSchema.from_windows([window])
    expected, actual = (
        sample_global_examples(schema, [replace(window, y=unit * y)], 20, 7, 0) for unit in (1, 1e6)
    )
    assert set(expected.rows.leads) == set(range(1, 21))
    np.testing.assert_allclose(actual.lags, expected.lags, atol=1e-4)
    np.testing.assert_allclose(actual.targets, expected.targets, atol=1e-4)
    with pytest.raises(FitError, match="too few values"):
        sample_global_examples(schema, [replace(window, y=np.ones(100))], 20, 7, 0)


@pytest.mark.slow
def test_panel_is_tuned_once(monkeypatch, tmp_path):
    trained, original = [], global_network.GlobalTrainingSet.train_network
    monkeypatch.setattr(
        global_network.GlobalTrainingSet,
        "train_network",
        lambda *args: trained.append(args[1]) or original(*args),
    )
    days = pd.date_range("2024", periods=120)
    panel_data = {i: pd.Series(simulate_shop(i, 120)[0], days) for i in range(6)}
    space = Recurrent(**SMALL_SETTINGS, units=range(2, 20), epochs=2, tuner="bayesian", trials=4)

    panel = search_many(panel_data, 7, spaces=space, cv=RollingOrigin(folds=2), n_jobs=1)

    rows = panel.leaderboard.query("family == 'gru'")
    assert rows["series"].tolist() == [6] * 4
    assert rows["model"].str.contains("pooled").all()
    assert len(set(trained)) == 4
    assert len(trained) <= 4 * (2 + 1)
    loaded = load(panel.save(tmp_path / "run"))
    assert set(rows["model"]) <= set(loaded[0].leaderboard["model"])
    assert "Pinball loss" in loaded[0].report(tmp_path / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("search_function", "settings", "is_pooled"),
    [
        (search, {}, False),
        (search_many, {}, True),
        (search_many, {"pooled": False}, False),
        (search_many, {"d": 1}, False),
    ],
)
def test_panel_uses_a_global_network_by_default(monthly, search_function, settings, is_pooled):
    data = monthly(60) if search_function is search else {0: monthly(60), 1: monthly(60, 1)}
    space = Recurrent(**SMALL_SETTINGS, units=4, epochs=1, trials=1, **settings)
    leaderboard = search_function(
        data, 6, spaces=space, cv=RollingOrigin(folds=1), n_jobs=1
    ).leaderboard
    assert set(leaderboard.query("family == 'gru'")["model"].str.contains("pooled")) == {is_pooled}


def test_local_only_setting_is_rejected_when_pooled():
    with pytest.raises(InputError, match="pooled network has no setting stateful"):
        Recurrent(stateful=True, pooled=True)
