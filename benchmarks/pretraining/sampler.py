"""Random parameters and stochastic processes for a batch of series.

Parameters have shape (series_count, count), and processes (series_count, length). A product with
`draw_flag(p)` enables a component in a fraction p of the series.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Sampler:
    """Draws from torch's global generator, so the order of the calls determines the output."""

    series_count: int
    device: str

    def draw_uniform(self, low: float, high: float, count: int = 1) -> Tensor:
        return torch.empty(self.series_count, count, device=self.device).uniform_(low, high)

    def draw_log_uniform(self, low: float, high: float) -> Tensor:
        return self.draw_uniform(math.log(low), math.log(high)).exp()

    def draw_normal(self, count: int = 1) -> Tensor:
        return torch.randn(self.series_count, count, device=self.device)

    def draw_flag(self, probability: float | Tensor, count: int = 1) -> Tensor:
        return (self.draw_uniform(0, 1, count) < probability).float()

    def draw_integer(self, low: int, high: int) -> Tensor:
        return torch.randint(low, high, (self.series_count, 1), device=self.device)

    def draw_sign(self, positive_probability: float = 0.5) -> Tensor:
        return 2 * self.draw_flag(positive_probability) - 1

    def build_steps(self, length: int) -> Tensor:
        return torch.arange(length, device=self.device, dtype=torch.float32)

    def draw_ar(self, length: int, min_timescale: float, max_timescale: float) -> Tensor:
        """Return an AR(1) process with unit variance and a log-uniform timescale in steps."""
        innovations = self.draw_normal(length)
        return filter_ar(innovations, self.draw_log_uniform(min_timescale, max_timescale))

    def draw_gain(self, length: int, max_sigma: float, timescales: tuple[float, float]) -> Tensor:
        """Return a log-normal AR(1) multiplier around 1."""
        return torch.exp(self.draw_uniform(0, max_sigma) * self.draw_ar(length, *timescales))

    def draw_innovations(self, volatility: Tensor) -> Tensor:
        """Return heavy-tailed noise scaled by the process `volatility`."""
        length = volatility.shape[1]
        tail = self.draw_uniform(0, 0.7) * self.draw_flag(0.7)
        noise = self.draw_normal(length)
        return noise * torch.exp(tail * self.draw_normal(length) - tail**2) * volatility

    def draw_runs(self, length: int, rate: Tensor, duration: Tensor) -> Tensor:
        """Return runs of ones that start with probability `rate` and last about `duration`."""
        steps = self.build_steps(length)
        sigma = self.draw_uniform(0, 0.7) * self.draw_flag(0.7)
        lengths = (duration * torch.exp(sigma * self.draw_normal(length))).round().clamp_min(1)
        ends = (self.draw_flag(rate, length) * (steps + lengths)).cummax(1).values
        return (ends > steps).float()

    def draw_profile(self, period: int, min_smoothness: float, max_smoothness: float) -> Tensor:
        """Return a standardized periodic shape whose harmonic k decays as k ** -smoothness."""
        harmonics = self.build_steps(period // 2 + 1)
        smoothness = self.draw_uniform(min_smoothness, max_smoothness)
        amplitude = harmonics.clamp_min(1) ** -smoothness * (harmonics > 0)
        spectrum = torch.complex(self.draw_normal(len(harmonics)), self.draw_normal(len(harmonics)))
        profile = normalize_scale(torch.fft.irfft(spectrum * amplitude, period))
        skew = self.draw_normal() * 0.5 * self.draw_flag(0.5) + 1e-3
        return standardize_rows(torch.expm1(skew * profile) / skew)

    def draw_seasonal(
        self, phase: Tensor, period: int, smoothness: tuple[float, float], timescale: float
    ) -> Tensor:
        """Return a seasonal component whose shape and amplitude drift over `timescale` or more."""
        length, timescales = phase.shape[1], (timescale, 60 * timescale)
        seasonal = self.draw_profile(period, *smoothness).gather(1, phase)
        drift = self.draw_log_uniform(0.03, 0.5) * self.draw_flag(0.7)
        for _ in range(2):
            weight = drift * self.draw_ar(length, *timescales)
            seasonal = seasonal + weight * self.draw_profile(period, *smoothness).gather(1, phase)
        sigma = self.draw_uniform(0, 0.3) * self.draw_flag(0.6)
        return seasonal * torch.exp(sigma * self.draw_ar(length, *timescales))


def convolve_rows(values: Tensor, kernel: Tensor) -> Tensor:
    """Return the causal convolution of each row of `values` with that of `kernel`."""
    size = 2 ** math.ceil(math.log2(2 * values.shape[1]))
    spectrum = torch.fft.rfft(values, size) * torch.fft.rfft(kernel, size)
    return torch.fft.irfft(spectrum, size)[:, : values.shape[1]]


def filter_ar(innovations: Tensor, timescale: Tensor, period: Tensor | None = None) -> Tensor:
    """Return an AR(1), or a damped cycle of `period`, with the variance of `innovations`."""
    steps = torch.arange(innovations.shape[1], device=innovations.device, dtype=torch.float32)
    kernel = torch.exp(-steps / timescale)
    if period is not None:
        kernel = kernel * torch.sin(2 * math.pi * (steps + 1) / period)
    return convolve_rows(innovations, kernel / kernel.norm(dim=1, keepdim=True))


def normalize_scale(values: Tensor, epsilon: float = 0) -> Tensor:
    """Divide each row by its standard deviation plus `epsilon`."""
    return values / (values.std(1, keepdim=True) + epsilon)


def standardize_rows(values: Tensor, epsilon: float = 0) -> Tensor:
    """Center each row, and divide it by its standard deviation plus `epsilon`."""
    return (values - values.mean(1, keepdim=True)) / (values.std(1, keepdim=True) + epsilon)
