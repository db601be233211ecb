"""Compare AR, MA, ARMA, ARIMA, SARIMA, RNN and LSTM models on an 80/20 split of CO2."""

from pathlib import Path

from selection import Arima, Recurrent, RollingOrigin, Sarima, read_series, search, select_order

data = read_series(Path(__file__).with_name("co2.csv"))
train, test = data.y[:355], data.y[355:]

for space in (Arima(10, 0, 0), Arima(0, 0, 10), Arima(d=0), Arima(), Sarima()):
    best = select_order(train, space).best
    errors = best.forecast(len(test))["forecast"] - test
    print(f"{best.name:32} RMSE {(errors**2).mean() ** 0.5:6.2f} ppm")

# `holdout` gives the same split, so the networks are tuned only on the first 80%.
networks = Recurrent(cell=["rnn", "lstm"], strategy="vector", d=1, trials=4)
result = search(data, 12, spaces=[Sarima(), networks], cv=RollingOrigin(folds=3), holdout=len(test))
print(result.holdout[["model", "rmse", "coverage_95"]].to_string(index=False))
