"""ETS likelihoods, forecasts and optima, compared with statsmodels and the textbook recursion."""

import warnings

import numpy as np
import pytest
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from selection.data import as_series
from selection.evaluation.windows import build_full_window
from selection.models.ets.fitted import EtsForm, fit_form

STATSMODELS_TYPES = {"N": None, "A": "add", "Ad": "add", "M": "mul"}
# A multiplicative season is checked against the textbook recursion instead.
FORMS = [
    EtsForm(error, trend, season) for error in "AM" for trend in ("N", "A", "Ad") for season in "NA"
]


def build_statsmodels_model(y, form, **initial_states):
    component_types = {
        "error": STATSMODELS_TYPES[form.error],
        "trend": STATSMODELS_TYPES[form.trend],
        "seasonal": STATSMODELS_TYPES[form.season],
    }
    return ETSModel(
        y, **component_types, damped_trend=form.trend == "Ad", seasonal_periods=12, **initial_states
    )


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
def test_likelihood_and_forecasts_match_statsmodels_at_the_same_parameters(monthly, form):
    y = monthly()
    fit = fit_form(form, build_full_window(as_series(y)))
    params = fit.params
    initial_states = {name: params.get(name) for name in ("initial_level", "initial_trend")}
    if form.season != "N":
        initial_states["initial_seasonal"] = [params[f"initial_season{i}"] for i in range(12)]
    model = build_statsmodels_model(y, form, initialization_method="known", **initial_states)
    reference = model.smooth(
        [params[name] for name in ("alpha", "beta", "gamma", "phi") if name in params]
    )
    prediction = fit.predict(np.empty((18, 0)))
    assert fit.loglik == pytest.approx(reference.llf, abs=1e-6)
    np.testing.assert_allclose(prediction.center, reference.forecast(18), rtol=1e-8)
    if form.error == "A":
        expected = (
            reference.get_prediction(84, 101).forecast_variance
            * 84
            / (84 - fit.parameter_count + 1)
        )
        np.testing.assert_allclose(prediction.deviation**2, expected, rtol=1e-6)


@pytest.mark.parametrize("trend", ["N", "A", "Ad"])
def test_multiplicative_season_matches_textbook_recursion(monthly, trend):
    y = monthly()
    fit = fit_form(EtsForm("M", trend, "M"), build_full_window(as_series(y)))
    params = {"beta": 0, "phi": 1, "initial_trend": 0} | fit.params
    level, slope, means = params["initial_level"], params["initial_trend"], []
    seasons = [params[f"initial_season{i}"] for i in range(12)]
    for t, value in enumerate(y):
        base = level + params["phi"] * slope
        means.append(base * seasons[t % 12])
        error = value / means[-1] - 1
        level = base * (1 + params["alpha"] * error)
        slope = params["phi"] * slope + params["beta"] * base * error
        seasons[t % 12] *= 1 + params["gamma"] * error
    loglik = -42 * (1 + np.log(2 * np.pi * np.mean((y / means - 1) ** 2))) - np.log(means).sum()
    assert fit.loglik == pytest.approx(loglik)
    assert fit.forecast_mean(1).item() == pytest.approx(
        (level + params["phi"] * slope) * seasons[0]
    )


@pytest.mark.parametrize("form", FORMS[::2] + FORMS[1:6:2], ids=lambda form: form.name)
def test_optimum_is_as_good_as_statsmodels(monthly, form):
    y = monthly(seed=1)
    with warnings.catch_warnings(action="ignore"):
        reference = build_statsmodels_model(y, form).fit(disp=False)
    assert fit_form(form, build_full_window(as_series(y))).loglik > reference.llf - 0.1
