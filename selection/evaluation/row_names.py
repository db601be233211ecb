"""The suffix, such as " [auto d]", of a row that is not the same model on every window."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from selection.evaluation.trials import Trial
from selection.models.protocol import Candidate, Choices


@lru_cache(maxsize=256)
def find_varying_settings(choices: Choices) -> frozenset[str]:
    """Return the settings that have several values in `choices`."""
    value_counts = Counter(setting for setting, _ in choices)
    return frozenset(setting for setting, count in value_counts.items() if count > 1)


def format_auto_suffix(settings: Collection[str]) -> str:
    """Return the suffix that lists `settings`, in alphabetical order with d before D."""
    ordered = sorted(settings, key=lambda setting: (setting.lower(), setting.swapcase()))
    return f" [auto {', '.join(ordered)}]" if settings else ""


def add_auto_suffix(trial: Trial) -> Trial:
    """Return `trial`, which covers all windows, with its varying settings in its name."""
    suffix = format_auto_suffix(find_varying_settings(trial.choices))
    return _rename_trial(trial, trial.metadata.name + suffix) if suffix else trial


def get_base_name(trial: Trial) -> str:
    """Return the name of `trial` without the suffix of `add_auto_suffix`."""
    return trial.metadata.name.partition(" [auto ")[0]


def align_auto_suffixes(rows_by_series: Iterable[Sequence[Trial]]) -> Mapping[Trial, Trial]:
    """Return the replacements that give a candidate one suffix in all series of a panel.

    The suffix lists the settings that vary in any series, so the panel has one row for the
    candidate. A row keeps its name if the new one is taken in its series.
    """
    rows_by_series = list(rows_by_series)
    settings_by_row: dict[tuple[str, Candidate], set[str]] = defaultdict(set)
    for rows in rows_by_series:
        for row in rows:
            if settings := find_varying_settings(row.choices):
                settings_by_row[get_base_name(row), row.candidate] |= settings
    replacements = {}
    for rows in rows_by_series if settings_by_row else ():
        names = {row.metadata.name for row in rows}
        for row in rows:
            base_name = get_base_name(row)
            suffix = format_auto_suffix(settings_by_row.get((base_name, row.candidate), ()))
            if suffix and (name := base_name + suffix) not in names:
                names.add(name)
                replacements[row] = _rename_trial(row, name)
    return replacements


def _rename_trial(trial: Trial, name: str) -> Trial:
    return replace(trial, metadata=replace(trial.metadata, name=name))
