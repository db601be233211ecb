"""Defaults and validation of the lag settings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from search_spaces import InputError, Recurrent, Regression
from selection import RollingOrigin, search
from selection.models import regression
from selection.models.lagged.encoding import encode_training_window
from tests.selection.models.lagged.cases import collect_proposals, make_seasonal_series, make_window


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.integers(4, 40) | st.integers(4, 400),
    st.sampled_from([1, 2, 4, 7, 12, 52]),
    st.integers(1, 60),
)
def test_default_settings_fit_the_shortest_window(size, m, horizon):
    seasons = (m,) if m > 1 else ()
    (batch,) = collect_proposals(
        regression, Regression(), min_observation_count=size, seasons=seasons, horizon=horizon
    )

    for candidate in batch:
        assert (
            len(
                encode_training_window(
                    candidate, make_window(make_seasonal_series(size), seasons=seasons)
                ).get_origins()
            )
            > 1
        )


@pytest.mark.parametrize(
    ("seasons", "lookbacks"),
    [
        ((), {6, 12}),
        ((12,), {12, 24}),
        ((24, 168), {24, 48}),
        ((52,), {26, 52}),
        ((288,), {28, 56}),
    ],
)
def test_default_lookbacks_follow_the_season(seasons, lookbacks):
    (batch,) = collect_proposals(
        regression, Regression(), seasons=seasons, min_observation_count=1000
    )

    assert {candidate.lookback for candidate in batch} == lookbacks


def test_seasonal_differencing_is_omitted_without_a_season():
    assert {
        candidate.D
        for candidate in collect_proposals(regression, Regression(D=[0, 1]), seasons=())[0]
    } == {0}


@pytest.mark.parametrize("space", [Recurrent, Regression])
@pytest.mark.parametrize(
    ("settings", "message"), [({"D": 1}, "no season"), ({"lookback": 90}, "Use lookback=20")]
)
def test_infeasible_space_is_rejected(space, settings, message):
    with pytest.raises(InputError, match=message):
        search(
            make_seasonal_series(), 4, spaces=[space(**settings)], cv=RollingOrigin(origins=[80])
        )
