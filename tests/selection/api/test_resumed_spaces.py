"""`add_models` finishes the spaces that a time limit interrupted."""

from dataclasses import replace

import pandas as pd
import pytest

from selection import load, search, search_many
from selection.base.deadline import DeadlineExceededError
from selection.extending import LocalModel
from tests.stub_family import MEAN_FAMILY, fit_mean

SPACES = ["theta", "mean"]
SETTINGS = {"cv": 3, "n_jobs": 1}


@pytest.fixture
def timed_out_spans(add_family):
    """Register the family "mean", and return the spans at which it reaches the time limit."""
    spans = {6}

    def fit_until_deadline(candidate, window):
        if candidate.span in spans:
            raise DeadlineExceededError
        return fit_mean(candidate, window)

    add_family(replace(MEAN_FAMILY, model=LocalModel(fit_until_deadline)))
    return spans


def has_time_limit_note(result):
    return any(note.code == "time_limit" for note in result.notes)


def test_resumed_run_equals_a_search_without_a_limit(monthly, timed_out_spans, tmp_path):
    partial = search(monthly(), 6, spaces=SPACES, **SETTINGS)
    assert "Mean(6)" not in set(partial.leaderboard["model"])
    assert has_time_limit_note(partial.add_models(SPACES))
    timed_out_spans.clear()
    expected = search(monthly(), 6, spaces=SPACES, **SETTINGS)
    resumed = load(partial.save(tmp_path / "run.sweepcast")).add_models(SPACES)
    pd.testing.assert_frame_equal(resumed.leaderboard, expected.leaderboard)
    pd.testing.assert_frame_equal(resumed.forecast(), expected.forecast())
    assert resumed.run.settings.spaces == expected.run.settings.spaces
    assert not has_time_limit_note(resumed)


def test_note_remains_while_another_space_may_be_unfinished(monthly, timed_out_spans):
    partial = search(monthly(), 6, spaces=SPACES, **SETTINGS)
    resumed = partial.add_models("theta")
    pd.testing.assert_frame_equal(resumed.leaderboard, partial.leaderboard)
    assert has_time_limit_note(resumed)


def test_panel_resumes_an_interrupted_addition(monthly, timed_out_spans):
    data = {1: monthly(), 2: monthly(seed=1)}
    partial = search_many(data, 6, spaces="theta", **SETTINGS).add_models("mean")
    assert has_time_limit_note(partial)
    timed_out_spans.clear()
    expected = search_many(data, 6, spaces=SPACES, **SETTINGS)
    resumed = partial.add_models(SPACES)
    pd.testing.assert_frame_equal(resumed.leaderboard, expected.leaderboard)
    assert not has_time_limit_note(resumed)
