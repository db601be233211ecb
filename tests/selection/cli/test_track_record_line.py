"""The line that summarizes the track record."""

import pandas as pd

from selection.cli.terminal import show_forecast


def test_large_mean_error_has_no_exponent(capsys):
    track_record = pd.DataFrame({"error": [-48_000.0, 48_340.0], "inside_95": True})
    show_forecast(pd.DataFrame({"forecast": [1.0]}), track_record)
    assert "off by 48,170 on average" in capsys.readouterr().out
