"""Write the saved runs in `formats/N`, where N is the format that the imported release writes.

    python tests/selection/persistence/write_fixtures.py [NAME ...]

Each run gets a JSON file with its expected contents. Existing files are never overwritten. Only the
public API is used, so that the script also runs with an earlier release.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import selection as sc

FORMATS_DIRECTORY = Path(__file__).with_name("formats")
HORIZON = 3
OPTIONS = {"cv": sc.RollingOrigin(folds=2), "n_jobs": 1, "progress": False}


def forecast_recent_mean(y, horizon):
    return np.full(horizon, y.iloc[-7:].mean())


def simulate_series(step_count, frequency="D", seed=0):
    period, steps = 7 if frequency == "D" else 12, np.arange(step_count)
    noise = np.random.default_rng(seed).normal(0, 2, step_count)
    values = 60 + 0.1 * steps + 9 * np.sin(2 * np.pi * steps / period) + noise
    index = pd.date_range("2022-01-01", periods=step_count, freq=frequency, name="time")
    return pd.Series(values.round(2), index, name="sales")


def create_network_space(cell, pooled):
    return sc.Recurrent(
        cell, units=4, layers=1, lookback=7, epochs=2, trials=1, pooled=pooled or None
    )


def search_statistical():
    table = simulate_series(126).to_frame()
    table["price"] = np.random.default_rng(1).uniform(4, 6, len(table)).round(1)
    table["sales"] -= 3 * table["price"]
    plan = pd.DataFrame({"time": table.index[-12:-6], "origin": table.index[[-13, -10]].repeat(3)})
    plan["forecast"] = table["sales"].to_numpy()[-19:-13]
    table.loc[table.index[-3:], "sales"] = np.nan
    spaces = [
        "intermittent",
        "theta",
        sc.Ets(error="A", trend="N", season=["N", "A"]),
        sc.Sarima(p=range(2), d=0, q=0, P=0, D=1, Q=1, transform=None),
        sc.Arima(p=2, d=1, q=0, transform="log"),
        sc.StlArima(p=range(2), d=1, q=1, transform=None, robust=True),
        sc.Analogues(),
        sc.ZeroShot(),
        sc.DynamicRegression(),
        sc.Regression(lookback=7, transform=None, d=0, D=1),
        sc.Custom(forecast_recent_mean),
        sc.Given(plan, name="Plan"),
    ]
    return sc.search(
        table,
        HORIZON,
        spaces=spaces,
        holdout=3,
        target="sales",
        known="price",
        holidays="DE",
        bounds=(0, None),
        **OPTIONS,
    )


def search_boosting():
    return sc.search(simulate_series(100), HORIZON, spaces=sc.Boosting(trees=5), **OPTIONS)


def search_sparse_panel():
    random = np.random.default_rng(2)
    panel = {key: simulate_series(40, "MS") * 0 + random.poisson(0.5, 40) for key in "abc"}
    return sc.search_many(panel, HORIZON, spaces=sc.Intermittent("pooled"), **OPTIONS)


def search_networks():
    spaces = [create_network_space(cell, pooled=False) for cell in ("rnn", "lstm")]
    return sc.search(simulate_series(60), HORIZON, spaces=spaces, **OPTIONS)


def search_pooled_networks():
    panel = {seed: simulate_series(60, seed=seed) for seed in range(2)}
    spaces = [create_network_space(cell, pooled=True) for cell in ("rnn", "lstm")]
    return sc.search_many(panel, HORIZON, spaces=spaces, **OPTIONS)


def search_pretrained():
    space = sc.Pretrained("amazon/chronos-bolt-tiny")
    return sc.search(simulate_series(60), HORIZON, spaces=space, **OPTIONS)


def search_and_update_hierarchy():
    ids = [("north", 1), ("north", 2), ("south", 1), ("south", 2)]
    table = pd.concat(
        simulate_series(42, "MS", seed).reset_index().assign(region=region, store=store)
        for seed, (region, store) in enumerate(ids)
    )
    is_new = table["time"] >= "2025-05"
    panel = sc.search_many(table[~is_new], HORIZON, id=["region", "store"], **OPTIONS)
    return panel.update(table[is_new])


def select_orders():
    space = sc.Sarima(p=range(2), d=1, q=range(2), P=0, D=1, Q=range(2), transform=[None, "log"])
    return sc.select_order(simulate_series(60, "MS"), space, n_jobs=1)


RUN_FACTORIES = {
    "statistical": search_statistical,
    "boosting": search_boosting,
    "sparse_panel": search_sparse_panel,
    "networks": search_networks,
    "pooled_networks": search_pooled_networks,
    "pretrained": search_pretrained,
    "hierarchy": search_and_update_hierarchy,
    "orders": select_orders,
}


def get_record_tables(result):
    """Return the public tables that `load` must restore without fitting a model."""
    tables = {"leaderboard": result.leaderboard}
    if isinstance(result, sc.OrderSelection):
        return tables | {"data": result.data.y.reset_index()}
    tables |= {"track_record": result.track_record, "forecast": result.forecast().reset_index()}
    if isinstance(result, sc.PanelResult):
        data = pd.concat(series.y.reset_index() for series in result.data.series.values())
        return tables | {
            "data": data,
            "recommendations": result.recommendations,
            "total": result.total(),
        }
    tables |= {"data": result.data.y.reset_index(), "known": result.data.known}
    tables["backtests"] = result.backtests
    return tables if result.holdout is None else tables | {"holdout": result.holdout}


def list_models_to_fit(result):
    """Return the name of the best ranked model of each family that can forecast."""
    ranked = result.leaderboard.query("status == 'ok'")
    if isinstance(result, sc.OrderSelection):
        return ranked["model"].iloc[[0, -1]].tolist()
    excluded = ["given", "combination"] if isinstance(result, sc.PanelResult) else ["given"]
    return ranked[~ranked["family"].isin(excluded)].groupby("family")["model"].first().tolist()


def forecast_with_model(result, model_name):
    """Return the point forecasts of one leaderboard row, fitted on the latest data."""
    is_panel = isinstance(result, sc.PanelResult)
    model = result.choose(model_name) if is_panel else result.model(model_name)
    return model.forecast(HORIZON)["forecast"].tolist()


def encode_table(table):
    return json.loads(table.to_json(orient="split", index=False, date_format="iso"))


def write_fixture(name):
    result = RUN_FACTORIES[name]()
    expected = {
        "tables": {key: encode_table(table) for key, table in get_record_tables(result).items()},
        # Computed before saving, so that the file holds the fitted state of these models.
        "forecasts": {
            model: forecast_with_model(result, model) for model in list_models_to_fit(result)
        },
    }
    with tempfile.TemporaryDirectory() as directory:
        saved_path = result.save(Path(directory, name))
        with zipfile.ZipFile(saved_path) as archive:
            format_number = json.loads(archive.read("run.json"))["format"]
        path = FORMATS_DIRECTORY / str(format_number) / f"{name}.sweepcast"
        if path.exists():
            print(f"Kept the existing {path}")
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(saved_path.read_bytes())
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
    print(f"Wrote {path}")


if __name__ == "__main__":
    for fixture_name in sys.argv[1:] or RUN_FACTORIES:
        write_fixture(fixture_name)
