"""How the network divides a series of each frequency into tokens."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """The token sizes of one frequency. Each layout has its own input and output weights."""

    name: str
    patch_size: int  # steps per token
    context_tokens: int  # maximum number of history tokens
    forecast_tokens: int  # maximum number of forecast tokens seen in training
    long_season: int  # length of the longest season, in steps


HOURLY = Layout("hourly", 24, 88, 32, 168)
DAILY = Layout("daily", 7, 115, 53, 365)
WEEKLY = Layout("weekly", 4, 66, 14, 52)
MONTHLY = Layout("monthly", 3, 52, 12, 12)
QUARTERLY = Layout("quarterly", 1, 52, 12, 4)  # also for yearly series
LAYOUTS = {layout.name: layout for layout in (HOURLY, DAILY, WEEKLY, MONTHLY, QUARTERLY)}
