"""Simulators of difficult series, each with a tolerance band for its forecast."""

import holidays
import numpy as np
import pandas as pd
from dateutil.easter import easter
from forecast_bands import Case
from scenario_components import (
    add_noise,
    build_bounded_case,
    build_relative_case,
    draw_daily_pattern,
    draw_level,
    draw_monthly_pattern,
    draw_times,
    draw_weeks,
)

SCENARIOS = {}  # Simulators by name, filled by `register_scenario`.


def register_scenario(simulate):
    """Add `simulate`, a function from a random generator to a `Case`, to `SCENARIOS`."""
    SCENARIOS[simulate.__name__.removeprefix("simulate_")] = simulate
    return simulate


def simulate_case(name, seed):
    """Return the case of scenario `name` for `seed`. The name's length is part of the seed."""
    return SCENARIOS[name](np.random.default_rng([seed, len(name)]))


@register_scenario
def simulate_lockdown_last_year(rng):
    times, truth = draw_monthly_pattern(rng, 48, 96)
    y, end = add_noise(rng, truth), len(truth) - 12 - rng.integers(6, 11)
    y[end - 4 : end] *= [0.6, rng.uniform(0.1, 0.3), 0.3, 0.7]
    return build_relative_case(times, y, truth, 12, 0.2)


@register_scenario
def simulate_long_collapse_and_rebound(rng):
    times, truth = draw_monthly_pattern(rng, 96, 132)
    y, end = add_noise(rng, truth), len(truth) - 12 - rng.integers(18, 24)
    y[end - 6 : end] *= np.linspace(0.2, 0.9, 6)
    y[end - 30 : end - 6] *= np.linspace(0.02, 0.1, 24)
    return build_relative_case(times, y, truth, 12, 0.22)


@register_scenario
def simulate_partial_last_month(rng):
    times, truth = draw_monthly_pattern(rng, 36, 84)
    y = add_noise(rng, truth)
    y[-13] *= rng.uniform(0.1, 0.4)
    return build_relative_case(times, y, truth, 12, 0.2)


@register_scenario
def simulate_partial_last_week(rng):
    times = draw_times(rng, "W-SUN", 60, 160, 8)
    truth = draw_level(rng) * (1 + 0.002 * np.arange(len(times)))
    y = add_noise(rng, truth)
    y[-9] *= rng.integers(1, 4) / 7
    return build_relative_case(times, y, truth, 8, 0.2)


@register_scenario
def simulate_bulk_order_last_year(rng):
    times, truth = draw_monthly_pattern(rng, 40, 84)
    y = add_noise(rng, truth)
    y[-12 - rng.integers(2, 12)] *= rng.uniform(3, 10)
    return build_relative_case(times, y, truth, 12, 0.25)


@register_scenario
def simulate_decayed_campaign_effect(rng):
    times, truth = draw_daily_pattern(rng, 150, 500, 28)
    y, start = add_noise(rng, truth), len(truth) - 28 - rng.integers(15, 22)
    y[start:] *= 1 + rng.uniform(4, 10) * 0.55 ** np.arange(len(y) - start)
    return build_relative_case(times, y, truth, 28, 0.25)


@register_scenario
def simulate_closed_on_one_weekday(rng):
    times, truth = draw_daily_pattern(rng, 120, 600, 28)
    truth = truth * (times.day_of_week != rng.integers(7))
    return build_relative_case(
        times, add_noise(rng, truth, 0.1), truth, 28, 0.2, 0.04 * truth.mean()
    )


@register_scenario
def simulate_business_days(rng):
    times = draw_times(rng, "B", 100, 500, 15)
    truth = draw_level(rng) * np.array([1.6, 1.1, 0.95, 0.85, 0.5])[times.day_of_week]
    return build_relative_case(times, add_noise(rng, truth, 0.05), truth, 15, 0.2)


@register_scenario
def simulate_tiny_sundays(rng):
    times, truth = draw_daily_pattern(rng, 150, 500, 21)
    truth = np.where(times.day_of_week == 6, 5, 1_000 * truth / truth.mean())
    return build_relative_case(times, rng.poisson(add_noise(rng, truth, 0.12)), truth, 21, 0.25, 40)


@register_scenario
def simulate_opening_hours_only(rng):
    start = pd.Timestamp("2024-04-01 07:00") + pd.Timedelta(days=int(rng.integers(300)))
    times = pd.date_range(start, periods=24 * rng.integers(12, 45) + 10, freq="h")
    is_open = (times.hour >= 7) & (times.hour < 17)
    truth = (
        draw_level(rng) * is_open * (1 + 1.7 * np.exp(-(((times.hour.to_numpy() - 12) / 2) ** 2)))
    )
    y = np.where(is_open, add_noise(rng, truth, 0.08), np.nan)
    return build_relative_case(times, y, truth, 24, 0.25, 0.1 * truth.max())


@register_scenario
def simulate_month_end_spike(rng):
    times, truth = draw_daily_pattern(rng, 400, 1_100, 60)
    truth = truth * np.where(times.is_month_end, 3, 1)
    return build_relative_case(times, add_noise(rng, truth, 0.07), truth, 60, 0.3)


@register_scenario
def simulate_chinese_new_year(rng):
    times = draw_times(rng, "MS", 96, 144, 12)
    calendar = holidays.country_holidays("CN", years=range(2012, 2032), language="en_US")
    new_year_days = pd.Series(
        calendar.get_named("Chinese New Year (Spring Festival)", lookup="exact")
    )
    new_year_days = pd.to_datetime(new_year_days).groupby(lambda row: new_year_days[row].year).min()
    is_holiday_month = times.to_period("M").isin(new_year_days.dt.to_period("M"))
    truth = (
        draw_level(rng) * (1 + 0.002 * np.arange(len(times))) * np.where(is_holiday_month, 0.6, 1)
    )
    return build_relative_case(times, add_noise(rng, truth, 0.02), truth, 12, 0.2, holidays="CN")


@register_scenario
def simulate_easter_week(rng):
    times = draw_weeks(rng, 2, 13)
    truth = draw_level(rng) * np.where([time.date() == easter(time.year) for time in times], 2, 1)
    return build_relative_case(times, add_noise(rng, truth), truth, 13, 0.27, holidays="DE")


@register_scenario
def simulate_christmas_week(rng):
    times = draw_weeks(rng, 11, 12)
    is_christmas_week = (times.month == 12) & (times.day >= 24) & (times.day <= 30)
    truth = draw_level(rng) * np.select(
        [is_christmas_week, np.roll(is_christmas_week, -1)], [2.5, 1.4], 1
    )
    return build_relative_case(times, add_noise(rng, truth, 0.03), truth, 12, 0.32, holidays="US")


@register_scenario
def simulate_share_near_100(rng):
    times = draw_times(rng, "MS", 36, 72, 18)
    n = len(times) - 18
    truth = 100 / (1 + np.exp(1.3 - 4.9 * np.arange(len(times)) / n))
    y = 100 / (1 + (100 / truth - 1) * rng.lognormal(0, 0.07, len(times)))
    return build_bounded_case(times, y, 18, 92, 100, bounds=(0, 100))


@register_scenario
def simulate_running_total(rng):
    times, increments = draw_daily_pattern(rng, 120, 500, 28)
    y = add_noise(rng, increments, 0.3).cumsum()
    future = increments[-28:].cumsum()
    half_width = 0.35 * future + increments.mean()
    return Case(
        pd.Series(y, times)[:-28],
        y[-29] + (future - half_width).clip(0),
        y[-29] + future + half_width,
    )


@register_scenario
def simulate_running_total_that_levelled_off(rng):
    times = draw_times(rng, "D", 100, 250, 30)
    t = np.arange(len(times)) / (len(times) - 30)
    y = rng.poisson(rng.uniform(100, 900) * np.exp(-(((t - 0.35) / 0.17) ** 2)) + 0.3).cumsum()
    return build_bounded_case(times, y, 30, y[-31], 1.015 * y[-31])


@register_scenario
def simulate_phase_out(rng):
    times = draw_times(rng, "MS", 30, 60, 12)
    n, initial_level = len(times) - 12, draw_level(rng)
    y = add_noise(rng, initial_level * (1 - np.arange(len(times)) / (n + 1)))
    return build_bounded_case(times, y, 12, 0, 0.11 * initial_level)


@register_scenario
def simulate_discontinued(rng):
    times, truth = draw_monthly_pattern(rng, 48, 96)
    y, end = add_noise(rng, truth, 0.06), len(truth) - 12 - rng.integers(8, 12)
    y[end - 4 : end] *= [0.75, 0.5, 0.25, 0.1]
    y[end:] = 0
    return build_bounded_case(times, y, 12, 0, 0.08 * truth.mean())


@register_scenario
def simulate_launch_then_plateau(rng):
    parts = np.zeros(rng.integers(10, 30)), [0.1, 0.3, 0.55, 0.85], np.ones(rng.integers(20, 25))
    truth = draw_level(rng) * np.concatenate(parts)
    times = pd.date_range("2021-03-01", periods=len(truth), freq="MS")
    return build_bounded_case(
        times, add_noise(rng, truth, 0.05), 12, 0.75 * truth[-1], 1.35 * truth[-1]
    )


@register_scenario
def simulate_launch_before_holiday(rng):
    year = int(rng.integers(2015, 2025))
    holiday_pairs = [easter(year), easter(year + 1)], [f"{year}-12-25", f"{year + 1}-12-25"]
    first_day, second_day = pd.to_datetime(holiday_pairs[rng.integers(2)])
    lead_in = pd.Timedelta(days=int(rng.integers(20)))
    times = pd.date_range(first_day - lead_in, second_day + pd.Timedelta(weeks=2))
    ramp_remainder = (1 - np.arange(len(times)) / rng.uniform(15, 45)).clip(0) ** 2
    weekly_pattern = rng.uniform(0.8, 1.2, 7)[times.day_of_week]
    truth = draw_level(rng) * weekly_pattern * (1 + rng.choice([-0.9, 3]) * ramp_remainder)
    return build_relative_case(times, add_noise(rng, truth, 0.03), truth, 28, 0.12)


@register_scenario
def simulate_stock_out_that_ended(rng):
    times, truth = draw_daily_pattern(rng, 150, 500, 28)
    y, end = add_noise(rng, truth, 0.12), len(truth) - 28 - rng.integers(7, 12)
    y[end - rng.integers(14, 25) : end] = 0
    return build_relative_case(times, y, truth, 28, 0.3)


@register_scenario
def simulate_lumpy_with_filler(rng):
    times = draw_times(rng, "MS", 48, 96, 12)
    y = np.where(
        rng.random(len(times)) < 0.22,
        add_noise(rng, np.full(len(times), draw_level(rng)), 0.4),
        5e-4,
    )
    return build_bounded_case(times, y, 12, 0.2 * y[:-12].mean(), 3 * y[:-12].mean())


@register_scenario
def simulate_erratic_two_years(rng):
    times = draw_times(rng, "MS", 24, 28, 12)
    y = draw_level(rng) * rng.gamma(1.1, 1, len(times))
    y[rng.integers(20)] /= 100
    return build_bounded_case(times, y, 12, 0, 0.75 * y[:-12].max())


@register_scenario
def simulate_negative_ledger(rng):
    times = draw_times(rng, "MS", 36, 60, 12)
    truth = -draw_level(rng) * np.where(times.month == 12, 1.002, 1)
    return build_relative_case(times, truth, truth, 12, 0.0004)


@register_scenario
def simulate_cycle_off_the_calendar(rng):
    period = rng.choice([17, 19, 23, 25, 26, 33])
    times = draw_times(rng, "D", 8 * period, 12 * period, period)
    phase = (np.arange(len(times)) + rng.integers(period)) % period
    truth = draw_level(rng) * ((np.abs(phase - period / 2) - 2) / 4).clip(0, 1)
    return build_relative_case(
        times, add_noise(rng, truth, 0.05), truth, period, 0, 0.3 * truth.max()
    )


@register_scenario
def simulate_clocks_change(rng):
    clock_changes = [("Europe/London", "2024-03-31"), ("America/New_York", "2023-11-05")]
    zone, day = clock_changes[rng.integers(2)]
    end = pd.Timestamp(day, tz=zone) + pd.Timedelta(hours=47)
    times = pd.date_range(end=end, periods=24 * rng.integers(20, 60), freq="h")
    truth = draw_level(rng) * np.where((times.hour >= 8) & (times.hour < 18), 5, 1)
    return build_relative_case(times, add_noise(rng, truth), truth, 48, 0.3)


@register_scenario
def simulate_twice_a_month(rng):
    times = draw_times(rng, "SME", 40, 100, 6)
    truth = draw_level(rng) * np.where(times.day == 15, 1, 1.35)
    return build_relative_case(times, add_noise(rng, truth, 0.02), truth, 6, 0.1)


@register_scenario
def simulate_same_sale_each_year(rng):
    end = pd.Timestamp(int(rng.integers(2018, 2026)), 12, 28)
    times = pd.date_range(end=end, periods=rng.integers(800, 1_200))
    first_day = rng.integers(3, 18)
    is_sale = (times.month == 12) & (times.day >= first_day) & (times.day < first_day + 5)
    truth = draw_level(rng) * rng.uniform(0.8, 1.2, 7)[times.day_of_week] * np.where(is_sale, 3, 1)
    return build_relative_case(times, add_noise(rng, truth, 0.05), truth, 28, 0.4)


@register_scenario
def simulate_sparse_days(rng):
    times, rate = draw_times(rng, "D", 200, 500, 14), rng.uniform(0.15, 0.35)
    y = (rng.random(len(times)) < rate) * rng.integers(1, 4, len(times))
    return build_bounded_case(times, y, 14, 0.5 * 2 * rate, 2.5 * 2 * rate)


@register_scenario
def simulate_exact_line(rng):
    times = draw_times(rng, "YS", 12, 60, 8)
    truth = draw_level(rng) * (1 + rng.uniform(-0.01, 0.05) * np.arange(len(times)))
    return build_relative_case(times, truth, truth, 8, 0.001)


@register_scenario
def simulate_exact_week(rng):
    times, truth = draw_daily_pattern(rng, 28, 120, 14)
    return build_relative_case(times, truth, truth, 14, 0.002)


@register_scenario
def simulate_one_order_among_zeros(rng):
    times = draw_times(rng, "D", 60, 200, 14)
    y = np.zeros(len(times))
    y[rng.integers(len(times) - 28)] = size = draw_level(rng)
    return build_bounded_case(times, y, 14, 0, 0.1 * size)


@register_scenario
def simulate_very_short(rng):
    times = draw_times(rng, "MS", 4, 10, 2)
    y = add_noise(rng, np.full(len(times), draw_level(rng)), 0.15)
    value_range = np.ptp(y[:-2])
    return build_bounded_case(
        times, y, 2, y[:-2].min() - 1.5 * value_range, y[:-2].max() + 1.5 * value_range
    )


@register_scenario
def simulate_trend_in_any_units(rng):
    times = draw_times(rng, "YS", 40, 80, 15)
    step = 10 ** rng.uniform(-10, 11) * rng.choice([-1, 1])
    truth = step * (20 + np.arange(len(times)))
    y = truth + 0.5 * step * rng.normal(size=len(times))
    return build_relative_case(times, y, truth, 15, 0, abs(step) * (2.5 + 0.65 * np.arange(15)))


@register_scenario
def simulate_noise_on_a_large_offset(rng):
    times = draw_times(rng, "YS", 40, 120, 8)
    truth = np.full(len(times), 10 ** rng.uniform(6, 10))
    return build_relative_case(times, truth + rng.normal(size=len(times)), truth, 8, 0, 5)


@register_scenario
def simulate_scattered_gaps(rng):
    times, truth = draw_monthly_pattern(rng, 60, 120)
    y = add_noise(rng, truth, 0.03)
    y[1:-13][rng.random(len(y) - 14) < 0.15] = np.nan
    return build_relative_case(times, y, truth, 12, 0.17)


@register_scenario
def simulate_outage_just_before_the_end(rng):
    times, truth = draw_daily_pattern(rng, 110, 300, 14)
    y, end = add_noise(rng, truth, 0.03), len(truth) - 14 - rng.integers(2, 7)
    y[end - rng.integers(20, 40) : end] = np.nan
    return build_relative_case(times, y, truth, 14, 0.15)


@register_scenario
def simulate_constant_then_varying(rng):
    times = draw_times(rng, "YS", 50, 90, 6)
    truth = np.full(len(times), draw_level(rng))
    y = np.where(np.arange(len(times)) < rng.integers(25, 42), truth, add_noise(rng, truth, 0.1))
    return build_relative_case(times, y, truth, 6, 0.36)


@register_scenario
def simulate_level_shift(rng):
    times = draw_times(rng, "MS", 50, 100, 10)
    is_shifted = np.arange(len(times)) >= len(times) - 10 - rng.integers(10, 25)
    truth = draw_level(rng) * np.where(is_shifted, rng.choice([0.6, 1.6]), 1)
    return build_relative_case(times, add_noise(rng, truth, 0.03), truth, 10, 0.18)


@register_scenario
def simulate_outlier_near_series_end(rng):
    times, truth = draw_monthly_pattern(rng, 48, 96, 6)
    y = add_noise(rng, truth, 0.03)
    y[-7 - rng.integers(3)] *= 10
    return build_relative_case(times, y, truth, 6, 0.2)


@register_scenario
def simulate_exponential_growth(rng):
    times = draw_times(rng, "YS", 40, 80, 10)
    rate = rng.uniform(0.04, 0.08)
    truth = draw_level(rng) * (1 + rate) ** np.arange(len(times))
    y = pd.Series(add_noise(rng, truth, 0.015), times)[:-10]
    return Case(y, truth[-11] * (0.93 + rate * np.arange(10) / 4), 1.15 * truth[-10:])


@register_scenario
def simulate_yearly_wave_in_weeks(rng):
    times = draw_times(rng, "W-SUN", 115, 160, 26)
    wave = 1 + 0.33 * np.sin(2 * np.pi * np.arange(len(times)) / 52.18 + rng.uniform(0, 7))
    truth = draw_level(rng) * wave
    return build_relative_case(
        times, add_noise(rng, truth, 0.02), truth, 26, 0, 0.24 * truth.mean()
    )
