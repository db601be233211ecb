"""A panel whose `future=` does not cover the next steps of a stale series."""

import numpy as np
import pandas as pd
import pytest

from selection import InputError, load, search_many

MONTHS = pd.date_range("2022-01", periods=36, freq="MS", name="month")
PRICES = pd.DataFrame({"month": MONTHS, "price": np.arange(36) % 5 + 1.0})
FRAME = PRICES.assign(units=50 - 3 * PRICES["price"] + np.arange(36) % 2)
# Shop "b" ends three months before shop "a".
SALES = pd.concat([FRAME[:30].assign(shop="a"), FRAME[:27].assign(shop="b")])
PLAN = PRICES[30:32]
OPTIONS = {"id": "shop", "known": "price", "spaces": "theta", "n_jobs": 1}


@pytest.mark.parametrize("plan", [PLAN, PLAN.assign(shop="a")])
def test_stale_series_without_regressors_is_listed_and_the_others_are_forecast(plan, tmp_path):
    searched = search_many(SALES, 2, future=plan, **OPTIONS)
    result = load(searched.save(tmp_path / "run.sweepcast"), n_jobs=1)
    assert result.forecast()["shop"].tolist() == ["a", "a"]
    assert result.forecast(future=plan.assign(price=9))["shop"].tolist() == ["a", "a"]
    [(shop, reason)] = result.failures.to_numpy()
    assert shop == "b"
    assert "Its data end at 2024-03-01, 3 steps before" in reason
    assert any("1 series (Shop b) ended early" in note for note in result.notes)
    with pytest.raises(InputError, match="A sum needs every series, and 'b' is stale"):
        result.forecast(by=[])


def test_stale_series_uses_the_plan_once_its_rows_arrive():
    result = search_many(SALES, 2, future=PLAN, **OPTIONS).update(FRAME[27:30].assign(shop="b"))
    assert result.failures.empty
    assert result.forecast()["month"].tolist() == [*PLAN["month"]] * 2


def test_current_series_still_needs_its_regressors():
    with pytest.raises(InputError, match=r"Series 'a'.* has none at 2024-08-01"):
        search_many(SALES, 2, future=PLAN[:1], **OPTIONS)


def test_update_does_not_say_that_a_series_without_a_forecast_kept_it():
    result = search_many(SALES, 2, future=PRICES[30:], **OPTIONS)
    result = result.update(FRAME[30:31].assign(shop="a"))
    assert "1 series (Shop b) had no new data." in result.notes
    assert result.forecast()["shop"].tolist() == ["a", "a"]
