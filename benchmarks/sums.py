"""Errors and 80% coverage of a panel's sums, against direct searches of the summed series.

    python benchmarks/sums.py FILE --id a,b --horizon H --origins N --step S [--known a]

FILE is Parquet, with the id columns, `ds` and `y`. The last origin is one horizon before the end.
"""

import argparse

import pandas as pd

from selection import search_many


def compare_sums(data, cutoff, options):
    """Yield a table for each aggregation level, with both errors for each sum and step."""
    settings = {"horizon": options.horizon, "time": "ds", "target": "y", "known": options.known}

    def search_until_cutoff(frame, ids):
        masked = frame.assign(y=frame["y"].where(frame["ds"] <= cutoff))
        return search_many(masked, id=ids, **settings)

    panel = search_until_cutoff(data, options.id)
    for by in [[], *([name] for name in options.id if len(options.id) > 1)]:
        name = by[0] if by else "total"
        aggregations = {"y": "sum"} | dict.fromkeys(options.known or (), "mean")
        sums = data.assign(total=0).groupby([name, "ds"], as_index=False).agg(aggregations)
        direct = search_until_cutoff(sums, name).forecast()[[name, "ds", "forecast"]]
        table = (
            panel.forecast(by=by).merge(sums).merge(direct.rename(columns={"forecast": "direct"}))
        )
        yield pd.DataFrame(
            {
                "level": name,
                "error": (table["forecast"] - table["y"]).abs(),
                "direct error": (table["direct"] - table["y"]).abs(),
                "80% coverage": table["y"].between(table["lower_80"], table["upper_80"]),
            }
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    for name in ("--id", "--known"):
        parser.add_argument(name, type=lambda text: text.split(","))
    for name in ("--horizon", "--origins", "--step"):
        parser.add_argument(name, type=int, required=True)
    options = parser.parse_args()
    data = pd.read_parquet(options.file)
    times = data["ds"].drop_duplicates().sort_values()
    cutoffs = times.iloc[-1 - options.horizon :: -options.step][: options.origins]
    errors = pd.concat(table for cutoff in cutoffs for table in compare_sums(data, cutoff, options))
    means = errors.groupby("level", sort=False).mean()
    print(means.assign(ratio=means["error"] / means["direct error"]).round(3).to_string())


if __name__ == "__main__":
    main()
