"""The search space of pretrained networks, which forecast without further training."""

import os
from dataclasses import dataclass
from pathlib import Path

from search_spaces.errors import InputError
from search_spaces.settings import (
    OneOrMany,
    make_integer_validator,
    parse_choices,
    reject_unknown_settings,
    store_settings,
)

DEFAULT_MODEL = "amazon/chronos-2"
# Steps. Half as many took half the time, for 3% more loss on hourly data.
DEFAULT_CONTEXT = 2_048

KEYWORD_HINTS = {
    **dict.fromkeys(("name", "path", "model_path"), "Write model='amazon/chronos-bolt-tiny'."),
    **dict.fromkeys(("context_length", "lookback"), "Write context=512."),
}


@reject_unknown_settings(KEYWORD_HINTS)
@dataclass(frozen=True, init=False)
class Pretrained:
    """Pretrained models of the chronos-forecasting library. They need the extra "pretrained".

    Parameters
    ----------
    model : str, path or iterable of them, default "amazon/chronos-2"
        A name on the Hugging Face hub, which is downloaded at its first use, or a directory.
    context : int or iterable of int, default 2048
        The number of latest steps that the model reads, at most 16,384.

    Raises
    ------
    InputError
        If a setting is unknown or has an invalid value.

    Examples
    --------
    >>> from selection import Pretrained
    >>> Pretrained("amazon/chronos-bolt-tiny", context=[256, 512])
    Pretrained(model=('amazon/chronos-bolt-tiny',), context=(256, 512))
    """

    model: tuple[str, ...]
    context: tuple[int, ...]

    def __init__(
        self,
        model: OneOrMany[str | os.PathLike[str]] = DEFAULT_MODEL,
        *,
        context: OneOrMany[int] = DEFAULT_CONTEXT,
    ) -> None:
        store_settings(
            self,
            model=parse_choices("model", model, _validate_model),
            context=parse_choices("context", context, make_integer_validator(1, 16_384)),
        )


def _validate_model(name: str, value: object) -> str:
    """Return a hub name unchanged, or a directory as an absolute path.

    A relative path would be taken for a hub name when the run is loaded from another directory.
    """
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise InputError(
            f"{name} must be a name such as {DEFAULT_MODEL!r}, or a directory; got {value!r}."
        )
    path = Path(value)
    is_directory = (
        isinstance(value, os.PathLike) or str(value).startswith((".", "~")) or path.is_dir()
    )
    return str(path.expanduser().absolute()) if is_directory else str(value)
