"""Select the terms of a panel's sums: exclude its totals, and align stale series in time."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.base.failures import Failure, FailureCode
from selection.base.formatting import format_option, format_time, pluralize, quote_value
from selection.calibration.distribution import Forecast
from selection.calibration.paths import select_steps
from selection.data import TimeSeries
from selection.data.periods import extend_index
from selection.data.series import count_steps_until
from selection.evaluation.global_models import Time
from selection.evaluation.rolling_origin import MAX_HORIZON
from selection.evaluation.windows import (
    encode_future_regressors,
    get_frequency_key,
)
from selection.pipeline.fitting import Fitter
from selection.pipeline.forecasting import compute_scenario_forecasts
from selection.results.run import Run
from selection.results.staleness import count_stale_steps, find_stale_failures, group_by_calendar


@dataclass(frozen=True, eq=False)
class Summands:
    """The input of `group_sums`. A bridged series is a stale one, forecast across its gap."""

    run: Run  # without the panel's own totals; a bridged series' data are padded with NaN
    forecasts: Mapping[Hashable, Forecast]
    bridged_ids: tuple[Hashable, ...]
    failures: Mapping[Hashable, Failure]  # why a stale series could not be bridged

    def raise_on_failure(self) -> None:
        for key, reason in self.failures.items():
            raise InputError(f"A sum needs every series, and {quote_value(key)} is stale. {reason}")


def collect_summands(
    run: Run,
    fitter: Fitter,
    forecasts: Mapping[Hashable, Forecast],
    scenario_data: Mapping[Hashable, TimeSeries],
    n_jobs: int | None,
) -> Summands:
    """Drop the totals from `run`, and move the stale series' `forecasts` to the others' times.

    `scenario_data` holds the series whose future regressors differ from those in `run`.
    """
    run = _drop_aggregates(run)
    forecasts = {key: forecast for key, forecast in forecasts.items() if key in run.series}
    gaps = count_stale_steps(run, forecasts)
    failures = _find_discontinued(run, forecasts, gaps)
    failures |= {
        key: reason for key, reason in find_stale_failures(run).items() if key not in forecasts
    }
    futures: dict[Hashable, FloatArray] = {}
    for key in (key for key in gaps if key not in failures):
        step_count = gaps[key] + len(forecasts[key].steps.point)
        try:
            futures[key] = encode_future_regressors(
                scenario_data.get(key, run.series[key].data), step_count
            )
        except InputError as error:
            failures[key] = Failure.from_error(error)
    series = dict(run.series)
    for key, forecast in _forecast_across_gaps(run, fitter, futures, gaps, n_jobs).items():
        if isinstance(forecast, Failure):
            failures[key] = forecast
        else:
            forecasts[key] = forecast
            series[key] = replace(series[key], data=_pad_data(series[key].data, gaps[key]))
    run = replace(run, series=series)
    bridged_ids = tuple(key for key in gaps if key not in failures)
    return Summands(_pad_unsearched(run), forecasts, bridged_ids, failures)


def _drop_aggregates(run: Run) -> Run:
    excluded = run.aggregate_ids

    def filter_ids[T](mapping: Mapping[Hashable, T]) -> dict[Hashable, T]:
        return {key: value for key, value in mapping.items() if key not in excluded}

    return replace(
        run,
        series=filter_ids(run.series),
        unsearched=filter_ids(run.unsearched),
        failures=filter_ids(run.failures),
    )


def _get_max_gap(run: Run, data: TimeSeries) -> int:
    """Return the most steps by which `data` may end early and still count as active."""
    return max(run.settings.horizon, data.season_length)


def _find_discontinued(
    run: Run, forecasts: Mapping[Hashable, Forecast], gaps: Mapping[Hashable, int]
) -> dict[Hashable, Failure]:
    """Return a reason for each series that ended long before the search, or too long ago.

    Such a series may be a discontinued product, whose forecast would inflate a sum.
    """
    reasons = {}
    for group in group_by_calendar(run, forecasts) if gaps else ():
        searched_end = max(run.series[key].searched_data.y.index[-1] for key in group)
        for key in filter(gaps.__contains__, group):
            data = run.series[key].data
            has_ended = count_steps_until(data, searched_end) > _get_max_gap(run, data)
            if has_ended or gaps[key] > MAX_HORIZON:
                reasons[key] = Failure(
                    FailureCode.INPUT,
                    f"Its data end at {format_time(data.y.index[-1])}, "
                    f"{pluralize(gaps[key], 'step')} before the others', so it may be "
                    "discontinued. Delete its rows, or read the data with "
                    f"{format_option('missing')} zero if a period without a row is zero.",
                )
    return reasons


def _forecast_across_gaps(
    run: Run,
    fitter: Fitter,
    futures: Mapping[Hashable, FloatArray],
    gaps: Mapping[Hashable, int],
    n_jobs: int | None,
) -> dict[Hashable, Forecast | Failure]:
    """Forecast all the steps of `futures`, and drop each series' first `gaps[key]` steps."""
    results: dict[Hashable, Forecast | Failure] = {}
    unreconciled_run = replace(run, should_reconcile=False)
    for gap in {gaps[key] for key in futures}:  # A global model forecasts one horizon in a batch.
        batch = {key: future for key, future in futures.items() if gaps[key] == gap}
        forecasts = compute_scenario_forecasts(unreconciled_run, fitter, batch, n_jobs)
        for key, forecast in forecasts.items():
            results[key] = (
                forecast
                if isinstance(forecast, Failure)
                else select_steps(forecast, slice(gap, None))
            )
    return results


def _pad_unsearched(run: Run) -> Run:
    """Pad unsearched series over short gaps. They are summed at their mean, with no model."""
    unsearched = dict(run.unsearched)
    ends: dict[str, Time] = {}
    for series_run in run.series.values() if unsearched else ():
        frequency, end = get_frequency_key(series_run.data), series_run.data.y.index[-1]
        ends[frequency] = max(ends.get(frequency, end), end)
    for key, data in run.unsearched.items():
        gap = count_steps_until(data, ends.get(get_frequency_key(data), data.y.index[-1]))
        if 0 < gap <= _get_max_gap(run, data):
            unsearched[key] = _pad_data(data, gap)
    return replace(run, unsearched=unsearched)


def _pad_data(data: TimeSeries, step_count: int) -> TimeSeries:
    return replace(
        data,
        y=data.y.reindex(
            extend_index(data.y.index, data.build_future_index(step_count), data.week_label)
        ),
    )
