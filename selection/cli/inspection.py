"""The output of `sweepcast inspect`."""

import json
from typing import Any

import pandas as pd

from selection.cli.terminal import show_table, show_text
from selection.data import Panel, TimeSeries

MAX_SERIES_COUNT = 10
HEAD_TAIL_ROW_COUNT = 3


def show_data(data: TimeSeries | Panel, as_json: bool) -> None:
    """Print the notes of `data`, then its first and last rows or a summary of each series."""
    if as_json:
        summary = _summarize_panel(data) if isinstance(data, Panel) else _summarize_series(data)
        print(json.dumps(summary | {"notes": data.notes}, default=str, indent=1))
        return
    for note in data.notes:
        show_text(note)
    show_text()
    if isinstance(data, TimeSeries):
        table = pd.concat([data.y, data.known.iloc[: len(data.y)], data.observed], axis=1)
        rows = range(len(table))
        shown_rows = {*rows[:HEAD_TAIL_ROW_COUNT], *rows[-HEAD_TAIL_ROW_COUNT:]}
        head_and_tail = table.iloc[sorted(shown_rows)]
        show_table(head_and_tail.reset_index(names=f"{table.index.name or 'time'} "))
        return
    shown_series = list(data.series.items())[:MAX_SERIES_COUNT]
    table = pd.DataFrame(
        [_format_ids(data, key) | _summarize_series(series) for key, series in shown_series]
    )
    show_table(table.drop(columns=["target", "known", "observed", "seasons", "frequency"]))
    if len(data.series) > len(shown_series):
        show_text(f"... and {len(data.series) - len(shown_series):,} more series.")
    for key, failure in list(data.failures.items())[:MAX_SERIES_COUNT]:
        show_text(f"Unusable: {key}: {failure}")


def _format_ids(panel: Panel, key: Any) -> dict[str, Any]:
    """Return `key` by id column. A trailing space keeps an id named "sum" distinct."""
    parts = key if len(panel.id_names) > 1 else (key,)
    return {f"{name} ": str(part) for name, part in zip(panel.id_names, parts, strict=True)}


def _summarize_series(data: TimeSeries) -> dict[str, Any]:
    y = data.y
    return {
        "target": data.name,
        "frequency": getattr(y.index, "freqstr", None),
        "seasons": data.seasons,
        "first": y.index[0],
        "last": y.index[-1],
        "values": int(y.count()),
        "gaps": int(y.isna().sum()),
        "sum": float(y.sum()),
        "known": list(data.known),
        "observed": list(data.observed),
    }


def _summarize_panel(panel: Panel) -> dict[str, Any]:
    return {
        "series": [{"id": key} | _summarize_series(series) for key, series in panel.series.items()],
        "failures": [{"id": key, "reason": failure} for key, failure in panel.failures.items()],
    }
