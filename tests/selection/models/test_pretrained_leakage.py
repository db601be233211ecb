"""Chronos-3 mixes the series of a batch by default, and the folds of a backtest share a batch."""

import numpy as np
import pytest

from selection import Pretrained, search
from selection.models.pretrained import hub


@pytest.mark.slow
def test_chronos_3_backtests_do_not_depend_on_later_values(monthly, tmp_path):
    import torch
    from chronos import Chronos3Config, Chronos3Model

    patch_sizes = dict.fromkeys(("input_patch_size", "input_patch_stride", "output_patch_size"), 8)
    settings = {"context_length": 64, "max_output_patches": 4, "quantiles": hub.DECILES}
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    torch.manual_seed(0)
    model = Chronos3Model(Chronos3Config(**sizes, chronos_config=settings | patch_sizes))
    for parameter in model.parameters():  # Zero-initialized layers would hide a leak.
        torch.nn.init.normal_(parameter, std=0.5)
    model.save_pretrained(tmp_path)

    def run_backtest(y):
        result = search(y, 6, spaces=Pretrained(tmp_path, context=64), n_jobs=1)
        return result.backtests[result.backtests["model"].str.startswith("Pretrained")]

    y = monthly(72)
    original = run_backtest(y)
    assert original["origin"].nunique() > 2
    for origin in original["origin"].unique():
        changed = run_backtest(y.where(y.index <= origin, 3 * y))
        is_earlier = original["origin"].to_numpy() <= origin
        expected = original["forecast"].to_numpy()
        actual = changed["forecast"].to_numpy()
        np.testing.assert_array_equal(actual[is_earlier], expected[is_earlier])
        assert (actual[~is_earlier] != expected[~is_earlier]).all()
