"""The multi-lead ridge solver, against scikit-learn and the direct GCV formula."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from selection.models.regression.ridge import GCV_INFLATION, PENALTIES, fit_ridges


def make_ridge_problem(row_count, column_count, seed):
    rng = np.random.default_rng(seed)
    shared_inputs, leads = rng.normal(1, 1, (row_count, column_count)), []
    for _ in range(3):
        lead_inputs = rng.normal(size=(row_count, 2))
        target = 2 + shared_inputs[:, 0] - lead_inputs[:, 1] + rng.normal(size=row_count)
        leads.append((lead_inputs, np.where(rng.random(row_count) < 0.2, np.nan, target)))
    tables = [
        (np.hstack([shared_inputs, lead_inputs])[~np.isnan(y)], y[~np.isnan(y)])
        for lead_inputs, y in leads
    ]
    return shared_inputs, leads, tables


@pytest.mark.parametrize(("row_count", "column_count"), [(80, 5), (15, 30)])
@pytest.mark.parametrize("alpha", [0.01, 30])
def test_each_lead_matches_scikit_learn_on_its_observed_rows(row_count, column_count, alpha):
    shared_inputs, leads, tables = make_ridge_problem(row_count, column_count, 0)

    for actual, table in zip(fit_ridges(shared_inputs, leads, alpha), tables, strict=True):
        reference = Ridge(alpha).fit(*table)
        np.testing.assert_allclose(actual.coef_, reference.coef_, atol=1e-9)
        assert actual.intercept_ == pytest.approx(reference.intercept_)


@pytest.mark.parametrize("seed", range(3))
def test_selected_penalty_minimizes_gcv(seed):
    shared_inputs, leads, [(inputs, y), *_] = make_ridge_problem(60, 10, seed)
    inputs, y, size = inputs - inputs.mean(axis=0), y - y.mean(), len(y)

    def compute_gcv(alpha):
        hat = inputs @ np.linalg.solve(inputs.T @ inputs + alpha * np.eye(12), inputs.T)
        return np.sum((y - hat @ y) ** 2) / (size - 1 - GCV_INFLATION * np.trace(hat)) ** 2

    assert next(fit_ridges(shared_inputs, leads, None)).alpha == min(
        size * PENALTIES, key=compute_gcv
    )
