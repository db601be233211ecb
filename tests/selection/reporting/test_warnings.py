"""Which conditions give a warning at the top of a report, and which do not."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from selection import Given, RollingOrigin, search, search_many

FAST_OPTIONS = {"spaces": "theta", "n_jobs": 1}


def test_health_warning_comes_first_in_every_format(
    shifted_result, shifted_html, read_page, tmp_path
):
    expected = f"Search again: {shifted_result.health.reason}"
    assert read_page(shifted_html).warnings[0] == expected
    text = shifted_result.report(tmp_path / "report.md").read_text("utf-8")
    assert text.index(expected) < text.index("is forecast to")
    assert (
        openpyxl.load_workbook(shifted_result.report(tmp_path / "r.xlsx"))["Summary"]["B3"].value
        == expected
    )
    assert expected in shifted_result._repr_html_()


def test_latest_forecast_error_is_shown_after_a_level_shift(sales, render_page, assert_displayed):
    shifted = sales - 150 * (sales.index > "2019-08")
    result = search(sales[:-16], 6, **FAST_OPTIONS)
    page_text = render_page(result).text
    backtest_sentence = re.search(r"backtests on past data.*?held \d+%", page_text)[0]
    for end in (-10, -4, None):
        result = result.update(shifted[:end])
    text, errors = render_page(result).text, result.track_record["error"]
    displayed = re.search(r"Typical error \(latest forecast\) ([\d.]+)", text).groups()
    assert_displayed(displayed, [errors[-4:].abs().mean()])
    assert backtest_sentence in text  # Unchanged, although the interval has since widened.


def test_better_baseline_gives_a_warning(sales, render_page):
    flattened = sales.mask(sales.index.year == 2019, sales["2018-12-01"])
    warning = render_page(search(flattened, 6, holdout=12, **FAST_OPTIONS)).warnings[0]
    assert re.match("A baseline did better on the holdout: .* the last value", warning)
    panel = search_many({"a": sales, "b": sales + 50}, 6, **FAST_OPTIONS).choose("Naive")
    page = render_page(panel)
    assert re.match("A baseline did better in the backtests: .* last year", page.warnings[0])
    assert page.find_table("Why")["Why"].str.contains("repeating last year").tolist() == [
        True,
        True,
    ]


def test_given_forecast_is_compared_with_recommendation(sales, render_page):
    def make_plan(error):
        times = pd.DataFrame(
            {"origin": sales.index[[95, 101, 107]], "month": sales.index[[96, 102, 108]]}
        )
        return times.assign(forecast=sales[times["month"]].to_numpy() + error)

    page = render_page(search(sales, 1, spaces=["theta", Given(make_plan(100), "Plan")], n_jobs=1))
    assert "less than a quarter of the error of your own forecast (Plan)" in page.text
    assert "Add Given(forecasts, 'Plan')" in page.text
    assert not any("own forecast" in warning for warning in page.warnings)

    plans = pd.concat({"a": make_plan(0.3), "b": make_plan(0.3)}, names=["shop"]).reset_index(
        "shop"
    )
    spaces = ["theta", Given(plans, "Plan")]
    panel = search_many({"a": sales, "b": sales}, 1, spaces=spaces, id="shop", n_jobs=1)
    losses = panel.leaderboard.set_index("model")["mase"]
    times = f"{losses['Recommended for each series'] / losses['Plan']:.1f} times"
    warnings = render_page(panel).warnings
    assert any(w.startswith("Your own forecast did better") and times in w for w in warnings)


def test_autocorrelation_is_a_warning_and_an_outlier_is_a_note(render_page):
    noise = np.random.default_rng(0).normal(size=400)
    smooth = search(pd.Series(noise).ewm(alpha=0.1).mean().cumsum(), 2, **FAST_OPTIONS).choose(
        "Naive"
    )
    assert any("autocorrelated" in warning for warning in render_page(smooth).warnings)

    noise[200] = 30
    well_fitted = search(100 + noise, 12, cv=RollingOrigin(folds=4), **FAST_OPTIONS).choose("Theta")
    page = render_page(well_fitted)
    assert page.warnings == []
    assert "Found 1 unusual value" in page.text


def test_single_fold_gives_a_warning(sales, render_page):
    page = render_page(search(sales, 12, cv=RollingOrigin(folds=1), **FAST_OPTIONS))
    assert "The ranking rests on only 1 fold." in page.warnings


@pytest.mark.parametrize(
    ("name", "units", "is_additive"),
    [
        ("sales", "kg", True),
        ("attempts", "", True),
        ("air", "°C", False),
        ("air", "deg F", False),
        ("max_temp", "", False),
        ("occupancy", "%", False),
    ],
)
def test_non_additive_series_has_no_percentage_or_total(
    name, units, is_additive, sales, render_page
):
    y = sales[:40].rename(name)
    text = render_page(search(y, 3, **FAST_OPTIONS), units=units).text
    assert bool(re.search(r"Change.*\([+−][\d.]+%\)", text)) == is_additive
    assert ("% off (" in text) == ("the total over" in text) == is_additive


def test_non_additive_panel_has_no_total(sales, render_page):
    page = render_page(
        search_many({"Oslo": sales / 20, "Rome": sales / 10}, 3, **FAST_OPTIONS), units="°C"
    )
    assert "Rome is forecast to average" in page.text
    assert any("do not add up" in warning for warning in page.warnings)
    assert "Change" not in page.find_table("Average forecast")
