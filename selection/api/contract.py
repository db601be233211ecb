"""The contract of a model family: checks of the rules that keep a leaderboard honest."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from selection.api.loading import load
from selection.api.result import SearchResult
from selection.api.searching import search
from selection.data import as_series
from selection.evaluation.rolling_origin import RollingOrigin
from selection.evaluation.windows import build_full_window
from selection.models.registry import list_plugins

HORIZON = 6
ORIGINS = (54, 60, 66, 72, 78)
# With a refit on every second fold, a model receives the windows of folds 3 and 4 in one call.
CV = RollingOrigin(origins=ORIGINS, refit_every=2)
UNPERTURBED_FOLD_COUNT = 3
COLUMNS: dict[str, Any] = {"target": "sales", "known": "price", "observed": "weather"}
SCALES = (1e-6, 1e6)
SCALE_TOLERANCE = 1e-4  # relative; it allows for optimizers and for 32-bit arithmetic


def simulate_monthly_series(n: int = 84, seed: int = 0) -> pd.Series:
    """Return `n` positive months, with a trend, a season and random-walk noise."""
    t, noise = np.arange(n), np.random.default_rng(seed).normal(size=(2, n))
    values = 100 + 0.4 * t + 12 * np.sin(2 * np.pi * t / 12) + noise[0].cumsum() + noise[1]
    index = pd.date_range("2015-01-01", periods=n, freq="MS", name="month")
    return pd.Series(values, index, name="sales")


@dataclass(frozen=True, eq=False)
class ContractCase:
    """A search of `spaces` on simulated data, whose rows of `family_names` are checked."""

    spaces: Sequence[Any]
    family_names: Sequence[str]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """84 months with three gaps and two regressors, followed by HORIZON future months."""
        rng, frame = np.random.default_rng(1), simulate_monthly_series(90).to_frame()
        frame = frame.assign(price=rng.normal(size=90), weather=rng.normal(size=90))
        frame.iloc[[20, 58, 65, *range(84, 90)], 0] = np.nan
        return frame

    @cached_property
    def result(self) -> SearchResult:
        """The search of `frame`."""
        return self.search_frame(self.frame)

    @cached_property
    def model_name(self) -> str:
        """The name of the family's best row. Raises `AssertionError` if none is ranked."""
        rows = self.result.leaderboard.loc[lambda table: table["family"].isin(self.family_names)]
        _assert_condition(
            (rows["status"] == "ok").any(),
            f"none of its models is ranked; reasons: {list(rows['reason'].unique())}",
        )
        return str(rows["model"].iloc[0])

    def search_frame(self, frame: pd.DataFrame, n_jobs: int = 1) -> SearchResult:
        """Search `spaces` on `frame`, which has the columns of `self.frame`."""
        return search(
            frame,
            HORIZON,
            spaces=self.spaces,
            cv=CV,
            n_jobs=n_jobs,
            progress=False,
            **COLUMNS,
        )

    def forecast_model(self, result: SearchResult) -> pd.DataFrame:
        """Return the forecast of the row `model_name` of `result`."""
        return result.model(self.model_name).forecast()

    @contextmanager
    def reload_result(self) -> Iterator[tuple[SearchResult, Path]]:
        """Yield `result` after it is saved and loaded, and a temporary directory."""
        estimators = self.result.run.settings.get_user_objects().objects["estimator"]
        with tempfile.TemporaryDirectory() as directory:
            loaded = load(self.result.save(Path(directory, "run.sweepcast")), estimator=estimators)
            assert isinstance(loaded, SearchResult)
            yield loaded, Path(directory)


def check_folds(case: ContractCase) -> None:
    """Check that a model is ranked, and that all ranked ones forecast the same times."""
    leaderboard = case.result.leaderboard
    times = case.result.backtests.groupby("model")["time"].agg(tuple)
    _assert_condition(case.model_name in times, f"{case.model_name} has no backtests")
    _assert_condition(leaderboard["model"].is_unique, "model names are not unique")
    _assert_condition(
        set(times.index) == set(leaderboard.query("status == 'ok'")["model"])
        and set(times) == {tuple(case.result.data.y.index[ORIGINS[0] :])},
        "the ranked models do not share the same folds",
    )


def check_windows(case: ContractCase) -> None:
    """Check that the window of all the data, which the families share, is not modified."""
    window = case.result._fitter.get_window(case.result._series_id)
    expected = build_full_window(as_series(case.frame, **COLUMNS))
    for name in ("y", "known", "observed"):
        _assert_condition(
            np.array_equal(getattr(window, name), getattr(expected, name), equal_nan=True),
            f"it modified window.{name}, which all models share; modify a copy instead",
        )


def check_leakage(case: ContractCase) -> None:
    """Check that perturbing the target and the observed regressor changes no earlier backtest.

    Model names depend on all the data, so the forecasts are compared as sets.
    """
    perturbed, origin = case.frame.copy(), ORIGINS[UNPERTURBED_FOLD_COUNT - 1]
    factors = np.random.default_rng(0).uniform(1, 9, (len(perturbed) - origin, 2))
    perturbed.loc[perturbed.index[origin:], ["sales", "weather"]] *= factors
    expected, actual = (
        {
            row.forecasts[:UNPERTURBED_FOLD_COUNT].tobytes()
            for row in result.run.single_series.ranking.rows
        }
        for result in (case.result, case.search_frame(perturbed))
    )
    _assert_condition(
        actual == expected,
        f"future values leaked: changing the data from step {origin} on changed a forecast from "
        "that origin or an earlier one",
    )


def check_determinism(case: ContractCase) -> None:
    """Check that a second search, with two workers, has exactly the same result."""
    repeated = case.search_frame(case.frame, n_jobs=2)
    pd.testing.assert_frame_equal(repeated.leaderboard, case.result.leaderboard, check_exact=True)
    pd.testing.assert_frame_equal(repeated.backtests, case.result.backtests, check_exact=True)


def check_scaling(case: ContractCase) -> None:
    """Check that multiplying the target multiplies the forecast, and selects the same models."""
    for scale in SCALES:
        scaled = case.search_frame(case.frame.assign(sales=case.frame["sales"] * scale))
        _assert_condition(
            scaled.top_ranked.name == case.result.top_ranked.name
            and scaled.recommended.name == case.result.recommended.name,
            f"multiplying the target by {scale:g} changed the selected model",
        )
        np.testing.assert_allclose(
            case.forecast_model(scaled) / scale,
            case.forecast_model(case.result),
            rtol=SCALE_TOLERANCE,
            err_msg=f"The target was multiplied by {scale:g}.",
        )


def check_intervals(case: ContractCase) -> None:
    """Check that the forecast follows the data, with strictly nested intervals."""
    forecast = case.result.model(case.model_name).forecast(level=[50, 90])
    _assert_condition(
        forecast.index.equals(case.frame.index[-HORIZON:]), "the forecast does not follow the data"
    )
    ordered = forecast[["lower_90", "lower_50", "forecast", "upper_50", "upper_90"]]
    _assert_condition(
        (np.diff(ordered, axis=1) > 0).all(), f"the intervals are not nested:\n{ordered}"
    )


def check_residuals(case: ContractCase) -> None:
    """Check that any residuals end with the data, skip its gaps and are below its deviation."""
    residuals = case.result.model(case.model_name).residuals
    observations = case.result.data.y.dropna()
    if residuals.empty:
        return
    _assert_condition(
        residuals.index.isin(observations.index).all()
        and observations.index[-3:].isin(residuals.index).all(),
        "the residuals are not aligned with the end of the window, or not NaN in its gaps",
    )
    _assert_condition(
        0 < residuals.abs().mean() < observations.std(),
        f"the mean absolute residual, {residuals.abs().mean():.3g}, is not between 0 and the "
        f"standard deviation of the series, {observations.std():.3g}",
    )


def check_saving(case: ContractCase) -> None:
    """Check that a loaded run has the same backtests and forecast."""
    with case.reload_result() as (loaded, _):
        pd.testing.assert_frame_equal(
            case.forecast_model(loaded), case.forecast_model(case.result), check_exact=True
        )
        pd.testing.assert_frame_equal(loaded.backtests, case.result.backtests, check_exact=True)


def check_pickling(case: ContractCase) -> None:
    """Check that the plug-ins can be sent to a worker, and that a pickled model forecasts alike."""
    _, model = pickle.loads(cloudpickle.dumps((list_plugins(), case.result.model(case.model_name))))
    pd.testing.assert_frame_equal(
        model.forecast(), case.forecast_model(case.result), check_exact=True
    )


def check_report(case: ContractCase) -> None:
    """Check that a loaded run gives the same report."""
    with case.reload_result() as (loaded, directory):
        expected, actual = (
            result.report(directory / "report.html").read_bytes()
            for result in (case.result, loaded)
        )
    _assert_condition(actual == expected, "the report of the loaded run differs")


def _assert_condition(condition: bool | np.bool_, message: str) -> None:
    """Raise `AssertionError` unless `condition` holds, even under ``python -O``."""
    if not condition:
        raise AssertionError(message)


# A modified window would also fail the determinism check, and a random forecast the leakage check.
CHECKS: dict[str, Callable[[ContractCase], None]] = {
    "folds": check_folds,
    "windows": check_windows,
    "determinism": check_determinism,
    "leakage": check_leakage,
    "scaling": check_scaling,
    "intervals": check_intervals,
    "residuals": check_residuals,
    "saving": check_saving,
    "pickling": check_pickling,
    "report": check_report,
}
