"""Notes and failures carry codes, and behavior follows the codes, not the text."""

import copy
import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selection import Custom, RollingOrigin, load, read_series, search, search_many
from selection.base.failures import Failure, FailureCode
from selection.base.notes import Note, NoteCode, Severity
from selection.cli import terminal
from selection.data import as_panel, as_series
from selection.data.updates.updating import update_panel
from selection.reporting import notices
from selection.results.panel_notes import collect_notes

NOTE = Note(NoteCode.OUTLIERS, "Found 2.", Severity.WARNING, api_hint="See `unusual`.")
FAILURE = Failure(FailureCode.MODEL, "singular").with_fold(2)


def simulate_series(seed=0, length=40):
    values = 100 + np.random.default_rng(seed).normal(size=length)
    return pd.Series(values, pd.date_range("2020-01-01", periods=length, freq="MS"), name="y")


def get_fields(items):
    return [(type(item), str(item), vars(item)) for item in items]


@pytest.fixture(scope="module")
def updated_result():
    """A panel with an outlier, two folds, unusable series, refused rows and an unknown id."""
    series = {key: simulate_series(seed) for seed, key in enumerate(["spike", "refused", "idle"])}
    series["spike"].iloc[20] = 500
    series |= {"blank": simulate_series() * np.nan, "short": simulate_series(length=2)}
    result = search_many(series, 3, spaces="theta", cv=RollingOrigin(folds=2), n_jobs=1)
    new_rows = simulate_series(length=41).iloc[-1:]
    return result.update(
        {"spike": new_rows, "refused": pd.concat([new_rows, new_rows + 1]), "unknown": new_rows}
    )


@pytest.mark.parametrize(
    ("value", "text"), [(NOTE, "Found 2. See `unusual`."), (FAILURE, "fold 2: singular")]
)
def test_value_is_an_immutable_string_that_keeps_its_fields(value, text):
    assert json.loads(json.dumps(value)) == value == text
    assert pd.DataFrame([value]).to_numpy().tolist() == [[text]]
    for clone in (pickle.loads(pickle.dumps(value)), copy.deepcopy(value)):
        assert get_fields([clone]) == get_fields([value])
    with pytest.raises(AttributeError, match="immutable"):
        value.message = "other"


def test_reports_sort_notes_by_severity_whatever_the_text():
    info = Note(NoteCode.GENERAL, "Search again after the time limit.", api_hint="Call it.")
    assert notices.select_warnings([info, NOTE]) == ["Found 2."]
    assert notices.select_info_notes([info, NOTE]) == ["Search again after the time limit."]


def test_season_note_is_replaced_by_code():
    other = Note(NoteCode.GENERAL, "Season length is not the subject.")
    data = replace(as_series(simulate_series()), notes=(Note(NoteCode.SEASON, "Reworded."), other))
    notes = as_series(data, season_length=4).notes
    assert [note.code for note in notes] == [NoteCode.GENERAL, NoteCode.SEASON]
    assert "Reworded." not in notes


def test_panel_reports_one_example_for_each_code():
    data = as_series(simulate_series())
    notes = {
        "a": (Note(NoteCode.GAPS, "Read one."), Note(NoteCode.SOURCE, "Omitted.")),
        "b": (Note(NoteCode.GAPS, "Two."), Note(NoteCode.TRIMMED, "Read three.")),
    }
    panel = as_panel(
        {key: replace(data, notes=series_notes) for key, series_notes in notes.items()}
    )
    assert [(note.code, note) for note in panel.notes[2:]] == [
        (NoteCode.GAPS, "Series 'a' and 1 more: Read one."),
        (NoteCode.TRIMMED, "Series 'b': Read three."),
    ]


def test_update_skips_a_blank_series_by_code():
    panel = as_panel({key: simulate_series() for key in "abc"})
    failures = {
        "b": Failure(FailureCode.NO_VALUES, "Reworded."),
        "c": Failure(FailureCode.INPUT, "The header has no values."),
    }
    new_panel = replace(panel, series={"a": panel.series["a"]}, failures=failures)
    assert list(update_panel(panel, new_panel, {}).rejected) == ["c"]


def test_reader_gives_each_note_its_code(tmp_path):
    path = tmp_path / "sales.csv"
    rows = [f"2020-{month:02}-01,{month}" for month in (1, 2, 2, 3, 5, 6, 7, 8, 9, 10, 11)]
    path.write_text("\n".join(["date,y", "2019-12-01,", *rows]))
    codes = {note.code for note in read_series(path, duplicates="mean").notes}
    assert codes >= {"source", "duplicates", "gaps", "trimmed", "season"}


def test_panel_notes_and_failures_are_typed(updated_result):
    run = updated_result.run
    assert {key: failure.code for key, failure in run.failures.items()} == {
        "blank": FailureCode.NO_VALUES,
        "short": FailureCode.INPUT,
        "unknown": FailureCode.NOT_SEARCHED,
    }
    assert run.rejected_updates["refused"].code is FailureCode.INPUT
    assert {(note.code, note.severity) for note in collect_notes(run)} >= {
        (NoteCode.OUTLIERS, Severity.INFO),
        (NoteCode.FOLDS, Severity.WARNING),
        (NoteCode.FAILURES, Severity.WARNING),
        (NoteCode.UPDATE, Severity.INFO),
    }
    assert {type(reason) for reason in updated_result.failures["reason"]} == {str}


def test_saved_run_keeps_codes_that_the_text_does_not_imply(updated_result, tmp_path):
    run, notes = updated_result.run, (NOTE,)
    series_run = run.series["spike"]
    data = replace(series_run.data, notes=notes)
    series_run = replace(series_run, data=data, notes=notes, forecast_notes=notes, failure=FAILURE)
    failures = {("a", 1): Failure(FailureCode.TIME_LIMIT, "Reworded.")}
    run = replace(run, series={"spike": series_run}, notes=notes, data_notes=notes)
    run = replace(run, failures=failures, rejected_updates=failures)
    replace(updated_result, run=run).save(tmp_path / "run.sweepcast")
    loaded = load(tmp_path / "run.sweepcast").run
    series_run = loaded.series["spike"]
    series_notes = (series_run.notes, series_run.forecast_notes, series_run.data.notes)
    for loaded_notes in (loaded.notes, loaded.data_notes, *series_notes):
        assert get_fields(loaded_notes) == get_fields(notes)
    assert get_fields([series_run.failure]) == get_fields([FAILURE])
    for loaded_failures in (loaded.failures, loaded.rejected_updates):
        assert loaded_failures == failures
        assert get_fields(loaded_failures.values()) == get_fields(failures.values())


@pytest.fixture(scope="module")
def fold_failure_options():
    """Search options with two models that fail on different folds, for the same reason."""

    def fail_at_length_37(y, horizon):
        return np.full(horizon, np.nan if len(y) == 37 else 100.0)

    def fail_at_length_34(y, horizon):
        return np.full(horizon, np.nan if len(y) == 34 else 100.0)

    spaces = [Custom(fail_at_length_34, name="first"), Custom(fail_at_length_37, name="second")]
    return {"spaces": spaces, "cv": RollingOrigin(folds=2, step=3), "n_jobs": 1}


def test_fold_of_a_failure_survives_checkpoint_and_save(fold_failure_options, tmp_path):
    def get_failures(result):
        return {
            row.metadata.name: row.failure
            for row in result.run.single_series.ranking.rows
            if row.failure
        }

    options = fold_failure_options | {"checkpoint": tmp_path / "checkpoint"}
    first, resumed = (search(simulate_series(), 3, **options) for _ in range(2))
    first.save(tmp_path / "run.sweepcast")
    loaded = load(
        tmp_path / "run.sweepcast",
        estimator=[space.forecaster for space in fold_failure_options["spaces"]],
    )
    assert {name: failure.fold for name, failure in get_failures(first).items()} == {
        "first": 1,
        "second": 2,
    }
    for result in (resumed, loaded):
        assert get_fields(get_failures(result).values()) == get_fields(get_failures(first).values())


def test_terminal_groups_failures_across_folds(fold_failure_options, capsys):
    result = search(simulate_series(), 3, **fold_failure_options)
    terminal.show_search(result, None, top=5)
    assert (
        f"  2: {result.run.single_series.ranking.rows[-1].failure.message}"
        in capsys.readouterr().out
    )
