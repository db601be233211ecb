"""Read the issued forecasts of a saved run, and keep them when a run is saved over it."""

import hashlib
import shutil
import warnings
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from selection.base.atomic_write import write_atomically
from selection.base.errors import InputError
from selection.base.publishing import translate_os_errors
from selection.models.codec import JsonCodec
from selection.models.family import Json
from selection.models.user_objects import LoadArguments
from selection.persistence.archive import MANIFEST_NAME, open_archive
from selection.persistence.migrations import format_1, untyped_text
from selection.persistence.series import load_series
from selection.persistence.tables import TableReader
from selection.results.history import (
    History,
    SeriesHistory,
    describe_conflicts,
    find_conflicts,
    inherit_history,
)
from selection.results.issued import FORECAST_COLUMNS, IssuedForecast
from selection.results.run import OrderRun, Run

RUN_EXTENSION = ".sweepcast"


def read_issued(saved: Json, table: TableReader, index: pd.Index) -> IssuedForecast:
    """Return the forecast that `saved` describes, from the next rows of `table`."""
    rows = table.read_rows(saved["steps"])
    values = np.array([rows[column] for column in FORECAST_COLUMNS])
    return IssuedForecast(
        saved["model"], index[saved["origin"]], values, saved.get("inherited", False)
    )


def read_history(path: Path, user_objects: Mapping[str, object] | None = None) -> History:
    """Return the history in the run at `path`. Only format 1 needs `user_objects`.

    Raises `InputError` if the file cannot be read, as it may hold issued forecasts.
    """
    try:
        return _read_history(path, JsonCodec(LoadArguments(**user_objects or {})))
    except InputError as error:
        raise InputError(
            f"Cannot replace {path}, because its issued forecasts cannot be read. Move or delete "
            f"it, or write elsewhere. The cause: {error}"
        ) from error


def _read_history(path: Path, codec: JsonCodec) -> History:
    with open_archive(path) as archive:
        manifest = archive.manifest
        if manifest["format"] == 1:
            run = format_1.migrate_run(archive, codec)
            series = {
                key: SeriesHistory(series_run.data.y, series_run.issued)
                for key, series_run in run.series.items()
                if series_run.issued
            }
            return History(series, run.id_name)
        if manifest["kind"] == "orders":
            return History()
        if manifest["format"] <= 6:
            manifest = untyped_text.migrate_manifest(manifest)
        tables = {name: TableReader(table) for name, table in archive.tables.items()}
        series = {}
        for saved in manifest["series"]:
            y = load_series(saved["data"], tables["series"]).y
            if saved["searched"]:  # Advances the reader past these rows.
                load_series(saved["searched"], tables["series"])
            issued = [read_issued(entry, tables["issued"], y.index) for entry in saved["issued"]]
            if issued:
                series[codec.load(saved["id"])] = SeriesHistory(y, tuple(issued))
        return History(series, codec.load(manifest["id_name"]))


def merge_saved_history(run: Run | OrderRun, path: Path) -> Run | OrderRun:
    """Return `run` as it is to be saved at `path`: with the issued forecasts of the run there.

    If some cannot be carried over, that file is copied to a backup, with a warning. A run without a
    track record, of which no series is in `run`, needs none. Raises `InputError` if `path` is a
    file of another kind, such as the input data.
    """
    if not path.is_file() or not path.stat().st_size:
        return run
    if not _is_saved_run(path):
        if path.resolve().suffix == RUN_EXTENSION:  # a damaged run
            return run
        raise InputError(
            f"{path} exists and is not a saved run, so save() does not overwrite it. Choose "
            f"another name, such as run{RUN_EXTENSION}."
        )
    user_objects = run.settings.get_user_objects().objects if isinstance(run, Run) else None
    history = read_history(path, user_objects)
    conflicts = find_conflicts(history, run if isinstance(run, Run) else None)
    if len(conflicts) == len(history.series) and not history.has_track_record:
        return run
    if conflicts:
        warnings.warn(
            f"The run in {path} is kept as {_create_backup(path).name}, because it has issued "
            f"forecasts that cannot be carried over: {describe_conflicts(conflicts)}.",
            stacklevel=4,  # past save() and its decorator
        )
    series = {
        key: series_history
        for key, series_history in history.series.items()
        if key not in conflicts
    }
    return inherit_history(run, replace(history, series=series)) if isinstance(run, Run) else run


def _create_backup(path: Path) -> Path:
    """Copy `path` to a name made from its content, so that no backup overwrites another."""
    with translate_os_errors(path):
        content = path.read_bytes()
        digest = hashlib.sha256(content).hexdigest()[:12]
        backup_path = write_atomically(path.with_stem(f"{path.stem}.backup-{digest}"), content)
        shutil.copymode(path, backup_path)
    return backup_path


def _is_saved_run(path: Path) -> bool:
    try:
        with translate_os_errors(path), zipfile.ZipFile(path) as members:
            return MANIFEST_NAME in members.namelist()
    except zipfile.BadZipFile:
        return False
