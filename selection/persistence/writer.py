"""Convert a run to an archive. docs/format.md specifies the keys and columns."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from selection.base.atomic_write import PathLike
from selection.calibration.distribution import Forecast, LeadCopula, format_quantile_name
from selection.models.codec import JsonCodec
from selection.models.family import Json
from selection.persistence.archive import Archive, write_archive
from selection.persistence.candidates import CandidateWriter, dump_settings
from selection.persistence.fitted_state import dump_states
from selection.persistence.notes import dump_failure_columns, dump_failures, dump_notes
from selection.persistence.series import dump_series
from selection.persistence.tables import TableWriter, to_local_times
from selection.ranking.holdout import Holdout
from selection.ranking.leaderboard import Leaderboard
from selection.results.issued import FORECAST_COLUMNS, IssuedForecast, IssuedSteps
from selection.results.run import OrderRun, Run, SeriesRun


def write_run(path: PathLike, run: Run | OrderRun) -> Path:
    """Save `run` atomically at `path`, in the current format. Return the path."""
    if isinstance(run, OrderRun):
        return write_archive(path, _build_order_archive(run))
    return write_archive(path, _RunWriter(run).build_archive())


def _dump_copula(copula: LeadCopula) -> Json:
    is_gaussian = math.isinf(copula.degrees_of_freedom)
    return {
        "mean_correlation": copula.mean_correlation,
        "adjacent_correlation": copula.adjacent_correlation,
        "degrees_of_freedom": None if is_gaussian else copula.degrees_of_freedom,
    }


def _build_order_archive(run: OrderRun) -> Archive:
    codec, series = JsonCodec(), TableWriter()
    manifest = {
        "kind": "orders",
        "title": run.title,
        "units": run.units,
        "data": dump_series(run.data, series, {}),
        "criterion": run.criterion,
        "best": run.best,
        "notes": dump_notes(run.notes),
        "recipes": {
            name: codec.dump_candidate(candidate) for name, candidate in run.candidates.items()
        },
    }
    leaderboard = pa.Table.from_pandas(run.leaderboard, preserve_index=False)
    leaderboard = leaderboard.replace_schema_metadata()
    return Archive(manifest, {"series": series.build_table(), "leaderboard": leaderboard})


class _RunWriter:
    """Every table lists the series in the manifest's order, with its index and id."""

    def __init__(self, run: Run) -> None:
        self._run, self._codec = run, JsonCodec(run.settings.get_user_objects())
        self._candidates = CandidateWriter(self._codec)
        self._tables: dict[str, TableWriter] = defaultdict(TableWriter)
        self._key_columns: dict[str, object] = {}

    def build_archive(self) -> Archive:
        run, dump = self._run, self._codec.dump
        series = [
            self._write_series_run(series_index, series_id, series_run)
            for series_index, (series_id, series_run) in enumerate(run.series.items())
        ]
        unsearched = []
        for series_index, (series_id, data) in enumerate(run.unsearched.items(), len(series)):
            key_columns = {"series": series_index, "id": str(series_id), "stage": "latest"}
            unsearched.append(
                {"id": dump(series_id), "data": dump_series(data, self._series_table, key_columns)}
            )
        states = dump_states(run, self._candidates.add_candidate)
        manifest = {
            "kind": "search",
            "title": run.title,
            "units": run.units,
            "settings": dump_settings(run.settings, self._codec),
            "horizon": run.horizon,
            "id_name": dump(run.id_name),
            "series": series,
            "unsearched": unsearched,
            "failures": dump_failures(run.failures, self._codec),
            "refusals": dump_failures(run.rejected_updates, self._codec),
            "idle": run.absent_count,
            "idle_ids": [dump(key) for key in run.absent_ids],
            "reconciles": run.should_reconcile,
            "updated_on": dump(run.updated_on),
            "notes": dump_notes(run.notes),
            "data_notes": dump_notes(run.data_notes),
            "recipes": self._candidates.saved_candidates,
        }
        if model := run.total_model:
            manifest["total_model"] = {
                "recipe": self._candidates.add_candidate(model.candidate),
                "forecasts": dump(model.forecasts.tolist()),
                "actuals": dump(model.actuals.tolist()),
            }
        tables = {name: table.build_table() for name, table in self._tables.items()}
        return Archive(manifest, tables, states)

    @property
    def _series_table(self) -> TableWriter:
        return self._tables["series"]

    def _add_rows(self, table: str, row_count: int, columns: Mapping[str, object]) -> None:
        self._tables[table].add_rows(row_count, {**self._key_columns, **columns})

    def _write_series_run(
        self, series_index: int, series_id: Hashable, series_run: SeriesRun
    ) -> Json:
        key_columns = self._key_columns = {"series": series_index, "id": str(series_id)}
        data = dump_series(series_run.data, self._series_table, {**key_columns, "stage": "latest"})
        searched = None
        if series_run.searched_data is not series_run.data:
            searched = dump_series(
                series_run.searched_data, self._series_table, {**key_columns, "stage": "searched"}
            )
        return {
            "id": self._codec.dump(series_id),
            "data": data,
            "searched": searched,
            "board": self._write_ranking(series_run.ranking),
            "space_rows": [
                [series_run.ranking.row_indices[name] for name in names]
                for names in series_run.space_rows
            ],
            "dropped_count": series_run.dropped_count,
            "advice": {
                "model": series_run.recommendation.name,
                "reason": series_run.recommendation.reason,
                "revised": series_run.recommendation.is_revised,
            },
            "holdout": series_run.holdout and self._write_holdout(series_run.holdout),
            "issued": self._write_issued("issued", series_run.issued, series_run.data.y.index),
            "hindcast": series_run.hindcast
            and self._write_issued("hindcast", [series_run.hindcast], series_run.data.y.index)[0],
            "forecast": series_run.forecast and self._write_forecast(series_run.forecast),
            "failure": series_run.failure.to_json() if series_run.failure else None,
            "notes": dump_notes(series_run.notes),
            "remarks": dump_notes(series_run.forecast_notes),
        }

    def _write_leaderboard(self, leaderboard: Leaderboard) -> None:
        rows = leaderboard.rows
        row_metadata = [row.metadata for row in leaderboard.rows]
        fold_weights = {name: values for row in rows for name, values in row.fold_weights.items()}
        unranked = np.full(len(rows) - leaderboard.ranked_count, np.nan)
        columns = {
            "model": [metadata.name for metadata in row_metadata],
            "family": [row.candidate.family for row in rows],
            **{
                f"score: {name}": np.append(scores, unranked)
                for name, scores in leaderboard.scores.items()
            },
            "aic": np.array([metadata.aic for metadata in row_metadata], dtype=float),
            "aic_group": [metadata.aic_group for metadata in row_metadata],
            "parameters": np.array(
                [metadata.parameter_count for metadata in row_metadata], dtype=np.int64
            ),
            "regressors": [list(metadata.regressors) for metadata in row_metadata],
            "note": [metadata.note for metadata in row_metadata],
            "qualifier": [metadata.qualifier for metadata in row_metadata],
            "automatic": np.array([metadata.is_automatic for metadata in row_metadata], dtype=bool),
            "early": np.array(
                [metadata.is_short_seasonal for metadata in row_metadata], dtype=bool
            ),
            **dump_failure_columns([row.failure for row in rows]),
            "fits": np.array([row.is_fittable for row in rows], dtype=bool),
            "preprocessed": [row.is_preprocessed for row in rows],
            "fold_weights": [fold_weights.get(metadata.name) for metadata in row_metadata],
            "epochs_run": [list(row.epoch_counts) or None for row in rows],
            "recipe": np.array([self._candidates.add_candidate(row.candidate) for row in rows]),
        }
        self._add_rows("leaderboard", len(rows), columns)

    def _write_backtests(self, leaderboard: Leaderboard) -> None:
        """Add the rows of the `actuals` and `backtests` tables, by fold and lead."""
        steps = np.array([np.arange(fold.test_start, fold.test_stop) for fold in leaderboard.folds])
        origins = np.array([fold.origin - 1 for fold in leaderboard.folds]).repeat(steps.shape[1])
        fold_columns = {
            "fold": np.arange(1, len(steps) + 1, dtype=np.int16).repeat(steps.shape[1]),
            "lead": (steps.ravel() - origins).astype(np.int32),
        }
        times = to_local_times(leaderboard.times)
        actuals = {
            "origin": None if times is None else times[origins],
            "time": None if times is None else times[steps.ravel()],
            "actual": leaderboard.actuals.values.ravel(),
            "scale": leaderboard.actuals.mase_scales.repeat(steps.shape[1]),
            "root_scale": leaderboard.actuals.rmsse_scales.repeat(steps.shape[1]),
        }
        self._add_rows("actuals", steps.size, fold_columns | actuals)
        for row in leaderboard.rows:
            backtest = {
                "model": row.metadata.name,
                **fold_columns,
                "forecast": row.forecasts.ravel(),
            }
            self._add_rows("backtests", steps.size, backtest)

    def _write_ranking(self, leaderboard: Leaderboard) -> Json:
        self._write_leaderboard(leaderboard)
        self._write_backtests(leaderboard)
        return {
            "rows": len(leaderboard.rows),
            "ranked": leaderboard.ranked_count,
            "metric": leaderboard.metric,
            "scores": list(leaderboard.scores),
            "steps": len(leaderboard.times),
            "folds": [
                [fold.start, fold.origin, fold.test_start, fold.test_stop, fold.refit]
                for fold in leaderboard.folds
            ],
        }

    def _write_holdout(self, holdout: Holdout) -> Json:
        actual_columns = {"time": to_local_times(holdout.times), "actual": holdout.actual}
        for name, columns in holdout.get_columns_by_model().items():
            self._add_rows(
                "holdout", len(holdout.times), {"model": name, **actual_columns, **columns}
            )
        scores = {
            name: [score if math.isfinite(score) else None for score in values.tolist()]
            for name, values in holdout.scores.items()
        }
        return {"models": list(holdout.names), "steps": len(holdout.times), "scores": scores}

    def _write_issued(
        self, table: str, forecasts: Sequence[IssuedForecast], index: pd.Index
    ) -> list[Json]:
        steps = IssuedSteps.from_forecasts(forecasts, index)
        times = steps.build_time_columns(index)
        columns = {
            "issue": steps.forecast_indices,
            "origin": to_local_times(times["origin"]),
            "time": to_local_times(times["time"]),
            "lead": steps.leads,
            **dict(zip(FORECAST_COLUMNS, steps.values, strict=True)),
        }
        self._add_rows(table, len(steps.leads), columns)
        return [
            {
                "model": issued.model,
                "origin": int(index.get_loc(issued.origin)),
                "steps": issued.values.shape[1],
                "inherited": issued.is_inherited,
            }
            for issued in forecasts
        ]

    def _write_forecast(self, forecast: Forecast) -> Json:
        """Add the rows of `forecast`. Lead 0 is the total over the horizon."""
        for distribution, first_lead in ((forecast.total, 0), (forecast.steps, 1)):
            quantiles = zip(
                map(format_quantile_name, distribution.probabilities),
                distribution.quantiles,
                strict=True,
            )
            leads = np.arange(first_lead, first_lead + len(distribution.point))
            columns = {
                "lead": leads,
                "forecast": distribution.point,
                "mean": distribution.mean,
                **dict(quantiles),
            }
            self._add_rows("forecast", len(leads), columns)
        if forecast.reconciliation_shift is not None:
            self._add_rows(
                "reconciled", len(leads), {"lead": leads, "moved": forecast.reconciliation_shift}
            )
        steps = forecast.steps
        return {
            "steps": len(steps.point),
            "probabilities": steps.probabilities.tolist(),
            "counts": steps.is_count,
            "reconciled": forecast.reconciliation_shift is not None,
            **({"copula": _dump_copula(forecast.copula)} if forecast.copula else {}),
        }
