"""Weekly, monthly and quarterly series, which have one annual season."""

import math

import torch
from covariates import add_drivers, draw_drivers
from level import draw_level
from observation import draw_observations
from sampler import Sampler
from torch import Tensor
from torch.nn import functional

# By period: the fraction of series that a trend dominates, and the fraction with a season.
PERSISTENCE = {52: 0.5, 12: 0.4, 4: 0.8}
SEASON_PROBABILITY = {52: 0.6, 12: 0.75, 4: 0.45}


def draw_low_frequency_series(
    rng: Sampler, period: int, phase: Tensor, relative_duration: Tensor
) -> tuple[Tensor, Tensor]:
    """Return values and covariates. Some series are proportional to `relative_duration`."""
    length = phase.shape[1]
    noise_size = rng.draw_log_uniform(0.008, 0.3)
    noise, trend = draw_level(rng, length, 1, PERSISTENCE[period])
    seasonal = rng.draw_seasonal(phase, period, (0, 2), period)
    spike = (phase == rng.draw_integer(0, period)) * rng.draw_normal() * 3 * rng.draw_flag(0.25)
    seasonal = seasonal + spike
    has_season = rng.draw_flag(SEASON_PROBABILITY[period])
    season_size = (noise_size * rng.draw_log_uniform(0.2, 8)).clamp(max=0.7)
    signal = seasonal * season_size * has_season + relative_duration.log() * rng.draw_flag(0.35)
    lagged_noise = functional.pad(noise, (period, 0))[:, :length]
    noise = noise + lagged_noise * rng.draw_uniform(0, 0.6) * rng.draw_flag(0.4) * has_season
    annual = torch.cos(2 * math.pi * (phase / period + rng.draw_uniform(0, 1)))
    drivers = draw_drivers(rng, 1, seasonal * has_season, annual, None)
    covariates, driven_signal = add_drivers(rng, drivers, signal, noise_size)
    has_drivers = rng.draw_flag(0.55) > 0
    signal = torch.where(has_drivers, driven_signal, signal)
    values = draw_observations(rng, signal, noise, trend, noise_size, 1)
    return values, torch.where(has_drivers[..., None], covariates, torch.nan)
