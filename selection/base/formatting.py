"""Format values, lists and option names for notes and error messages."""

import re
from collections.abc import Callable, Iterable
from typing import Any

# Unicode's category Cc, the line and paragraph separators, and the bidirectional overrides.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    """Return `text` as one line that cannot rewrite a terminal's screen or forge a log record."""
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


def format_option(name: str) -> str:
    """Return the option `name` as a keyword and as a flag, such as "n_jobs= (--n-jobs)"."""
    return f"{name}= (--{name.replace('_', '-')})"


def quote_value(value: Any) -> str:
    """Return `value` quoted, truncated to 90 characters, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 90 else text[:87] + "...")


def format_list(
    values: Iterable[Any], max_count: int = 15, formatter: Callable[[Any], str] = quote_value
) -> str:
    """Join the first `max_count` of `values` with commas, and append how many were omitted."""
    items = list(values)
    suffix = f" and {len(items) - max_count:,} more" if len(items) > max_count else ""
    return ", ".join(map(formatter, items[:max_count])) + suffix


def pluralize(count: int, noun: str) -> str:
    """Return `count` and `noun`, such as "1 fold" or "1,200 folds"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_time(time: Any) -> str:
    """Return `time` as text, without the time of day if that is midnight."""
    return str(time).removesuffix(" 00:00:00")
