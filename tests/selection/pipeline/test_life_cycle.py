"""Random sequences of updates never lose an observation or an issued forecast."""

import json

import numpy as np
import pandas as pd
import pytest

from selection import Arima, InputError, Theta, load, search, search_many
from selection.cli.commands import app
from selection.evaluation import evaluator
from tests.chart_stub import omit_charts

MONTHS = pd.date_range("2018-01-01", periods=80, freq="MS", name="month")
SPACES = [Arima(1, 0, 0, constant=True), Theta()]
READ_OPTIONS = {"time": "month", "target": "sales", "known": "offer"}
UPDATE_COUNT = 6
EVENTS = ["next", "next", "late", "revised", "blank", "absent", "duplicated"]
FORECAST_COLUMNS = ["forecast", "lower_80", "upper_80", "lower_95", "upper_95"]


class SalesSimulator:
    """Simulated monthly sales by shop. `observations` has every value that a run must retain."""

    def __init__(self, shops, seed):
        self.rng = np.random.default_rng(seed)
        self.offers = {shop: self.rng.integers(2, size=80).astype(float) for shop in shops}
        self.observations = {
            shop: {step: self.simulate_value(shop, step) for step in range(40)} for shop in shops
        }

    def simulate_value(self, shop, step):
        return round(100 + 20 * self.offers[shop][step] + self.rng.normal(0, 3), 2)

    def build_rows(self, shop, values):
        return [(shop, MONTHS[step], value, self.offers[shop][step]) for step, value in values]

    def build_history(self):
        return build_table(
            [
                row
                for shop, observed in self.observations.items()
                for row in self.build_rows(shop, observed.items())
            ]
        )

    def simulate_update(self, shop, event):
        """Return the rows of an update of `shop` of the kind `event`, and record valid ones."""
        observed = self.observations[shop]
        last = max(observed)
        if event in ("blank", "absent"):
            return self.build_rows(shop, [(last + 1, np.nan)] if event == "blank" else [])
        if event == "duplicated":
            return self.build_rows(shop, [(last + 1, 100.0), (last + 1, 101.0)])
        gaps = [step for step in range(last) if step not in observed]
        steps = {"next": [last + 1], "late": [*gaps, last + 2], "revised": [last - 3, last]}[event]
        observed |= {step: self.simulate_value(shop, step) for step in steps}
        return self.build_rows(shop, [(step, observed[step]) for step in steps])

    def simulate_future(self):
        steps = [
            (shop, max(observed) + lead)
            for shop, observed in self.observations.items()
            for lead in range(1, 6)
        ]
        rows = [(shop, MONTHS[step], np.nan, self.rng.integers(2)) for shop, step in steps]
        return build_table(rows).drop(columns="sales")


def build_table(rows):
    return pd.DataFrame(rows, columns=["shop", "month", "sales", "offer"])


def to_row_set(frame):
    return {tuple(row) for row in frame.drop(columns="replaced").itertuples(index=False)}


@pytest.mark.slow
@pytest.mark.parametrize("shops", [[1], [1, 2, 3]], ids=["one series", "panel"])
@pytest.mark.parametrize("seed", range(3))
def test_no_observation_or_issued_forecast_is_lost(shops, seed, tmp_path, monkeypatch):
    omit_charts(monkeypatch)
    simulator = SalesSimulator(shops, seed)
    is_panel = len(shops) > 1
    directory = tmp_path / "run"

    def write_csv(name, frame):
        frame.drop(columns=[] if is_panel else "shop").to_csv(tmp_path / name, index=False)
        return str(tmp_path / name)

    search_function, id_options = (search_many, {"id": "shop"}) if is_panel else (search, {})
    source = write_csv("all.csv", simulator.build_history())
    future_path = write_csv("plan.csv", simulator.simulate_future())
    run = search_function(
        source, 4, spaces=SPACES, future=future_path, n_jobs=1, **READ_OPTIONS, **id_options
    )
    directory.mkdir()
    run.save(directory / "run.sweepcast", title="Shops", units="crates")
    for update_index in range(UPDATE_COUNT):
        if seed == 0 and update_index == UPDATE_COUNT - 1:
            monkeypatch.undo()  # The final comparison of the reports then includes the charts.
        events = simulator.rng.choice(EVENTS, len(shops))
        events[0] = simulator.rng.choice(["next", "late", "revised"])
        rows = [
            row
            for shop, event in zip(shops, events, strict=True)
            for row in simulator.simulate_update(shop, event)
        ]
        if is_panel and simulator.rng.random() < 0.5:
            rows.append(("W1", MONTHS[45], 5.0, 0))
        horizon = int(simulator.rng.integers(3, 6))
        flags = [
            "--data",
            write_csv("new.csv", build_table(rows)),
            "--future",
            write_csv("plan.csv", simulator.simulate_future()),
        ]
        flags += ["--horizon", str(horizon), "--out", str(directory)]
        app(["forecast", str(directory), *flags], standalone_mode=False)

        previous_run, run = run, load(directory / "run.sweepcast")
        for shop, observed in simulator.observations.items():
            y = (run.data.series[shop] if is_panel else run.data).y.dropna()
            assert y.to_dict() == {MONTHS[step]: value for step, value in observed.items()}
        assert to_row_set(previous_run.issued) <= to_row_set(run.issued)
        assert_track_record_matches_issued(run, simulator, is_panel)
        forecast = run.forecast()[FORECAST_COLUMNS].to_numpy()
        assert len(forecast) == horizon * len(shops)
        np.testing.assert_allclose(
            pd.read_csv(directory / "forecast.csv")[FORECAST_COLUMNS], forecast, 1e-12
        )
        reported = json.loads(run.to_json())
        np.testing.assert_array_equal(
            pd.DataFrame(reported["forecast"])[FORECAST_COLUMNS], forecast
        )
        assert (reported["title"], reported["units"]) == ("Shops", "crates")
        scenario = run.forecast(future=str(tmp_path / "plan.csv"))[FORECAST_COLUMNS]
        np.testing.assert_allclose(scenario, forecast, 1e-9)
    assert (
        run.report(tmp_path / "again.html").read_bytes() == (directory / "report.html").read_bytes()
    )


def assert_track_record_matches_issued(run, simulator, is_panel):
    keys = ["shop", "origin", "time"]
    issued, track_record = (
        frame if is_panel else frame.assign(shop=1) for frame in (run.issued, run.track_record)
    )
    latest = issued.drop_duplicates(keys, keep="last")
    actuals = simulator.build_history().rename(columns={"month": "time", "sales": "actual"})
    expected = latest.merge(actuals, on=["shop", "time"])
    columns = [*keys, "actual", *FORECAST_COLUMNS]
    assert sorted(track_record[columns].values.tolist()) == sorted(
        expected[columns].values.tolist()
    )


def test_update_with_same_data_leaves_mixed_frequency_panel_unchanged(monthly):
    quarterly = pd.Series(monthly(30).to_numpy(), pd.date_range("2015", periods=30, freq="QS"))
    long_form = pd.concat({"m": monthly(), "q": quarterly}, names=["unique_id", "ds"]).rename("y")
    panel = search_many(long_form.reset_index(), 4, spaces=Theta())
    updated = panel.update(long_form.reset_index())
    assert updated.failures.empty
    pd.testing.assert_frame_equal(updated.forecast(), panel.forecast())
    pd.testing.assert_frame_equal(updated.issued, panel.issued)


def test_rejected_series_keeps_forecast_until_rows_are_valid(monthly):
    long_form = pd.concat({1: monthly(), 2: monthly(84, 1)}, names=["unique_id", "ds"]).rename("y")
    past, new = (long_form.reset_index().groupby("unique_id").nth(part) for part in np.s_[:83, 83:])
    panel = search_many(past, 4, spaces=Theta())
    rejected = panel.update(pd.concat([new, new[1:].assign(y=1.0)]))
    assert rejected.failures["unique_id"].tolist() == [2]
    assert rejected.health.set_index("unique_id")["status"][2] == "watch"
    pd.testing.assert_frame_equal(rejected.forecast()[4:], panel.forecast()[4:])
    corrected = rejected.update(new)
    assert corrected.failures.empty
    pd.testing.assert_frame_equal(corrected.track_record, panel.update(new).track_record)


def test_programming_error_propagates_from_panel_search(monthly, monkeypatch):
    def raise_value_error(*_):
        raise ValueError("operands could not be broadcast together")

    monkeypatch.setattr(evaluator, "backtest_local", raise_value_error)
    with pytest.raises(ValueError, match="broadcast") as error:
        search_many({1: monthly(), 2: monthly()}, spaces=Theta(), n_jobs=1)
    assert not isinstance(error.value, InputError)
