"""The zero-shot network: pretrained on simulated series, shipped, and never fitted to the data."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from search_spaces.zero_shot import ZeroShot
from selection.base.arrays import FloatArray
from selection.base.failures import Failure
from selection.features.window import Window
from selection.models.family import Defaults, Family, Tags
from selection.models.prediction import (
    MEDIAN_INDEX,
    QUANTILE_WEIGHTS,
    Prediction,
    resample_quantiles,
)
from selection.models.protocol import (
    Candidate,
    CandidateMetadata,
    FittedModel,
    GlobalModel,
    Weights,
)
from selection.models.refits import catch_fit_error, predict_window
from selection.models.zero_shot.inference import forecast_slots
from selection.models.zero_shot.inputs import NetworkInput, preprocess_target
from selection.models.zero_shot.network import QUANTILE_LEVELS
from selection.preprocessing.lags import select_lags
from selection.preprocessing.sparsity import is_erratic

PARAMETER_COUNT = 4_000_000  # rounded; it only breaks ties on the leaderboard
MAX_WINDOWS_IN_MEMORY = 512


@dataclass(frozen=True)
class ZeroShotModel(Candidate):
    """Both the candidate and the fitted global model, since there is nothing to train."""

    family = "zero_shot"

    def predict_windows(self, windows: Sequence[Window]) -> list[Prediction | Failure]:
        """Return each window's forecast or failure."""
        order = _sort_window_indices(windows)
        predictions: dict[int, Prediction | Failure] = {}
        for chunk in itertools.batched(order, MAX_WINDOWS_IN_MEMORY, strict=False):
            predictions.update(zip(chunk, _predict_chunk([windows[i] for i in chunk]), strict=True))
        return [predictions[index] for index in range(len(windows))]

    def fit(self, window: Window) -> FittedZeroShot:
        """Return the model of one series. Raises `FitError` if `window` has no observations."""
        window.get_recent(len(window.y))
        return FittedZeroShot(window)

    def get_weights(self) -> Weights:
        """Return no arrays, as the weights ship with the package."""
        return {}


@dataclass(frozen=True, eq=False)
class FittedZeroShot(FittedModel):
    """The network, bound to the history of one series."""

    _window: Window

    def predict(self, known: FloatArray) -> Prediction:
        """Forecast one step for each row of `known` (horizon, k)."""
        return predict_window(ZeroShotModel(), self._window.extend_horizon(known))

    @property
    def params(self) -> dict[str, int]:
        """The size of the network. None of its parameters is estimated from the series."""
        return {"parameter_count": PARAMETER_COUNT}

    def summary(self) -> str:
        """Return a description of the model."""
        return "A transformer that was pretrained on simulated series. It estimates no parameters."


def _sort_window_indices(windows: Sequence[Window]) -> Iterator[int]:
    """Yield the indices of `windows` by length, then by their values from the oldest.

    Float32 rounding varies with the index in a batch, which must not depend on the series' order.
    """
    lengths = [len(window.y) for window in windows]
    order = sorted(range(len(windows)), key=lengths.__getitem__)
    for _, indices in itertools.groupby(order, lengths.__getitem__):
        yield from sorted(indices, key=lambda index: windows[index].y.tobytes())


def _predict_chunk(windows: Sequence[Window]) -> list[Prediction | Failure]:
    inputs = [catch_fit_error(NetworkInput.from_window, window) for window in windows]
    quantiles = iter(forecast_slots([item for item in inputs if isinstance(item, NetworkInput)]))
    return [
        item if isinstance(item, Failure) else _build_prediction(item, next(quantiles), window)
        for item, window in zip(inputs, windows, strict=True)
    ]


def _build_prediction(item: NetworkInput, slot_quantiles: FloatArray, window: Window) -> Prediction:
    """Return the quantiles, with the median as the point, or the mean for erratic demand.

    The median of erratic demand is usually 0, so its backtests would not score what is issued.
    Where the quantiles are of slot means, only the point is returned: backtests give its spread.
    """
    quantiles = resample_quantiles(QUANTILE_LEVELS, item.restore_quantiles(slot_quantiles))
    needs_mean = is_erratic(window.y, window.season_length)
    point = QUANTILE_WEIGHTS @ quantiles if needs_mean else quantiles[MEDIAN_INDEX]
    return Prediction(point, quantiles=None if item.grid.is_aggregated else quantiles)


def _build_metadata(window: Window) -> CandidateMetadata:
    regressors = dict.fromkeys([*window.known_names, *(lag.name for lag in select_lags(window))])
    return CandidateMetadata("ZeroShot", PARAMETER_COUNT, tuple(regressors), is_automatic=True)


FAMILY = Family[ZeroShot, ZeroShotModel](
    names=("zero_shot",),
    spaces=(ZeroShot,),
    candidate_type=ZeroShotModel,
    defaults=Defaults(is_enabled=lambda context: True),
    propose=lambda space, context: [ZeroShotModel()],
    model=GlobalModel(
        fit=lambda candidate, training_windows: candidate,
        restore=lambda candidate, weights: candidate,
        describe=lambda candidate, window: _build_metadata(window),
        is_trainable=False,
        preprocess=lambda candidate, window: preprocess_target(window),
    ),
    tags=Tags(regressors=("known", "observed"), prior_weight=4),
)
