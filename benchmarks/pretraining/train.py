"""Train the zero-shot network on simulated series for a fixed time. It needs a CUDA GPU.

    python benchmarks/pretraining/train.py START.npz OUTPUT.npz --seconds 480 [--schedule 0 0.5]

`--schedule` is this run's part of the learning-rate schedule, from 0 to 1, so that training can be
split over several runs. An exponential moving average is written beside OUTPUT.npz.
"""

import argparse
import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from simulator import Simulator
from torch import Tensor
from torch.nn import functional

from selection.models.zero_shot.backend import NumpyBackend
from selection.models.zero_shot.layers import Layers
from selection.models.zero_shot.layouts import LAYOUTS, Layout
from selection.models.zero_shot.network import QUANTILE_LEVELS, compute_quantiles

BATCH_SIZES = {"hourly": 192, "daily": 384, "weekly": 512, "monthly": 768, "quarterly": 768}
# (layout, forecast tokens): its number of batches in each cycle.
TASK_COUNTS = {
    ("daily", 13): 6,
    ("hourly", 8): 6,
    ("weekly", 14): 4,
    ("monthly", 12): 3,
    ("quarterly", 12): 1,
    ("daily", 53): 1,
    ("hourly", 32): 1,
}
BATCHES_PER_SIMULATION = 24
WARMUP_STEPS = 150
DECAY_FRACTION = 0.7  # of the schedule, over which the learning rate falls linearly


class TorchBackend(NumpyBackend):
    """The network's operations in torch, with matrix products in `dtype`."""

    xp = torch

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype

    def apply_linear(self, inputs: Tensor, weight: Tensor) -> Tensor:
        return functional.linear(inputs.to(self.dtype), weight.to(self.dtype)).float()

    def apply_relu(self, inputs: Tensor) -> Tensor:
        return inputs.relu()

    def apply_squared_relu(self, inputs: Tensor) -> Tensor:
        return inputs.relu().square()

    def apply_asinh(self, inputs: Tensor) -> Tensor:
        return inputs.asinh()

    def apply_softmax(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)

    def apply_attention(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        arguments = [tensor.to(self.dtype) for tensor in (query, key, value, bias)]
        return functional.scaled_dot_product_attention(*arguments).float()

    def invert_matrices(self, matrices: Tensor) -> Tensor:
        return torch.linalg.inv_ex(matrices)[0]  # Unlike inv, it does not wait for the GPU.


class Muon:
    """The Muon optimizer (Jordan et al. 2024), batched over the matrices of each shape."""

    def __init__(self, matrices: list[Tensor]) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        self.groups = list(by_shape.values())
        self.momenta = [torch.zeros_like(torch.stack(group).detach()) for group in self.groups]

    @torch.no_grad()
    def apply_step(self, learning_rate: float) -> None:
        """Update each matrix by its momentum, orthogonalized by five Newton-Schulz iterations."""
        for matrices, momentum in zip(self.groups, self.momenta, strict=True):
            gradient = torch.stack([matrix.grad for matrix in matrices]).nan_to_num(0, 0, 0)
            update = gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95).bfloat16()
            is_tall = update.shape[1] > update.shape[2]
            update = update.mT if is_tall else update
            update = update / (update.norm(dim=(1, 2), keepdim=True) + 1e-7)
            for _ in range(5):
                gram = update @ update.mT
                update = 3.4445 * update + (-4.7750 * gram + 2.0315 * gram @ gram) @ update
            update = (update.mT if is_tall else update).float() * 0.2 * max(update.shape[1:]) ** 0.5
            torch._foreach_mul_(matrices, 1 - 0.1 * learning_rate)
            torch._foreach_add_(matrices, list(update.contiguous()), alpha=-learning_rate)


def compute_loss(layers: Layers, layout: Layout, levels: Tensor, *batch: Tensor) -> Tensor:
    """Return the pinball loss after an asinh around the median, which bounds outliers' effect."""
    *inputs, future = batch
    quantiles, scaler = compute_quantiles(layers, layout, layout.context_tokens, *inputs)
    actuals = scaler.to_linear(future.nan_to_num()[..., None])
    median = quantiles[..., len(levels) // 2, None].detach()
    errors = 4 * (torch.asinh((actuals - median) / 4) - torch.asinh((quantiles - median) / 4))
    losses = 2 * torch.maximum(levels * errors, (levels - 1) * errors).mean(-1)
    tokens = torch.arange(losses.shape[1], device=losses.device) // layout.patch_size
    has_history = scaler.mask.sum((1, 2)) >= 3
    weights = future.isfinite() * has_history[:, None] / (1 + tokens) ** 0.7
    return (losses * weights).sum() / weights.sum()


def generate_batches(layout_name: str, forecast_tokens: int) -> Iterator[tuple[Tensor, ...]]:
    """Yield (target, covariates, calendar, future) for one task, without end."""
    simulator, batch_size = Simulator("cuda"), BATCH_SIZES[layout_name]
    while True:
        series_count = batch_size * BATCHES_PER_SIMULATION
        tensors = simulator.simulate(layout_name, forecast_tokens, series_count)
        yield from zip(*(tensor.contiguous().split(batch_size) for tensor in tensors), strict=True)


def build_task_cycle() -> list[tuple[str, int]]:
    """Return the tasks of one cycle, with the batches of each spread evenly through it."""
    positions = [
        ((index + 0.5) / count, task)
        for task, count in TASK_COUNTS.items()
        for index in range(count)
    ]
    return [task for _, task in sorted(positions)]


def load_layers(path: Path) -> Layers:
    """Return the weights at `path` as trainable tensors on the GPU."""
    with np.load(path) as stored:
        weights = {
            name: torch.tensor(values, dtype=torch.float32, device="cuda", requires_grad=True)
            for name, values in stored.items()
        }
    return Layers(weights, TorchBackend(torch.bfloat16))


def save_weights(weights: dict[str, Tensor], path: Path) -> None:
    """Write `weights` to `path` as float16."""
    np.savez(path, **{name: tensor.detach().half().cpu() for name, tensor in weights.items()})


def train_network(layers: Layers, options: argparse.Namespace) -> None:
    """Train `layers` for `options.seconds`, and write the weights every minute and at the end."""
    weights, task_cycle = dict(layers.weights), build_task_cycle()
    parameters = list(weights.values())
    levels = torch.tensor(QUANTILE_LEVELS, device="cuda")
    average = {name: tensor.detach().clone() for name, tensor in weights.items()}
    muon = Muon([tensor for name, tensor in weights.items() if name.startswith("blocks")])
    others = [tensor for name, tensor in weights.items() if not name.startswith("blocks")]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    batches = {task: generate_batches(*task) for task in TASK_COUNTS}
    loss_function = torch.compile(compute_loss, dynamic=False, disable=options.eager)
    losses, start_time, minutes_logged = defaultdict(list), time.monotonic(), 0
    for step, task in enumerate(itertools.cycle(task_cycle), start=1):
        seconds = time.monotonic() - start_time
        progress = np.interp(seconds, (0, options.seconds), options.schedule)
        decay = (1 - progress) / DECAY_FRACTION + 0.01
        learning_rate = float(options.learning_rate * min(step / WARMUP_STEPS, decay, 1))
        loss = loss_function(layers, LAYOUTS[task[0]], levels, *next(batches[task]))
        for parameter in parameters:
            parameter.grad = None
        loss.backward()
        # AdamW skips a step whose gradient is not finite, with no wait for the GPU.
        adam.found_inf = (~torch.nn.utils.clip_grad_norm_(parameters, 1.0).isfinite()).float()
        adam.param_groups[0]["lr"] = 0.6 * learning_rate
        adam.step()
        muon.apply_step(learning_rate)
        losses[task].append(loss.detach())
        if step % len(task_cycle) == 0:
            with torch.no_grad():
                torch._foreach_lerp_(list(average.values()), parameters, 0.04)
        if seconds >= options.seconds or seconds // 60 > minutes_logged:
            save_weights(weights, options.output)
            save_weights(average, options.output.with_suffix(".average.npz"))
            means = [torch.stack(losses[key]).nanmean().item() for key in sorted(losses)]
            print(f"step {step}, {seconds:.0f} s, losses {np.round(means, 3)}", flush=True)
            losses, minutes_logged = defaultdict(list), seconds // 60
        if seconds >= options.seconds:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seconds", type=float, default=480)
    parser.add_argument("--schedule", type=float, nargs=2, default=(0, 1))
    parser.add_argument("--learning-rate", type=float, default=2.5e-3)
    parser.add_argument("--eager", action="store_true", help="do not use torch.compile")
    options = parser.parse_args()
    torch.set_float32_matmul_precision("high")
    train_network(load_layers(options.start), options)


if __name__ == "__main__":
    main()
