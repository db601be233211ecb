"""Synthetic series with covariates and a real calendar, generated in batches on one device."""

import math
from typing import NamedTuple

import torch
from covariates import COVARIATE_COUNT
from dates import CalendarTable
from high_frequency import HighFrequencyBatch
from low_frequency import draw_low_frequency_series
from sampler import Sampler
from torch import Tensor

from selection.models.zero_shot.calendar import HOUR_COSINE_COLUMN, HOUR_SINE_COLUMN
from selection.models.zero_shot.layouts import LAYOUTS

MIN_HISTORY_LENGTHS = {"hourly": 48, "daily": 14, "weekly": 8, "monthly": 6, "quarterly": 5}


class Batch(NamedTuple):
    """Complete series. The first two dimensions of each tensor are (series_count, length)."""

    values: Tensor
    covariates: Tensor
    calendar: Tensor


class Simulator:
    """Generates training batches for each layout of the network."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.table = CalendarTable(device)

    def simulate(
        self, layout_name: str, forecast_tokens: int, series_count: int
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the target, covariates and calendar split into tokens, and the future values."""
        rng, layout = Sampler(series_count, self.device), LAYOUTS[layout_name]
        origin = layout.patch_size * layout.context_tokens
        steps = torch.arange(origin + layout.patch_size * forecast_tokens, device=self.device)
        values, covariates, calendar = self._draw_batch(rng, layout_name, steps)
        is_undated = rng.draw_flag(0.3 if layout_name == "monthly" else 0.05)
        calendar = calendar * (1 - is_undated)[..., None]
        values = mix_pair_sums(rng, values.clamp(-1e4, 1e4))
        is_masked = draw_mask(rng, steps, origin, MIN_HISTORY_LENGTHS[layout_name])
        target, covariates, calendar = (
            tensor.unflatten(1, (-1, layout.patch_size))
            for tensor in (values.masked_fill(is_masked, torch.nan), covariates, calendar)
        )
        return target, covariates, calendar, values[:, origin:]

    def _draw_batch(self, rng: Sampler, layout_name: str, steps: Tensor) -> Batch:
        """Return series of one layout. Some have shifted dates, as anonymized data do."""
        first_day = rng.draw_integer(30000, 50000)
        date_shift = (rng.draw_integer(0, 3000) * rng.draw_flag(0.12)).long()
        match layout_name:
            case "hourly":
                return self._draw_hourly(rng, steps, first_day, date_shift)
            case "daily":
                return self._draw_daily(rng, first_day + steps, date_shift)
            case "weekly":
                day = first_day + torch.arange(7 * len(steps), device=self.device)
                return self._draw_weekly(rng, day, date_shift)
            case "monthly":
                return self._draw_months(rng, steps, 1)
            case _:  # The quarterly layout has no calendar.
                batch = self._draw_months(rng, steps, 3)
                return batch._replace(calendar=batch.calendar * 0)

    def _draw_hourly(
        self, rng: Sampler, steps: Tensor, first_day: Tensor, date_shift: Tensor
    ) -> Batch:
        """Return hourly series, about half of which start at midnight."""
        hours = steps + (rng.draw_integer(0, 24) * rng.draw_flag(0.5)).long()
        day, hour = first_day + hours // 24, hours % 24
        values, covariates = HighFrequencyBatch(rng, self.table.get_dates(day), hour).draw_series()
        calendar = self.table.build_features(day + date_shift, day + date_shift + 1)
        angle = 2 * math.pi * (hour + date_shift) / 24
        calendar[..., HOUR_SINE_COLUMN] = angle.sin()
        calendar[..., HOUR_COSINE_COLUMN] = angle.cos()
        return Batch(values, covariates, calendar)

    def _draw_daily(self, rng: Sampler, day: Tensor, date_shift: Tensor) -> Batch:
        """Return daily series, some of which have business days only."""
        dates = self.table.get_dates(day)
        values, covariates = HighFrequencyBatch(rng, dates).draw_series()
        calendar = self.table.build_features(day + date_shift, day + date_shift + 1)
        values = values.masked_fill((dates.weekday >= 5) & (rng.draw_flag(0.06) > 0), torch.nan)
        return Batch(values, covariates, calendar)

    def _draw_weekly(self, rng: Sampler, day: Tensor, date_shift: Tensor) -> Batch:
        """Return weekly series: aggregated from daily series, or simulated directly."""
        dates = self.table.get_dates(day)
        values, covariates = HighFrequencyBatch(rng, dates).draw_series()
        values = values.unflatten(1, (-1, 7)).mean(2)
        by_day = covariates.unflatten(1, (-1, 7))
        uses_maximum = rng.draw_flag(0.3, COVARIATE_COUNT)[:, None] > 0
        covariates = torch.where(uses_maximum, by_day.amax(2), by_day.mean(2))
        week = (dates.day_of_year[:, ::7] / 365 * 52).long()
        direct_values, direct_covariates = draw_low_frequency_series(
            rng, 52, week, torch.ones_like(values)
        )
        is_direct = rng.draw_flag(0.35) > 0
        values = torch.where(is_direct, direct_values, values)
        covariates = torch.where(is_direct[..., None], direct_covariates, covariates)
        # A week labeled by its first day is read as ending on that day, 6 days early.
        first_day = day[:, ::7] + date_shift - (6 * rng.draw_flag(0.3)).long()
        return Batch(values, covariates, self.table.build_features(first_day, first_day + 7))

    def _draw_months(self, rng: Sampler, steps: Tensor, months_per_step: int) -> Batch:
        """Return monthly or quarterly series, with month-length and working-day effects."""
        month = rng.draw_integer(300, 500) * months_per_step + months_per_step * steps
        first_day = self.table.month_starts[month]
        stop_day = self.table.month_starts[month + months_per_step]
        calendar = self.table.build_features(first_day, stop_day)
        weekend_fraction = calendar[..., 2] + calendar[..., 3]  # Saturdays and Sundays
        working_day_effect = ((1 - weekend_fraction) * 1.4) ** rng.draw_uniform(-0.3, 1)
        duration = (stop_day - first_day) / (30.44 * months_per_step) * working_day_effect
        period = 12 // months_per_step
        phase = month // months_per_step % period
        return Batch(*draw_low_frequency_series(rng, period, phase, duration), calendar)


def mix_pair_sums(rng: Sampler, values: Tensor) -> Tensor:
    """Add a rescaled second series to some rows, as in the total of two products."""
    other = values.roll(1, 0).nan_to_num()
    ratio = values.abs().nanmean(1, keepdim=True) / (other.abs().mean(1, keepdim=True) + 1e-3)
    return values + other * ratio * rng.draw_log_uniform(0.1, 1) * rng.draw_flag(0.12)


def draw_mask(rng: Sampler, steps: Tensor, origin: int, min_history_length: int) -> Tensor:
    """Return which steps are masked: those before the start, missing ones and the future."""
    length = len(steps)
    history_length = torch.where(
        rng.draw_flag(0.5) > 0,
        rng.draw_uniform(0.2 * origin, 1.4 * origin),
        rng.draw_log_uniform(min_history_length, 3 * origin),
    )
    isolated = rng.draw_flag(rng.draw_log_uniform(0.003, 0.3) * rng.draw_flag(0.12), length)
    gap_rate = rng.draw_uniform(0.5, 4) / length
    gaps = rng.draw_runs(length, gap_rate, rng.draw_log_uniform(1, length / 10))
    is_missing = isolated + gaps * rng.draw_flag(0.08) > 0
    return (steps < origin - history_length) | (steps >= origin) | is_missing
