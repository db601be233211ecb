"""The HTML report of a command matches its CSV files, for every option."""

import shlex

import numpy as np
import pandas as pd
import pytest
import typer
from distributed import LocalCluster

from selection.cli.commands import app

SEARCH = "search --models theta --n-jobs 1 --out out "
FORECAST = "forecast out --out out "
REGRESSOR_ARGUMENTS = "planned.csv --target sales --known promo "
READ_ARGUMENTS = (
    "--time when --target Umsatz --date-format %d.%m.%Y --decimal , --encoding cp1252 --freq MS "
    "--duplicates sum --missing zero --season-length 12 --missing-codes -999 --week-label end "
)
SCENARIOS = {
    "settings": [
        SEARCH + "sales.csv --horizon 4 --metric rmse --holdout 6 --title Sales --units kg --top 2 "
        "--json --seed 3 --time-limit 600 --checkpoint kept --quantiles 0.1,0.9 --use Theta "
        "--folds 4 --step 5 --gap 1 --window 40 --refit-every 2",
        FORECAST + "--data book.xlsx --sheet new --horizon 7 --use Drift --title New --units t "
        "--json --quantiles 0.5 --n-jobs 1",
    ],
    "scheduled job": [
        SEARCH + "sales.csv --config job.toml --cv 4 --no-preprocess --lead-weights 3,2,1 "
        """--spaces '{"space": "Ets", "trend": "A"}' --log job.log --log-level debug""",
        FORECAST + "--config job.toml --fail-on stale --log job.log --log-level info",
    ],
    "given forecasts": [SEARCH + "sales.csv --horizon 1 --compare budget.csv"],
    "reading": [
        SEARCH + f"localized.csv {READ_ARGUMENTS}",
        FORECAST + f"--data localized.csv {READ_ARGUMENTS}",
    ],
    "constraints": [
        SEARCH + "book.xlsx --sheet new --holidays DE --bounds 0,262 --exclude 2015-03..2015-06"
    ],
    "regressors": [
        SEARCH + REGRESSOR_ARGUMENTS + "--observed weather --horizon 3 --no-forecast",
        SEARCH + REGRESSOR_ARGUMENTS + "--observed weather --horizon 3 --future plan.csv",
        FORECAST + f"--data {REGRESSOR_ARGUMENTS} --observed weather --future other_plan.csv",
    ],
    "cluster": [
        "search sales.csv --models theta,rnn --trials 1 --folds 2 --scheduler ADDRESS --out out"
    ],
    "panel": [
        SEARCH + "old_stores.csv --id region,store --static region --horizon 4 --by region "
        "--weights volume",
        FORECAST + "--data stores.csv --id region,store --static region --by region",
    ],
}
HEADINGS = {
    "Forecast": "forecast",
    **{f"{side.title()} {n}%": f"{side}_{n}" for side in ("lower", "upper") for n in (80, 95)},
}
READ_CELLS_SCRIPT = (
    "t => [...t.rows].map(r => [...r.cells].map(c => c.firstChild?.textContent.trim() ?? ''))"
)


@pytest.fixture
def output_directory(sales, make_stores, tmp_path, monkeypatch):
    """Write the input files of SCENARIOS in the working directory, and return the output path."""
    monkeypatch.chdir(tmp_path)
    frame = sales.round(2).rename_axis("month").reset_index()
    frame[:-3].to_csv("sales.csv", index=False)
    (tmp_path / "job.toml").write_text("horizon = 3")
    budget = frame[90:110].assign(origin=frame["month"].shift(), sales=frame["sales"] + 5)
    budget.rename(columns={"sales": "forecast"}).to_csv("budget.csv", index=False)
    frame.to_excel("book.xlsx", sheet_name="new", index=False)
    localized = pd.DataFrame(
        {"when": frame["month"].dt.strftime("%d.%m.%Y"), "Umsatz": frame["sales"]}
    )
    localized = pd.concat([localized.drop(index=5), localized[-1:]]).assign(Größe="groß")
    localized.to_csv("localized.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    promo = np.arange(120) % 5 // 4
    frame.assign(sales=frame["sales"] + 30 * promo, promo=promo, weather=np.arange(120) % 7).to_csv(
        "planned.csv", index=False
    )
    plan = pd.DataFrame({"month": pd.date_range("2020", periods=3, freq="MS"), "promo": [0, 1, 0]})
    plan.to_csv("plan.csv", index=False)
    plan.assign(promo=1).to_csv("other_plan.csv", index=False)
    stores = make_stores(["North", "South"], 2)
    stores.to_csv("stores.csv", index=False)
    stores[stores["month"] < "2019-10"].to_csv("old_stores.csv", index=False)
    return tmp_path / "out"


@pytest.fixture
def scheduler_address():
    with LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster.scheduler_address


def read_table(page, selector):
    headings, *rows = page.locator(f"{selector} table").first.evaluate(READ_CELLS_SCRIPT)
    return pd.DataFrame(rows, columns=headings)


@pytest.mark.parametrize("command", ["search", "forecast"])
def test_scenarios_cover_every_option(command):
    lines = [
        line for scenario in SCENARIOS.values() for line in scenario if line.startswith(command)
    ]
    used = {word for line in lines for word in line.split()}
    options = typer.main.get_command(app).commands[command].params
    flags = [
        {*option.opts, *option.secondary_opts}
        for option in options
        if option.opts[0].startswith("-")
    ]
    assert [names for names in flags if not names & used] == []


@pytest.mark.slow
@pytest.mark.usefixtures("without_svg")
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_html_report_matches_csv_files(
    scenario, output_directory, open_page, assert_displayed, request
):
    for line in SCENARIOS[scenario]:
        if "ADDRESS" in line:
            line = line.replace("ADDRESS", request.getfixturevalue("scheduler_address"))
        app(shlex.split(line), standalone_mode=False)
        page = open_page(output_directory / "report.html")
        files = {path.stem: pd.read_csv(path) for path in output_directory.glob("*.csv")}

        leaderboard, displayed = files["leaderboard"], read_table(page, "#leaderboard .sortable")
        assert displayed["Model"].tolist() == leaderboard["model"].tolist()
        assert_displayed(displayed["MAE"][leaderboard["mae"].notna()], leaderboard["mae"].dropna())
        if "forecast" not in files:
            assert "There is no forecast yet" in page.locator(".headline").inner_text()
            continue

        forecast = files.get("forecast_total", files["forecast"])
        displayed = read_table(page, "#forecast .table:last-child")
        for heading, column in HEADINGS.items():
            assert_displayed(displayed[heading], forecast[column])
        headline = forecast["mean"].agg("sum" if scenario == "panel" else "mean")
        assert_displayed([page.locator(".key-figures b").first.inner_text()], [headline])
        page.locator("header .area").press("End")
        last = page.locator("header .tooltip div").first.inner_text().removeprefix("Forecast: ")
        assert_displayed([last], forecast["forecast"][-1:])

        if scenario == "panel":
            for section, name, by in (
                ("#groups", "forecast_by_region", ["region"]),
                ("#series", "forecast", ["region", "store"]),
            ):
                totals = files[name].groupby(by)["mean"].sum().sort_values(ascending=False)
                assert_displayed(read_table(page, section)["Total forecast"], totals)
        elif len(record := files.get("track_record", [])):
            assert_displayed(read_table(page, "#track-record")["Error"], record["error"][::-1])
