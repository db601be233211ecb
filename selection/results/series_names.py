"""The display names of a panel's series, for notes and reports."""

from collections.abc import Hashable, Sequence

from selection.data.series import WIDE_ID
from selection.results.run import Run

MAX_LISTED_NAMES = 3
MAX_CODE_LENGTH = 2  # Numeric ids, and ids up to this length, are prefixed with their column name.


def format_series_name(run: Run, key: Hashable) -> str:
    """Return the display name of the series `key`, such as "Store 20" or "North, Store 3"."""
    values = key if isinstance(run.id_name, tuple) and isinstance(key, tuple) else (key,)
    return ", ".join(map(_format_id_value, run.panel.id_names, values, strict=True))


def format_series_list(run: Run, keys: Sequence[Hashable]) -> str:
    """Return the number of `keys` and the first names, such as "2 series (North; South)"."""
    names = [format_series_name(run, key) for key in keys]
    return f"{len(keys):,} series ({format_name_list(names)})"


def format_labeled_id(column: str, value: Hashable) -> str:
    return f"{column[:1].upper()}{column[1:]} {value}"


def format_name_list(names: Sequence[str]) -> str:
    """Join the first MAX_LISTED_NAMES of `names` with semicolons, as names may contain commas."""
    suffix = f" and {len(names) - MAX_LISTED_NAMES:,} more" if len(names) > MAX_LISTED_NAMES else ""
    return "; ".join(names[:MAX_LISTED_NAMES]) + suffix


def _format_id_value(column: str, value: Hashable) -> str:
    text = str(value)
    is_code = text.isdigit() or (len(text) <= MAX_CODE_LENGTH and column != WIDE_ID)
    return format_labeled_id(column, text) if is_code else text
