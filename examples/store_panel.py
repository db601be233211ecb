"""Forecast simulated monthly sales of four stores, with promotions planned six months ahead."""

import numpy as np
import pandas as pd

from selection import search_many

rng = np.random.default_rng(0)
months = pd.date_range("2019-01", periods=78, freq="MS")
stores = []
for store in range(1, 5):
    promotion = rng.random(78) < 0.2
    sales = store * (100 + 15 * np.sin(months.month * np.pi / 6) + 40 * promotion)
    # The last six rows have a blank target, so they give the future values of `promotion`.
    sales = np.where(np.arange(78) < 72, sales + rng.normal(0, 5, 78), np.nan)
    stores.append(
        pd.DataFrame({"store": store, "month": months, "sales": sales, "promotion": promotion})
    )

panel = search_many(pd.concat(stores), 6, id="store", target="sales", known="promotion")
print(panel.recommendations[["store", "model", "mae", "baseline_mae"]].to_string(index=False))
print(panel.forecast(level=80).round({"forecast": 0, "lower_80": 0, "upper_80": 0}).head(6))
print("Wrote", panel.report("stores.html", title="Store sales"))
