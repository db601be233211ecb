"""The daily cycle and the noise of hourly series."""

import torch
from sampler import Sampler, convolve_rows, filter_ar
from torch import Tensor


def draw_day_profiles(rng: Sampler, hour: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the cycles of working days and of rest days, and a smooth daytime indicator."""
    working = rng.draw_seasonal(hour, 24, (0.8, 2.8), 24 * 4)
    opening = torch.sigmoid((hour - rng.draw_uniform(5, 9)) / rng.draw_uniform(0.3, 1.5))
    closing = torch.sigmoid((rng.draw_uniform(17, 23) - hour) / rng.draw_uniform(0.3, 2))
    daytime = opening * closing
    working = working * rng.draw_uniform(0.2, 1)
    working = working + (daytime - 0.55) * rng.draw_uniform(0, 3) * rng.draw_flag(0.7)
    resting = working * rng.draw_uniform(0.3, 1.1)
    deviation = rng.draw_profile(24, 1.2, 2.8).gather(1, hour) * rng.draw_log_uniform(0.05, 1)
    has_rush_hours = rng.draw_flag(0.4)
    for earliest_hour in (6.5, 16.5):
        distance = hour - rng.draw_uniform(earliest_hour, earliest_hour + 3)
        peak = torch.exp(-((distance / rng.draw_uniform(0.8, 2.5)) ** 2))
        working = working + peak * has_rush_hours * rng.draw_uniform(0.2, 1.8)
    return working, resting + deviation, daytime


def modulate_cycle(rng: Sampler, cycle: Tensor, hour: Tensor, annual_wave: Tensor) -> Tensor:
    """Vary the shape of `cycle` over the year, and its amplitude from day to day."""
    deviation = annual_wave * rng.draw_profile(24, 1, 2.5).gather(1, hour)
    cycle = cycle + deviation * rng.draw_uniform(0, 0.4)
    return cycle * rng.draw_gain(hour.shape[1], 0.35, (12, 120))


def add_hourly_noise(rng: Sampler, noise: Tensor, cycle: Tensor) -> Tensor:
    """Add noise that is autocorrelated at lag 24, and make the variance depend on `cycle`."""
    by_hour = rng.draw_normal(noise.shape[1]).unflatten(1, (-1, 24)).transpose(1, 2)
    kernel = torch.exp(-rng.build_steps(by_hour.shape[2]) / rng.draw_log_uniform(0.5, 15))
    kernel = (kernel / kernel.norm(dim=1, keepdim=True)).repeat_interleave(24, 0)
    by_hour = convolve_rows(by_hour.flatten(0, 1), kernel).unflatten(0, (-1, 24))
    seasonal_noise = filter_ar(by_hour.transpose(1, 2).flatten(1), rng.draw_log_uniform(0.5, 5))
    noise = noise + seasonal_noise * rng.draw_log_uniform(0.15, 1) * rng.draw_flag(0.6)
    return noise * torch.exp(rng.draw_uniform(-0.3, 0.6) * rng.draw_flag(0.7) * cycle.clamp(-2, 2))
