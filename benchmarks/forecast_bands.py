"""Whether the default forecasts of fixed, difficult series are within their tolerance bands.

    python benchmarks/forecast_bands.py [NAME ...]

The series are synthetic. `hard_cases.json` reproduces bug reports against other libraries, and
`business_cases.json` has events such as lockdowns and stock-outs. Each failure is printed, and
the exit status is then 1.
"""

import argparse
import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from selection import search

CASE_FILES = ("hard_cases.json", "business_cases.json")


@dataclass
class Case:
    """A series, the acceptable range of each forecast step, and keyword arguments of `search`."""

    y: pd.Series | np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    options: dict = field(default_factory=dict)
    rationale: str = ""


def describe_failure(case: Case) -> str | None:
    """Return how the default forecast of `case` misses its band, or None if it does not."""
    table = search(case.y, len(case.lower), n_jobs=1, **case.options).forecast()
    if not np.isfinite(table).all(axis=None):
        return "the forecast or an interval is not finite."
    is_outside = ~table["forecast"].between(case.lower, case.upper).to_numpy()
    if not is_outside.any():
        return None
    index = is_outside.argmax()
    return (
        f"{is_outside.sum()} of {len(table)} steps are outside the band. Step {index + 1} is "
        f"{table['forecast'].iloc[index]:.6g}, expected {case.lower[index]:.6g} to "
        f"{case.upper[index]:.6g}. {case.rationale}"
    )


def check_cases(cases: dict[str, Case]) -> int:
    """Print each failure among `cases` by name, and return the exit status: 1 if there is any."""
    results = joblib.Parallel(2)(joblib.delayed(describe_failure)(case) for case in cases.values())
    failures = {name: reason for name, reason in zip(cases, results, strict=True) if reason}
    for name, reason in failures.items():
        print(f"{name}: {reason}")
    print(f"{len(cases) - len(failures)} of {len(cases)} forecasts are within their band.")
    return int(bool(failures))


def parse_case(record: dict) -> Case:
    """Return the case of a JSON record, which has either dates and options or a season length."""
    y = np.array(record["values"], float)
    lower, upper = (np.full(record["horizon"], record[key], float) for key in ("lower", "upper"))
    if "start" not in record:
        return Case(y, lower, upper, {"season_length": record["season_length"]}, record["why"])
    times = pd.date_range(record["start"], periods=len(y), freq=record["freq"], tz=record.get("tz"))
    return Case(pd.Series(y, times), lower, upper, record["options"], record["why"])


def load_cases() -> dict[str, Case]:
    """Return the cases of CASE_FILES by name."""
    return {
        record["name"]: parse_case(record)
        for file_name in CASE_FILES
        for record in json.loads(Path(__file__).with_name(file_name).read_text())
    }


def main() -> int:
    cases = load_cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(cases), metavar="NAME")
    return check_cases({name: cases[name] for name in parser.parse_args().names or cases})


if __name__ == "__main__":
    sys.exit(main())
