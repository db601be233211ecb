"""The pretrained family, against chronos-forecasting with tiny and untrained models."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from selection import InputError, Pretrained, RollingOrigin, load, search, search_many
from selection.features.window import Window
from selection.models.prediction import PROBABILITIES
from selection.models.pretrained import PretrainedModel, hub
from selection.models.pretrained.tails import build_prediction

pytestmark = pytest.mark.slow

TINY_MODEL = "amazon/chronos-bolt-tiny"
TINY_ROW_NAME = "Pretrained(chronos-bolt-tiny)"
IS_DECILE = np.isin(PROBABILITIES, np.arange(1, 10) / 10)


@pytest.fixture(scope="module")
def torch():
    hub.load_pipeline(TINY_MODEL)
    return sys.modules["torch"]


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory, torch):
    """The directory of a small, untrained Chronos-2 model."""
    from chronos import chronos2

    settings = {
        **{
            "use_reg_token": True,
            "context_length": 256,
            "max_output_patches": 4,
            "quantiles": hub.DECILES,
        },
        **dict.fromkeys(("input_patch_size", "input_patch_stride", "output_patch_size"), 8),
    }
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = chronos2.Chronos2CoreConfig(**sizes, initializer_factor=1.0, chronos_config=settings)
    config.chronos_pipeline_class = "Chronos2Pipeline"
    path = tmp_path_factory.mktemp("small")
    torch.manual_seed(0)
    chronos2.Chronos2Model(config).save_pretrained(path)
    return path


def make_window(y, horizon, known=None, observed=None):
    known = np.empty((len(y) + horizon, 0)) if known is None else known[:, None]
    observed = np.empty((len(y), 0)) if observed is None else observed[:, None]
    names = ("x",) * known.shape[1], ("z",) * observed.shape[1]
    return Window(np.asarray(y), known, observed, *names, (12,), horizon)


def test_batched_forecasts_match_chronos(monthly, torch):
    series = [monthly(n, seed).to_numpy(copy=True) for seed, n in enumerate([90, 50, 61])]
    series[0][[5, 40]] = np.nan
    windows = [make_window(y, horizon) for y, horizon in zip(series, [6, 6, 70], strict=True)]

    *actual, failure = PretrainedModel(TINY_MODEL, 64).predict_windows(
        [*windows, make_window([np.nan], 6)]
    )

    assert "no observations" in failure
    for item, prediction in zip(windows, actual, strict=True):
        with pytest.warns(UserWarning, match="length") if item.horizon > 64 else np.errstate():
            expected = hub.load_pipeline(TINY_MODEL).predict(
                torch.tensor(item.y[-64:]), item.horizon
            )[0]
        np.testing.assert_allclose(prediction.quantiles[IS_DECILE], np.sort(expected, 0), rtol=1e-4)
        assert (np.diff(prediction.quantiles, axis=0) > 0).all()


def test_large_offset_does_not_lose_precision(monthly):
    y, model = monthly(60).to_numpy(), PretrainedModel(TINY_MODEL, 64)
    original, shifted = model.predict_windows([make_window(y, 6), make_window(y + 1e11, 6)])
    np.testing.assert_allclose(shifted.point - 1e11, original.point, rtol=1e-4)


def test_regressors_are_passed_to_a_model_that_supports_them(monthly, model_directory):
    y, (price, visits) = monthly(60).to_numpy(), np.random.default_rng(0).normal(9, 2, (2, 66))
    with_regressors = make_window(y, 6, price, visits[:60])
    model = PretrainedModel(str(model_directory), 256)
    inputs = {
        "target": y,
        "past_covariates": {"price": price[:60], "visits": visits[:60]},
        "future_covariates": {"price": price[60:]},
    }
    changed_future = replace(
        with_regressors, known=with_regressors.known + 5 * (np.arange(66) >= 60)[:, None]
    )

    actual, scenario, without_regressors = model.predict_windows(
        [with_regressors, changed_future, make_window(y, 6)]
    )

    expected = np.sort(hub.load_pipeline(str(model_directory)).predict([inputs], 6)[0][0], axis=0)
    np.testing.assert_allclose(actual.point, expected[4], rtol=1e-4)
    assert (
        min(np.abs(item.point - actual.point).max() for item in (scenario, without_regressors))
        > 0.1
    )


def test_univariate_model_gets_regressor_effects_from_preprocessing():
    rng = np.random.default_rng(0)
    promo = (rng.random(207) < 0.2).astype(float)
    frame = pd.DataFrame({"y": 100 + 30 * promo + rng.normal(size=207), "promo": promo})
    frame.loc[200:, "y"] = np.nan
    result = search(frame, 7, spaces=Pretrained(TINY_MODEL), target="y", known="promo").choose(
        TINY_ROW_NAME
    )
    assert result.effects.loc["promo", "effect"] == pytest.approx(30, rel=0.05)


def test_panel_is_batched_and_survives_save_and_update(monthly, monkeypatch, tmp_path):
    calls, original = [], hub.predict_quantiles
    monkeypatch.setattr(
        hub, "predict_quantiles", lambda *args: calls.append(args) or original(*args)
    )
    panel_data = {i: monthly(61, i) for i in range(8)}
    cv = RollingOrigin(folds=4, refit_every=4)

    panel = search_many(
        {i: y[:60] for i, y in panel_data.items()}, 6, spaces=Pretrained(TINY_MODEL), cv=cv
    )

    assert len(calls[0][1]) == 32
    assert len(calls) == 2
    for leaderboard in (panel.leaderboard, panel[0].leaderboard):
        assert "public data" in leaderboard.set_index("model").loc[TINY_ROW_NAME, "reason"]
    updated = load(panel.choose(TINY_ROW_NAME).save(tmp_path / "run")).update(panel_data)
    expected = (
        PretrainedModel(TINY_MODEL, 2048).predict_windows([make_window(panel_data[0], 6)])[0].point
    )
    np.testing.assert_allclose(updated.forecast()["forecast"][:6], expected, rtol=1e-4)


def test_relative_model_path_loads_from_another_working_directory(
    monthly, model_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(model_directory.parent)
    result = search(monthly(60), 6, spaces=Pretrained(model_directory.name))
    result = result.choose(f"Pretrained({model_directory.name})")
    path = result.save(tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    pd.testing.assert_frame_equal(load(path).forecast(9), result.forecast(9))


def test_only_uncached_models_are_downloaded_with_a_message(torch, monkeypatch, capsys):
    def raise_connection_error(*arguments, **settings):
        raise OSError("no route to the hub\nand a second line")

    monkeypatch.setattr("huggingface_hub.snapshot_download", raise_connection_error)
    hub._load_cached_pipeline.cache_clear()
    capsys.readouterr()
    hub.load_pipeline(TINY_MODEL)
    assert capsys.readouterr().err == ""
    with pytest.raises(InputError, match=r"not be downloaded .* \(no route to the hub\)\. Check"):
        search(np.arange(30.0), 2, spaces=Pretrained("example/missing"))
    assert capsys.readouterr().err.startswith("Downloading example/missing from")


@pytest.mark.parametrize("config", [None, "{}", '{"model_type": "t5"}', "not JSON"])
def test_directory_without_a_model_is_rejected(config, tmp_path):
    if config:
        (tmp_path / "config.json").write_text(config)
    with pytest.raises(InputError, match="is not a model"):
        search(np.arange(30.0), 2, spaces=Pretrained(tmp_path))


def test_short_series_gets_a_normal_with_the_same_quartiles():
    quantiles = norm(100, 7).ppf(PROBABILITIES)[:, None]
    quantiles[-3:] *= 1_000
    short = build_prediction(quantiles, np.arange(60.0, 100))
    assert short.quantiles is None
    assert (short.center, short.deviation) == (pytest.approx([100]), pytest.approx([7]))


def test_long_series_keeps_skewed_quantiles_and_clips_extreme_tails():
    y = np.random.default_rng(0).lognormal(0, 1, 100)
    skewed = np.exp(norm.ppf(PROBABILITIES))[:, None]
    np.testing.assert_array_equal(build_prediction(skewed, y).quantiles, skewed)
    extreme = skewed * np.where(PROBABILITIES > 0.9, 1_000, 1)[:, None]
    clipped = build_prediction(extreme, y).quantiles
    np.testing.assert_array_equal(clipped[PROBABILITIES <= 0.9], skewed[PROBABILITIES <= 0.9])
    assert (np.diff(clipped, axis=0) > 0).all()
    assert clipped[PROBABILITIES == 0.975] < 2 * y.max()
