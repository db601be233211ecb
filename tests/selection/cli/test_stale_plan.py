"""The command on a panel whose plan does not cover a stale series."""

import numpy as np
import pandas as pd


def test_search_lists_the_stale_series_and_forecasts_the_others(sweepcast):
    months = pd.date_range("2022-01", periods=32, freq="MS")
    frame = pd.DataFrame({"month": months, "price": np.arange(32) % 5, "units": np.arange(32) % 7})
    sales = pd.concat([frame[:30].assign(shop="a"), frame[:27].assign(shop="b")])
    sales.to_csv("sales.csv", index=False)
    frame[["month", "price"]][30:].to_csv("plan.csv", index=False)
    options = "--id shop --known price --future plan.csv --horizon 2 --models theta --out run"
    sweepcast("search", "sales.csv", *options.split())
    assert pd.read_csv("run/forecast.csv")["shop"].tolist() == ["a", "a"]
    assert pd.read_csv("run/failures.csv")["shop"].tolist() == ["b"]
