"""Show that robust STL keeps an outlier out of the seasonal component, and of the forecast."""

import numpy as np

from selection import StlArima, search

t = np.arange(144)
y = 20 + 0.1 * t + 5 * np.sin(2 * np.pi * t / 12) + np.random.default_rng(8).normal(0, 0.6, 144)
y[110] += 25

space = StlArima(2, 1, 0, constant=True, robust=[False, True])
# By default, preprocessing would replace the outlier before either decomposition.
result = search(y[:120], 24, spaces=space, season_length=12, preprocess=False)
for name in result.leaderboard.query("family == 'stl'")["model"]:
    errors = result.model(name).forecast()["forecast"] - y[120:]
    print(f"{name:40} RMSE over the next two years {(errors**2).mean() ** 0.5:.2f}")
