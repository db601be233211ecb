"""`save` never writes a file that `load` refuses, and `load` refuses a decompression bomb."""

import zipfile
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil.tz import tzoffset

from selection import InputError, Theta, load, search
from selection.persistence import archive
from tests.selection.persistence.write_fixtures import FORMATS_DIRECTORY, OPTIONS

COMPRESSIBLE_ARCHIVES = {
    "table": archive.Archive({}, {"zeros": pa.table({"value": np.zeros(1_000_000)})}),
    "manifest": archive.Archive({"title": "a" * 2_000_000}, {}),
    "state": archive.Archive({}, {}, [archive.FittedState({}, {"zeros": np.zeros(500_000)})]),
}


@pytest.fixture
def low_size_limit(monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1_000)


@pytest.mark.usefixtures("low_size_limit")
def test_a_run_above_the_size_limit_is_saved_and_loaded(tmp_path):
    result = load(FORMATS_DIRECTORY / "6" / "hierarchy.sweepcast")
    path = result.save(tmp_path / "run")
    pd.testing.assert_frame_equal(load(path).track_record, result.track_record)
    with zipfile.ZipFile(path) as zip_file:
        assert archive.PADDING_NAME not in zip_file.namelist()


@pytest.mark.usefixtures("low_size_limit")
@pytest.mark.parametrize("part", COMPRESSIBLE_ARCHIVES)
def test_highly_compressible_contents_are_saved_and_loaded(part, tmp_path):
    expected = COMPRESSIBLE_ARCHIVES[part]
    with archive.open_archive(archive.write_archive(tmp_path / "run", expected)) as actual:
        assert actual.manifest.items() >= expected.manifest.items()
        assert actual.tables == expected.tables
        assert len(actual.states) == len(expected.states)


@pytest.mark.parametrize("part", COMPRESSIBLE_ARCHIVES)
def test_a_file_above_both_limits_is_refused(part, tmp_path, request):
    path = archive.write_archive(tmp_path / "run", COMPRESSIBLE_ARCHIVES[part])
    request.getfixturevalue("low_size_limit")
    with pytest.raises(InputError, match="at most 100 times its size"):
        load(path)


class TradingDay(pd.offsets.CustomBusinessDay):
    pass


def search_sine(**date_range_options):
    index = pd.date_range("2024-01-01", periods=30, **date_range_options)
    return search(pd.Series(np.sin(np.arange(len(index))), index), 2, spaces=Theta(), **OPTIONS)


@pytest.mark.parametrize("frequency", [TradingDay(), pd.offsets.BDay(offset=timedelta(hours=1))])
def test_a_frequency_that_load_cannot_rebuild_is_refused_before_writing(frequency, tmp_path):
    result = search_sine(freq=frequency)
    with pytest.raises(InputError, match="could not rebuild it"):
        result.save(tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_fixed_offset_with_an_arbitrary_name_is_saved_and_loaded(tmp_path):
    result = search_sine(freq="D", tz=tzoffset("Plant time", 3600))
    actual = load(result.save(tmp_path / "run")).data.y.index
    expected = result.data.y.index
    assert list(map(str, actual)) == list(map(str, expected))
