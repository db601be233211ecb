"""The migration from format 1, which serialized the first release's classes field by field."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selection.base.notes import Note
from selection.calibration.intervals import build_forecast_from_intervals
from selection.data import TimeSeries
from selection.ensemble.combination import Combination, Member
from selection.evaluation.folds import filter_usable_folds, plan_folds
from selection.evaluation.metrics import Actuals, get_metric_name
from selection.evaluation.rolling_origin import Fold, RollingOrigin
from selection.evaluation.trials import ScoresOnlyCandidate, Trial
from selection.models.codec import JsonCodec
from selection.models.family import Json
from selection.models.protocol import Candidate, CandidateMetadata, Weights
from selection.persistence.archive import Archive, FittedState
from selection.persistence.fitted_state import restore_states
from selection.persistence.migrations.format_1_values import SavedObject, ValueDecoder
from selection.persistence.migrations.format_6 import LOCAL_NETWORK_SCHEMA
from selection.persistence.migrations.untyped_text import (
    is_manual_choice,
    parse_model_failure,
    parse_note,
    parse_series_failure,
)
from selection.persistence.migrations.wape import add_wape_scores
from selection.ranking.holdout import Holdout, drop_holdout
from selection.ranking.leaderboard import Leaderboard
from selection.ranking.recommendation import Recommendation
from selection.results.issued import FORECAST_COLUMNS, IssuedForecast
from selection.results.run import Run, SeriesRun
from selection.results.settings import SearchSettings

_SPACES = ("Arima", "Ets", "Recurrent", "Regression", "Sarima", "StlArima", "Theta")
# Notes that are now derived from the run, and not saved.
_DERIVED_NOTES = ("end at another time", "had no new data")


def migrate_run(archive: Archive, codec: JsonCodec) -> Run:
    """Return the run, of one series or a panel, that a format 1 `archive` holds."""
    root = ValueDecoder(archive, codec).decode(archive.manifest["root"])
    migration = _Migration(root["run"]["settings"], codec)
    if root["run"]["class"] == "PanelRun":
        return migration.migrate_panel(root["run"])
    return migration.migrate_series(root["run"], root["weights"])


class _Migration:
    """Converts the decoded objects of one file, which all share `settings`."""

    def __init__(self, settings: SavedObject, codec: JsonCodec) -> None:
        self._codec = codec
        self._candidates: dict[SavedObject, Candidate] = {}
        cv = settings["cv"]
        self._settings = SearchSettings(
            settings["horizon"],
            tuple(codec.load(self._convert_to_json(space)) for space in settings["spaces"]),
            RollingOrigin(**_get_fields(cv)) if isinstance(cv, SavedObject) else cv,
            settings["metric"],
            settings["holdout"],
            settings["seed"],
        )

    def migrate_series(
        self, run: SavedObject, weights: Mapping[SavedObject, Weights] | None
    ) -> Run:
        data = _load_series(run["data"])
        saved_leaderboard = run["board"]
        saved_holdout = run["holdout"]
        values = saved_leaderboard["actuals"]["values"]
        scales = saved_leaderboard["actuals"]["scales"]
        folds = tuple(map(_load_fold, saved_leaderboard["folds"]))
        leaderboard = Leaderboard(
            tuple(map(self._load_trial, saved_leaderboard["rows"])),
            saved_leaderboard["ranked"],
            saved_leaderboard["metric"],
            saved_leaderboard["scores"],
            saved_leaderboard["losses"],
            folds,
            Actuals(folds, values, scales, np.full_like(scales, np.nan)),
            saved_leaderboard["times"],
        )
        holdout = _load_holdout(saved_holdout) if saved_holdout else None
        searched = _slice_series(
            data, leaderboard.times[0], (holdout.times if holdout else leaderboard.times)[-1]
        )
        series_run = SeriesRun(
            data,
            searched,
            leaderboard,
            _load_recommendation(run["advice"]),
            holdout,
            _parse_notes(run["notes"]),
        )
        series: dict[Hashable, SeriesRun] = {data.name: _add_issued(series_run, run["issued"])}
        migrated_run = Run(series, self._settings, self._settings.horizon)
        return self._restore_networks(add_wape_scores(migrated_run), [weights])

    def migrate_panel(self, run: SavedObject) -> Run:
        panel, outcomes = run["data"], run["outcomes"]
        data = {key: _load_series(entry) for key, entry in panel["series"].items()}
        series: dict[Hashable, SeriesRun] = {
            key: self._load_outcome(outcome, data[key], _load_series(run["searched"][key]))
            for key, outcome in outcomes.items()
        }
        stored_notes = [
            note for note in run["notes"] if not any(part in note for part in _DERIVED_NOTES)
        ]
        migrated_run = Run(
            series,
            self._settings,
            self._settings.horizon,
            panel["id_name"],
            unsearched={key: entry for key, entry in data.items() if key not in series},
            failures={key: parse_series_failure(text) for key, text in panel["failures"].items()},
            absent_count=next(
                (_parse_count(note) for note in run["notes"] if "had no new data" in note), 0
            ),
            notes=_parse_notes(stored_notes),
            data_notes=_parse_notes(panel["notes"]),
        )
        weights = [outcome["weights"] for outcome in outcomes.values()]
        return self._restore_networks(add_wape_scores(migrated_run), weights)

    def _load_outcome(
        self, outcome: SavedObject, data: TimeSeries, searched: TimeSeries
    ) -> SeriesRun:
        """Return one series of a panel.

        Format 1 saved the recommended row's backtest, and only the scores of the other rows.
        """
        settings = self._settings
        recommendation = _load_recommendation(outcome["advice"])
        training_data = drop_holdout(searched, settings.holdout)
        backtest = outcome["record"]
        planned_folds = plan_folds(settings.cv, training_data, settings.horizon)
        folds = tuple(filter_usable_folds(planned_folds, training_data, settings.horizon)[0])
        actuals = Actuals.from_folds(training_data.y.to_numpy(), folds, training_data.season_length)
        if not np.array_equal(actuals.values, backtest["actuals"], equal_nan=True):
            raise ValueError("its backtests do not match its folds")
        names = outcome["names"]
        missing_forecasts = np.full_like(actuals.values, np.nan)
        rows = [
            Trial(ScoresOnlyCandidate(family), CandidateMetadata(name, 0), missing_forecasts)
            for name, family in zip(names, outcome["families"], strict=True)
        ]
        # A single order that was recommended is no row of the panel's leaderboard.
        is_shared = recommendation.name in names[1:]
        metadata = CandidateMetadata(
            recommendation.name, 0, aic_group="" if is_shared else "not saved"
        )
        rows[0] = Trial(self._load_candidate(outcome["candidate"]), metadata, backtest["forecasts"])
        is_user_wape = "wape" in outcome["scores"]  # `add_wape_scores` renames that column.
        requested_metric = "wape" if is_user_wape else get_metric_name(settings.metric or "mase")
        metric = (
            requested_metric if math.isfinite(outcome["scores"][requested_metric][0]) else "mae"
        )
        row_indices = [
            index for index, name in enumerate(names) if index == 0 or name != recommendation.name
        ]
        order = sorted(row_indices, key=lambda index: abs(outcome["scores"][metric][index]))
        scores = {name: values[order] for name, values in outcome["scores"].items()}
        losses = np.full((len(order), len(folds)), np.nan)
        ordered = tuple(rows[index] for index in order)
        leaderboard = Leaderboard(
            ordered, len(order), metric, scores, losses, folds, actuals, training_data.y.index
        )
        holdout = _build_score_holdout(
            recommendation.name, outcome["holdout"], searched, len(training_data.y)
        )
        series_run = SeriesRun(
            data, searched, leaderboard, recommendation, holdout, _parse_notes(outcome["notes"])
        )
        return _add_issued(series_run, outcome["issued"])

    def _load_trial(self, trial: SavedObject) -> Trial:
        candidate = self._load_candidate(trial["candidate"])
        metadata = _load_metadata(trial["label"])
        failure = parse_model_failure(trial["failure"])
        return Trial(candidate, metadata, trial["forecasts"], failure, trial["fits"])

    def _restore_networks(
        self, run: Run, weights_by_series: Sequence[Mapping[SavedObject, Weights] | None]
    ) -> Run:
        """Return `run` with its trained networks, which are the only fitted state of format 1."""
        states = []
        for index, weights in enumerate(weights_by_series):
            for saved_candidate, arrays in (weights or {}).items():
                candidate = self._load_candidate(saved_candidate)
                header = {"family": candidate.family, **LOCAL_NETWORK_SCHEMA}
                header |= {"series": index, "frequency": None}
                states.append((candidate, FittedState(header, arrays)))
        return restore_states(run, states)

    def _load_candidate(self, saved: SavedObject) -> Candidate:
        if saved not in self._candidates:
            if saved["class"] == "Combination":
                self._candidates[saved] = self._load_combination(saved["votes"])
            else:
                self._candidates[saved] = self._codec.load_candidate(self._convert_to_json(saved))
        return self._candidates[saved]

    def _load_combination(self, groups: Sequence[Sequence[SavedObject]]) -> Combination:
        """Each group in `groups` had equal weight, which its members shared equally."""
        members: dict[str, Member] = {}
        for group in groups:
            for entry in group:
                name, weight = entry["name"], 1 / len(group) / len(groups)
                weight += members[name].weight if name in members else 0
                members[name] = Member(name, self._load_candidate(entry["candidate"]), weight)
        return Combination(tuple(members.values()))

    def _convert_to_json(self, saved: Any) -> Any:
        """Return a space or a candidate as JSON of the current format."""
        if not isinstance(saved, SavedObject):
            return self._codec.dump(list(saved) if isinstance(saved, tuple) else saved)
        if saved["class"] == "EtsRecipe":
            forms = [[form["error"], form["trend"], form["season"]] for form in saved["forms"]]
            return {"family": "ets", "forms": forms, "average": saved["average"]}
        fields: Json = {
            name: self._convert_to_json(value) for name, value in _get_fields(saved).items()
        }
        match saved["class"]:
            case "OrderRecipe":
                return {"family": "sarima", **fields.pop("setup"), **fields}
            case "GridRecipe":
                grid = {"grid": fields["space"], "average": fields["average"]}
                return {"family": "sarima", **fields["setup"], **grid}
            case "StlRecipe":
                inner = {
                    key: value for key, value in fields.pop("inner").items() if key != "family"
                }
                return {"family": "stl", "arima": inner, **fields}
            case "Setup" | "Smoothing":
                return fields
            case name if name in _SPACES:
                return {"space": name, **fields}
        families = {"BaselineRecipe": "baseline", "ThetaRecipe": "theta"}
        families |= {"LagRegression": "regression", "Network": saved.get("cell", "")}
        return {"family": families[saved["class"]], **fields}


def _get_fields(saved: SavedObject) -> dict[str, Any]:
    return {name: value for name, value in saved.items() if name != "class"}


def _load_fold(saved: SavedObject) -> Fold:
    return Fold(
        start=saved["start"],
        origin=saved["origin"],
        test_start=saved["test"],
        test_stop=saved["stop"],
        refit=saved["refit"],
    )


def _load_holdout(saved: SavedObject) -> Holdout:
    return Holdout(
        names=saved["names"],
        scores=saved["scores"],
        times=saved["times"],
        actual=saved["actual"],
        columns=saved["columns"],
    )


def _load_recommendation(saved: SavedObject) -> Recommendation:
    return Recommendation(saved["name"], saved["reason"], is_manual_choice(saved["reason"]))


def _load_metadata(saved: SavedObject) -> CandidateMetadata:
    return CandidateMetadata(
        name=saved["name"],
        parameter_count=saved["parameters"],
        regressors=saved["regressors"],
        aic=saved["aic"],
        aic_group=saved["aic_group"],
        note=saved["note"],
        qualifier=saved["qualifier"],
        is_automatic=saved["automatic"],
        is_short_seasonal=saved["early"],
    )


def _parse_notes(texts: Iterable[str]) -> tuple[Note, ...]:
    return tuple(map(parse_note, texts))


def _parse_count(note: str) -> int:
    return int(note.split()[0].replace(",", ""))


def _load_series(saved: SavedObject) -> TimeSeries:
    return TimeSeries(
        saved["y"],
        saved["seasons"],
        saved["known"],
        saved["observed"],
        _parse_notes(saved["notes"]),
    )


def _slice_series(data: TimeSeries, first: Hashable, last: Hashable) -> TimeSeries:
    """Return `data` from `first` to `last`. Format 1 did not save the data as searched."""
    start, stop = data.y.index.get_loc(first), data.y.index.get_loc(last) + 1
    if (start, stop) == (0, len(data.y)):
        return data
    y, known, observed = (part.iloc[start:stop] for part in (data.y, data.known, data.observed))
    return replace(data, y=y, known=known, observed=observed)


def _build_score_holdout(
    name: str, scores: Mapping[str, float], searched: TimeSeries, training_steps: int
) -> Holdout | None:
    """Return the holdout of a panel's series, for which format 1 saved only `scores`."""
    if not scores:
        return None
    actuals: pd.Series = searched.y.iloc[training_steps:]
    columns = dict.fromkeys(FORECAST_COLUMNS, np.full((1, len(actuals)), np.nan))
    arrays = {metric: np.array([score]) for metric, score in scores.items()}
    return Holdout((name,), arrays, actuals.index, actuals.to_numpy(), columns)


def _add_issued(series_run: SeriesRun, issued: tuple[SavedObject, ...]) -> SeriesRun:
    """Return `series_run` with `issued`, the last of which is its forecast if it is current."""
    all_issued = tuple(
        IssuedForecast(
            series_run.recommendation.name,
            entry["times"][0],
            np.array([entry["columns"][column] for column in FORECAST_COLUMNS]),
        )
        for entry in issued
    )
    series_run = replace(series_run, issued=all_issued)
    # A revision alone did not issue again, so the stored forecast may not be of the latest data.
    is_revised = any(note.startswith("Updated with 0 new") for note in series_run.data.notes)
    if is_revised or not issued or all_issued[-1].origin != series_run.data.y.index[-1]:
        return series_run
    backtest_errors = series_run.ranking.get_backtest_errors(series_run.recommendation.name)
    values = all_issued[-1].values
    assert backtest_errors is not None
    return replace(
        series_run,
        forecast=build_forecast_from_intervals(
            values, backtest_errors, series_run.data.masked_values
        ),
    )
