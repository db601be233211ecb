"""A fold's pinball loss uses only the residuals that were known at its origin."""

import numpy as np
import pandas as pd
import pytest

from selection import RollingOrigin
from selection.evaluation.metrics import DECILES, PINBALL_FOLD_COUNT, Actuals


def compute_expected_loss(y, forecasts, folds, index):
    fold = folds[index]
    earlier_indices = [i for i, other in enumerate(folds) if other.test_start < fold.origin]
    known_residuals = [
        y[step] - forecasts[i, lead]
        for i in earlier_indices[-PINBALL_FOLD_COUNT:]
        for lead, step in enumerate(range(folds[i].test_start, folds[i].test_stop))
        if step < fold.origin and not np.isnan(y[step])
    ] or [0.0]
    offsets = np.quantile(known_residuals, DECILES) - np.median(known_residuals)
    excess = (y[fold.test_start : fold.test_stop] - forecasts[index])[:, None] - offsets
    return 2 * np.nanmean(np.maximum(DECILES * excess, (DECILES - 1) * excess))


@pytest.mark.parametrize(("step", "gap"), [(6, 0), (1, 0), (4, 0), (6, 3), (1, 14)])
def test_pinball_loss_uses_only_residuals_before_the_origin(step, gap):
    rng = np.random.default_rng(0)
    y, forecasts = rng.normal(size=160), rng.normal(size=(20, 6))
    cv = RollingOrigin(folds=20, step=step, gap=gap)
    folds = cv.plan_folds(pd.RangeIndex(len(y)), 6, ())
    y[folds[0].test_start] = np.nan  # At step 1, the only earlier residual of fold 1 is missing.
    actuals = Actuals.from_folds(y, folds, 1)
    losses = actuals.compute_loss("pinball", forecasts[None], by_fold=True)[0]
    expected = [compute_expected_loss(y, forecasts, folds, index) for index in range(20)]
    np.testing.assert_allclose(losses, expected)
