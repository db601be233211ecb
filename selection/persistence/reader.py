"""Convert an archive to a run. This executes no code from the file and fits no model."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from selection.base.atomic_write import PathLike
from selection.base.failures import Failure
from selection.calibration.distribution import (
    Distribution,
    Forecast,
    LeadCopula,
    format_quantile_name,
)
from selection.data import TimeSeries
from selection.ensemble.combination import Combination
from selection.evaluation.metrics import NAMED_METRICS, Actuals
from selection.evaluation.rolling_origin import Fold
from selection.evaluation.trials import Trial
from selection.models.arima import OrderCandidate
from selection.models.codec import JsonCodec
from selection.models.family import Json
from selection.models.protocol import CandidateMetadata
from selection.models.user_objects import UserObjectResolver
from selection.persistence.archive import Archive, open_archive
from selection.persistence.candidates import load_candidates, load_settings
from selection.persistence.fitted_state import restore_states
from selection.persistence.history import read_issued
from selection.persistence.migrations import format_1, format_6
from selection.persistence.migrations.wape import add_wape_scores
from selection.persistence.missing_families import update_missing_family_note
from selection.persistence.notes import load_failure_columns, load_failures, load_notes
from selection.persistence.series import load_series
from selection.persistence.tables import Block, TableReader
from selection.ranking.holdout import Holdout
from selection.ranking.leaderboard import Leaderboard
from selection.ranking.recommendation import Recommendation
from selection.results.issued import FORECAST_COLUMNS, IssuedForecast
from selection.results.run import OrderRun, Run, SeriesRun, TotalModel

_TRIAL_COLUMNS = (
    *("model", "parameters", "regressors", "aic", "aic_group", "note", "qualifier"),
    *("automatic", "early", "recipe", "fits", "family", "preprocessed", "epochs_run"),
)


def read_run(path: PathLike, user_objects: UserObjectResolver) -> Run | OrderRun:
    """Return the run saved at `path`, with any user-defined code from `user_objects`."""
    codec = JsonCodec(user_objects)
    with open_archive(path) as archive:
        if archive.manifest["format"] == 1:
            return format_1.migrate_run(archive, codec)
        if archive.manifest["format"] <= 6:
            archive = format_6.migrate_archive(archive)
        if archive.manifest["kind"] == "orders":
            return _read_order_run(archive, codec)
        return _RunReader(_add_null_columns(archive), codec).read_run()


def _add_null_columns(archive: Archive) -> Archive:
    """Return `archive` with nulls in the leaderboard columns that formats 2 to 6 do not have."""
    table = archive.tables["leaderboard"]
    for name in ("preprocessed", "fold_weights", "epochs_run"):
        if name not in table.column_names:
            table = table.append_column(name, pa.nulls(len(table)))
    return replace(archive, tables={**archive.tables, "leaderboard": table})


def _load_copula(saved: Json) -> LeadCopula:
    return LeadCopula(
        saved["mean_correlation"],
        saved["adjacent_correlation"],
        saved["degrees_of_freedom"] or np.inf,
    )


def _read_order_run(archive: Archive, codec: JsonCodec) -> OrderRun:
    saved = archive.manifest
    candidates = {
        name: codec.load_candidate(candidate) for name, candidate in saved["recipes"].items()
    }
    return OrderRun(
        load_series(saved["data"], TableReader(archive.tables["series"])),
        saved["criterion"],
        pd.DataFrame(archive.tables["leaderboard"].to_pydict()).astype({"rank": "Int64"}),
        {
            name: candidate
            for name, candidate in candidates.items()
            if isinstance(candidate, OrderCandidate)
        },
        saved["best"],
        load_notes(saved["notes"]),
        saved["title"],
        saved["units"],
    )


def _load_metadata(row: Json) -> CandidateMetadata:
    return CandidateMetadata(
        name=row["model"],
        parameter_count=row["parameters"],
        regressors=tuple(row["regressors"]),
        aic=row["aic"],
        aic_group=row["aic_group"],
        note=row["note"],
        qualifier=row["qualifier"],
        is_automatic=row["automatic"],
        is_short_seasonal=row["early"],
    )


class _RunReader:
    """Consumes each table's rows in the order in which `writer` added them."""

    def __init__(self, archive: Archive, codec: JsonCodec) -> None:
        self._manifest, self._codec = archive.manifest, codec
        self._tables = {name: TableReader(table) for name, table in archive.tables.items()}
        self._states = archive.states
        self._settings = load_settings(self._manifest["settings"], codec)
        self._candidates = load_candidates(self._manifest["recipes"], codec)

    def read_run(self) -> Run:
        saved, load = self._manifest, self._codec.load
        series = {load(entry["id"]): self._read_series_run(entry) for entry in saved["series"]}
        run = Run(
            series,
            self._settings,
            saved["horizon"],
            load(saved["id_name"]),
            unsearched={
                load(entry["id"]): self._read_data(entry["data"]) for entry in saved["unsearched"]
            },
            failures=load_failures(saved["failures"], self._codec),
            rejected_updates=load_failures(saved["refusals"], self._codec),
            absent_count=saved["idle"],
            absent_ids=tuple(map(load, saved.get("idle_ids", ()))),
            notes=load_notes(saved["notes"]),
            data_notes=load_notes(saved["data_notes"]),
            should_reconcile=saved["reconciles"],
            total_model=self._read_total_model(saved.get("total_model")),
            title=saved["title"],
            units=saved["units"],
            updated_on=load(saved["updated_on"]),
        )
        if "weights" not in saved["settings"]:  # It was added to the format with WAPE.
            run = add_wape_scores(run)
        states = ((self._candidates[state.header["recipe"]], state) for state in self._states)
        return update_missing_family_note(restore_states(run, states), self._candidates)

    def _read_total_model(self, saved: Json | None) -> TotalModel | None:
        if saved is None:
            return None
        forecasts, actuals = (
            np.array(self._codec.load(saved[key]), float) for key in ("forecasts", "actuals")
        )
        return TotalModel(self._candidates[saved["recipe"]], forecasts, actuals)

    def _read_rows(self, table: str, row_count: int) -> Block:
        return self._tables[table].read_rows(row_count)

    def _read_data(self, saved: Json) -> TimeSeries:
        return load_series(saved, self._tables["series"])

    def _read_series_run(self, saved: Json) -> SeriesRun:
        data = self._read_data(saved["data"])
        searched = self._read_data(saved["searched"]) if saved["searched"] else data
        hindcast = None
        if saved.get("hindcast"):
            hindcast = self._read_issued("hindcast", saved["hindcast"], data.y.index)
        ranking = self._read_leaderboard(saved["board"], searched.y.index)
        return SeriesRun(
            data,
            searched,
            ranking,
            Recommendation(
                saved["advice"]["model"],
                saved["advice"]["reason"],
                saved["advice"].get("revised", False),
            ),
            saved["holdout"] and self._read_holdout(saved["holdout"], searched.y.index),
            load_notes(saved["notes"]),
            tuple(self._read_issued("issued", entry, data.y.index) for entry in saved["issued"]),
            saved["forecast"] and self._read_forecast(saved["forecast"]),
            Failure.from_json(saved["failure"]) if saved["failure"] else None,
            load_notes(saved["remarks"]),
            hindcast,
            space_rows=tuple(
                tuple(ranking.rows[index].metadata.name for index in indices)
                for indices in saved.get("space_rows", ())
            ),
            dropped_count=saved.get("dropped_count", 0),
        )

    def _read_leaderboard(self, saved: Json, index: pd.Index) -> Leaderboard:
        folds = tuple(Fold(*bounds) for bounds in saved["folds"])
        ranked_count = saved["ranked"]
        shape = len(folds), folds[0].test_stop - folds[0].test_start
        actual_rows = self._read_rows("actuals", math.prod(shape))
        scales = (actual_rows[name][:: shape[1]] for name in ("scale", "root_scale"))
        actuals = Actuals(folds, actual_rows["actual"].reshape(shape), *scales)
        actuals = actuals.apply_lead_weights(self._settings.lead_weights)
        backtests = self._read_rows("backtests", saved["rows"] * math.prod(shape))
        forecasts = backtests["forecast"].reshape(-1, *shape)
        block = self._read_rows("leaderboard", saved["rows"])
        columns = (block[name].tolist() for name in _TRIAL_COLUMNS)
        saved_rows = (
            dict(zip(_TRIAL_COLUMNS, row, strict=True)) for row in zip(*columns, strict=True)
        )
        fold_weights = {
            name: values
            for name, values in zip(block["model"], block["fold_weights"], strict=True)
            if values is not None
        }
        rows = [
            Trial(
                self._candidates[row["recipe"]],
                _load_metadata(row),
                backtest,
                failure,
                row["fits"],
                row["preprocessed"],
                fold_weights=fold_weights if row["family"] == Combination.family else {},
                epoch_counts=() if row["epochs_run"] is None else tuple(row["epochs_run"].tolist()),
            )
            for row, backtest, failure in zip(
                saved_rows, forecasts, load_failure_columns(block), strict=True
            )
        ]
        metric = saved["metric"] if saved["metric"] in NAMED_METRICS else self._settings.metric
        scores = {name: block[f"score: {name}"][:ranked_count] for name in saved["scores"]}
        losses = actuals.compute_loss(metric or "mae", forecasts[:ranked_count], by_fold=True)
        times = index[: saved["steps"]]
        return Leaderboard(
            tuple(rows), ranked_count, saved["metric"], scores, losses, folds, actuals, times
        )

    def _read_holdout(self, saved: Json, index: pd.Index) -> Holdout:
        names, step_count = tuple(saved["models"]), saved["steps"]
        block = self._read_rows("holdout", len(names) * step_count)
        scores = {name: np.array(values, dtype=float) for name, values in saved["scores"].items()}
        columns = {name: block[name].reshape(-1, step_count) for name in FORECAST_COLUMNS}
        return Holdout(names, scores, index[-step_count:], block["actual"][:step_count], columns)

    def _read_issued(self, table: str, saved: Json, index: pd.Index) -> IssuedForecast:
        return read_issued(saved, self._tables[table], index)

    def _read_forecast(self, saved: Json) -> Forecast:
        def read_distribution(block: Block) -> Distribution:
            quantiles = np.array(
                [block[format_quantile_name(probability)] for probability in saved["probabilities"]]
            )
            grid = np.array(saved["probabilities"])
            return Distribution(block["forecast"], block["mean"], grid, quantiles, saved["counts"])

        total = read_distribution(self._read_rows("forecast", 1))
        steps = read_distribution(self._read_rows("forecast", saved["steps"]))
        shift = None
        if saved.get("reconciled"):
            shift = self._read_rows("reconciled", saved["steps"])["moved"]
        copula = _load_copula(saved["copula"]) if "copula" in saved else None
        return Forecast(steps, total, shift, copula)
