"""The table of each series' total over the horizon, for reports and `--out`."""

import pandas as pd

from selection.results.requests import ForecastColumns
from selection.results.run import Run
from selection.results.tables import prepend_id_columns


def build_horizon_total_table(run: Run, columns: ForecastColumns) -> pd.DataFrame:
    """Return a row for each issued forecast: any id columns, its period and its total's `columns`.

    `first_time` and `last_time` are inclusive. They are earlier for a stale series.
    """
    rows = {}
    for key, series_run in run.series.items():
        if forecast := series_run.forecast:
            times = series_run.data.build_future_index(len(forecast.steps.point))
            totals = columns.compute_columns(forecast.total)
            rows[key] = {"first_time": times[0], "last_time": times[-1]} | {
                name: values[0] for name, values in totals.items()
            }
    table = pd.DataFrame(list(rows.values()))
    return table if run.id_name is None else prepend_id_columns(table, run, list(rows))
