"""The settings that define the lag features of `Recurrent`, `KerasModel` and `Regression`."""

from search_spaces.settings import (
    make_enum_validator,
    make_integer_validator,
    parse_axis,
    parse_choices,
    parse_optional_choices,
)

MAX_LOOKBACK = 1_024  # Steps.

LAG_KEYWORD_HINTS = {
    **dict.fromkeys(("lags", "look_back", "window", "n_steps", "timesteps"), "Write lookback=24."),
    "log": "Write transform='log'.",
    "diff": "Write d=1 for differences and D=1 for seasonal differences.",
    **dict.fromkeys(("horizon", "seed"), "Pass it to search."),
}


def parse_lag_settings(
    lookback: object, transform: object, d: object, D: object, is_tuned: bool = False
) -> dict[str, object]:
    """Return the validated choices of each setting, by name.

    If `is_tuned`, `lookback` may be a range.
    """
    parse_lookback = parse_axis if is_tuned else parse_choices
    return {
        "lookback": None
        if lookback is None
        else parse_lookback("lookback", lookback, make_integer_validator(1, MAX_LOOKBACK)),
        "transform": parse_choices(
            "transform", transform, make_enum_validator(None, "auto", "log", "boxcox")
        ),
        "d": parse_choices("d", d, make_integer_validator(0, 1)),
        "D": parse_optional_choices("D", D, make_integer_validator(0, 1)),
    }
