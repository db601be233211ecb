"""Ranges and LightGBM's parameter names in a `Boosting` space."""

import numpy as np
import pytest

from search_spaces.boosting import LIGHTGBM_NAMES
from selection import Boosting, FloatRange, IntRange, RollingOrigin, load, search
from selection.models.boosting.trees import import_lightgbm
from tests.selection.models.boosting.helpers import propose_candidates


def test_trials_cover_each_range_evenly():
    space = Boosting(leaves=IntRange(3, 8), learning_rate=FloatRange(1e-6, 1, log=True), trials=6)

    candidates = propose_candidates(7, space)

    assert sorted(candidate.leaves for candidate in candidates) == [3, 4, 5, 6, 7, 8]
    decades = np.floor(np.log10([candidate.learning_rate for candidate in candidates]))
    assert sorted(decades) == [-6, -5, -4, -3, -2, -1]
    assert candidates == propose_candidates(7, space)


def test_names_are_lightgbm_aliases():
    get_aliases = import_lightgbm().basic._ConfigAliases.get
    for name, aliases in LIGHTGBM_NAMES.items():
        main_name = aliases[0] if name in ("trees", "leaves", "min_leaf") else name
        assert get_aliases(main_name) == {main_name, *aliases}
    assert Boosting(n_estimators=50, reg_lambda=[1, 2]) == Boosting(trees=50, lambda_l2=(1, 2))


@pytest.mark.slow
def test_each_setting_changes_the_forecast_and_is_saved(monthly, tmp_path):
    settings = [{}, {"max_depth": 1}, {"subsample": 0.5}, {"reg_alpha": 5}, {"reg_lambda": 500}]
    spaces = [Boosting(n_estimators=5, **setting) for setting in settings]
    spaces.append(Boosting(trees=IntRange(6, 9), trials=2))

    result = search(monthly(90), 3, spaces=spaces, cv=RollingOrigin(folds=1), n_jobs=1)

    assert result.trials["mase"].nunique() == 7
    assert result.trials["epochs_run"].isna().all()
    assert load(result.save(tmp_path / "run.sweepcast")).trials.equals(result.trials)
