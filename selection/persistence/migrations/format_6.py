"""The migration from formats 2 to 6, which kept all fitted state in one table without headers."""

import math
from collections.abc import Iterator

import numpy as np

from selection.models.family import Json
from selection.persistence.archive import Archive, FittedState
from selection.persistence.migrations import untyped_text
from selection.persistence.tables import TableReader

# The schemas that the fitted state of format 6 was written under. They never change.
LOCAL_NETWORK_SCHEMA: Json = {
    "state_version": 1,
    "feature_names": ["target", "observed", "gap_flag", "known", "fourier", "future_known"],
    "weights_hash": "",
}
_GLOBAL_NETWORK_SCHEMA: Json = {
    "state_version": 1,
    "feature_names": [
        *("target", "deseasonalized_target", "effect", "gap_flag", "observed"),
        *("linear", "draft_forecasts", "error_scales", "risks", "lead", "fourier"),
    ],
    "weights_hash": "",
}
_GLOBAL_SCHEMAS: dict[str, Json] = {
    **dict.fromkeys(("rnn", "lstm", "gru"), _GLOBAL_NETWORK_SCHEMA),
    "boosting": {
        "state_version": 1,
        "feature_names": [
            *("draft_forecasts", "slow_trends", "error_scales", "risks", "calendar", "prior"),
        ],
        "weights_hash": "7883ecd3f2f8fc5f959d41a242ff1636b8ea69ea0345d189adc58be0deb23f84",
    },
    "intermittent": {
        "state_version": 1,
        "feature_names": [
            f"{group}_{term}"
            for group in ("demand", "new_item_demand", "demand_rate")
            for term in ("intercept", "mean_3", "mean_8", "mean_24", "mean_100", "mean_inf")
        ],
        "weights_hash": "",
    },
}


def migrate_archive(archive: Archive) -> Archive:
    """Return an archive of formats 2 to 6 in format 7."""
    manifest = untyped_text.migrate_manifest(archive.manifest)
    if manifest["kind"] != "search":
        return Archive(manifest, archive.tables)
    leaderboard = untyped_text.migrate_leaderboard(archive.tables["leaderboard"])
    defaults = {"reconciles": False, "updated_on": None}
    states = list(_read_states(archive)) if "weights" in archive.tables else []
    return Archive(defaults | manifest, {**archive.tables, "leaderboard": leaderboard}, states)


def _read_states(archive: Archive) -> Iterator[FittedState]:
    """Yield each saved model's weights, with the header that format 7 would have given them."""
    manifest, table = archive.manifest, TableReader(archive.tables["weights"])

    def read_state(model: Json, series_index: int | None, frequency: str | None) -> FittedState:
        family = manifest["recipes"][model["recipe"]]["family"]
        schema = _GLOBAL_SCHEMAS[family] if frequency else LOCAL_NETWORK_SCHEMA
        header = {"family": family, **schema, "recipe": model["recipe"]}
        header |= {"series": series_index, "frequency": frequency}
        if frequency and manifest["format"] < 6:  # These global models had other features.
            header["state_version"] = 0
        arrays = {name: _read_array(table, *spec) for name, spec in model["arrays"].items()}
        return FittedState(header, arrays)

    for index, series in enumerate(manifest["series"]):
        yield from (read_state(model, index, None) for model in series["weights"])
    for frequency, models in manifest["pools"].items():
        yield from (read_state(model, None, frequency) for model in models if model["arrays"])


def _read_array(table: TableReader, dtype: str, *shape: int) -> np.ndarray:
    if np.dtype(dtype).kind not in "biuf":
        raise ValueError(f"weights of type {dtype}")
    return table.read_rows(math.prod(shape))["value"].astype(dtype).reshape(shape)
