"""Compare three multi-step LSTM strategies on CO2, and export the encoder-decoder to Keras."""

from pathlib import Path

from selection import Recurrent, RollingOrigin, read_series, search

space = Recurrent(
    "lstm",
    strategy=["recursive", "vector", "seq2seq"],
    units=16,
    lookback=24,
    dropout=0,
    learning_rate=0.01,
    transform="log",
    d=1,
    D=0,
    tuner="grid",
)
data = read_series(Path(__file__).with_name("co2.csv"))
result = search(data, 12, spaces=[space], cv=RollingOrigin(folds=4))
print(result.leaderboard[["model", "mase", "rmse"]].to_string(index=False))

model = result.model("LSTM(16, seq2seq, lookback 24, log+diff)")
print(model.history.tail())
print(model.forecast(18).round(2))  # six months past the horizon that it was trained for
model.to_keras().summary()
