"""Parse times from text, numbers or several component columns."""

import calendar
import re
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta, timezone

import numpy as np
import pandas as pd

from selection.base.errors import InputError
from selection.base.formatting import format_option, format_time, quote_value
from selection.data.options import ReadOptions, SavedSchema
from selection.data.parsing.cells import (
    SAMPLE_SIZE,
    TEXT_DTYPE,
    TIME_OF_DAY,
    CellType,
    ParsedColumn,
    build_parsing_notes,
    cast_with_arrow,
    classify_column,
    get_interval_start,
    get_time_component,
    infer_time_component,
    to_text,
)
from selection.data.parsing.dates import (
    extract_start_year,
    infer_fiscal_start,
    parse_dates,
    resolve_two_digit_years,
)
from selection.data.parsing.numbers import parse_numbers
from selection.data.parsing.weeks import label_retail_periods

_TIME_EXPECTATION = (
    f"a time like the others. Correct it, or give the format with {format_option('date_format')}."
)
_TIMESTAMP = re.compile(
    rf"(?P<day>.*?)(?:(?:,?\s+|t)(?P<clock>{TIME_OF_DAY})\s?"
    r"(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?"
)
_EXCEL_SERIAL_RANGE = (10_000, 80_000)  # The years 1927 to 2119. Smaller numbers are step numbers.
_MAX_UTC_OFFSET_HOURS = 13  # New Zealand's daylight saving time.
_MIN_UNIX_TIME_BY_UNIT = {"s": 1e8, "ms": 1e11, "us": 1e14, "ns": 1e17}  # All in 1973.


def parse_times(columns: list[pd.Series], options: ReadOptions) -> ParsedColumn:
    """Parse `columns` as a DatetimeIndex, or as an integer Index if they hold step numbers."""
    saved_schema = options.saved_schema
    date_format = options.date_format or saved_schema.reading.get("date_format")
    times = _restore_local_dates(_parse_columns(columns, date_format, saved_schema), saved_schema)
    if date_format and not options.date_format and times.invalid_count:
        with suppress(InputError):  # Replace the saved format if inference parses more cells.
            inferred = _parse_columns(columns, None, saved_schema)
            times = min(times, inferred, key=lambda parsed: parsed.invalid_count)
    return label_retail_periods(times, options)


def parse_times_like(columns: list[pd.Series], grid: pd.Index, options: ReadOptions) -> pd.Index:
    """Parse the times of a table that accompanies a series: dates or step numbers, as in `grid`."""
    has_dates = isinstance(grid, pd.DatetimeIndex)
    time_columns = columns if has_dates else [column.rename("step") for column in columns]
    times = parse_times(time_columns, options).select_rows()
    if has_dates != isinstance(times, pd.DatetimeIndex):
        name = quote_value(columns[0].name)
        raise InputError(f"Column {name} must hold times like the data's: {format_time(grid[-1])}.")
    return times


def _restore_local_dates(parsed: ParsedColumn, saved_schema: SavedSchema) -> ParsedColumn:
    """Convert UTC times of a local midnight, which daylight saving moves by an hour, to dates."""
    if str(getattr(parsed.values, "tz", None)) != "UTC" or parsed.invalid_count:
        return parsed
    times = parsed.values.tz_localize(None)
    shift_hours = saved_schema.reading.get("utc_shift_hours")
    if shift_hours is None and not saved_schema.expected_times:
        hours = np.unique((times - times.normalize()) / pd.Timedelta(hours=1))
        if len(hours) == 2 and np.ptp(hours) in (1, 23):
            # Weekday-only times are closing times, and a shift would move Friday to Saturday.
            is_weekdays = times.day_of_week.max() == 4 and times.day_of_week.nunique() == 5
            shift_hours = 0 if is_weekdays else _MAX_UTC_OFFSET_HOURS
            dates = (times + pd.Timedelta(hours=shift_hours)).normalize()
            shift_hours = shift_hours if dates.nunique() == times.nunique() else None
    if shift_hours is None:
        return parsed
    dates = (times + pd.Timedelta(hours=shift_hours)).normalize()
    note = "read UTC times with daylight saving as local dates"
    local_dates = _build_time_column(dates, parsed.cells, note)
    return replace(local_dates, reading={**parsed.reading, "utc_shift_hours": shift_hours})


def _parse_columns(
    columns: list[pd.Series], date_format: str | None, saved_schema: SavedSchema
) -> ParsedColumn:
    if len(columns) > 1:
        return _parse_components(columns, date_format, saved_schema)
    column = columns[0]
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column), column.index, name=column.name)
    if isinstance(column.dtype, pd.PeriodDtype):
        starts = _build_time_column(pd.DatetimeIndex(column.dt.to_timestamp()), column)
        period = column.dtype.freq.freqstr.split("-")[0]
        label = {"week_label": "start"} if period.endswith(("W", "D")) else {}
        return replace(starts, reading={"period": period, **label})
    if column.dtype.kind == "M":
        return _build_time_column(pd.DatetimeIndex(column), column)
    if date_format is not None:
        return _parse_with_format(column, date_format)
    if classify_column(column) == CellType.NUMBER:
        return _parse_numeric_times(column, saved_schema)
    text = column if column.dtype == TEXT_DTYPE else to_text(column)
    return _parse_text_times(text, column, saved_schema)


def _build_time_column(times: pd.Index, cells: pd.Series, *notes: str) -> ParsedColumn:
    if isinstance(times, pd.DatetimeIndex) and _has_rounding_error(times):
        rounded = times.tz_convert("UTC") if times.tz else times
        times = rounded.round("min").tz_convert(times.tz) if times.tz else rounded.round("min")
        notes = (*notes, "rounded times that drift by fractions of a second")
    column_notes = build_parsing_notes(cells.name, notes)
    return ParsedColumn(times, cells, np.asarray(times.isna()), _TIME_EXPECTATION, column_notes)


def _has_rounding_error(times: pd.DatetimeIndex) -> bool:
    """Return whether `times` are slightly off whole minutes, as from the formula =A2+1/24."""
    ticks_per_second = np.timedelta64(1, "s") // np.timedelta64(1, times.unit)
    ticks = times.dropna().asi8
    if not (ticks % ticks_per_second).any() or 0 < np.ptp(ticks) < ticks_per_second:
        return False
    half_minute = 30 * ticks_per_second
    errors = (ticks + half_minute) % (2 * half_minute) - half_minute
    return bool((abs(errors) < ticks_per_second / 2).all())


def _parse_with_format(column: pd.Series, date_format: str) -> ParsedColumn:
    text = to_text(column)
    if "%y" in date_format:  # strptime requires two digits.
        text = text.str.replace(r"\b(\d)\b", r"0\1", regex=True)
    has_zone = "%z" in date_format.lower()
    try:
        times = pd.DatetimeIndex(
            pd.to_datetime(text, format=date_format, errors="coerce", utc=has_zone)
        )
    except (ValueError, re.error) as error:
        raise InputError(
            f"{format_option('date_format')} is not a strptime format: {error}"
        ) from None
    times = resolve_two_digit_years(times) if "%y" in date_format else times
    parsed = _build_time_column(times, column)
    return replace(parsed, expectation=f"in the {format_option('date_format')} {date_format!r}.")


def _parse_numeric_times(column: pd.Series, saved_schema: SavedSchema) -> ParsedColumn:
    """Parse years, compact dates, Excel serial dates, Unix times or step numbers, by magnitude."""
    mark = "," if column.dtype.kind == "O" and to_text(column).str.contains(",").any() else "."
    values = parse_numbers(column, None, ReadOptions(decimal=mark, missing_codes=())).values
    finite_values = values[np.isfinite(values)]
    if not finite_values.size:
        return _build_time_column(pd.DatetimeIndex([pd.NaT] * len(column)), column)
    median, is_integer = np.median(finite_values), not (finite_values % 1).any()
    component = get_time_component(column.name)
    if component != "step" and finite_values.min() >= 1000:  # Smaller numbers are step numbers.
        if median < 2200 and not is_integer:
            return _parse_decimal_years(values, column)
        is_subyear = component in ("day", "week", "month", "hour", "minute")
        is_years = 1600 <= median < 2200 and not is_subyear
        is_compact_date = any(1700 <= median / scale < 2200 for scale in (1e2, 1e4, 1e6, 1e8, 1e10))
        if is_integer and (is_years or (is_compact_date and _has_month_digits(finite_values))):
            digits = np.where(abs(values) < 2**53, values, np.nan)
            text = pd.Series(digits, column.index).astype("Int64").astype(TEXT_DTYPE).fillna("")
            return _parse_text_times(_expand_compact_dates(text), column, saved_schema)
        if _EXCEL_SERIAL_RANGE[0] <= median < _EXCEL_SERIAL_RANGE[1]:
            seconds = np.round(np.where(abs(values) < 1e5, values, np.nan) * 86_400)
            times = pd.Timestamp("1899-12-30") + pd.to_timedelta(seconds, unit="s")
            note = "read numbers as Excel dates, counted from 1900"
            return _build_time_column(times, column, note)
        for unit, minimum in _MIN_UNIX_TIME_BY_UNIT.items():
            if minimum <= median < 50 * minimum:
                timestamps = np.where(abs(values) < 90 * minimum, values, np.nan)
                times = pd.to_datetime(timestamps, unit=unit).round("us")
                note = f"read numbers as Unix time in {unit}, in UTC"
                return _build_time_column(times, column, note)
    is_step_number = (abs(values) < 2**53) & (values == np.round(values))
    step_numbers = pd.Index(np.where(is_step_number, values, 0).astype(int))
    return ParsedColumn(step_numbers, column, ~is_step_number, _TIME_EXPECTATION)


def _has_month_digits(numbers: np.ndarray) -> bool:
    """Return whether `numbers` are compact dates like 2024013112, and not Unix times."""
    if not 1e9 <= numbers[0] < 1e10 and not 1e12 <= numbers[0] < 1e13:
        return True
    return bool(np.isin(numbers // 1e4 % 100, range(1, 13)).all() and (numbers % 100 <= 24).all())


def _expand_compact_dates(digits: pd.Series) -> pd.Series:
    for pattern, replacement in (
        (r"^(\d{4})(\d\d)$", r"\1-\2"),
        (r"^(\d{10})$", r"\1 00"),
        (r"^(\d{8})(\d\d) ?(\d\d)$", r"\1 \2:\3"),
        (r"^(\d{8})(\d\d)(\d\d)(\d\d)$", r"\1 \2:\3:\4"),
    ):
        digits = digits.str.replace(pattern, replacement, regex=True)
    return digits


def _parse_decimal_years(values: np.ndarray, column: pd.Series) -> ParsedColumn:
    """Parse year.month (2024.03 is March) or fractional years as in R (2024.25 is April)."""
    years, fraction = np.divmod(np.where((values > 1700) & (values < 2200), values, np.nan), 1)
    is_year_dot_month = np.nanmax(fraction, initial=0) < 0.125 and not (fraction == 0).any()
    months = fraction * 100 if is_year_dot_month else fraction * 12 + 1
    if np.nanmedian(abs(months - months.round())) > 0.35:  # Mid-month values.
        months = np.floor(months)
    months = np.where(abs(months - months.round()) < 0.07, months.round(), np.nan)
    times = pd.to_datetime({"year": years, "month": months, "day": 1}, errors="coerce")
    return _build_time_column(pd.DatetimeIndex(times), column, "read numbers as years and months")


def _parse_text_times(text: pd.Series, cells: pd.Series, saved_schema: SavedSchema) -> ParsedColumn:
    if (iso_times := cast_with_arrow(text, CellType.DATE)) is not None:
        return _build_time_column(pd.DatetimeIndex(iso_times), cells)
    # Dates, times of day and zones repeat, so each unique one is parsed once.
    codes, unique_texts = pd.factorize(to_text(text).str.lower())
    timestamps = [" ".join(timestamp.split()) for timestamp in unique_texts.tolist()]
    intervals = [cell for cell in timestamps[:SAMPLE_SIZE] if get_interval_start(cell) != cell]
    starts = map(get_interval_start, timestamps) if intervals else timestamps
    matches = map(_TIMESTAMP.fullmatch, starts)
    fields = pd.DataFrame([match.groups("") for match in matches if match], dtype=object)
    date_codes, date_texts = pd.factorize(fields[0])
    times_of_day = _parse_times_of_day(fields[1])

    def add_time_of_day(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
        return dates[date_codes] + times_of_day

    dates, notes, reading = parse_dates(list(date_texts), cells, saved_schema, add_time_of_day)
    times = add_time_of_day(dates)
    if intervals:
        notes.append(f"took the start of intervals like {quote_value(intervals[0])}")
        reading["week_label"] = "start"
    if (fields[2] != "").any():
        times, zone_notes = _apply_utc_offsets(times, fields[2])
        notes += zone_notes
    return replace(_build_time_column(times[codes], cells, *notes), reading=reading)


def _parse_times_of_day(texts: pd.Series) -> pd.TimedeltaIndex:
    def parse_seconds(text: str) -> float:
        hour, minute, second = [*map(float, re.findall(r"[\d.]+", text)), 0, 0, 0][:3]
        if text.endswith("m"):
            hour = hour % 12 + 12 * text.endswith("pm") if hour <= 12 else np.nan
        total = hour * 3600 + minute * 60 + second
        return total if total <= 86_400 and minute < 60 and second < 60 else np.nan

    codes, unique_texts = pd.factorize(texts)
    return pd.to_timedelta(list(map(parse_seconds, unique_texts)), unit="s").round("us")[codes]


def _apply_utc_offsets(
    local_times: pd.DatetimeIndex, zones: pd.Series
) -> tuple[pd.DatetimeIndex, list[str]]:
    """Return `local_times` localized by their UTC offsets, `zones`, and notes."""

    def parse_minutes(zone: str) -> float:
        digits = re.sub(r"\D", "", zone).ljust(4, "0")
        minutes = int(digits[:2]) * 60 + int(digits[2:])
        return np.nan if not zone or minutes >= 24 * 60 else -minutes if zone[0] == "-" else minutes

    offsets = zones.map({zone: parse_minutes(zone) for zone in zones.unique()}).to_numpy(float)
    if (offsets == offsets[0]).all():
        return local_times.tz_localize(timezone(timedelta(minutes=offsets[0]))), []
    if local_times.is_unique and (local_times - local_times.normalize()).nunique() == 1:
        return local_times, ["kept the local dates and dropped the changing UTC offsets"]
    utc_times = (local_times - pd.to_timedelta(offsets, unit="min")).tz_localize("UTC")
    return utc_times, ["the UTC offset changes, so times are given in UTC"]


def _parse_components(
    columns: list[pd.Series], date_format: str | None, saved_schema: SavedSchema
) -> ParsedColumn:
    """Parse a date or year column and finer components, identified by name or else by order."""
    texts = [to_text(column).str.replace(r"^(\d+)\.0$", r"\1", regex=True) for column in columns]
    name = " + ".join(str(column.name) for column in columns)
    cells = _join_texts(texts).rename(name)
    if date_format is not None:
        return _parse_with_format(cells, date_format)
    if infer_time_component(columns[1]) in ("quarter", "month"):
        texts[0] = extract_start_year(texts[0])
    has_date_column = texts[0].str.len().max() > 4
    order = ["date"] if has_date_column else ["year", "month", "day"]
    order += ["hour", "minute", "second"]
    roles = [infer_time_component(column) for column in columns]
    if has_date_column or not all(role not in (None, "date", "step") for role in roles):
        roles = [
            role if role in ("quarter", "week") else positional_role
            for role, positional_role in zip(roles, order, strict=False)
        ]
    components = dict(zip(roles, texts, strict=False))
    if len(components) < len(columns) or not (has_date_column or "year" in components):
        raise InputError(
            f"{format_option('time')} takes a date or a year, then finer parts in order; got "
            f"{quote_value(name)}."
        )
    for period, letter in (("quarter", "q"), ("week", "w")):
        if period in components:
            components[period] = letter + components[period].str.replace(r"\D", "", regex=True)
    date_keys = ("year", "quarter", "month", "week", "day")
    fields = [components[key] for key in date_keys if key in components]
    dates = (
        _parse_columns(columns[:1], None, saved_schema)
        if has_date_column
        else _parse_text_times(_join_texts(fields), cells, saved_schema)
    )
    if not isinstance(dates.values, pd.DatetimeIndex):
        raise InputError(
            f"{quote_value(columns[0].name)} holds no dates for {format_option('time')} to add to."
        )
    if list(components) == ["year", "month"]:
        return _apply_fiscal_year(
            dates, saved_schema.reading.get("fiscal_start") or infer_fiscal_start(dates.values)
        )
    return _add_time_components(dates, components, cells) if "hour" in components else dates


def _add_time_components(
    dates: ParsedColumn, components: dict[str | None, pd.Series], cells: pd.Series
) -> ParsedColumn:
    """Add the hour, minute and second `components` to `dates`. Invalid ones give NaT."""
    # Keep the start of an interval such as 9-10.
    time_of_day = components["hour"].str.lower().str.replace(" ?[-–] ?[0-9].*", "", regex=True)
    for component in (components.get("minute", "0"), components.get("second", "0")):
        is_complete = time_of_day.str.contains(":.*:|m$")
        time_of_day = time_of_day.where(is_complete, time_of_day + ":" + component)
    time_of_day = time_of_day.where(time_of_day.str.fullmatch(r"\d+(?::[\d.]+)+(?: ?[ap]m)?"), "99")
    return replace(
        _build_time_column(dates.values + _parse_times_of_day(time_of_day), cells),
        notes=dates.notes,
        reading=dates.reading,
    )


def _apply_fiscal_year(months: ParsedColumn, start_month: int) -> ParsedColumn:
    """Move the `months` before `start_month` to the calendar year after their label."""
    if start_month == 1:
        return months
    times = months.values.where(
        months.values.month >= start_month, months.values + pd.DateOffset(years=1)
    )
    message = (
        f"years start in {calendar.month_name[start_month]}, and each "
        "label was taken for the calendar year in which it starts"
    )
    reading = {**months.reading, "fiscal_start": start_month}
    notes = (*months.notes, *build_parsing_notes(months.cells.name, [message]))
    return replace(months, values=times, notes=notes, reading=reading)


def _join_texts(texts: list[pd.Series]) -> pd.Series:
    return texts[0] if len(texts) == 1 else texts[0] + " " + _join_texts(texts[1:])
