"""Covariates that resemble promotions or weather, and their effects on the series.

`unit` is the number of steps per day, or 1 for daily and slower series. `dates` is None for
series that are simulated at a weekly or lower frequency.
"""

from typing import NamedTuple

import torch
from dates import Dates
from sampler import Sampler, convolve_rows, filter_ar, normalize_scale, standardize_rows
from torch import Tensor
from torch.nn import functional

COVARIATE_COUNT = 4


class Driver(NamedTuple):
    """A covariate as the user reports it, and its effect with a size of about 1."""

    covariate: Tensor
    effect: Tensor


def draw_drivers(
    rng: Sampler, unit: int, seasonal: Tensor, annual: Tensor, dates: Dates | None
) -> list[Driver]:
    """Return COVARIATE_COUNT drivers, which may correlate with `seasonal` and `annual`."""
    return [draw_driver(rng, unit, seasonal, annual, dates) for _ in range(COVARIATE_COUNT)]


def draw_driver(
    rng: Sampler, unit: int, seasonal: Tensor, annual: Tensor, dates: Dates | None
) -> Driver:
    """Return a promotion or a noisily measured weather variable, with a time-varying effect."""
    length = seasonal.shape[1]
    duration = rng.draw_log_uniform(1, 3 if dates is None else 20) * unit
    schedule = rng.draw_runs(length, rng.draw_log_uniform(0.03, 0.7) / duration, duration)
    if dates is not None:
        schedule = mix_calendar_schedules(rng, schedule, unit, dates)
    gain = rng.draw_gain(length, 0.5, (2 * unit, 40 * unit))
    promotion = draw_promotion(rng, schedule, duration, gain, unit)
    weather = draw_weather(rng, unit, seasonal, annual)
    exposure = draw_lagged_exposure(rng, weather, unit, 0.3 if dates is None else 0.1)
    response = draw_response_curve(rng, exposure)
    interaction = rng.draw_uniform(-0.4, 0.4) * rng.draw_flag(0.5) * seasonal
    response = response * (1 + interaction) * gain**0.7
    error_scale = rng.draw_log_uniform(0.03, 0.4) * rng.draw_flag(0.5)
    weather = weather + error_scale * rng.draw_ar(length, 0.3 * unit, unit)
    weather = torch.where(rng.draw_flag(0.08) > 0, weather.round(), weather)
    is_promotion = rng.draw_flag(0.12 if unit > 1 else 0.5) > 0
    effect = torch.where(is_promotion, promotion.effect * rng.draw_sign(0.85), response)
    return Driver(torch.where(is_promotion, promotion.covariate, weather), effect)


def mix_calendar_schedules(rng: Sampler, schedule: Tensor, unit: int, dates: Dates) -> Tensor:
    """Replace some rows of `schedule` by whole weeks, or by annual periods like school terms."""
    by_week = rng.draw_flag(rng.draw_uniform(0.1, 0.6), schedule.shape[1] // (7 * unit) + 3)
    week = (dates.day - dates.day[:, :1] + dates.weekday[:, :1]) // 7
    weekly = by_week.gather(1, week) * ((dates.weekday < 5) | (rng.draw_flag(0.5) > 0))
    by_date = rng.draw_profile(365, 0.3, 1.2) > rng.draw_uniform(0.3, 1.2)
    annual = by_date.float().gather(1, dates.day_of_year)
    choice = rng.draw_uniform(0, 1)
    return torch.where(choice < 0.3, weekly, torch.where(choice < 0.4, annual, schedule))


def draw_promotion(
    rng: Sampler, schedule: Tensor, duration: Tensor, gain: Tensor, unit: int
) -> Driver:
    """Return a discount or a price, whose effect has a carryover, a lag and a lead."""
    length = schedule.shape[1]
    steps = rng.build_steps(length)
    depth = torch.exp(0.5 * rng.draw_ar(length, 10 * unit, 50 * unit) * rng.draw_flag(0.35))
    discount = schedule * depth
    carryover = convolve_rows(discount, torch.exp(-steps / duration) * (steps > 0) / duration)
    effect = 2 * (discount - carryover * rng.draw_uniform(-0.3, 0.6) * rng.draw_flag(0.5)) * gain
    for lag in (1, -1):
        effect = effect + discount.roll(lag, 1) * rng.draw_normal() * rng.draw_flag(0.1)
    is_price = rng.draw_flag(0.25) > 0
    price = 5 - discount + 0.05 * rng.draw_ar(length, 50 * unit, 500 * unit)
    return Driver(torch.where(is_price, price, discount), effect)


def draw_weather(rng: Sampler, unit: int, seasonal: Tensor, annual: Tensor) -> Tensor:
    """Return a smooth seasonal process with unit variance, sometimes rectified like rainfall."""
    length = seasonal.shape[1]
    weather = rng.draw_ar(length, 0.5 * unit, 6 * unit)
    weather = normalize_scale(filter_ar(weather, rng.draw_log_uniform(0.1, 0.5) * unit))
    is_white_noise = rng.draw_flag(0.15 if unit == 1 else 0) > 0
    weather = torch.where(is_white_noise, rng.draw_normal(length), weather)
    for cycle in (annual, seasonal):
        weather = weather + cycle * rng.draw_uniform(0, 2.5) * rng.draw_flag(0.6)
    drift = rng.draw_ar(length, 20 * unit, 400 * unit) * rng.draw_log_uniform(0.3, 5)
    weather = standardize_rows(weather + drift * rng.draw_flag(0.3))
    is_rectified = rng.draw_flag(0.2) > 0
    rectified = functional.softplus(2 * weather - rng.draw_uniform(0, 3))
    return normalize_scale(torch.where(is_rectified, rectified, weather))


def draw_lagged_exposure(
    rng: Sampler, weather: Tensor, unit: int, delay_probability: float
) -> Tensor:
    """Return `weather` partly smoothed, and sometimes delayed by 1 to 4 steps."""
    steps = rng.build_steps(weather.shape[1])
    kernel = torch.exp(-steps / (rng.draw_log_uniform(0.3, 2) * unit**0.7))
    inertia = rng.draw_uniform(0, 0.8) * rng.draw_flag(0.4)
    smoothed = convolve_rows(weather, kernel / kernel.sum(1, keepdim=True))
    exposure = (1 - inertia) * weather + inertia * smoothed
    delay = (rng.draw_integer(1, 5) * rng.draw_flag(delay_probability)).long()
    return exposure.gather(1, (steps.long() - delay).clamp_min(0))


def draw_response_curve(rng: Sampler, exposure: Tensor) -> Tensor:
    """Return a standardized response: linear, plus hinges like those of heating and cooling."""
    curve = rng.draw_normal() * exposure
    for direction in (1, -1):
        hinge = functional.softplus(3 * (direction * exposure - rng.draw_uniform(-0.3, 1.5))) / 3
        weight = 2 * rng.draw_normal() * rng.draw_flag(0.4)
        curve = curve + weight * hinge ** rng.draw_uniform(1, 1.7)
    return standardize_rows(curve, 1e-6)


def add_drivers(
    rng: Sampler, drivers: list[Driver], signal: Tensor, noise_size: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the covariates, and `signal` plus their effects.

    Some drivers have no effect, some correlate with the first, and unreported ones are NaN.
    """
    driver_count = (rng.draw_integer(1, COVARIATE_COUNT + 1) * rng.draw_flag(0.6)).long()
    first, covariates = drivers[0].covariate, []
    for index, (covariate, effect) in enumerate(drivers):
        exists = index < driver_count
        size = (noise_size * rng.draw_log_uniform(0.15, 9 / (1 + index) ** 0.8)).clamp(max=0.8)
        signal = signal + effect.clamp(-5, 5) * size * exists * rng.draw_flag(0.8)
        if index:
            shared = rng.draw_normal() * first / (first.std(1, keepdim=True) + 1e-3)
            correlated = normalize_scale(covariate, 1e-3) + shared
            covariate = torch.where(rng.draw_flag(0.15) > 0, correlated, covariate)
        covariates.append(torch.where(exists & (rng.draw_flag(0.87) > 0), covariate, torch.nan))
    return torch.stack(covariates, -1), signal
