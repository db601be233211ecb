"""Columns that are constant within each series."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selection import InputError, load, read_series, search_many
from selection.data import as_panel
from selection.data.updates.updating import update_panel
from selection.evaluation.checkpoint import get_window_cache_key
from selection.evaluation.windows import build_full_window

WEEKS = pd.date_range("2024-01-01", periods=12, freq="W-MON")
TABLE = pd.DataFrame(
    {
        "store": np.repeat([1, 2], 12),
        "week": np.tile(WEEKS, 2),
        "region": np.repeat(["north", "south"], 12),
        "size": np.repeat([120, 80], 12),
        "units": np.arange(24.0),
    }
)
OPTIONS = {"id": "store", "static": ["region", "size", "store"]}
EXPECTED = {"region": "south", "size": 80.0, "store": "2"}


def test_static_values_reach_windows_and_checkpoint_keys():
    for source in (TABLE, io.StringIO(TABLE.to_csv(index=False))):
        panel = read_series(source, **OPTIONS)
        first, second = map(build_full_window, panel.series.values())
        assert second.static == EXPECTED
        relabeled = replace(first, static=second.static)
        assert repr(get_window_cache_key(first)) != repr(get_window_cache_key(relabeled))


def test_static_columns_beside_times_across_the_columns():
    wide = TABLE.pivot(index=["store", "region", "size"], columns="week", values="units")
    assert as_panel(wide.reset_index(), **OPTIONS).series[2].static == EXPECTED


def test_blank_cells_are_skipped():
    table = TABLE.assign(size=[120, *[None] * 23])
    panel = read_series(table, **OPTIONS)
    assert [data.static.get("size") for data in panel.series.values()] == [120, None]


def test_column_that_changes_in_one_series_is_refused_by_name():
    with pytest.raises(InputError, match=r"'size' has '80.*81.* in series '2'"):
        read_series(TABLE.assign(size=[*TABLE["size"][:-1], 81]), **OPTIONS)


def test_update_may_repeat_or_omit_static_values_but_not_change_them():
    panel = read_series(TABLE[TABLE.week < WEEKS[-1]], **OPTIONS)
    new_rows = TABLE[11::12]
    for rows in (new_rows, new_rows.drop(columns=["region", "size"])):
        assert update_panel(panel, rows, {}).series[2].static == EXPECTED
    update = update_panel(panel, new_rows.assign(region="North"), {})
    assert list(update.series) == [1]
    assert "'region' was 'south'" in str(update.rejected[2])


def test_saved_run_keeps_static_values_and_week_label(tmp_path):
    result = search_many(TABLE, 1, spaces="theta", n_jobs=1, **OPTIONS)
    result.save(tmp_path / "run.sweepcast")
    data = load(tmp_path / "run.sweepcast")[2].data
    assert (data.static, data.week_label) == (EXPECTED, "start")
