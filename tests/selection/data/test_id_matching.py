"""The ids of an update or a plan, matched with those of a panel."""

import pandas as pd
import pytest

from selection import search_many
from selection.data.parsing.labels import match_ids


@pytest.mark.parametrize(
    ("new_ids", "old_ids", "expected"),
    [
        ([7, 120, 0], ["007", "120", "000"], {7: "007", 120: "120", 0: "000"}),
        (["007"], [7], {"007": 7}),
        ([("North", 7.0)], [("North", "07")], {("North", 7.0): ("North", "07")}),
        ([7], ["007", "7"], {7: "7"}),
        (["007", "7"], ["007"], {"007": "007"}),
        ([7], ["007", "07"], {}),
        (["A7", "7a"], ["A007", "07a"], {}),
    ],
)
def test_ids_match_without_leading_zeros_unless_ambiguous(new_ids, old_ids, expected):
    assert match_ids(new_ids, old_ids) == expected


def test_update_saved_by_a_spreadsheet_reaches_every_series(tmp_path):
    months = pd.date_range("2020", periods=13, freq="MS")
    sales = pd.concat(
        pd.DataFrame({"store": store, "month": months, "units": range(level, level + 13)})
        for store, level in (("007", 10), ("120", 50))
    )
    is_new = sales["month"] == months[-1]
    sales[~is_new].to_csv(tmp_path / "history.csv", index=False)
    sales[is_new].astype({"store": int}).to_csv(tmp_path / "update.csv", index=False)
    panel = search_many(tmp_path / "history.csv", 1, id="store", spaces="theta", n_jobs=1)
    updated = panel.update(tmp_path / "update.csv")
    assert {key: updated[key].data.y.iloc[-1] for key in updated} == {"007": 22, "120": 62}
