"""The observation model, which turns latent components into the values that a user records."""

import torch
from sampler import Sampler, convolve_rows
from torch import Tensor


def draw_observations(
    rng: Sampler, signal: Tensor, noise: Tensor, trend: Tensor, noise_size: Tensor, unit: int
) -> Tensor:
    """Return observed values. `noise` and `trend` are in units of `noise_size`."""
    length = signal.shape[1]
    trend = trend * noise_size
    # The shrinkage bounds the trend's standard deviation, so that the link does not saturate.
    shrinkage = 1 / (1 + (trend.std(1, keepdim=True) / rng.draw_uniform(0.5, 1.2)) ** 2).sqrt()
    noise_size = noise_size * shrinkage
    outliers = 3 * torch.tanh(draw_outliers(rng, length, unit) * noise_size / 3)
    latent = (trend + signal) * shrinkage + noise * noise_size + outliers + draw_shocks(rng, length)
    values = mix_counts(rng, apply_life_cycle(rng, apply_link(rng, latent), unit))
    is_cumulative = rng.draw_flag(0.008) > 0
    return torch.where(is_cumulative, values.cumsum(1) / 100, values)


def draw_outliers(rng: Sampler, length: int, unit: int) -> Tensor:
    """Return sparse spikes with a skewed sign and a short exponential decay."""
    is_outlier = rng.draw_flag(rng.draw_log_uniform(0.002, 0.04) / unit**0.5, length)
    spikes = is_outlier * (rng.draw_normal(length) + 1.5 * rng.draw_normal())
    spikes = spikes * rng.draw_log_uniform(1.5, 6)
    kernel = torch.exp(-rng.build_steps(length) / rng.draw_log_uniform(0.1, 1.5 * unit**0.5))
    return convolve_rows(spikes, kernel) * rng.draw_flag(0.45)


def draw_shocks(rng: Sampler, length: int) -> Tensor:
    """Return rare temporary level shifts, most of them negative."""
    duration = rng.draw_log_uniform(2, length / 12)
    is_active = rng.draw_runs(length, rng.draw_uniform(0.3, 2) / length, duration)
    return is_active * rng.draw_sign(0.3) * rng.draw_uniform(0.2, 1.5) * rng.draw_flag(0.07)


def apply_link(rng: Sampler, latent: Tensor) -> Tensor:
    """Apply an exponential, quadratic, linear or heavy-tailed (sinh) inverse link."""
    link = rng.draw_uniform(0, 1)
    values = torch.where(link < 0.8, (1 + latent / 2).clamp_min(0) ** 2, 1 + latent)
    values = torch.where(link < 0.6, latent.clamp(-8, 6).exp(), values)
    signed = values - rng.draw_flag(0.5) * rng.draw_uniform(0, 1.5)
    values = torch.where(link < 0.91, values.clamp_min(0), signed)
    scale = latent.std(1, keepdim=True)
    scores = (latent - latent.median(1, keepdim=True).values) / (scale + 1e-6)
    heavy_tailed = 1 + scale * torch.sinh((scores * rng.draw_uniform(0.4, 0.9)).clamp(-4, 5))
    return torch.where(rng.draw_flag(0.08) > 0, heavy_tailed, values)


def apply_life_cycle(rng: Sampler, values: Tensor, unit: int) -> Tensor:
    """Apply a launch ramp, a discontinuation or outages to a few of the series."""
    length = values.shape[1]
    steps = rng.build_steps(length)
    age = (steps - rng.draw_uniform(0.3, 0.95) * length).clamp_min(0)
    ramp = 1 - torch.exp(-age / (rng.draw_log_uniform(0.3, 20) * unit))
    values = values * torch.where(rng.draw_flag(0.04) > 0, ramp, 1.0)
    is_discontinued = rng.draw_flag(0.012) > 0
    is_active = steps < rng.draw_uniform(0.6, 1) * length
    values = values * torch.where(is_discontinued, is_active.float(), 1.0)
    outage_rate = rng.draw_uniform(0.5, 6) / length
    outages = rng.draw_runs(length, outage_rate, rng.draw_log_uniform(1, length / 25))
    return values * (1 - outages * rng.draw_flag(0.06))


def mix_counts(rng: Sampler, values: Tensor) -> Tensor:
    """Replace some rows by negative binomial counts, a few with log-normal multipliers."""
    length = values.shape[1]
    rate = values.clamp_min(0) * rng.draw_log_uniform(0.08, 200)
    concentration = rng.draw_log_uniform(0.4, 200).expand_as(rate)
    counts = torch.poisson(rate * torch._standard_gamma(concentration) / concentration)
    log_sizes = rng.draw_normal(length) * rng.draw_uniform(0.2, 0.9) * rng.draw_flag(0.15)
    is_count = rng.draw_flag(0.24 if length > 100 else 0.06) > 0
    return torch.where(is_count, counts * torch.exp(log_sizes), values)
