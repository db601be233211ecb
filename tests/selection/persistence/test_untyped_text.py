"""The notes and failures of formats 1 to 6 get their codes from the wording of those releases."""

import pytest

from selection.persistence.migrations.untyped_text import (
    parse_model_failure,
    parse_note,
    parse_series_failure,
)


@pytest.mark.parametrize(
    ("text", "code", "severity"),
    [
        ("Season length: 12, as given.", "season", "info"),
        ("Left 2 steps without a value as gaps, at most 1 in a row.", "gaps", "info"),
        ("Left out 1 series: 'c'. 'c': 'y' has no values.", "failures", "info"),
        ("Kept local times, without a zone.", "time_zone", "info"),
        ("Kept 12 later rows of known regressors.", "future", "info"),
        ("Kept 2024-01-01 as it was: the new rows cover 10%.", "partial", "info"),
        ("Series 'a: b' and 1,200 more: Moved 3 times to the label.", "aligned", "info"),
        ("The folds test 50% of the 12-step season.", "folds", "info"),
        ("The folds test 3 of the 12 steps to forecast.", "folds", "warning"),
        ("1,000 series: The ranking rests on only 2 folds.", "folds", "warning"),
        ("The time limit ended the search with 3 series left.", "time_limit", "warning"),
        ("Combination does without 'ETS', which no longer suit the data: x. Search again.",
         "failures", "warning"),
        ("None of the models that were tried uses observed columns.", "general", "info"),
    ],
)  # fmt: skip
def test_note_gets_code_and_severity(text, code, severity):
    note = parse_note(text)
    assert (note, note.code, note.severity) == (text, code, severity)


def test_outlier_note_separates_api_hint():
    message = "Found 1 unusual value, which the statistical models set aside: at 2021-09-01."
    note = parse_note(f"{message} `unusual` lists them.")
    assert (note.code, note.message) == ("outliers", message)
    assert note == f"{message} `unusual` lists them."


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("'y' has no values: it has 3 rows, and none holds a number.", "no_values"),
        ("The time limit ended the search before this series.", "time_limit"),
        ("It was not searched. Search again.", "not_searched"),
        ("There is more than one row at 1 time (2024-01-01).", "input"),
    ],
)
def test_series_failure_gets_code(text, code):
    failure = parse_series_failure(text)
    assert (failure, failure.code) == (text, code)


def test_model_failure_separates_fold_number():
    failure = parse_model_failure("fold 12: the forecast is not finite")
    assert (failure.fold, failure.message) == (12, "the forecast is not finite")
    assert parse_model_failure("too short").fold is None
    assert parse_model_failure("") is None
