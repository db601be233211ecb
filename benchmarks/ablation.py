"""Turn off each rule of the default search in turn, and print how the tuning errors change.

    python benchmarks/ablation.py [--series N] [--rules a,b] [--directory DIRECTORY --earlier N]
    python benchmarks/ablation.py --cases

The errors are the MASE on N tuning series from each group of M3 and Tourism and, on the tasks in
DIRECTORY at earlier cutoffs, the quantile loss and the recommended row's backtest error. Each is
printed over its value with all rules on. A rule that changes none by 0.3% should be deleted, unless
a case needs it. --cases prints, for each detector, a case of forecast_bands.py or kinds.py that
misses its band without it.
"""

import argparse
import pkgutil
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from field import add_task_options, generate_cases, load_tasks
from forecast_bands import describe_failure, load_cases
from harness import FREQUENCIES, load_competition_series, pin_cores
from scenarios import SCENARIOS, simulate_case

from selection import search
from selection.ensemble.weights import compute_ensemble_weights
from selection.preprocessing.level_shifts import NO_LEVEL_SHIFTS, LevelShifts


def mask_nothing(y, *arguments):
    return np.zeros(len(y), bool)


def list_attributes(function_name, *module_names):
    return [f"selection.preprocessing.{name}.{function_name}" for name in module_names]


# For each rule of preprocessing: its detector's import locations, and one that detects nothing.
DETECTORS = {
    "outliers": (list_attributes("detect_outliers", "windows"), mask_nothing),
    "recent outliers": (list_attributes("detect_outliers", "cleaning"), mask_nothing),
    "extreme values": (list_attributes("detect_extreme_values", "cleaning"), mask_nothing),
    "outages": (list_attributes("mask_ended_outage", "windows", "cleaning"), mask_nothing),
    "launch": (list_attributes("compute_launch_length", "windows", "cleaning"), lambda *_: 0),
    "level shifts": (
        list_attributes("detect_level_shifts", "windows", "cleaning"),
        lambda *_: NO_LEVEL_SHIFTS,
    ),
    "lags": (list_attributes("_select_lags", "lags"), lambda *_: ()),
}


def patch_candidates(change_candidates):
    """Return a patch that applies `change_candidates` before the weights are computed."""
    return mock.patch(
        "selection.pipeline.recommendation.compute_ensemble_weights",
        lambda candidates: compute_ensemble_weights(change_candidates(candidates)),
    )


def remove_family(family, candidates):
    is_kept = np.array([[row.candidate.family != family] for row in candidates.rows])
    return replace(candidates, prior_weights=candidates.prior_weights * is_kept)


ENSEMBLE_FAMILIES = [
    "zero_shot",
    "boosting",
    "dynamic_regression",
    "analogues",
    "sarima",
    "stl",
    "ets",
    "theta",
]
# For each rule of the combination, a patch that turns it off.
ENSEMBLE_PATCHES = {
    "backtest evidence": patch_candidates(lambda c: replace(c, losses=np.ones_like(c.losses))),
    "prior weights": patch_candidates(lambda c: replace(c, prior_weights=np.sign(c.prior_weights))),
    "trimming": mock.patch("selection.ensemble.combination.TRIM_FRACTION", 0),
    "erratic loss floor": mock.patch("selection.ensemble.candidates.ERRATIC_LOSS_FLOOR", 0),
    "short-season members": mock.patch(
        "selection.ensemble.candidates.has_short_seasonal_pattern", return_value=False
    ),
} | {family: patch_candidates(partial(remove_family, family)) for family in ENSEMBLE_FAMILIES}


@contextmanager
def record_detections():
    """Yield a set that collects the names of the DETECTORS that detect something."""
    names = set()

    def call_detector(name, detector, *arguments):
        output = detector(*arguments)
        if np.any(output.effects if isinstance(output, LevelShifts) else output):
            names.add(name)
        return output

    with ExitStack() as patches:
        for name, (attributes, _) in DETECTORS.items():
            for attribute in attributes:
                spy = partial(call_detector, name, pkgutil.resolve_name(attribute))
                patches.enter_context(mock.patch(attribute, spy))
        yield names


@contextmanager
def disable_detector(name):
    attributes, replacement = DETECTORS[name]
    with ExitStack() as patches:
        for attribute in attributes:
            patches.enter_context(mock.patch(attribute, replacement))
        yield


def find_required_detectors():
    """Return, for each detector, the first case that is in its band only with it, or None."""
    case_names = dict.fromkeys(DETECTORS)
    cases = load_cases() | {name: simulate_case(name, seed=0) for name in SCENARIOS}
    for case_name, case in cases.items():
        with record_detections() as detections:
            if describe_failure(case):
                continue
        for name in detections:
            with disable_detector(name):
                if not case_names[name] and describe_failure(case):
                    case_names[name] = case_name
    return case_names


def ablate_search(run_search, compute_errors, rules):
    """Yield each of `rules` with the errors of a search without it, and "none" with all rules on.

    A search is repeated only without a detector that detected something in it.
    """
    with record_detections() as detections:
        result = run_search()
        reference_errors = compute_errors(result)
    yield "none", reference_errors
    for rule in rules:
        if rule in ENSEMBLE_PATCHES:
            with ENSEMBLE_PATCHES[rule]:
                yield rule, compute_errors(result.rerank())
        elif rule in detections:
            with disable_detector(rule):
                yield rule, compute_errors(run_search())
        else:
            yield rule, reference_errors


def compute_series_errors(series, result):
    y, m = np.asarray(series.x, float), series.period
    errors = result.forecast(level=None)["forecast"].to_numpy() - series.xx
    return {"short series": np.abs(errors).mean() / np.abs(y[m:] - y[:-m]).mean()}


def compute_case_errors(case, result):
    errors = {
        key: run.ranking.scores["mae"][run.ranking.row_indices[run.recommendation.name]]
        for key, run in result.run.series.items()
    }
    scales = case.compute_scales()
    scales = scales[list(errors)] if len(scales) > 1 else scales
    return {
        "task forecasts": case.compute_scores(result)["loss"].mean(),
        "task backtests": (list(errors.values()) / scales).mean(),
    }


def generate_searches(options):
    """Yield a group's name, a function that runs a search, and one that scores its result."""
    for frequency in FREQUENCIES if options.series else ():
        for name, group in load_competition_series(frequency, is_tuning=True).items():
            for series in group[:: max(len(group) // options.series, 1)][: options.series]:
                y = np.asarray(series.x, float)
                run_search = partial(search, y, series.h, season_length=series.period, n_jobs=1)
                yield f"{name} {frequency}", run_search, partial(compute_series_errors, series)
    for task in load_tasks(options.directory, options.tasks) if options.directory else ():
        for case in generate_cases(options.directory, task, options.earlier or 1):
            kept_ids = case.history["unique_id"].unique()[: options.panel_size]
            case.history, case.future = (
                rows[rows["unique_id"].isin(kept_ids)] for rows in (case.history, case.future)
            )
            yield task["name"], case.run_search, partial(compute_case_errors, case)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=50)
    parser.add_argument("--panel-size", type=int, default=12, help="series kept of each task")
    parser.add_argument(
        "--rules", type=lambda text: text.split(","), default=[*DETECTORS, *ENSEMBLE_PATCHES]
    )
    parser.add_argument("--directory", type=Path)
    add_task_options(parser)
    parser.add_argument("--cases", action="store_true")
    options = parser.parse_args()
    if options.cases:
        print(pd.Series(find_required_detectors()).to_string())
        return
    errors = pd.DataFrame(
        {"rule": rule, "group": group} | rule_errors
        for group, run_search, compute_errors in generate_searches(options)
        for rule, rule_errors in ablate_search(run_search, compute_errors, options.rules)
    )
    group_means = errors.groupby(["rule", "group"], sort=False).mean()
    means = np.exp(np.log(group_means).groupby("rule", sort=False).mean())
    print((means / means.loc["none"]).round(4).to_string())


if __name__ == "__main__":
    pin_cores(1)
    main()
