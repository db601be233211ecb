"""Pretrained networks. They need no training, so all folds and series are forecast in batches."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from search_spaces.pretrained import DEFAULT_CONTEXT, Pretrained
from selection.base.arrays import FloatArray
from selection.base.deadline import check_deadline
from selection.base.failures import Failure
from selection.features.transforms import IDENTITY
from selection.features.window import Window
from selection.models.family import Codec, Family, Json, SearchContext, Tags
from selection.models.prediction import Prediction, resample_quantiles
from selection.models.pretrained import hub
from selection.models.pretrained.inputs import MAX_REGRESSORS, PretrainedInputs, preprocess_target
from selection.models.pretrained.tails import build_prediction
from selection.models.protocol import CandidateMetadata, GlobalModel, Weights
from selection.models.refits import catch_fit_error, extract_point_forecasts, predict_window

# A batch ends at either limit. Chronos-2's attention is quadratic in the rows of a batch.
MAX_BATCH_VALUES = 16_384
MAX_BATCH_WINDOWS = 64
WINDOW_CHUNK_SIZE = 512  # Windows whose inputs are in memory together.
NOMINAL_PARAMETER_COUNT = 1_000_000  # Large, so that any other model wins a tie.
LEAKAGE_NOTE = (
    "it may have been trained on public data such as this, which would flatter its backtests"
)


@dataclass(frozen=True)
class PretrainedModel:
    """Both the candidate and its fitted global model, since nothing is trained."""

    model: str
    context: int

    family = "pretrained"

    @property
    def group(self) -> PretrainedModel:
        return self

    def predict_windows(
        self, windows: Sequence[Window], allow_bfloat16: bool = False
    ) -> list[Prediction | Failure]:
        chunks = (
            windows[i : i + WINDOW_CHUNK_SIZE] for i in range(0, len(windows), WINDOW_CHUNK_SIZE)
        )
        return [
            prediction
            for chunk in chunks
            for prediction in self._predict_chunk(chunk, allow_bfloat16)
        ]

    def fit(self, window: Window) -> PretrainedFit:
        window.get_recent(self.context)  # raises FitError without observations
        return PretrainedFit(self, window)

    def get_weights(self) -> Weights:
        """Return no arrays: the weights stay in the model's directory."""
        return {}

    def _predict_chunk(
        self, windows: Sequence[Window], allow_bfloat16: bool
    ) -> list[Prediction | Failure]:
        use_regressors = hub.can_use_regressors(self.model)
        inputs = [
            catch_fit_error(PretrainedInputs.from_window, window, self.context, use_regressors)
            for window in windows
        ]
        quantiles_by_input: dict[PretrainedInputs, FloatArray] = {}
        for batch in _split_batches(
            [model_input for model_input in inputs if isinstance(model_input, PretrainedInputs)]
        ):
            check_deadline()
            chronos_inputs = [model_input.to_chronos() for model_input in batch]
            levels, outputs = hub.predict_quantiles(
                self.model, chronos_inputs, batch[0].horizon, allow_bfloat16
            )
            for model_input, quantiles in zip(batch, outputs, strict=True):
                quantiles_by_input[model_input] = model_input.restore_scale(
                    resample_quantiles(levels, quantiles)
                )
        return [
            model_input
            if isinstance(model_input, Failure)
            else build_prediction(quantiles_by_input[model_input], window.y)
            for model_input, window in zip(inputs, windows, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class PretrainedFit:
    """A pretrained model bound to one series."""

    _model: PretrainedModel
    _window: Window

    transform = IDENTITY

    @property
    def params(self) -> dict[str, object]:
        return {"model": self._model.model, "context": self._model.context}

    @property
    def residuals(self) -> FloatArray:
        """An empty array: each residual would cost a full forecast."""
        return np.empty(0)

    def predict(self, known: FloatArray) -> Prediction:
        return predict_window(self._model, self._window.extend_horizon(known))

    def summary(self) -> str:
        return f"It reads the last {self._model.context:,} steps at most, and {LEAKAGE_NOTE}."


def _split_batches(inputs: Sequence[PretrainedInputs]) -> Iterator[list[PretrainedInputs]]:
    """Yield batches of `inputs` with one `batch_key`, sorted by size to minimize padding."""
    for batch_key in dict.fromkeys(item.batch_key for item in inputs):
        remaining = sorted(
            (item for item in inputs if item.batch_key == batch_key), key=lambda item: -item.size
        )
        while remaining:
            batch_size = min(max(MAX_BATCH_VALUES // remaining[0].size, 1), MAX_BATCH_WINDOWS)
            yield remaining[:batch_size]
            remaining = remaining[batch_size:]


def backtest_pretrained(
    candidates: Sequence[PretrainedModel],
    training_windows: Sequence[Window],
    windows: Sequence[Window],
) -> list[list[FloatArray | Failure]]:
    """Return each window's point forecast, in reduced precision where the processor supports it."""
    (candidate,) = candidates
    return [extract_point_forecasts(candidate.predict_windows(windows, allow_bfloat16=True))]


def propose_candidates(space: Pretrained, context: SearchContext) -> list[PretrainedModel]:
    return [PretrainedModel(*pair) for pair in itertools.product(space.model, space.context)]


def describe_pretrained(candidate: PretrainedModel, window: Window) -> CandidateMetadata:
    context_suffix = (
        "" if candidate.context == DEFAULT_CONTEXT else f", context {candidate.context}"
    )
    regressors = window.known_names
    if hub.can_use_regressors(candidate.model):
        regressors = regressors[:MAX_REGRESSORS] + window.observed_names[:MAX_REGRESSORS]
    name = f"Pretrained({PurePath(candidate.model).name}{context_suffix})"
    return CandidateMetadata(name, NOMINAL_PARAMETER_COUNT, regressors, note=LEAKAGE_NOTE)


def resolve_space(space: Pretrained | str, is_panel: bool) -> Pretrained | str:
    """Load every model of `space`, so that an unavailable one raises before the search starts."""
    for model in (Pretrained() if isinstance(space, str) else space).model:
        hub.load_pipeline(model)
    return space


def _to_json(candidate: PretrainedModel, codec: Codec) -> Json:
    return {"model": candidate.model, "context": candidate.context}


def _from_json(saved: Json, codec: Codec) -> PretrainedModel:
    return PretrainedModel(model=saved["model"], context=saved["context"])


FAMILY = Family[Pretrained, PretrainedModel](
    names=("pretrained",),
    spaces=(Pretrained,),
    propose=propose_candidates,
    resolve_space=resolve_space,
    model=GlobalModel(
        fit=lambda candidate, training_windows: candidate,
        restore=lambda candidate, weights: candidate,
        backtest=backtest_pretrained,
        describe=describe_pretrained,
        is_trainable=False,
        preprocess=lambda candidate, window: preprocess_target(
            window, hub.can_use_regressors(candidate.model)
        ),
    ),
    tags=Tags(regressors=("known", "observed"), prior_weight=4, extra=hub.EXTRA),
    to_json=_to_json,
    from_json=_from_json,
)
