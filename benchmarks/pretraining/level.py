"""The stochastic level of a series: stationary noise and a trend, in units of the noise.

`unit` is the number of steps per day, or 1 for daily and slower series.
"""

import torch
from sampler import Sampler, convolve_rows, filter_ar, normalize_scale
from torch import Tensor


def draw_level(rng: Sampler, length: int, unit: int, persistence: float) -> tuple[Tensor, Tensor]:
    """Return (noise, trend). The trend dominates in a fraction `persistence` of the series."""
    sigma = rng.draw_uniform(0, 0.6) * rng.draw_flag(0.6)
    volatility = torch.exp(sigma * rng.draw_ar(length, 2 * unit, 100 * unit))
    is_persistent = rng.draw_flag(persistence)
    noise = draw_short_term_noise(rng, volatility, unit, is_persistent)
    noise = noise + draw_medium_term_noise(rng, volatility, unit)
    trend = add_level_shifts(rng, draw_random_walk(rng, volatility, unit, is_persistent), unit)
    return noise, trend - trend[:, -length // 3 :].mean(1, keepdim=True)


def draw_short_term_noise(
    rng: Sampler, volatility: Tensor, unit: int, is_persistent: Tensor
) -> Tensor:
    """Return white noise plus an AR process with a timescale of a few steps."""
    white_range = (0.3, 1) if unit == 1 else (0.04, 0.8)
    white = rng.draw_innovations(volatility) * rng.draw_log_uniform(*white_range)
    white = white * (1 - is_persistent * rng.draw_uniform(0.3, 1.2).clamp(max=1))
    innovations = rng.draw_innovations(volatility)
    correlated = filter_ar(innovations, rng.draw_log_uniform(0.5 * unit**0.5, 4 * unit**0.7))
    if unit > 1:
        correlated = normalize_scale(filter_ar(correlated, rng.draw_log_uniform(0.2, 2)))
    correlated = correlated * rng.draw_log_uniform(0.2, 1.2)
    return white + correlated * rng.draw_flag(0.75 if unit == 1 else 0.92)


def draw_medium_term_noise(rng: Sampler, volatility: Tensor, unit: int) -> Tensor:
    """Return a slow AR(1) process plus, rarely, a damped cycle unrelated to the calendar."""
    noise = filter_ar(rng.draw_innovations(volatility), rng.draw_log_uniform(2 * unit, 60 * unit))
    noise = noise * rng.draw_log_uniform(0.1, 1.5) * rng.draw_flag(0.7)
    period = rng.draw_log_uniform(4, 120) * unit**0.5
    innovations = rng.draw_innovations(volatility)
    cycle = filter_ar(innovations, period * rng.draw_log_uniform(0.3, 20), period)
    return noise + cycle * rng.draw_log_uniform(0.5, 5) * rng.draw_flag(0.06)


def draw_random_walk(rng: Sampler, volatility: Tensor, unit: int, is_persistent: Tensor) -> Tensor:
    """Return a random walk with an autocorrelated slope and a slowly varying drift."""
    length = volatility.shape[1]
    large_scale = rng.draw_log_uniform(0.3, 1.2)
    small_scale = rng.draw_log_uniform(0.015, 0.4) * rng.draw_flag(0.7)
    scale = torch.where(is_persistent > 0, large_scale, small_scale) / unit**0.5
    innovations = rng.draw_innovations(volatility)
    slope = rng.draw_ar(length, 1.5 * unit, 60 * unit) * rng.draw_log_uniform(0.05, 0.8)
    slope = innovations + slope * rng.draw_flag(0.45) / unit**0.5
    drift_range = (0.05, 1.5) if length < 200 else (0.01, 0.4)
    drift = rng.draw_log_uniform(*drift_range) * rng.draw_sign(0.72)
    drift = drift * rng.draw_flag(0.65) / unit**0.5
    drift = drift * (1 + rng.draw_uniform(0, 1) * rng.draw_ar(length, length / 8, length))
    return (scale * (slope + drift)).cumsum(1)


def add_level_shifts(rng: Sampler, trend: Tensor, unit: int) -> Tensor:
    """Add decaying jumps and, rarely, one large permanent shift."""
    length = trend.shape[1]
    steps = rng.build_steps(length)
    jumps = rng.draw_flag(rng.draw_log_uniform(0.5, 8) / length, length) * rng.draw_normal(length)
    jumps = jumps * rng.draw_log_uniform(1, 8) * rng.draw_flag(0.3)
    trend = trend + convolve_rows(jumps, torch.exp(-steps / (rng.draw_log_uniform(5, 3000) * unit)))
    shift = (steps >= rng.draw_uniform(0.4, 0.92) * length) * rng.draw_normal()
    return trend + shift * rng.draw_log_uniform(4, 25) * rng.draw_flag(0.07)
