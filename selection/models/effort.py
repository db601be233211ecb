"""Size of the statistical families' default search spaces, as a function of the series."""

from selection.models.family import SearchContext

# From this length on, the full grids take seconds and forecast no better than small ones.
MIN_LONG_SERIES_LENGTH = 500
# The cost of a likelihood also grows with the seasonal period, so a series with this period or more
# counts as long from MIN_LONG_SERIES_CYCLES cycles.
MIN_LONG_SEASON_LENGTH = 24
MIN_LONG_SERIES_CYCLES = 6
# Quarterly and monthly series keep the full grid: they are short, and users compare their orders.
CALENDAR_SEASONS = ((4,), (12,))
# The cost of estimating regression coefficients in each likelihood is quadratic in their number.
LOW_EFFORT_REGRESSOR_COUNT = 8


def is_long_series(context: SearchContext) -> bool:
    """Return whether the series of `context` gets the smaller default spaces."""
    if context.seasons in CALENDAR_SEASONS:
        return False
    m = context.seasons[0] if context.seasons else 1
    return context.series_length >= MIN_LONG_SERIES_LENGTH or (
        m >= MIN_LONG_SEASON_LENGTH and context.series_length >= MIN_LONG_SERIES_CYCLES * m
    )


def get_default_effort(context: SearchContext) -> str:
    """Return the `effort` setting of a default ARIMA grid."""
    return (
        "low"
        if is_long_series(context) or context.regressor_count >= LOW_EFFORT_REGRESSOR_COUNT
        else "medium"
    )
