"""How often the default forecast of a difficult simulated series is within its tolerance band.

    python benchmarks/kinds.py [--regression] [--scenarios a,b]

Each scenario of scenarios.py draws random lengths, levels and dates, and puts a band around the
true values. The defaults were tuned on seeds under 300. Each failure is printed, and the exit
status is then 1.
"""

import argparse
import sys

from forecast_bands import check_cases
from scenarios import SCENARIOS, simulate_case

SEEDS = range(300, 320)
# Cases that must always pass: two seeds of each scenario, and those that once exposed a bug.
REGRESSION_SEEDS = (0, 5)
REGRESSION_CASES = [
    ("decayed_campaign_effect", 213),  # The campaign is within the trees' lag features.
    ("christmas_week", 7),  # The 24th and the 25th fall in different weeks for the first time.
    ("christmas_week", 149),  # A substitute holiday falls in the following week.
    ("one_order_among_zeros", 177),  # The first training window is all zeros.
    ("partial_last_month", 55),  # The partial month is in the low season.
    ("running_total", 37),  # A year of growth resembles the rise to a yearly peak.
    ("running_total", 314),  # The steep first weeks include Easter.
    ("sparse_days", 208),  # Several orders share a day of the month by chance.
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regression", action="store_true", help="run the cases that must pass")
    parser.add_argument("--scenarios", type=lambda text: text.split(","), default=list(SCENARIOS))
    options = parser.parse_args()
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"unknown scenarios {sorted(unknown)}; choose from {list(SCENARIOS)}")
    seeds = REGRESSION_SEEDS if options.regression else SEEDS
    keys = [(name, seed) for name in options.scenarios for seed in seeds]
    if options.regression:
        keys += [(name, seed) for name, seed in REGRESSION_CASES if name in options.scenarios]
    return check_cases({f"{name}, seed {seed}": simulate_case(name, seed) for name, seed in keys})


if __name__ == "__main__":
    sys.exit(main())
