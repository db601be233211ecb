"""The numbers in a report match those of the result."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.stattools import acf, pacf

from selection import search, search_many
from selection.data import as_series
from selection.reporting.accuracy_summary import describe_error_ratio
from selection.reporting.changes import compute_comparison_lag


def extract_numbers(page, pattern):
    """Return the numbers at each "#" of the regular expression `pattern` in the page's text."""
    return re.search(pattern.replace("#", r"([+−]?[\d,]+(?:\.\d+)?)"), page.text).groups()


def get_line_values(figure, label, axes_index=0):
    return next(
        line for line in figure.axes[axes_index].lines if line.get_label() == label
    ).get_ydata()


def test_headline_matches_forecast(result, sales, html, read_page, assert_displayed):
    page, mean = read_page(html), result.forecast()["mean"].mean()
    previous, total = sales["2019-01":"2019-06"].mean(), result.total() / 6
    assert_displayed(
        extract_numbers(page, r"average # kg over the next 6 months \(Jan to Jun 2020\)"), [mean]
    )
    change = extract_numbers(page, r"Change # kg \(#%\) on Jan to Jun 2019")
    assert_displayed(change, [mean - previous, 100 * (mean / previous - 1)])
    assert_displayed(
        extract_numbers(page, r"of the average \(80%\) # to # kg 95%: # to #"), total.iloc[1:5]
    )
    assert_displayed(
        extract_numbers(page, "6 months is # kg, with an 80% range of # to # kg"), 6 * total[:3]
    )


def test_accuracy_paragraphs_match_holdout_and_backtests(result, html, read_page, assert_displayed):
    page = read_page(html)
    for prefix, table, actual in (
        ("hidden from the search. There", result.holdout, result.data.y[-12:]),
        ("backtests on past data,", result.leaderboard, result.backtests["actual"]),
    ):
        errors = table.set_index("model")["mae"]
        model_error = errors[result.recommended.name]
        sentence = prefix + r" the model was about #% off \(# kg\), with "
        assert_displayed(
            extract_numbers(page, sentence), [100 * model_error / actual.mean(), model_error]
        )
        phrase = describe_error_ratio(model_error / errors["Seasonal naive"])
        assert re.search(rf"{prefix} [^(]*\([^)]*\)[^.]* {phrase} repeating last year", page.text)
    assert_displayed(extract_numbers(page, "held #%"), [100 * result.holdout["coverage_80"][0]])
    assert "These backtests also picked the model" in page.text
    assert result.recommended.reason in page.text


def test_backtest_coverage_uses_the_issued_interval(sales, tmp_path):
    result = search(sales, 6, spaces="theta", n_jobs=1)
    forecast, backtests = result.forecast(), result.backtests
    backtests = backtests[backtests["model"] == result.recommended.name]
    half_width = (forecast["upper_80"] - forecast["forecast"]).to_numpy()[backtests["lead"] - 1]
    coverage = ((backtests["forecast"] - backtests["actual"]).abs() <= half_width).mean()
    text = result.report(tmp_path / "report.md").read_text("utf-8")
    assert f"range held {coverage:.0%}" in text
    assert "No data was held out" in text


def test_tables_match_result(result, html, read_page, assert_displayed):
    page = read_page(html)
    leaderboard = result.leaderboard.query("status == 'ok'")
    displayed = page.find_table("Rank", "Family")
    assert displayed["Model"].tolist() == result.leaderboard["model"].tolist()
    displayed = displayed[: len(leaderboard)]
    for column in ("MASE", "RMSE", "MAE", "Bias"):
        assert_displayed(displayed[column], leaderboard[column.lower()])
        assert_displayed(page.find_table("In 80% range")[column], result.holdout[column.lower()])
    displayed = page.find_table("Time", "Forecast").set_index("Time")
    assert list(displayed.index) == list(result.forecast().index.strftime("%b %Y"))
    assert_displayed(
        displayed.to_numpy().ravel(), result.forecast().iloc[:, : displayed.shape[1]].stack()
    )


def test_json_xlsx_and_csv_have_full_precision(result, tmp_path):
    assert result.report(tmp_path / "r.json").read_text() == result.to_json()
    parsed = json.loads(result.to_json(), parse_constant=pytest.fail)
    workbook = pd.read_excel(result.report(tmp_path / "r.xlsx"), sheet_name=None, engine="openpyxl")
    csv = pd.read_csv(result.report(tmp_path / "r.csv"))
    for leaderboard in (pd.DataFrame(parsed["leaderboard"]), workbook["Leaderboard"], csv):
        assert list(leaderboard) == list(result.leaderboard)
        assert leaderboard["model"].tolist() == result.leaderboard["model"].tolist()
        np.testing.assert_allclose(leaderboard["mase"], result.leaderboard["mase"], rtol=1e-14)
    for forecast in (pd.DataFrame(parsed["forecast"]), workbook["Forecast"]):
        assert list(pd.to_datetime(forecast.pop("time"))) == list(result.forecast().index)
        np.testing.assert_allclose(forecast, result.forecast(), rtol=1e-14)
    assert parsed["recommended"] == result.recommended.name


def test_charts_match_backtests_and_forecast(result):
    name = result.recommended.name
    backtests = result.backtests[result.backtests["model"] == name]
    absolute_errors = (backtests["forecast"] - backtests["actual"]).abs()
    for by in ("lead", "fold"):
        line = get_line_values(result.plot(f"error_by_{by}"), name)
        np.testing.assert_allclose(line, absolute_errors.groupby(backtests[by]).mean())
    line = get_line_values(result.plot("backtests"), "Backtest forecasts")
    np.testing.assert_allclose(line[~np.isnan(line)], backtests["forecast"])
    np.testing.assert_allclose(
        get_line_values(result.plot(), "Forecast")[1:], result.forecast()["forecast"]
    )


def test_stl_components_sum_to_series_and_holdout_forecast(result, sales):
    parts = [axes.lines[0].get_ydata() for axes in result.plot("decomposition").axes]
    np.testing.assert_allclose(sum(parts), sales)
    assert np.abs(parts[1] - 20 * np.sin(np.arange(120) * np.pi / 6)).max() < 4
    figure = result.plot("components")
    actual, forecast = (
        sum(get_line_values(figure, n, i) for i in range(3)) for n in ("Actual", "Forecast")
    )
    np.testing.assert_allclose(actual, sales[-12:])
    assert np.abs(actual - forecast).mean() == pytest.approx(result.holdout["mae"][0])


def test_correlograms_match_statsmodels(orders, sales):
    (_, d, _), (_, D, _, _) = orders.best.order, orders.best.seasonal_order
    values = np.diff((sales.diff(12) if D else sales).dropna(), d)
    expected = acf(values, nlags=36), pacf(values, 36, method="ywm")
    for axes, reference in zip(orders.plot("acf").axes, expected, strict=True):
        tops = [segment[1, 1] for segment in axes.collections[0].get_segments()]
        np.testing.assert_allclose(tops, reference[1:], atol=1e-9)


def test_heatmap_shows_minimum_criterion_per_cell(orders):
    leaderboard = orders.leaderboard.query("status == 'ok'")
    cells = orders.plot("aic").axes[0].collections[0].get_array()
    for (p, q), value in np.ndenumerate(cells):
        best = leaderboard[(leaderboard["p"] == p) & (leaderboard["q"] == q)]["bic"].min()
        assert value == pytest.approx(best - leaderboard["bic"].min())


def test_aic_chart_uses_one_aic_group(sales):
    result = search(sales[:60], 6, spaces="sarima", n_jobs=1)
    leaderboard = result.leaderboard.query(
        "family == 'sarima' and aic_group != '' and status == 'ok'"
    )
    group = leaderboard[leaderboard["aic_group"] == leaderboard["aic_group"].iloc[0]]
    assert len(group) < len(leaderboard)
    dots = result.plot("aic_vs_error").axes[0].lines[0].get_xydata()
    assert set(map(tuple, dots)) <= set(
        zip(group["aic"] - group["aic"].min(), group["mase"], strict=True)
    )


def test_order_selection_tables_match_result(orders, render_page, assert_displayed):
    page = render_page(orders)
    assert_displayed(
        page.find_table("BIC").query("BIC != ''")["BIC"], orders.leaderboard["bic"].dropna()
    )
    assert_displayed(page.find_table("Threshold")["Statistic"], orders.tests["statistic"])
    residual_tests = orders.best.residual_tests
    assert_displayed(page.find_table("Statistic")["Statistic"], residual_tests["statistic"])
    assert_displayed(page.find_table("Term")["Estimate"], orders.best.params)


@pytest.mark.parametrize(
    ("error_ratio", "phrase"),
    [
        (0.2, "less than a quarter of the error of"),
        (0.49, "less than half the error of"),
        (0.5, "50% less error than"),
        (1.0, "the same error as"),
        (1.07, "7.0% more error than"),
        (3.04, "3.0 times the error of"),
        (np.inf, "far more error than"),
    ],
)
def test_describe_error_ratio(error_ratio, phrase):
    assert describe_error_ratio(error_ratio) == phrase


def test_panel_lists_every_series_and_plots_the_worst(panel, render_page, assert_displayed):
    page, table = render_page(panel), panel.recommendations
    ratios = (table["mae"] / table["baseline_mae"]).set_axis(list(panel))
    totals = panel.total().set_index("series")["mean"].sort_values(ascending=False)
    displayed = page.find_table("Against a baseline")
    assert displayed["series"].tolist() == [*totals.index, "new"]
    assert_displayed(displayed["Against a baseline"][:-1], ratios[totals.index])
    assert_displayed(displayed["Total forecast"][:-1], totals)
    assert f"on {(ratios < 1).sum()} of 8 series" in page.text
    assert page.find_table("Reason").iloc[0].tolist() == [panel.failures["reason"][0], "1", "new"]
    titles = [axes.get_title("left") for axes in panel.plot().axes]
    assert len(titles) == 6
    assert ratios.idxmax() in titles
    parsed = json.loads(panel.to_json())
    assert [row["forecast"] for row in parsed["forecast"]] == panel.forecast()["forecast"].tolist()


@pytest.mark.slow
def test_panel_total_and_groups_match_result(
    store_panel, store_panel_html, read_page, assert_displayed
):
    page, total = read_page(store_panel_html), store_panel.total(by=[]).iloc[0]
    assert_displayed(
        extract_numbers(page, "all 43 series is forecast to come to # kg"), [total["mean"]]
    )
    assert_displayed(
        extract_numbers(page, r"of the total \(80%\) # to # kg"), total[["lower_80", "upper_80"]]
    )
    previous = sum(store_panel.data.series[key].y["2019-01":"2019-06"].sum() for key in store_panel)
    change = extract_numbers(page, r"Change # kg \(#%\) on Jan to Jun 2019")
    forecast_sum = store_panel.total()["mean"].sum()  # without the new store
    assert_displayed(change, [forecast_sum - previous, 100 * (forecast_sum / previous - 1)])
    assert "count 1 series (North, Store 99), too new to search" in page.text
    np.testing.assert_allclose(
        get_line_values(store_panel.plot("total"), "Actual")[:25],
        sum(store_panel.data.series[k].y[-30:-5] for k in store_panel),
    )
    assert store_panel.health.query("status != 'ok'")["store"].tolist() == [20]
    assert store_panel.plot().axes[0].get_title("left") == "North, Store 20"
    for column in ("region", "store"):
        sums = store_panel.total(by=column).sort_values("mean", ascending=False)
        displayed = page.find_table(column, "Total forecast")
        assert displayed[column].tolist() == [f"{column.title()} {group}" for group in sums[column]]
        assert_displayed(displayed["Upper 80%"], sums["upper_80"])


@pytest.mark.slow
def test_panel_json_and_xlsx_include_sums(store_panel, tmp_path):
    workbook = pd.read_excel(
        store_panel.report(tmp_path / "r.xlsx"), sheet_name=None, engine="openpyxl"
    )
    for sums in (workbook["Sums"], pd.DataFrame(json.loads(store_panel.to_json())["sums"])):
        for by in ([], ["region"], ["store"]):
            rows = sums[["region", "store"]].notna() == [c in by for c in ("region", "store")]
            np.testing.assert_allclose(
                sums["upper_95"][rows.all(axis=1)], store_panel.forecast(by=by)["upper_95"]
            )
    np.testing.assert_allclose(workbook["Totals"]["mean"], store_panel.total()["mean"])
    assert workbook["Health"]["status"].tolist() == store_panel.health["status"].tolist()


def test_total_excludes_and_names_discontinued_series(sales, render_page, assert_displayed):
    series = {"a": sales, "b": 2 * sales, "closed": 9 * sales[:-13]}
    panel = search_many(series, 3, spaces="theta", n_jobs=1)
    page = render_page(panel)
    total = panel.total()["mean"][:2].sum()
    assert_displayed(extract_numbers(page, "2 of the 3 series is forecast to come to #"), [total])
    assert any("leave out 1 series (closed)" in warning for warning in page.warnings)
    assert json.loads(panel.to_json())["sums"] == []

    panel = search_many({"a": sales, "closed": series["closed"]}, 3, spaces="theta", n_jobs=1)
    page = render_page(panel)
    assert "closed is forecast to come to" in page.text
    assert any("no total, as the series end apart" in warning for warning in page.warnings)


def test_change_excludes_new_series_and_gaps(sales, render_page, assert_displayed):
    series = {"old": sales, "gap": sales.mask(sales.index == "2019-02"), "new": 5 * sales[-8:]}
    panel = search_many(series, 3, spaces="theta", n_jobs=1)
    means = panel.forecast().pivot(index="time", columns="series", values="mean")
    previous = pd.DataFrame(series)["2019-01":"2019-03"].set_axis(means.index)
    page = render_page(panel)
    change = extract_numbers(page, "Change # .{9,40} for the series observed then")
    assert_displayed(change, [(means - previous).sum().sum()])


@pytest.mark.slow
def test_effects_and_outliers_match_result(
    shifted_result, shifted_html, read_page, assert_displayed
):
    page, parsed = read_page(shifted_html), json.loads(shifted_result.to_json())
    assert_displayed(page.find_table("Effect").iloc[0, 1:], shifted_result.effects.loc["promo"])
    assert parsed["effects"] == shifted_result.effects.reset_index().to_dict("records")
    assert "May 2015" in page.find_table("Expected")["Time"].tolist()
    assert_displayed(
        page.find_table("Expected")["Expected"], shifted_result.unusual["expected"][::-1]
    )
    assert [row["value"] for row in parsed["unusual"]] == shifted_result.unusual["value"].tolist()


@pytest.mark.slow
def test_panel_effects_and_outliers_match_result(make_stores, render_page, assert_displayed):
    frame = make_stores(["North"], 4).drop(columns="region").assign(promo=np.arange(192) % 5 // 4)
    frame["sales"] += 40 * frame["promo"] + 500 * (frame.index == 20)
    frame["sales"] = frame["sales"].mask(frame["month"] > "2019-09")
    options = {"id": "store", "target": "sales", "known": ["promo"], "spaces": "theta"}
    panel = search_many(frame, 3, n_jobs=1, **options)
    parsed = json.loads(panel.to_json())
    effects = {k: panel[k].effects["effect"].item() for k in panel}
    assert {row["store"]: row["effect"] for row in parsed["effects"]} == pytest.approx(effects)
    assert [row["value"] for row in parsed["unusual"]] == panel.unusual["value"].tolist() != []
    displayed = render_page(panel).find_table("Effect").set_index("Series")
    assert_displayed(displayed["Effect"][["Store 4", "Store 2"]], [effects[4], effects[2]])


def test_sparse_demand_shows_mean_and_integer_bounds(sales, render_page, assert_displayed):
    y = pd.Series(np.random.default_rng(0).poisson(0.5, 120), sales.index, name="parts")
    result = search(y, 6, spaces="intermittent", n_jobs=1)
    page, leaderboard = render_page(result), result.leaderboard
    assert "The forecast is the mean" in page.text
    assert page.find_table("Time")["Upper 80%"].str.isdigit().all()
    assert_displayed(
        extract_numbers(page, "was # off by RMSE"), leaderboard["rmse"][leaderboard["recommended"]]
    )
    assert "range held" not in page.text


def test_skewed_forecast_shows_median_and_mean(sales, render_page, assert_displayed):
    y = np.exp(sales / 50 + np.random.default_rng(0).normal(0, 0.4, 120))
    result = search(y, 6, spaces="theta", n_jobs=1).choose("Theta, log")
    page, forecast = render_page(result), result.forecast()
    assert (forecast["mean"] > 1.02 * forecast["forecast"]).all()
    assert "The forecast is the median" in page.text
    assert_displayed(page.find_table("Time")["Forecast"], forecast["forecast"])
    assert_displayed(page.find_table("Time")["Mean"], forecast["mean"])
    assert_displayed(extract_numbers(page, "forecast to average #"), [forecast["mean"].mean()])


@pytest.mark.parametrize(
    ("freq", "length", "seasons", "horizon", "lag"),
    [
        ("MS", 60, 12, 3, 12),
        ("MS", 60, 12, 18, 24),
        ("h", 400, (24, 168), 24, 168),
        ("D", 800, (7, 365), 10, 364),
        ("YS", 30, 1, 5, 5),
    ],
)
def test_comparison_lag_is_a_multiple_of_the_season(freq, length, seasons, horizon, lag):
    y = pd.Series(np.arange(length), pd.date_range("1990", periods=length, freq=freq))
    assert compute_comparison_lag(as_series(y, season_length=seasons), horizon) == lag


def test_change_excludes_missing_steps_from_both_periods(sales, render_page, assert_displayed):
    result = search(sales.mask(sales.index == "2019-04-01"), 6, spaces="theta", n_jobs=1)
    change = result.forecast()["mean"].to_numpy() - result.data.y["2019-01":"2019-06"]
    page = render_page(result)
    assert_displayed(
        extract_numbers(page, r"Change # .{9,40} in the 5 months observed"), [change.mean()]
    )
