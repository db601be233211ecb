import numpy as np
import pandas as pd
import pytest

from selection import Boosting, InputError, RollingOrigin, search
from selection.models.boosting import trees


@pytest.fixture(autouse=True)
def missing_openmp(monkeypatch):
    def fail_import(name):
        raise OSError("libgomp.so.1: cannot open shared object file: No such file or directory")

    monkeypatch.setattr(trees, "import_without_side_effects", fail_import)


def search_days(day_count, spaces=None):
    values = np.random.default_rng(0).normal(100, 5, day_count)
    y = pd.Series(values, pd.date_range("2024-01-01", periods=day_count))
    return search(y, 2, spaces=spaces, cv=RollingOrigin(folds=1), season_length=1, n_jobs=1)


@pytest.mark.slow
@pytest.mark.parametrize(("day_count", "would_use_trees"), [(100, True), (30, False)])
def test_default_search_continues_without_trees(day_count, would_use_trees):
    result = search_days(day_count)
    assert "boosting" not in set(result.leaderboard["family"])
    assert len(result.forecast()) == 2
    assert any("apt install libgomp1" in note for note in result.notes) == would_use_trees


@pytest.mark.parametrize("spaces", ["boosting", Boosting(), ["default", "boosting"]])
def test_explicit_request_is_rejected(spaces):
    with pytest.raises(InputError, match=r"OpenMP.*brew install libomp.*libgomp\.so\.1"):
        search_days(100, spaces)
