"""Record the results of a fixed set of searches, or compare with a recording, bit for bit.

Use it to show that a refactoring changes no number. It calls only the public API, so the recording
can come from an earlier commit:

    PYTHONPATH=../earlier python benchmarks/snapshot.py record snapshot.npz
    python benchmarks/snapshot.py compare snapshot.npz [CASE ...]
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from selection import (
    Custom,
    PanelResult,
    Pretrained,
    Recurrent,
    Sarima,
    SearchResult,
    search,
    search_many,
    select_order,
)

type Tables = dict[str, pd.DataFrame]

CO2_PATH = Path(__file__).parents[1] / "examples/co2.csv"
QUANTILES = (0.05, 0.5, 0.95)


def simulate_sales(frequency: str, season_length: int, row_count: int, seed: int) -> pd.DataFrame:
    """Return seasonal sales with a trend, a promotion flag and a temperature effect."""
    rng, steps = np.random.default_rng(seed), np.arange(row_count)
    promotion = (rng.random(row_count) < 0.1).astype(float)
    temperature = 12 + 8 * np.sin(steps / 58) + rng.normal(0, 2, row_count)
    sales = 100 + 0.05 * steps + 20 * np.sin(2 * np.pi * steps / season_length + seed)
    sales += 30 * promotion + temperature + rng.normal(0, 4, row_count)
    times = pd.date_range("2018-01-01", periods=row_count, freq=frequency)
    return pd.DataFrame({"ds": times, "y": sales, "promotion": promotion, "heat": temperature})


def simulate_panel(frequency: str, season_length: int, row_count: int) -> pd.DataFrame:
    """Return two regions of two items each, sorted by id."""
    frames = [
        simulate_sales(frequency, season_length, row_count, seed)[["ds", "y"]].assign(
            region=f"r{seed // 2}", item=f"i{seed % 2}"
        )
        for seed in range(4)
    ]
    return pd.concat(frames, ignore_index=True)


def collect_tables(result: SearchResult | PanelResult) -> Tables:
    """Return the tables of a search that hold its numbers."""
    tables = {
        "leaderboard": result.leaderboard,
        "forecast": result.forecast(quantiles=QUANTILES),
        "total": pd.DataFrame(result.total()),
    }
    if isinstance(result, SearchResult):
        tables |= {"backtests": result.backtests, "effects": result.effects}
    return tables


def search_with_regressors(frequency: str, season_length: int, row_count: int) -> Tables:
    """Run a default search with two known regressors and holidays, one season ahead."""
    frame = simulate_sales(frequency, season_length, row_count, seed=1)
    frame.loc[frame.index[-season_length:], "y"] = np.nan
    options = {"time": "ds", "target": "y", "known": ["promotion", "heat"], "holidays": "US"}
    return collect_tables(search(frame, season_length, n_jobs=1, **options))


def search_and_update() -> Tables:
    """Run a default monthly search with a holdout, gaps and an outlier, and update it."""
    sales = simulate_sales("MS", 12, 96, seed=2).set_index("ds")["y"]
    sales.iloc[[20, 41]], sales.iloc[50] = np.nan, 400
    result = search(sales[:-3], 6, holdout=6, n_jobs=1).update(sales[-3:])
    return collect_tables(result) | {"holdout": result.holdout, "track": result.track_record}


def search_sparse_demand() -> Tables:
    """Run a default search of monthly counts that are mostly zero."""
    rng = np.random.default_rng(3)
    counts = rng.poisson(4, 72) * (rng.random(72) < 0.3)
    series = pd.Series(counts, pd.date_range("2018-01-01", periods=72, freq="MS"))
    return collect_tables(search(series, 6, n_jobs=1))


def search_hierarchy(frequency: str, season_length: int, row_count: int) -> Tables:
    """Run a default panel search, and sum its forecasts by region."""
    frame = simulate_panel(frequency, season_length, row_count)
    result = search_many(frame, 7, id=["region", "item"], n_jobs=1)
    return collect_tables(result) | {"regions": result.forecast(by="region")}


def search_optional_families() -> Tables:
    """Search the families that a default search leaves out."""
    spaces = [
        "regression",
        Custom(lambda history, horizon: np.full(horizon, np.mean(history[-3:])), name="Mean"),
        Pretrained("amazon/chronos-bolt-tiny"),
        Recurrent(cell="lstm", trials=2, epochs=5),
    ]
    sales = simulate_sales("MS", 12, 120, seed=4).set_index("ds")["y"]
    return collect_tables(search(sales, 6, spaces=spaces, n_jobs=1))


def search_global_network() -> Tables:
    """Search one network that is trained on all series of a panel."""
    frame = simulate_panel("MS", 12, 72)
    space = Recurrent(cell="gru", trials=1, epochs=3)
    return collect_tables(search_many(frame, 6, id=["region", "item"], spaces=space, n_jobs=1))


def sweep_orders() -> Tables:
    """Rank SARIMA orders on the logged example series."""
    orders = select_order(CO2_PATH, Sarima(transform="log"), n_jobs=1)
    return {"leaderboard": orders.leaderboard, "forecast": orders.best.forecast(12)}


CASES: dict[str, Callable[[], Tables]] = {
    "orders": sweep_orders,
    "monthly": lambda: collect_tables(search(CO2_PATH, 12, n_jobs=1)),
    "update": search_and_update,
    "sparse": search_sparse_demand,
    "weekly": lambda: search_with_regressors("W", 52, 260),
    "daily": lambda: search_with_regressors("D", 7, 800),
    "hourly": lambda: search_with_regressors("h", 24, 1500),
    "monthly_panel": lambda: search_hierarchy("MS", 12, 72),
    "daily_panel": lambda: search_hierarchy("D", 7, 200),
    "optional": search_optional_families,
    "pooled_network": search_global_network,
}


def compute_arrays(case_names: list[str]) -> dict[str, np.ndarray]:
    """Return each numeric column of the cases' tables, keyed as case/table/column."""
    return {
        f"{case_name}/{table_name}/{column}": values.to_numpy(float, na_value=np.nan)
        for case_name in case_names
        for table_name, table in CASES[case_name]().items()
        for column, values in table.select_dtypes(["number", "bool", "boolean"]).items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description="Record or compare the results of fixed searches.")
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("path", type=Path)
    parser.add_argument("cases", nargs="*", choices=list(CASES))
    arguments = parser.parse_args()
    case_names = arguments.cases or list(CASES)
    actual = compute_arrays(case_names)
    if arguments.action == "record":
        np.savez_compressed(arguments.path, allow_pickle=False, **actual)
        return 0
    with np.load(arguments.path) as recording:
        expected = {key: recording[key] for key in recording if key.split("/")[0] in case_names}
    different_keys = [
        key
        for key, values in expected.items()
        if key not in actual or not np.array_equal(actual[key], values, equal_nan=True)
    ]
    for key in different_keys:
        print("differs:", key)
    value_count = sum(values.size for values in expected.values())
    print(f"{len(different_keys)} of {len(expected)} columns differ ({value_count:,} values).")
    return int(bool(different_keys))


if __name__ == "__main__":
    sys.exit(main())
