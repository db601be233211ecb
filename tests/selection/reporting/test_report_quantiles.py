"""Requested quantiles, and their totals over the horizon, in reports and output files."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from selection import InputError
from selection.cli.commands import app


def test_series_report_has_step_and_total_quantiles(result, render_page, assert_displayed):
    page = render_page(result, quantiles=[0.975, 0.5])
    steps = result.forecast(quantiles=0.975)
    total = result.total(quantiles=[0.5, 0.975])
    assert_displayed(page.find_table("Time", "97.5% quantile")["97.5% quantile"], steps["q97.5"])
    table = page.find_table("Quantile")
    assert table["Quantile"].tolist() == ["50% quantile", "97.5% quantile"]
    assert_displayed(table["Total over 6 months"], total[["q50", "q97.5"]])
    assert_displayed(table["Above the mean"], total[["q50", "q97.5"]] - total["mean"])
    assert "quantile" not in render_page(result).text


def test_order_report_has_total_quantiles(orders, render_page, assert_displayed):
    table = render_page(orders, quantiles=0.9).find_table("Quantile")
    assert_displayed(table.iloc[:, 1], [orders.best.total(quantiles=0.9)["q90"]])


def test_panel_report_has_quantiles_of_series_and_groups(
    store_panel, render_page, assert_displayed
):
    page = render_page(store_panel, quantiles=0.95)
    for heading, by in (("region, store", None), ("region", "region")):
        totals = store_panel.total(quantiles=0.95, by=by).sort_values("mean", ascending=False)
        assert_displayed(page.find_table(heading)["95% quantile"][: len(totals)], totals["q95"])
    grand_total = store_panel.total(quantiles=0.95, by=[])
    assert_displayed(page.find_table("Quantile").iloc[:, 1], grand_total["q95"])


def test_total_quantile_matches_summed_paths(result, tmp_path):
    (total,) = json.loads(result.report(tmp_path / "r.json", quantiles=0.95).read_text())["totals"]
    sums = result.simulate_paths(path_count=20_000).sum()
    assert np.mean(sums <= total["q95"]) == pytest.approx(0.95, abs=0.01)
    assert total["q95"] < result.forecast(quantiles=0.95)["q95"].sum()


def test_invalid_quantile_writes_nothing(result, tmp_path):
    with pytest.raises(InputError, match="between 0 and 1"):
        result.report(tmp_path / "report.html", quantiles=95)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_commands_write_total_quantiles(panel, tmp_path, without_svg, read_page):
    def run_command(*arguments):
        assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0

    output_directory = tmp_path / "out"
    run_path = panel.save(tmp_path / "panel.sweepcast")
    run_command("forecast", run_path, "--quantiles", "0.95", "--out", output_directory)
    table = pd.read_csv(output_directory / "horizon_totals.csv")
    expected = panel.total(quantiles=0.95)
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False)
    assert {*table["first_time"], *table["last_time"]} == {"2020-01-01", "2020-06-01"}
    assert "95% quantile" in read_page(output_directory / "report.html").text
    run_command("report", output_directory, "--quantiles", "0.9")
    assert "90% quantile" in read_page(output_directory / "report.html").text
    run_command("forecast", output_directory, "--out", output_directory)
    assert not (output_directory / "horizon_totals.csv").exists()
