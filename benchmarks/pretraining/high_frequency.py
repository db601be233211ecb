"""Daily and hourly series, whose components follow the real calendar."""

import math

import calendar_effects
import intraday
import torch
from covariates import add_drivers, draw_drivers
from dates import Dates
from level import draw_level
from observation import draw_observations
from sampler import Sampler, normalize_scale
from torch import Tensor


class HighFrequencyBatch:
    """The latent components of one batch: hourly if `hour` is given, and daily otherwise."""

    def __init__(self, rng: Sampler, dates: Dates, hour: Tensor | None = None) -> None:
        self.rng, self.dates, self.hour = rng, dates, hour
        self.length = dates.day.shape[1]
        self.unit = 1 if hour is None else 24  # steps per day
        self.noise_size = rng.draw_log_uniform(0.012, 0.4)
        persistence = 0.2 if hour is None else 0.1
        self.noise, self.trend = draw_level(rng, self.length, self.unit, persistence)
        self.annual_wave, self.annual = self._draw_annual_cycle()
        self.has_work_week = rng.draw_flag(0.82)  # 0 for natural processes, such as weather
        self.holiday = calendar_effects.draw_holidays(rng, dates) * rng.draw_flag(0.75)

    def draw_series(self) -> tuple[Tensor, Tensor]:
        """Return the observed values and the covariates."""
        rng, dates, unit = self.rng, self.dates, self.unit
        signal, weekly, holiday_strength = self._draw_weekly_signal()
        signal = self._add_annual_and_monthly_effects(signal)
        if self.hour is None:
            weekday_scale = torch.exp(rng.draw_normal(7) * rng.draw_uniform(0, 0.35))
            noise, is_open = self.noise * weekday_scale.gather(1, dates.weekday), 1.0
        else:
            cycle, daytime = self._draw_daily_cycle(self.hour, holiday_strength)
            cycle_size = (self.noise_size**0.6 * rng.draw_log_uniform(0.3, 5)).clamp(max=1.5)
            signal = signal + cycle * cycle_size * rng.draw_flag(0.93)
            noise = intraday.add_hourly_noise(rng, self.noise, cycle)
            is_open = 1 - (daytime < 0.2) * rng.draw_flag(0.06)
            has_low_noise = rng.draw_flag(0.07) > 0
            noise = noise * torch.where(has_low_noise, rng.draw_log_uniform(0.03, 0.4), 1.0)
        closed, has_closures = calendar_effects.draw_regular_closures(
            rng, dates, self.holiday, unit
        )
        closed = calendar_effects.add_rare_closures(rng, dates, closed)
        weekly_part = weekly * 0.6 * rng.draw_flag(0.4)
        seasonal = weekly if self.hour is None else cycle + weekly_part
        drivers = draw_drivers(rng, unit, seasonal, self.annual_wave, dates)
        covariates, signal = add_drivers(rng, drivers, signal, self.noise_size)
        self._write_indicators(covariates, closed, has_closures)
        values = draw_observations(rng, signal, noise, self.trend, self.noise_size, unit)
        return values * (is_open * (1 - closed)), covariates

    def _draw_annual_cycle(self) -> tuple[Tensor, Tensor]:
        """Return a sinusoid in phase with temperature, and the series' own annual cycle."""
        rng, day_of_year = self.rng, self.dates.day_of_year
        angle = 2 * math.pi * (day_of_year - 20 - 12 * rng.draw_normal()) / 365
        wave = torch.cos(angle) * rng.draw_sign()
        is_sinusoid = rng.draw_flag(0.35) > 0
        seasonal = rng.draw_seasonal(day_of_year, 365, (0.7, 2.5), 365 * self.unit)
        return wave, torch.where(is_sinusoid, 1.4 * wave, seasonal)

    def _draw_weekly_signal(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the weekly and holiday signal, the normalized cycle and the holiday strength."""
        rng, unit = self.rng, self.unit
        profile = rng.draw_profile(7, 0, 1.5) * rng.draw_log_uniform(0.05, 1)
        weekend_size = rng.draw_sign(0.3) * rng.draw_uniform(0.5, 2) * rng.draw_flag(0.8)
        weekend = torch.cat([rng.draw_uniform(0.2, 1.1), rng.draw_uniform(0.8, 1.2)], 1)
        profile[:, 5:] += weekend_size * weekend
        size = (self.noise_size**0.6 * rng.draw_log_uniform(0.15, 1.5)).clamp(max=0.8)
        size = size * self.has_work_week
        weekly, holiday_strength = self._draw_weekly_cycle(profile)
        signal = size * weekly + holiday_strength * size * rng.draw_normal() * rng.draw_flag(0.5)
        day_before = self.holiday.roll(-unit, 1) * rng.draw_normal()
        day_after = self.holiday.roll(unit, 1) * rng.draw_normal()
        signal = signal + (day_before + day_after) * size * 0.5 * rng.draw_flag(0.5)
        return signal, normalize_scale(weekly, 1e-6), holiday_strength

    def _draw_weekly_cycle(self, profile: Tensor) -> tuple[Tensor, Tensor]:
        """Return `profile` with a break and drift, and how far each holiday resembles a Sunday."""
        rng, weekday, length, unit = self.rng, self.dates.weekday, self.length, self.unit
        is_after_break = rng.build_steps(length) >= rng.draw_uniform(0.4, 0.95) * length
        has_changed = is_after_break * rng.draw_flag(0.07)
        change = rng.draw_normal() * (weekday >= 5)
        change = change + 0.7 * rng.draw_normal(7).gather(1, weekday) * rng.draw_flag(0.5)
        weekly = profile.gather(1, weekday) + has_changed * change
        mean_strength, sigma = rng.draw_uniform(0.4, 1.2), rng.draw_uniform(0, 0.5)
        by_date = 1 + sigma * rng.draw_normal(365).gather(1, self.dates.day_of_year)
        holiday_strength = self.holiday * (mean_strength * by_date) * self.has_work_week
        weekly = weekly + holiday_strength * (profile[:, 6:] - weekly)
        weekly = weekly * rng.draw_gain(length, 0.3, (20 * unit, 300 * unit))
        drift = rng.draw_seasonal(weekday, 7, (0, 1), 7 * unit) * rng.draw_log_uniform(0.02, 0.3)
        return weekly + drift, holiday_strength

    def _add_annual_and_monthly_effects(self, signal: Tensor) -> Tensor:
        """Add the annual cycle, annual events and paydays."""
        rng, scale = self.rng, self.noise_size**0.5
        annual = self.annual * scale * rng.draw_log_uniform(0.05, 0.9)
        signal = signal + annual * rng.draw_flag(0.75)
        gain = rng.draw_gain(self.length, 0.35, (10 * self.unit, 200 * self.unit))
        events = calendar_effects.draw_annual_events(rng, self.dates) * gain * scale
        events = events * rng.draw_log_uniform(0.2, 1.5) * self.has_work_week * rng.draw_flag(0.85)
        payday = calendar_effects.draw_payday_effect(rng, self.dates) * self.noise_size
        payday = payday * rng.draw_log_uniform(0.1, 1.5) * self.has_work_week * rng.draw_flag(0.3)
        return signal + events + payday

    def _draw_daily_cycle(self, hour: Tensor, holiday_strength: Tensor) -> tuple[Tensor, Tensor]:
        """Return the daily cycle, which differs on rest days, and the daytime indicator."""
        rng, weekday = self.rng, self.dates.weekday
        working, resting, daytime = intraday.draw_day_profiles(rng, hour)
        weekend = (weekday == 5) * rng.draw_uniform(0.4, 1) + (weekday == 6)
        rest_weight = (weekend.maximum(holiday_strength) * self.has_work_week).clamp(0, 1)
        cycle = working + rest_weight * (resting - working)
        return intraday.modulate_cycle(rng, cycle, hour, self.annual_wave), daytime

    def _write_indicators(self, covariates: Tensor, closed: Tensor, has_closures: Tensor) -> None:
        """Overwrite the last two covariates of some series with closure and holiday indicators."""
        reports_holidays = self.rng.draw_flag(0.45) > 0
        reports_closures = has_closures * self.rng.draw_flag(0.6) > 0
        indicator = torch.where(self.rng.draw_flag(0.6) > 0, 1 - closed, closed)
        covariates[..., -1] = torch.where(reports_holidays, self.holiday, covariates[..., -1])
        covariates[..., -2] = torch.where(reports_closures, indicator, covariates[..., -2])
