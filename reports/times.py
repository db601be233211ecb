"""Format timestamps from patterns such as "{month} {year}", as formatting.js does in the page."""

from collections.abc import Hashable

import pandas as pd

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def format_timestamp(pattern: str, time: Hashable) -> str:
    """Fill `pattern` with the local time of `time`. An integer step is returned as a string."""
    if not isinstance(time, pd.Timestamp):
        return str(time)
    return pattern.format(
        year=time.year,
        quarter=time.quarter,
        month=MONTHS[time.month - 1],
        day=time.day,
        clock=f"{time.hour:02}:{time.minute:02}",
        second=f"{time.second:02}",
        fraction=f"{time.microsecond:06}",
    )
