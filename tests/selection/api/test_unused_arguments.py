"""An argument that has no effect is rejected, or reported in the notes."""

import numpy as np
import pytest

from selection import Arima, InputError, read_series, search, select_order

ORDER = Arima(1, 1, 0)


@pytest.fixture
def frame(monthly):
    return monthly().to_frame().assign(visits=np.random.default_rng(0).normal(size=84))


def test_select_order_rejects_observed_regressors(frame):
    with pytest.raises(InputError, match="cannot use observed="):
        select_order(frame, ORDER, target="sales", observed="visits")
    data = read_series(frame, target="sales", observed="visits")
    assert "The observed regressors 'visits' were not used." in select_order(data, ORDER).notes


def test_select_order_checks_and_notes_an_unused_horizon(monthly):
    with pytest.raises(InputError, match="horizon"):
        select_order(monthly(), ORDER, horizon=0)
    assert any("were not used" in note for note in select_order(monthly(), ORDER, horizon=3).notes)
    assert not any("were not used" in note for note in select_order(monthly(), ORDER).notes)


def test_progress_rejects_a_function(monthly):
    with pytest.raises(InputError, match="progress must be True or False"):
        search(monthly(), 3, progress=print)


@pytest.mark.parametrize("option", [{"sheet": "Sales"}, {"encoding": "latin-1"}])
def test_file_options_are_rejected_for_data_in_memory(frame, option):
    with pytest.raises(InputError, match="applies to files, not to a DataFrame"):
        read_series(frame, target="sales", **option)
    with pytest.raises(InputError, match="applies to files, not to a Series"):
        search(frame["sales"], 3, **option)
