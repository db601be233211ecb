"""Blanks in known regressors."""

import numpy as np
import pandas as pd
import pytest

from selection import Arima, InputError, read_series, search, select_order

COLUMNS = {"target": "y", "known": "x"}


def build_frame(blank_indices):
    rng = np.random.default_rng(0)
    x = rng.normal(size=62)
    frame = pd.DataFrame({"y": 20 + 2 * x + rng.normal(size=62), "x": x})
    frame.loc[60:, "y"] = frame.loc[blank_indices, "x"] = np.nan
    return frame


def test_blanks_are_equivalent_to_a_later_start_and_a_gap():
    frame, space = build_frame([0, 1, 30]), Arima(1, 0, 0, constant=True)
    orders = select_order(frame, space, **COLUMNS)
    masked = frame.assign(y=frame["y"].where(frame["x"].notna()))
    expected = select_order(masked, space, **COLUMNS).best
    pd.testing.assert_frame_equal(orders.best.coefficients, expected.coefficients)
    pd.testing.assert_frame_equal(orders.best.forecast(), expected.forecast())
    assert orders.data.y.count() == 60
    assert "Models start at 2, after 2 observations with blanks in 'x'." in orders.data.notes
    assert "Models treat 30 as missing, because of blanks in 'x'." in orders.data.notes


def test_search_uses_an_observation_once_an_update_fills_its_blank(tmp_path):
    result = search(build_frame([0, 55]), 2, spaces=Arima(1, 0, 0), holdout=6, **COLUMNS)
    assert np.isfinite(result.forecast()["forecast"]).all()
    assert result.report(tmp_path / "report.md").exists()
    updated = result.update(build_frame([0]))
    assert np.flatnonzero(np.isnan(updated.data.masked_values)).tolist() == [0]


@pytest.mark.parametrize(
    ("blank_indices", "message"),
    [
        ([59], "at the last observation: 'x' has none at 59"),
        (range(31), "within the first 50% of the observations"),
        (range(5, 40, 5), "at 90% or more of the observations"),
    ],
)
def test_other_blanks_are_refused(blank_indices, message):
    with pytest.raises(InputError, match=message):
        read_series(build_frame(list(blank_indices)), **COLUMNS)
