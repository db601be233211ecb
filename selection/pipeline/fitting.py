"""Fit leaderboard candidates on the full data of a run's series, each at most once."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.errors import FitError
from selection.base.failures import Failure
from selection.base.ordering import sort_ids
from selection.data import TimeSeries
from selection.ensemble.combination import Combination, fit_combination
from selection.evaluation.global_models import Time, build_window_until
from selection.evaluation.trials import ScoresOnlyCandidate
from selection.evaluation.windows import build_full_window, get_frequency_key
from selection.evaluation.workers import run_tasks, should_use_processes
from selection.features.window import Window
from selection.models.prediction import Prediction
from selection.models.protocol import (
    Candidate,
    FittedGlobalModel,
    FittedModel,
    Forecasts,
    GlobalModel,
    LocalModel,
    Weights,
)
from selection.models.refits import (
    backtest_local,
    catch_fit_error,
    extract_point_forecasts,
    predict_finite,
    validate_prediction,
)
from selection.models.registry import get_candidate_model
from selection.pipeline.fit_snapshots import (
    SeriesFits,
    compute_max_snapshot_bytes,
    dump_snapshot,
    load_snapshot,
)
from selection.preprocessing import preprocess_window
from selection.results.run import FittedWeights

type Predictions = dict[Candidate, Prediction | Failure]


class GlobalFitKey(NamedTuple):
    """Identifies one fit of a global model, which all series with this key share."""

    frequency: str
    cutoff: Time | None
    candidate: Candidate


@dataclass(eq=False)
class Fitter:
    """A cache of models fitted to `series`. Those in `saved_weights` are restored instead."""

    series: Mapping[Hashable, TimeSeries]
    saved_weights: FittedWeights = field(default_factory=FittedWeights)
    # For a holdout: the last time of the other series that each series' global models may train on.
    cutoffs: Mapping[Hashable, Time] = field(default_factory=dict)
    # Of a panel's series, whose local models are fitted in workers.
    snapshots: dict[Hashable, bytes | None] = field(default_factory=dict)
    _windows: dict[Hashable, Window] = field(default_factory=dict)
    _fits: dict[tuple[Hashable, Candidate], FittedModel] = field(default_factory=dict)
    _global_fits: dict[GlobalFitKey, FittedGlobalModel | Failure] = field(default_factory=dict)
    _weights: dict[Hashable, dict[Candidate, Weights]] = field(default_factory=dict)

    @classmethod
    def from_snapshot(
        cls, key: Hashable, data: TimeSeries, weights: FittedWeights, snapshot: bytes | None
    ) -> Fitter:
        """Return a fitter of the one series `data`, which has the fits of `snapshot`, if any."""
        fitter = cls({key: data}, weights)
        if series_fits := load_snapshot(snapshot):
            fitter._windows[key] = series_fits.preprocessing.source
            fitter._fits = {(key, candidate): fit for candidate, fit in series_fits.fits.items()}
        return fitter

    def dump_snapshot(self, key: Hashable, max_bytes: int) -> bytes | None:
        """Return the snapshot of series `key`. It omits slow models, which have saved weights."""
        fits = {
            candidate: fit
            for (fit_key, candidate), fit in self._fits.items()
            if fit_key == key and not _is_slow(candidate)
        }
        return dump_snapshot(SeriesFits(preprocess_window(self.get_window(key)), fits), max_bytes)

    def extract_series(self, key: Hashable) -> Fitter:
        """Return a fitter of series `key` alone, with its local models."""
        weights = FittedWeights({key: self.get_weights(key)})
        return Fitter.from_snapshot(key, self.series[key], weights, self.snapshots.get(key))

    def get_window(self, key: Hashable) -> Window:
        if key not in self._windows:
            series_fits = load_snapshot(self.snapshots.get(key))
            self._windows[key] = (
                series_fits.preprocessing.source
                if series_fits
                else build_full_window(self.series[key])
            )
        return self._windows[key]

    def fit(self, key: Hashable, candidate: Candidate) -> FittedModel:
        """Return `candidate` fitted to series `key`. Raise `FitError` if it cannot be fitted."""
        if (key, candidate) not in self._fits:
            with np.errstate(all="ignore"):
                fit = catch_fit_error(self._fit_candidate, key, candidate)
            if isinstance(fit, Failure):
                raise FitError(fit.message)
            self._fits[key, candidate] = fit
        return self._fits[key, candidate]

    def predict(
        self, key: Hashable, candidates: Iterable[Candidate], known: FloatArray
    ) -> Predictions:
        """Return each candidate's prediction or failure, for the future regressors `known`."""

        def predict_candidate(candidate: Candidate) -> Prediction:
            return predict_finite(self.fit(key, candidate), known)

        return {
            candidate: catch_fit_error(predict_candidate, candidate) for candidate in candidates
        }

    def predict_many(
        self,
        requests: Mapping[Hashable, tuple[Sequence[Candidate], FloatArray]],
        n_jobs: int | None,
    ) -> dict[Hashable, Predictions]:
        """Return the predictions for `requests`, which maps a series to (candidates, regressors).

        The regressors are the future known values, (horizon, columns). Global models predict in
        batches, and local models in up to `n_jobs` workers.
        """
        if len(self.series) == 1:
            return {key: self.predict(key, *request) for key, request in requests.items()}
        predictions: dict[Hashable, Predictions] = {key: {} for key in requests}
        tasks, max_bytes = {}, compute_max_snapshot_bytes(len(self.series))
        for key, (candidates, known) in requests.items():
            if local_candidates := [
                candidate for candidate in candidates if not _is_global(candidate)
            ]:
                cache = (self.get_weights(key), self.snapshots.get(key), max_bytes)
                tasks[key] = (self.series[key], local_candidates, known, *cache)
        keys = list(tasks)
        is_slow = any(_is_slow(candidate) for task in tasks.values() for candidate in task[1])
        use_processes = should_use_processes(len(tasks), is_slow)
        results = run_tasks(_predict_series, list(tasks.values()), n_jobs, use_processes)
        for task_index, (local_predictions, weights, snapshot) in results:
            self.snapshots[keys[task_index]] = snapshot
            predictions[keys[task_index]] = local_predictions
            self.store_weights(keys[task_index], weights)
        # The global models go last, so that they reuse the preprocessing in the new snapshots.
        global_predictions = self._predict_global(requests, n_jobs)
        return {key: predictions[key] | global_predictions[key] for key in requests}

    def forecast_windows(
        self, key: Hashable, candidate: Candidate, windows: Sequence[Window]
    ) -> FloatArray:
        """Return the point forecasts (windows, horizon) from earlier `windows` of series `key`.

        A global model is the one that was trained on all the data. A failure is NaN.
        """
        model = get_candidate_model(candidate)
        if isinstance(model, LocalModel):
            return np.vstack([item.mean for item in backtest_local(model, [candidate], windows)])
        self.fit(key, candidate)
        global_fit = self._global_fits[self._build_fit_key(key, candidate)]
        assert not isinstance(global_fit, Failure)
        points = extract_point_forecasts(global_fit.predict_windows(windows))
        return Forecasts.from_points(windows[0], points).mean

    def get_weights(self, key: Hashable) -> dict[Candidate, Weights]:
        """Return the weights of the local models of series `key`, saved or newly trained."""
        return {**self.saved_weights.local_models.get(key, {}), **self._weights.get(key, {})}

    def store_weights(self, key: Hashable, weights: Mapping[Candidate, Weights]) -> None:
        """Cache the `weights` of local models that were trained on series `key`."""
        if weights:
            self._weights.setdefault(key, {}).update(weights)

    def collect_states(self) -> FittedWeights:
        """Return all weights trained so far. Other models are faster to refit than to store."""
        global_weights = {
            frequency: dict(models)
            for frequency, models in self.saved_weights.global_models.items()
        }
        for (frequency, _, candidate), global_fit in self._global_fits.items():
            if isinstance(global_fit, Failure):
                continue
            if candidate not in global_weights.setdefault(frequency, {}):
                global_weights[frequency][candidate] = global_fit.get_weights()
        local_weights = {key: self.get_weights(key) for key in self.series}
        return FittedWeights(
            {key: weights for key, weights in local_weights.items() if weights}, global_weights
        )

    def collect_series_states(
        self, key: Hashable, candidates: Iterable[Candidate], n_jobs: int | None
    ) -> FittedWeights:
        """Return the weights that series `key` needs to forecast without the rest of its panel.

        The global models among `candidates` are trained now, while the other series are available.
        """
        global_fits = self.fit_global_candidates(key, candidates, n_jobs)
        global_weights = {
            candidate: global_fit.get_weights()
            for candidate, global_fit in global_fits.items()
            if not isinstance(global_fit, Failure)
        }
        return FittedWeights(
            {key: self.get_weights(key)}, {get_frequency_key(self.series[key]): global_weights}
        )

    def fit_global_candidates(
        self, key: Hashable, candidates: Iterable[Candidate], n_jobs: int | None
    ) -> dict[Candidate, FittedGlobalModel | Failure]:
        """Return the fit for series `key` of each global model among `candidates`."""
        fit_keys = [
            self._build_fit_key(key, candidate) for candidate in candidates if _is_global(candidate)
        ]
        self._fit_global_models(fit_keys, n_jobs)
        return {fit_key.candidate: self._global_fits[fit_key] for fit_key in fit_keys}

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only the data and the weights. The other caches are rebuilt on demand."""
        return vars(Fitter(self.series, self.collect_states()))

    def _fit_candidate(self, key: Hashable, candidate: Candidate) -> FittedModel:
        """Fit `candidate`. A local model that fails is retried with isolated zeros as gaps."""
        window = self.get_window(key)
        if isinstance(candidate, Combination):
            return fit_combination(candidate, lambda member: self.fit(key, member), window)
        model = get_candidate_model(candidate)
        if isinstance(model, GlobalModel):
            self._fit_global_models([fit_key := self._build_fit_key(key, candidate)], n_jobs=1)
            if isinstance(global_fit := self._global_fits[fit_key], Failure):
                raise FitError(global_fit.message)
            return global_fit.fit(window)
        try:
            return self._fit_local(model, key, candidate, window)
        except FitError:
            if not has_isolated_zeros(window.y):
                raise
        positive_window = window.memoize("positive", lambda: _mask_nonpositive(window))
        return self._fit_local(model, key, candidate, positive_window)

    def _fit_local(
        self, model: LocalModel[Any], key: Hashable, candidate: Candidate, window: Window
    ) -> FittedModel:
        if model.restore and (saved_weights := self.get_weights(key).get(candidate)):
            return model.restore(candidate, window, saved_weights)
        fit = model.fit(candidate, window)
        if model.get_weights:
            self.store_weights(key, {candidate: model.get_weights(fit)})
        return fit

    def _build_fit_key(self, key: Hashable, candidate: Candidate) -> GlobalFitKey:
        return GlobalFitKey(get_frequency_key(self.series[key]), self.cutoffs.get(key), candidate)

    def _fit_global_models(self, fit_keys: Iterable[GlobalFitKey], n_jobs: int | None) -> None:
        """Restore or train the global model of each of `fit_keys` that is not cached."""
        tasks = {}
        for fit_key in fit_keys:
            model = get_candidate_model(candidate := fit_key.candidate)
            assert isinstance(model, GlobalModel)
            if fit_key in self._global_fits:
                continue
            saved_models = self.saved_weights.global_models.get(fit_key.frequency, {})
            if saved_weights := saved_models.get(candidate):
                self._global_fits[fit_key] = model.restore(candidate, saved_weights)
            else:
                training_windows = (
                    self._build_training_windows(fit_key.frequency, fit_key.cutoff)
                    if model.is_trainable
                    else []
                )
                tasks[fit_key] = (model, candidate, training_windows)
        worker_count = n_jobs if len(tasks) > 1 else 1
        results = dict(
            run_tasks(_fit_global_model, list(tasks.values()), worker_count, use_processes=False)
        )
        self._global_fits |= {
            fit_key: results[task_index] for task_index, fit_key in enumerate(tasks)
        }

    def _predict_global(
        self,
        requests: Mapping[Hashable, tuple[Sequence[Candidate], FloatArray]],
        n_jobs: int | None,
    ) -> dict[Hashable, Predictions]:
        """Return the global models' predictions. Each model predicts all its series in one call."""
        series_ids: dict[GlobalFitKey, list[Hashable]] = {}
        for key, (candidates, _) in requests.items():
            for candidate in filter(_is_global, candidates):
                series_ids.setdefault(self._build_fit_key(key, candidate), []).append(key)
        self._fit_global_models(series_ids, n_jobs)
        predictions: dict[Hashable, Predictions] = {key: {} for key in requests}
        # The models share these windows, and so their memoized cleaning.
        windows = {
            key: self.get_window(key).extend_horizon(requests[key][1])
            for key in {key for keys in series_ids.values() for key in keys}
        }
        for fit_key, keys in series_ids.items():
            results: Sequence[Prediction | Failure]
            if isinstance(global_fit := self._global_fits[fit_key], Failure):
                results = [global_fit] * len(keys)
            else:
                with np.errstate(all="ignore"):
                    results = global_fit.predict_windows([windows[key] for key in keys])
            for key, result in zip(keys, results, strict=True):
                predictions[key][fit_key.candidate] = (
                    result
                    if isinstance(result, Failure)
                    else catch_fit_error(validate_prediction, result, windows[key].horizon)
                )
        # Thousands of windows with their memoized results would exhaust memory.
        self._windows.clear()
        return predictions

    def _build_training_windows(self, frequency: str, cutoff: Time) -> list[Window]:
        """Return the windows of all series of `frequency`, in id order, truncated at `cutoff`."""
        keys = sort_ids(
            key for key, data in self.series.items() if get_frequency_key(data) == frequency
        )
        series_by_id = {key: self.series[key] for key in keys}
        if cutoff is None:
            return [self.get_window(key) for key in series_by_id]
        windows = (
            build_window_until(data, self.get_window(key), cutoff)
            for key, data in series_by_id.items()
        )
        return list(filter(None, windows))


def _is_slow(candidate: Candidate) -> bool:
    model = get_candidate_model(candidate)
    return isinstance(model, LocalModel) and model.is_slow


def _is_global(candidate: Candidate) -> bool:
    is_single_model = not isinstance(candidate, Combination | ScoresOnlyCandidate)
    return is_single_model and isinstance(get_candidate_model(candidate), GlobalModel)


def _fit_global_model(
    model: GlobalModel[Any], candidate: Candidate, training_windows: list[Window]
) -> FittedGlobalModel | Failure:
    with np.errstate(all="ignore"):
        return catch_fit_error(model.fit, candidate, training_windows)


def has_isolated_zeros(y: FloatArray) -> bool:
    """Return whether `y` has values at or below zero, but never two consecutive ones.

    A log-transformed model that was selected on positive data treats such values as gaps. Two
    consecutive ones may be a new level, which it must not ignore.
    """
    is_nonpositive = y[~np.isnan(y)] <= 0
    return bool(is_nonpositive.any() and not (is_nonpositive[1:] & is_nonpositive[:-1]).any())


def _mask_nonpositive(window: Window) -> Window:
    return replace(window, y=np.where(window.y > 0, window.y, np.nan))


def _predict_series(
    data: TimeSeries,
    candidates: Sequence[Candidate],
    known: FloatArray,
    saved_weights: Mapping[Candidate, Weights],
    snapshot: bytes | None,
    max_snapshot_bytes: int,
) -> tuple[Predictions, dict[Candidate, Weights], bytes | None]:
    """Predict one series in a worker. Return the predictions, its weights and its snapshot."""
    fitter = Fitter.from_snapshot(0, data, FittedWeights({0: saved_weights}), snapshot)
    predictions = fitter.predict(0, candidates, known)
    return predictions, fitter.get_weights(0), fitter.dump_snapshot(0, max_snapshot_bytes)
