"""Empty values, as an unset shell variable gives, and empty ranges."""

import pytest


@pytest.mark.parametrize("option", ["--out", "--checkpoint", "--config"])
def test_empty_path_writes_nothing(sweepcast, sales, option):
    output = sweepcast("search", sales, "--models", "theta", option, "", status=2)
    assert f"{option} takes a path; got an empty string" in output.err
    assert list(sales.parent.iterdir()) == [sales]


def test_empty_run_is_not_the_working_directory(sweepcast):
    assert "takes a path" in sweepcast("forecast", "", status=2).err


@pytest.mark.parametrize("option", ["--p", "--regressor-lags"])
@pytest.mark.parametrize("text", ["", "0,3-1"])
def test_empty_range_is_refused(sweepcast, sales, option, text):
    assert f"{option} takes integers" in sweepcast("orders", sales, option, text, status=2).err
