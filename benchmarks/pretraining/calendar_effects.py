"""Holidays, annual events, paydays and closures. DateArray of the year count from 0."""

import torch
from dates import Dates
from sampler import Sampler
from torch import Tensor

NEW_YEAR, CHRISTMAS_EVE, CHRISTMAS, BOXING_DAY, NEW_YEARS_EVE = 0, 357, 358, 359, 364
# DateArray from Easter Sunday: the probability of a holiday where Easter is observed.
EASTER_HOLIDAYS = {-2: 0.7, 0: 0.5, 1: 0.8, 39: 0.4, 50: 0.4}


def draw_holidays(rng: Sampler, dates: Dates) -> Tensor:
    """Return a holiday indicator: fixed dates, nth Mondays or Thursdays, Christmas and Easter."""
    table = rng.draw_flag(rng.draw_uniform(0, 8) / 365, 365)
    table[:, [NEW_YEAR, CHRISTMAS]] = rng.draw_flag(0.9).expand(-1, 2)
    table[:, [BOXING_DAY]] = rng.draw_flag(0.5)
    holiday = table.gather(1, dates.day_of_year)
    for _ in range(3):
        offset = dates.day_of_year - rng.draw_integer(10, 335)
        is_on_weekday = dates.weekday == 3 * rng.draw_flag(0.25)
        holiday = holiday + (offset >= 0) * (offset < 7) * is_on_weekday * rng.draw_flag(0.4)
    has_easter = rng.draw_flag(0.7)
    for offset, probability in EASTER_HOLIDAYS.items():
        is_observed = has_easter * rng.draw_flag(probability)
        holiday = holiday + (dates.easter_offset == offset) * is_observed
    return holiday.clamp(max=1)


def draw_annual_events(rng: Sampler, dates: Dates) -> Tensor:
    """Return narrow annual effects: fixed dates, Christmas, a sale on a Friday, and Easter."""
    effect = add_christmas(rng, draw_annual_peaks(rng)).gather(1, dates.day_of_year)
    offset = dates.day_of_year - rng.draw_integer(318, 330) * rng.draw_flag(0.6).long()
    is_sale = (offset >= 7) * (offset < 14) * (dates.weekday == 4)
    effect = effect + is_sale * rng.draw_uniform(0, 2) * rng.draw_flag(0.15)
    easter = dates.easter_offset
    ramp = torch.exp(easter.clamp(max=0) / rng.draw_uniform(2, 8)) * (easter < 0)
    return effect + ramp * (0.2 + 0.5 * rng.draw_normal()) * rng.draw_flag(0.4)


def draw_annual_peaks(rng: Sampler) -> Tensor:
    """Return a table (series_count, 365) with up to four asymmetric peaks or dips."""
    table = torch.zeros(rng.series_count, 365, device=rng.device)
    for _ in range(4):
        distance = (rng.build_steps(365) - rng.draw_integer(0, 365) + 182) % 365 - 182
        width = torch.where(
            distance < 0, rng.draw_log_uniform(0.3, 15), rng.draw_log_uniform(0.3, 15)
        )
        peak = torch.exp(-((distance / width).abs() ** rng.draw_uniform(1, 3)))
        table += peak * rng.draw_normal() * rng.draw_flag(0.35)
    return table


def add_christmas(rng: Sampler, table: Tensor) -> Tensor:
    """Add a ramp before Christmas, a dip after it, and effects on the holidays and their eves."""
    days_left = (CHRISTMAS_EVE - rng.build_steps(365) + 182) % 365 - 182
    has_christmas, is_retail = rng.draw_flag(0.75), rng.draw_flag(0.55)
    before = torch.exp(-days_left.clamp_min(0) / rng.draw_log_uniform(3, 20))
    before = before * (days_left >= rng.draw_flag(0.5))
    size = torch.where(is_retail > 0, rng.draw_log_uniform(0.4, 2.5), -rng.draw_uniform(0, 0.4))
    table = table + has_christmas * before * size
    after = torch.exp(-((days_left.clamp(max=0) / rng.draw_uniform(6, 18)) ** 4)) * (days_left <= 0)
    table += has_christmas * after * (0.5 * rng.draw_normal() - 0.6 + 0.4 * is_retail)
    eve_effects = 0.7 * rng.draw_normal() + 0.4 * rng.draw_normal(2) - 0.6
    table[:, [CHRISTMAS_EVE, NEW_YEARS_EVE]] += has_christmas * eve_effects
    table[:, [CHRISTMAS, NEW_YEAR]] -= has_christmas * rng.draw_uniform(0, 2)
    return table


def draw_payday_effect(rng: Sampler, dates: Dates) -> Tensor:
    """Return a profile over the day of the month, with a spike on the last day."""
    profile = rng.draw_profile(31, 0.5, 2).gather(1, dates.day_of_month)
    return profile + (dates.days_to_month_end == 0) * rng.draw_normal() * 2


def draw_regular_closures(
    rng: Sampler, dates: Dates, holiday: Tensor, unit: int
) -> tuple[Tensor, Tensor]:
    """Return the indicator of weekly and holiday closures, and which series have them."""
    weekday, length = dates.weekday, holiday.shape[1]
    has_closures = rng.draw_flag(0.16 if unit == 1 else 0.04)
    closed_weekday = torch.where(rng.draw_flag(0.75) > 0, 6, rng.draw_integer(0, 7))
    closed = (weekday == closed_weekday) * rng.draw_flag(0.75)
    closed = closed + (weekday == 5) * rng.draw_flag(0.2) + holiday * rng.draw_flag(0.85)
    is_before_change = rng.build_steps(length) < rng.draw_uniform(0.4, 0.95) * length
    closed = closed * (1 - is_before_change * rng.draw_flag(0.1))
    is_exception = rng.draw_flag(0.02, length) * rng.draw_flag(0.3) * (unit == 1)
    return closed.clamp(max=1) * has_closures * (1 - is_exception), has_closures


def add_rare_closures(rng: Sampler, dates: Dates, closed: Tensor) -> Tensor:
    """Add closures at Christmas and New Year, in an off-season, or on all but one day a month."""
    is_major_holiday = (dates.day_of_year == CHRISTMAS) | (dates.day_of_year == NEW_YEAR)
    closed = closed.maximum(is_major_holiday * rng.draw_flag(0.1))
    year = (dates.day - dates.day[:, :1]) // 365
    off_season = rng.draw_profile(365, 1.5, 3).gather(1, dates.day_of_year)
    off_season = off_season + rng.draw_uniform(0, 0.3) * rng.draw_normal(8).gather(1, year)
    closed = closed.maximum((off_season > rng.draw_uniform(-0.3, 1.5)) * rng.draw_flag(0.015))
    open_day = rng.draw_integer(0, 28) * rng.draw_flag(0.5)
    return closed.maximum((dates.day_of_month != open_day) * rng.draw_flag(0.003))
