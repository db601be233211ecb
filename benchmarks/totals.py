"""Coverage of the 95% quantile of a total, with and without promotions.

    python benchmarks/totals.py FILE --flag promo --horizon H --first DATE --step S

FILE is Parquet, with `unique_id`, `ds`, `y` and the flag column. Cutoffs run from DATE to one
horizon before the end. A total has a promotion if any of its steps has the flag.
"""

import argparse

import pandas as pd
from field import Case
from harness import pin_cores


def check_totals(data, cutoff, flag_column, horizon):
    """Return whether each series' total after `cutoff` is at most its 95% quantile."""
    future = data[data["ds"] > cutoff].groupby("unique_id").head(horizon)
    case = Case({"known": [flag_column], "horizon": horizon}, data[data["ds"] <= cutoff], future)
    table = case.run_search().total(level=None, quantiles=[0.95]).set_index("unique_id")
    actual = future.groupby("unique_id")[["y", flag_column]].sum()
    columns = {"year": cutoff.year, "promotion": actual[flag_column] > 0}
    columns["is_covered"] = actual["y"] <= table["q95"].reindex(actual.index)
    return pd.DataFrame(columns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--flag", required=True)
    parser.add_argument("--first", type=pd.Timestamp, required=True)
    for name in ("--horizon", "--step"):
        parser.add_argument(name, type=int, required=True)
    options = parser.parse_args()
    data = pd.read_parquet(options.file)
    times = data["ds"].drop_duplicates().sort_values().iloc[: -options.horizon]
    cutoffs = times[times >= options.first].iloc[:: options.step]
    rows = pd.concat(
        check_totals(data, cutoff, options.flag, options.horizon) for cutoff in cutoffs
    )
    for by in (["promotion", "year"], "promotion"):
        print(rows.groupby(by)["is_covered"].agg(["size", "mean"]).round(3).to_string())


if __name__ == "__main__":
    pin_cores(1)
    main()
