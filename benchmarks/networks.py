"""Speed, memory and accuracy of the network search.

    python benchmarks/networks.py speed [--model conv_gru] [--trials N] [--stock-trials N]
    python benchmarks/networks.py memory
    python benchmarks/networks.py co2
    python benchmarks/networks.py pollution FILE
    python benchmarks/networks.py panels DIRECTORY

FILE is the UCI Beijing PM2.5 data, and DIRECTORY holds tasks as for field.py. The exit status is 1
if a command misses its target. Time and memory are measured in new processes, so they include
imports and compilation. Stock keras-tuner needs about 16 s a trial. With --stock-trials it runs
only that many, evenly spaced, and its time for the others is extrapolated.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from field import generate_cases, load_tasks
from joblib.externals.loky import get_reusable_executor

from selection import (
    Arima,
    KerasModel,
    Recurrent,
    Regression,
    RollingOrigin,
    Sarima,
    read_series,
    search,
)
from selection.evaluation.plans import build_search_context
from selection.evaluation.windows import build_fold_windows, build_full_window
from selection.models.keras_model.building import create_hyperparameters
from selection.models.lagged.encoding import encode_training_window
from selection.models.lagged.forecasting import LagModel, forecast_window
from selection.models.registry import get_space_family

CO2_PATH = Path(__file__).parents[1] / "examples" / "co2.csv"
CELLS = ["rnn", "lstm", "gru"]
HORIZON, CV, CORE_COUNT = 12, RollingOrigin(folds=5), 2

MIN_SPEEDUPS = {"recurrent": 20, "conv_gru": 5}
# The tuners draw different initial weights and batches, so equal methods differ by about this.
MAX_ERROR_RATIO = 1.05
MAX_MEMORY_GROWTH = 1.2
MAX_CO2_RMSE = 2.0
MAX_GLOBAL_LOSS_RATIO = 1.05  # The best global network's loss over Chronos-2's.
MAX_COMBINED_LOSS_RATIO = 1.02  # The default search's loss with networks over that without.
TUNING_SERIES_COUNT = 111
MAX_GLOBAL_COST_RATIO = 3.0  # CPU time of tuning on about that many series over that on one.


def read_clocks():
    """Return the wall clock and the CPU time of finished child processes, in seconds."""
    times = os.times()
    return np.array([time.perf_counter(), times.children_user + times.children_system])


def run_in_new_processes(function, *argument_lists):
    """Map `function` over `argument_lists`, with one new process for each call.

    Return the results, and an array of the wall and CPU seconds.
    """
    start = read_clocks()
    with ProcessPoolExecutor(len(argument_lists[0]), get_context("spawn")) as pool:
        results = list(pool.map(function, *argument_lists))
    return results, read_clocks() - start


def build_conv_gru(hp, input_shape, horizon):
    """Return the model of the `KerasModel` comparison."""
    import keras

    layers = [
        keras.layers.Conv1D(
            hp.Choice("filters", [16, 32]), hp.Choice("kernel", [3, 5]), activation="relu"
        ),
        keras.layers.GRU(hp.Int("units", 16, 48, step=8)),
        keras.layers.Dropout(hp.Choice("dropout", [0.0, 0.1])),
        keras.layers.Dense(horizon),
    ]
    model = keras.Sequential([keras.Input(input_shape), *layers])
    model.compile(keras.optimizers.Adam(hp.Float("rate", 1e-3, 1e-2, sampling="log")), "huber")
    return model


def build_fixed_epoch_space(trial_count, model_name="recurrent"):
    """Return the default space without early stopping, so both tuners take the same steps."""
    settings = {"trials": trial_count, "epochs": 30, "patience": None}
    return (
        Recurrent(**settings)
        if model_name == "recurrent"
        else KerasModel(build_conv_gru, **settings)
    )


def select_network_rows(result):
    """Return the leaderboard rows of the networks that did not fail."""
    leaderboard = result.leaderboard
    return leaderboard[leaderboard["family"].isin(CELLS) & (leaderboard["status"] == "ok")]


def tune_with_sweepcast(trial_count, model_name):
    """Return the backtest MAE of each of `trial_count` networks, by its hyperparameters."""
    space = build_fixed_epoch_space(trial_count, model_name)
    result = search(read_series(CO2_PATH), HORIZON, spaces=[space], cv=CV, n_jobs=CORE_COUNT)
    get_reusable_executor(reuse=True).shutdown()  # Otherwise exit waits for idle workers.
    leaderboard = result.run.single_series.ranking
    maes = leaderboard.scores["mae"]
    return {
        str(leaderboard.get_row(trial.model).candidate.hyperparameters): maes[trial.rank - 1]
        for trial in result.trials.query("status == 'ok'").itertuples()
    }


def build_keras_model(keras, network, feature_count):
    """Return the architecture of the candidate `network` in standard Keras layers."""
    layers = keras.layers
    cell = {"rnn": layers.SimpleRNN, "lstm": layers.LSTM, "gru": layers.GRU}[network.cell]
    lags = keras.Input((network.lookback, feature_count))
    encoded, *state = cell(network.units, return_state=True)(lags)
    encoded = layers.Dropout(network.dropout)(encoded)
    if network.strategy != "seq2seq":
        return keras.Model(lags, layers.Dense(network.leads)(encoded))
    steps = layers.RepeatVector(network.leads)(encoded)
    decoded = cell(network.units, return_sequences=True)(steps, initial_state=state)
    return keras.Model(lags, layers.Flatten()(layers.TimeDistributed(layers.Dense(1))(decoded)))


def build_stock_model(keras, network, input_shape):
    """Return the Keras model of the candidate `network`, and its optimizer."""
    if network.family in CELLS:
        optimizer = keras.optimizers.Adam(network.learning_rate, global_clipnorm=1.0)
        return build_keras_model(keras, network, input_shape[-1]), optimizer
    model = build_conv_gru(create_hyperparameters(network.builder), input_shape, network.leads)
    return model, model.optimizer


def forecast_with_keras(keras, network, window):
    """Forecast `window` by `model.fit` and `model.predict`, with our data and optimizer."""

    def compute_huber_loss(targets, outputs):
        is_observed = keras.ops.isfinite(targets)
        pair = (keras.ops.where(is_observed, values, 0)[..., None] for values in (targets, outputs))
        total = keras.ops.sum(keras.losses.huber(*pair))
        return total / keras.ops.sum(keras.ops.cast(is_observed, "float32"))

    frame = encode_training_window(network, window)
    lags = frame.get_lags(frame.get_origins(), network.lookback)
    targets = frame.compute_targets(frame.get_origins())
    keras.backend.clear_session()
    keras.utils.set_random_seed(network.seed)
    model, optimizer = build_stock_model(keras, network, lags.shape[1:])
    model.compile(optimizer, compute_huber_loss)
    model.fit(lags, targets, network.batch_size, network.epochs, verbose=0)
    keras_model = LagModel(
        frame.encoding, lambda lags, _: model.predict(lags, verbose=0), network.lookback
    )
    return forecast_window(keras_model, window, window.known[len(window.y) :]).point


def tune_with_keras_tuner(trial_count, model_name, trial_indices):
    """Run our random trials at `trial_indices` with keras-tuner.

    Return their MAEs by hyperparameters, and an array of the search's wall and CPU seconds.
    """
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    import keras
    import keras_tuner
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    data, candidates, errors = read_series(CO2_PATH), [], {}
    folds = CV.plan_folds(data.y.index, HORIZON, data.seasons)
    windows = build_fold_windows(data, build_full_window(data), folds)
    actuals = np.array([data.y.iloc[fold.test_start : fold.test_stop] for fold in folds])
    our_space = build_fixed_epoch_space(trial_count, model_name)
    get_space_family(our_space).propose.run(
        our_space,
        build_search_context(windows, seed=0),
        lambda batch: candidates.extend(batch) or [1] * len(batch),
    )

    class Tuner(keras_tuner.GridSearch):
        def run_trial(self, trial):
            network = candidates[trial.hyperparameters["trial"]]
            forecasts = [forecast_with_keras(keras, network, window) for window in windows]
            errors[str(network.hyperparameters)] = error = float(np.abs(forecasts - actuals).mean())
            return error

    space = keras_tuner.HyperParameters()
    space.Choice("trial", trial_indices.tolist())
    with tempfile.TemporaryDirectory() as directory:
        tuner = Tuner(hyperparameters=space, directory=directory)
        tuner.oracle.verbose = 0
        start = np.array([time.perf_counter(), time.process_time()])
        tuner.search()
    return errors, np.array([time.perf_counter(), time.process_time()]) - start


def time_keras_tuner(arguments):
    """Return keras-tuner's MAEs by hyperparameters, and its wall and CPU seconds for all trials."""
    trial_count, process_count = arguments.trials, arguments.stock_processes
    run_count = min(arguments.stock_trials or trial_count, trial_count)
    indices = ((np.arange(run_count) + 0.5) * trial_count / run_count).astype(int)
    results, seconds = run_in_new_processes(
        partial(tune_with_keras_tuner, trial_count, arguments.model),
        [indices[start::process_count] for start in range(process_count)],
    )
    error_batches, search_seconds = zip(*results, strict=True)
    wall_seconds, cpu_seconds = np.transpose(search_seconds)
    if run_count < trial_count:
        print(f"keras-tuner ran {run_count} trials in {seconds[0]:.1f} s; the rest is extrapolated")
    seconds += (trial_count / run_count - 1) * np.array([wall_seconds.max(), cpu_seconds.sum()])
    return {key: error for batch in error_batches for key, error in batch.items()}, seconds


def benchmark_speed(arguments):
    """Return whether Sweepcast reaches its `MIN_SPEEDUPS` over keras-tuner, and is as accurate."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORE_COUNT])
    (all_errors,), sweepcast_seconds = run_in_new_processes(
        tune_with_sweepcast, [arguments.trials], [arguments.model]
    )
    stock_errors, stock_seconds = time_keras_tuner(arguments)
    sweepcast_maes = [all_errors[key] for key in stock_errors]
    stock_maes = [*stock_errors.values()]
    for name, errors, durations in [
        ("sweepcast", sweepcast_maes, sweepcast_seconds),
        ("keras-tuner", stock_maes, stock_seconds),
    ]:
        print(
            f"{name:12} {durations[0]:6.1f} s ({durations[1]:.0f} CPU s); "
            f"MAE of {len(errors)} trials: best {min(errors):.3f}, median {np.median(errors):.3f}"
        )
    (speedup, cpu_ratio), target = stock_seconds / sweepcast_seconds, MIN_SPEEDUPS[arguments.model]
    print(f"{speedup:.1f}x as fast (target {target}x), on {cpu_ratio:.1f}x less CPU time")
    is_as_accurate = all(
        statistic(sweepcast_maes) <= MAX_ERROR_RATIO * statistic(stock_maes)
        for statistic in (min, np.median)
    )
    return speedup >= target and is_as_accurate and len(all_errors) == arguments.trials


def measure_resident_memory(trial_count):
    """Return the number of trained networks and the resident bytes. All training is in-process."""
    result = search(
        read_series(CO2_PATH),
        HORIZON,
        spaces=[build_fixed_epoch_space(trial_count)],
        cv=CV,
        n_jobs=1,
    )
    return len(select_network_rows(result)), psutil.Process().memory_info().rss


def benchmark_memory(_):
    """Return whether memory grows by at most `MAX_MEMORY_GROWTH` from 20 to 200 trials."""
    runs = run_in_new_processes(measure_resident_memory, [20, 200])[0]
    for trial_count, resident_bytes in runs:
        print(f"{resident_bytes / 2**20:,.0f} MB resident after {trial_count} trials")
    growth = runs[1][1] / runs[0][1]
    print(f"{growth:.2f}x (target at most {MAX_MEMORY_GROWTH}x)")
    return growth <= MAX_MEMORY_GROWTH


def benchmark_co2(_):
    """Return whether the median test RMSE over 10 seeds is at most `MAX_CO2_RMSE`."""
    y, errors = read_series(CO2_PATH).y, []
    past, future = y.iloc[:355], y.iloc[355:]
    for seed in range(10):
        result = search(past, len(future), spaces=[Recurrent()], seed=seed)
        name = select_network_rows(result)["model"].iloc[0]
        errors.append(np.sqrt(np.mean((result.model(name).forecast()["forecast"] - future) ** 2)))
        print(f"seed {seed}: RMSE {errors[-1]:.2f} ppm over {len(future)} months, {name}")
    print(f"median {np.median(errors):.2f} (target at most {MAX_CO2_RMSE})")
    return np.median(errors) <= MAX_CO2_RMSE


def benchmark_pollution(arguments):
    """Return whether a network beats the baselines and SARIMA on day-ahead PM2.5."""
    weather = ["DEWP", "TEMP", "PRES", "cbwd", "Iws", "Is", "Ir"]
    time_columns = ["year", "month", "day", "hour"]
    data = read_series(arguments.file, time=time_columns, target="pm2.5", observed=weather)
    cv = RollingOrigin(folds=364, step=24, refit_every=91)
    spaces = [Arima(), Sarima(), Regression(), Recurrent()]
    result = search(data, 24, spaces=spaces, cv=cv, metric="mae")
    leaderboard = result.leaderboard.query("status == 'ok'")
    print(leaderboard.groupby("family").head(1)[["model", "mae"]].to_string(index=False))
    best_errors = leaderboard.groupby("family")["mae"].min()
    classical_mae = min(best_errors["baseline"], best_errors["sarima"])
    return select_network_rows(result)["mae"].min() < classical_mae


def compute_panel_losses(directory, task):
    """Return the losses of three searches of `task`, relative to that of Chronos-2."""
    scores = {"default": [], "with networks": [], "best network": []}
    for case in generate_cases(directory, task):
        combined = case.run_search(spaces=["default", Recurrent()])
        results = (
            case.run_search(),
            combined,
            combined.choose(select_network_rows(combined)["model"].iloc[0]),
        )
        for losses, result in zip(scores.values(), results, strict=True):
            losses.append(case.compute_scores(result)["loss"])
    reference = task["references"]["chronos-2"]["loss"]
    return {name: pd.concat(losses).mean() / reference for name, losses in scores.items()}


def tune_panel(directory, task, series_count):
    """Tune networks on the first `series_count` series of `task`."""
    case = next(generate_cases(directory, task))
    series_ids = case.history["unique_id"].unique()[:series_count]
    history, future = (
        part[part["unique_id"].isin(series_ids)] for part in (case.history, case.future)
    )
    replace(case, history=history, future=future).run_search(spaces=Recurrent())


def benchmark_panels(arguments):
    """Return whether global networks meet their loss and CPU time targets."""
    directory = arguments.directory
    tasks = {task["name"]: task for task in load_tasks(directory) if task["series"] > 1}
    with ProcessPoolExecutor(CORE_COUNT, get_context("spawn")) as pool:
        rows = pool.map(compute_panel_losses, [directory] * len(tasks), tasks.values())
        table = pd.DataFrame(rows, list(tasks))
    table["combined ratio"] = table["with networks"] / table["default"]
    print(table.round(3).to_string())
    task = min(tasks.values(), key=lambda entry: abs(entry["series"] - TUNING_SERIES_COUNT))
    single_seconds, panel_seconds = (
        run_in_new_processes(tune_panel, [directory], [task], [series_count])[1][1]
        for series_count in (1, task["series"])
    )
    print(
        f"Tuning takes {single_seconds:.0f} CPU s on one series, "
        f"and {panel_seconds:.0f} on {task['series']}"
    )
    limits = {"best network": MAX_GLOBAL_LOSS_RATIO, "combined ratio": MAX_COMBINED_LOSS_RATIO}
    has_met_accuracy_targets = (table[list(limits)] <= pd.Series(limits)).all(axis=None)
    return has_met_accuracy_targets and panel_seconds <= MAX_GLOBAL_COST_RATIO * single_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for command in (
        benchmark_speed,
        benchmark_memory,
        benchmark_co2,
        benchmark_pollution,
        benchmark_panels,
    ):
        commands.add_parser(command.__name__.removeprefix("benchmark_")).set_defaults(run=command)
    speed = commands.choices["speed"]
    speed.add_argument("--model", choices=MIN_SPEEDUPS, default="recurrent")
    speed.add_argument("--trials", type=int, default=20)
    speed.add_argument("--stock-trials", type=int, help="default: all trials")
    speed.add_argument("--stock-processes", type=int, default=1)
    commands.choices["pollution"].add_argument("file", type=Path)
    commands.choices["panels"].add_argument("directory", type=Path)
    arguments = parser.parse_args()
    return 0 if arguments.run(arguments) else 1


if __name__ == "__main__":
    sys.exit(main())
