"""Build the timeline of a series: its history, its forecast and earlier issued forecasts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from reports.charts import Chart
from reports.numbers import find_exact_exponent
from reports.timelines import Timeline, Track
from selection.base.arrays import FloatArray, IntArray
from selection.reporting.forecast_summary import ForecastSummary
from selection.reporting.formatting import format_axis_label
from selection.results.issued import IssuedForecast, IssuedSteps

# Initially visible history, in horizons, so that the forecast takes a sixth of the chart.
HISTORY_HORIZONS = 5
MIN_VISIBLE_HISTORY = 10  # Steps.
DEFAULT_VISIBLE_HISTORY = 60  # Steps, if there is no forecast.
MAX_HISTORY = 100_000  # Steps available when zoomed out.
ACTUAL_DIGITS = 7  # Significant digits of the actuals in tooltips.

ACTUAL_LABEL, ISSUED_LABEL, ISSUED_INTERVAL_LABEL = "Actual", "Earlier forecast", "Its 80% range"
FORECAST_LABELS = ("Forecast", "80% range", "95% range", "Mean")


def build_timeline(
    forecast_summary: ForecastSummary,
    issued: Sequence[IssuedForecast] = (),
    outliers: pd.DataFrame | None = None,
    max_history: int = MAX_HISTORY,
) -> Timeline:
    """Return the timeline of `forecast_summary`, with the `issued` forecasts and the `outliers`.

    History is truncated to `max_history` steps, but never to less than the initially visible range.
    """
    visible_length = DEFAULT_VISIBLE_HISTORY
    if forecast_summary.forecast:
        visible_length = max(
            HISTORY_HORIZONS * forecast_summary.forecast.horizon, MIN_VISIBLE_HISTORY
        )
    y = forecast_summary.data.y
    skipped_count = max(len(y) - max(max_history, visible_length), 0)
    values, times = y.to_numpy()[skipped_count:], y.index[skipped_count:]
    actual = Track(ACTUAL_LABEL, "actual", 0, values, find_exact_exponent(values, ACTUAL_DIGITS))
    tracks = [actual, *_build_issued_tracks(forecast_summary, issued, skipped_count)]
    if outliers is not None and (indices := np.flatnonzero(times.isin(outliers["time"]))).size:
        start, outlier_values = _to_dense(indices, values[indices])
        tracks.append(Track("Unusual", "alert", start, outlier_values, actual.exponent, "dots"))
    return Timeline(
        times.append(forecast_summary.times) if forecast_summary.forecast else times,
        forecast_summary.time_formatter.pattern,
        [*tracks, *_build_forecast_tracks(forecast_summary, len(values), values[-1])],
        max(len(values) - visible_length, 0),
        format_axis_label(forecast_summary.data.name, forecast_summary.measure.units),
    )


def build_forecast_chart(forecast_summary: ForecastSummary, timeline: Timeline) -> Chart:
    if forecast_summary.forecast is None:
        return timeline.to_chart(forecast_summary.data.name, "Recent history.")
    caption = "Recent history, and the forecast with its 80% and 95% ranges."
    return timeline.to_chart(f"Forecast of {forecast_summary.data.name}", caption)


def build_track_record_chart(timeline: Timeline) -> Chart:
    """Return a chart of issued forecasts against actuals. `timeline` must have issued tracks."""
    tracks = [
        track
        for track in timeline.tracks
        if track.label in (ACTUAL_LABEL, ISSUED_LABEL, ISSUED_INTERVAL_LABEL)
    ]
    actual, issued, _ = tracks
    stop = len(actual.values)
    start = max(issued.start - max(stop - issued.start, MIN_VISIBLE_HISTORY), 0)
    tracks = [replace(track, start=track.start - start) for track in tracks[1:]]
    tracks.insert(0, replace(actual, values=actual.values[start:]))
    history = replace(timeline, times=timeline.times[start:stop], tracks=tracks, initial_start=0)
    caption = "Each value beside the latest forecast of it that had been issued."
    return history.to_chart("Earlier forecasts against actuals", caption)


def list_card_tables(
    forecast_summary: ForecastSummary, timeline: Timeline
) -> list[tuple[str, Sequence[str]]]:
    """Return (caption, track labels) for each table of a card."""
    labels = [track.label for track in timeline.tracks]
    tables: list[tuple[str, Sequence[str]]] = []
    units = f" In {forecast_summary.measure.units}." if forecast_summary.measure.units else ""
    if forecast_summary.forecast:
        forecast_labels = {*FORECAST_LABELS, *forecast_summary.quantile_headings.values()}
        columns = [label for label in labels if label in forecast_labels]
        tables.append((forecast_summary.forecast.point_caption + units, columns))
    if ISSUED_LABEL in labels:
        caption = "Track record: each value beside the latest forecast of it."
        tables.append((caption + units, [ACTUAL_LABEL, ISSUED_LABEL, ISSUED_INTERVAL_LABEL]))
    return tables


def _build_forecast_tracks(
    forecast_summary: ForecastSummary, start: int, anchor: float
) -> list[Track]:
    """Return the tracks of the forecast from index `start`, drawn from the last actual `anchor`."""
    if forecast_summary.forecast is None:
        return []
    steps, (point, inner, outer, mean) = forecast_summary.forecast.steps, FORECAST_LABELS
    bound_exponent = forecast_summary.get_column_exponent("lower")
    tracks = [
        Track(
            point, "forecast", start, steps["forecast"], forecast_summary.exponent, anchor=anchor
        ),
        Track(
            inner,
            "inner-interval",
            start,
            steps["lower_80"],
            bound_exponent,
            "band",
            steps["upper_80"],
            anchor,
        ),
        Track(
            outer,
            "outer-interval",
            start,
            steps["lower_95"],
            bound_exponent,
            "band",
            steps["upper_95"],
            anchor,
        ),
    ]
    tracks += [
        Track(heading, "forecast", start, steps[name], bound_exponent, "hidden")
        for name, heading in forecast_summary.quantile_headings.items()
    ]
    if forecast_summary.forecast.has_distinct_mean:
        tracks.append(
            Track(mean, "forecast", start, steps["mean"], forecast_summary.exponent, "hidden")
        )
    return tracks


def _build_issued_tracks(
    forecast_summary: ForecastSummary, issued: Sequence[IssuedForecast], skipped_count: int
) -> list[Track]:
    """Return tracks of the latest issued forecast of each observed value.

    `skipped_count` is the number of leading steps that the timeline omits.
    """
    steps, _ = IssuedSteps.from_forecasts(issued, forecast_summary.data.y.index).match_actuals(
        forecast_summary.data.y.to_numpy()
    )
    indices = steps.origins + steps.leads - skipped_count
    latest = {index: step for step, index in enumerate(indices.tolist()) if index >= 0}
    if not latest:
        return []
    start, (point, lower, upper) = _to_dense(
        np.array([*latest]), steps.values[:3, [*latest.values()]]
    )
    return [
        Track(ISSUED_LABEL, "alternative", start, point, forecast_summary.exponent),
        Track(
            ISSUED_INTERVAL_LABEL,
            "issued-interval",
            start,
            lower,
            forecast_summary.get_column_exponent("lower"),
            "band",
            upper,
        ),
    ]


def _to_dense(indices: IntArray, values: FloatArray) -> tuple[int, FloatArray]:
    """Return the minimum of `indices`, and `values` scattered from there with NaN in between.

    The last axis of `values` is parallel to `indices`.
    """
    start = int(indices.min())
    dense = np.full((*values.shape[:-1], indices.max() - start + 1), np.nan)
    dense[..., indices - start] = values
    return start, dense
