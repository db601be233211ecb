"""Download, caching and inference of chronos-forecasting models. Only this module uses torch."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from selection.base.arrays import FloatArray
from selection.base.errors import InputError
from selection.base.extras import require_extra
from selection.base.side_effects import import_without_side_effects, suppress_warnings

EXTRA = ("pretrained", "chronos", "torch")
DOWNLOAD_PATTERNS = ["*.json", "*.safetensors"]  # Other weight formats can contain code.
DECILES = [level / 10 for level in range(1, 10)]
PIPELINE_CACHE_SIZE = 2  # Each model takes hundreds of megabytes.


def load_pipeline(model: str) -> Any:
    """Return the pipeline of `model`, a hub name or a directory, or raise `InputError`."""
    require_extra("A pretrained model", *EXTRA)
    with suppress_warnings(UserWarning):
        return _load_cached_pipeline(model)


def can_use_regressors(model: str) -> bool:
    chronos = import_without_side_effects("chronos")
    return not isinstance(
        load_pipeline(model), chronos.ChronosPipeline | chronos.ChronosBoltPipeline
    )


def predict_quantiles(
    model: str, inputs: Sequence[dict[str, Any]], horizon: int, allow_bfloat16: bool
) -> tuple[list[float], FloatArray]:
    """Return the model's probability levels and its quantiles (inputs, levels, horizon).

    With `allow_bfloat16`, a processor that supports bfloat16 multiplies in it, three times as fast.
    The rounding error, under 1% of the series' standard deviation, is acceptable in backtests.
    """
    pipeline, torch = load_pipeline(model), import_without_side_effects("torch")
    # Chronos 1 samples, so it has no levels.
    levels = list(getattr(pipeline, "quantiles", DECILES))
    if can_use_regressors(model):
        # With cross-learning, Chronos-3's default, a fold would read its actuals from later folds.
        pipeline_inputs, options = inputs, {"cross_learning": False}
    else:
        pipeline_inputs, options = [torch.tensor(item["target"]) for item in inputs], {}
    capabilities = torch.cpu.get_capabilities()
    use_bfloat16 = allow_bfloat16 and any(
        capabilities.get(name) for name in ("avx512_bf16", "amx_bf16")
    )
    precision = torch.autocast("cpu", torch.bfloat16, enabled=use_bfloat16)
    with suppress_warnings(UserWarning), torch.random.fork_rng(devices=[]), precision:
        torch.manual_seed(0)
        outputs = pipeline.predict_quantiles(pipeline_inputs, horizon, levels, **options)[0]
    return levels, np.array(
        [output.float().reshape(horizon, -1).numpy().T for output in outputs], float
    )


@lru_cache(PIPELINE_CACHE_SIZE)
def _load_cached_pipeline(model: str) -> Any:
    directory = Path(model) if Path(model).is_absolute() else _download_model(model)
    if not (directory / "config.json").is_file():
        raise InputError(
            f"model={model!r} is not a model directory: it has no config.json. "
            "Check the path or name."
        )
    torch = import_without_side_effects("torch")
    hub_logging = import_without_side_effects("transformers").utils.logging
    was_progress_enabled = hub_logging.is_progress_bar_enabled()
    hub_logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            return import_without_side_effects("chronos").BaseChronosPipeline.from_pretrained(
                str(directory), dtype=torch.float32, use_safetensors=True
            )
    except (OSError, ValueError) as error:
        raise InputError(
            f"model={model!r} is not a model of chronos-forecasting: {error}"
        ) from None
    finally:
        if was_progress_enabled:
            hub_logging.enable_progress_bar()


def _download_model(name: str) -> Path:
    """Return the directory of the hub model `name`. A cached model needs no network request."""
    hub = import_without_side_effects("huggingface_hub")
    try:
        cached_path = hub.try_to_load_from_cache(name, "model.safetensors")
        if isinstance(cached_path, str) and Path(cached_path).with_name("config.json").is_file():
            return Path(cached_path).parent
        cache_directory = hub.constants.HF_HUB_CACHE
        print(
            f"Downloading {name} from the Hugging Face hub to {cache_directory}.", file=sys.stderr
        )
        return Path(hub.snapshot_download(name, allow_patterns=DOWNLOAD_PATTERNS))
    except Exception as error:  # The hub client also raises its transport's errors.
        raise InputError(
            f"{name} is not a directory, and could not be downloaded from the Hugging Face hub "
            f"({str(error).strip().splitlines()[0]}). Check the name and the connection, or copy "
            "the model to a directory and pass its path."
        ) from error
