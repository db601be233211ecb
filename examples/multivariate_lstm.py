"""Compare an LSTM with observed and known regressors to a ridge regression and an ARIMA.

The data are simulated: a pollutant builds up on working days, and the wind clears it a day later.
"""

import numpy as np
import pandas as pd

from selection import Arima, Recurrent, Regression, RollingOrigin, read_series, search

HORIZON = 3

rng = np.random.default_rng(0)
days = pd.date_range("2021-01-01", periods=1_000)
is_workday = (days.day_of_week < 5) & (rng.random(len(days)) > 0.1)
wind = rng.gamma(2, 2, len(days))
level = np.full(len(days), 50.0)
for day in range(1, len(days)):
    retained_fraction = np.exp(-wind[day - 1] / 6)
    level[day] = 15 + 25 * is_workday[day] + retained_fraction * level[day - 1] + rng.normal(0, 2)

frame = pd.DataFrame(
    {"day": days, "pm25": level, "wind": wind, "working": is_workday.astype(float)}
)
# Trailing rows with a blank target give the future of the known column.
frame.loc[frame.index[-HORIZON:], ["pm25", "wind"]] = np.nan
data = read_series(frame, time="day", target="pm25", observed=["wind"], known=["working"])

result = search(
    data,
    HORIZON,
    spaces=[Arima(), Regression(), Recurrent("lstm", strategy="vector", D=0, trials=4)],
    cv=RollingOrigin(folds=60, step=HORIZON, refit_every=30),
    metric="mae",
)
best_by_family = result.leaderboard.groupby("family").head(1).set_index("family")
print(best_by_family[["model", "mae"]].to_string())
print(result.model(best_by_family.loc["lstm", "model"]).forecast().round(1))
