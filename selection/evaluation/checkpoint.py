"""Store the results of finished tasks on disk, so that an interrupted search can resume."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import joblib
import numpy as np

from selection.base.arrays import FloatArray
from selection.base.atomic_write import write_atomically
from selection.base.failures import Failure
from selection.base.version import get_build_id
from selection.evaluation.trials import BacktestResult, Trial
from selection.features.window import Window
from selection.models.codec import JsonCodec
from selection.models.family import Json
from selection.models.protocol import CandidateMetadata


@dataclass(frozen=True)
class Checkpoint:
    """A directory with one file for each task, named by a hash of the task's inputs."""

    directory: Path
    codec: JsonCodec
    code_version: str  # Sweepcast's build ID and the fingerprint of the user-defined code.

    @classmethod
    def from_directory(
        cls, directory: Path, codec: JsonCodec, user_code_fingerprint: str
    ) -> Checkpoint:
        """Return the checkpoint in `directory` for this build and `user_code_fingerprint`."""
        return cls(directory, codec, f"{get_build_id()} {user_code_fingerprint}")

    def get_path(self, cache_key: object) -> Path:
        """Return the path of the task whose result depends only on `cache_key`."""
        return self.directory / f"{joblib.hash((self.code_version, cache_key), 'sha1')}.task"

    def read_result(self, path: Path) -> BacktestResult | None:
        """Return the result stored at `path`, or None if the file is missing or corrupt."""
        try:
            with np.load(path) as archive:
                saved = json.loads(archive["text"].tobytes())
                flat_forecasts = archive["forecasts"]
            groups = [
                [self._load_trial(row, flat_forecasts) for row in group]
                for group in saved["groups"]
            ]
            return BacktestResult(groups, saved["dropped_count"], _load_failure(saved["failure"]))
        except OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile:
            return None  # The task runs again.

    def write_result(self, path: Path, result: BacktestResult) -> None:
        """Write the trials, dropped count and failure of `result` to `path` atomically."""
        groups: list[list[Json]] = []
        arrays, offset = [np.empty(0)], 0
        for group in result.groups:
            groups.append([])
            for trial in group:
                groups[-1].append(self._dump_trial(trial, offset))
                arrays.append(trial.forecasts.ravel())
                offset += trial.forecasts.size
        saved = {
            "groups": groups,
            "dropped_count": result.dropped_count,
            "failure": _dump_failure(result.failure),
        }
        text = np.frombuffer(json.dumps(saved, default=int).encode(), dtype=np.uint8)
        content = io.BytesIO()
        np.savez(content, forecasts=np.concatenate(arrays), text=text)
        write_atomically(path, content.getvalue())

    def _dump_trial(self, trial: Trial, start: int) -> Json:
        """Return `trial` as JSON. Its forecasts begin at index `start` of the flat array."""
        return {
            "candidate": self.codec.dump_candidate(trial.candidate),
            "metadata": asdict(trial.metadata),
            "start": start,
            "shape": trial.forecasts.shape,
            "failure": _dump_failure(trial.failure),
            "is_fittable": trial.is_fittable,
            "is_preprocessed": trial.is_preprocessed,
            "choices": sorted(trial.choices),
            "epoch_counts": trial.epoch_counts,
        }

    def _load_trial(self, row: Json, flat_forecasts: FloatArray) -> Trial:
        """Return the trial of the JSON `row`, with its slice of `flat_forecasts`."""
        fold_count, test_length = row["shape"]
        metadata = row["metadata"] | {"regressors": tuple(row["metadata"]["regressors"])}
        forecasts = flat_forecasts[row["start"] :][: fold_count * test_length]
        return Trial(
            self.codec.load_candidate(row["candidate"]),
            CandidateMetadata(**metadata),
            forecasts.reshape(fold_count, test_length),
            _load_failure(row["failure"]),
            row["is_fittable"],
            row["is_preprocessed"],
            frozenset(map(tuple, row["choices"])),
            epoch_counts=tuple(row["epoch_counts"]),
        )


def _dump_failure(failure: Failure | None) -> Json | None:
    return failure.to_json() if failure else None


def _load_failure(saved: Json | None) -> Failure | None:
    return Failure.from_json(saved) if saved else None


def get_window_cache_key(window: Window) -> tuple[object, ...]:
    """Return everything that a model can read from `window`, as part of a cache key."""
    return (
        (window.y, window.known, window.observed, window.known_names, window.observed_names),
        (window.seasons, window.horizon, window.start, window.refit, repr(window.holidays)),
        (repr(window.grid[:2]), window.bounds, repr(dict(window.static)), window.week_label),
        (window.preprocess, repr(window.period_lengths)),
    )
