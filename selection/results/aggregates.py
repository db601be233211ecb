"""Detection of the series of a panel that are totals of its other series."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from selection.base.arrays import BoolArray, FloatArray, to_naive_array
from selection.base.errors import InputError
from selection.base.formatting import quote_value
from selection.data import Panel, TimeSeries
from selection.data.parsing.labels import BLANK_ID
from selection.evaluation.windows import get_frequency_key

type IdParts = tuple[Hashable, ...]

MAX_COMPARED_STEPS = 200  # The most recent steps.
MIN_MATCHED_STEPS = 6  # With two or more nonzero members. Fewer small counts can match by chance.
MIN_MATCHED_SHARE = 0.9  # Of the nonzero steps. The rest allows for revisions and gaps.
# The tolerance for rounding, as a multiple of the members' variation around constant shares of
# their sum. A series that merely has the same level as the sum has a ratio of 1 or more.
MAX_RESIDUAL_RATIO = 0.1
MIN_LABELED_RATIO = 0.98  # Of the members' sum. A published total may also cover unlisted members.
TOTAL_LABEL = re.compile(rf"\b(sub)?totals?\b|^all$|^{re.escape(BLANK_ID)}$", re.IGNORECASE)
MEASURE_COLUMN = re.compile(r"(variable|indicator|measure|metric|kpi)s?([ _](name|code|id))?", re.I)


def find_aggregates(series: Mapping[Hashable, TimeSeries], id_count: int) -> list[Hashable]:
    """Return the ids of the series that are totals of other `series` of the same frequency.

    Series are compared within groups that agree in some of the `id_count` id columns, from the
    finest groups to the whole panel. A detected total is excluded from later groups, so each level
    of a nested or crossed hierarchy is compared with the bottom level.
    """
    keys_by_frequency: dict[str, list[Hashable]] = {}
    for key, data in series.items():
        keys_by_frequency.setdefault(get_frequency_key(data), []).append(key)
    aggregates: set[Hashable] = set()
    for keys in keys_by_frequency.values():
        if len(keys) > 1:
            values = _align_values([series[key] for key in keys])
            is_total = _flag_totals(values, [split_id(key, id_count) for key in keys])
            aggregates.update(keys[row] for row in np.flatnonzero(is_total))
    return [key for key in series if key in aggregates]


def split_id(key: Hashable, id_count: int) -> IdParts:
    """Return the value of `key` in each of `id_count` id columns."""
    return key if id_count > 1 and isinstance(key, tuple) else (key,)


def has_measure_column(id_names: Iterable[str]) -> bool:
    """Return whether an id column names the measured quantity, as `variable` does after `melt`."""
    return any(MEASURE_COLUMN.fullmatch(name) for name in id_names)


def reject_blank_non_totals(panel: Panel) -> None:
    """Raise `InputError` if a series of `panel` has a blank id, and is no total of others."""
    id_count, keys = len(panel.id_names), [*panel.series, *panel.failures]
    if blank_keys := [key for key in keys if BLANK_ID in split_id(key, id_count)]:
        totals = set(find_aggregates(panel.series, id_count))
        reject_blank_ids((key for key in blank_keys if key not in totals), panel.id_names)


def reject_blank_ids(keys: Iterable[Hashable], id_names: Sequence[str]) -> None:
    """Raise `InputError` if any of `keys`, which are not totals, has a blank id."""
    for key in keys:
        if BLANK_ID in (parts := split_id(key, len(id_names))):
            raise InputError(
                f"Series {quote_value(key)} has no id in column "
                f"{quote_value(id_names[parts.index(BLANK_ID)])}. A blank id is accepted only for "
                "a total of other series in the search. Fill in the id, or delete those rows."
            )


def _align_values(series: Sequence[TimeSeries]) -> FloatArray:
    """Return (series, steps) on common times: 0 outside a series' span, and NaN in its gaps."""
    series_times = [to_naive_array(data.y.index)[-MAX_COMPARED_STEPS:] for data in series]
    times = np.unique(np.concatenate(series_times))[-MAX_COMPARED_STEPS:]
    values = np.zeros((len(series), len(times)))
    for row, (data, recent_times) in enumerate(zip(series, series_times, strict=True)):
        if len(recent_times := recent_times[recent_times >= times[0]]):
            recent_values = data.y.to_numpy()[-len(recent_times) :]
            values[row, np.searchsorted(times, recent_times)] = recent_values
    return values


def _flag_totals(values: FloatArray, ids: Sequence[IdParts]) -> BoolArray:
    """Return whether each row of `values` (series, steps), whose id parts are `ids`, is a total."""
    is_total, columns = np.zeros(len(ids), dtype=bool), range(len(ids[0]))
    total_labels = [
        {label for label in {parts[column] for parts in ids} if TOTAL_LABEL.search(str(label))}
        for column in columns
    ]
    for fixed_columns in _list_groupings(len(columns)):
        free_columns = [column for column in columns if column not in fixed_columns]
        groups: dict[IdParts, list[int]] = {}
        for row in np.flatnonzero(~is_total).tolist():
            groups.setdefault(tuple(ids[row][column] for column in fixed_columns), []).append(row)
        for rows in groups.values():
            if len(rows) > 2 and (index := _find_group_total(values[rows])) is not None:
                is_total[rows[index]] = True
                # A code such as "EU27" is then a total in other groups too.
                if len(free_columns) == 1:
                    total_labels[free_columns[0]].add(ids[rows[index]][free_columns[0]])
        for rows in groups.values():
            remaining = np.array([row for row in rows if not is_total[row]])
            if not fixed_columns:
                is_total[remaining[_find_subtotals(values[remaining])]] = True
            labeled_rows = [
                row
                for row in rows
                if all(ids[row][column] in total_labels[column] for column in free_columns)
            ]
            members = [row for row in rows if not is_total[row] and row not in labeled_rows]
            for row in labeled_rows if members else ():
                is_total[row] |= _covers_members(values[row], values[members])
    return is_total


def _list_groupings(column_count: int) -> list[tuple[int, ...]]:
    """Return the sets of id columns that a group agrees in, finest first."""
    columns = tuple(range(column_count))
    crossed = [columns[:index] + columns[index + 1 :] for index in columns]
    nested = [part for index in columns[1:] for part in (columns[:index], columns[index:])]
    return sorted(dict.fromkeys([*crossed, *nested, ()]), key=len, reverse=True)


def _find_group_total(values: FloatArray) -> int | None:
    """Return the row of `values` that is the sum of all the others, and so half of the whole."""
    filled = np.nan_to_num(values)
    index = int(np.abs(2 * filled - filled.sum(axis=0)).sum(axis=1).argmin())
    return index if _equals_sum(values[index], np.delete(values, index, axis=0)) else None


def _find_subtotals(values: FloatArray) -> list[int]:
    """Return the rows of `values` that are sums of some smaller rows, whatever their ids.

    A QR decomposition shows which rows are nearly linear combinations of smaller ones. That needs
    more steps than rows.
    """
    row_count, step_count = values.shape
    if not 3 < row_count < step_count:
        return []
    order = np.argsort(np.nansum(np.abs(values), axis=1), kind="stable")
    matrix = np.nan_to_num(values[order]).T
    residual_norms = np.abs(np.diag(np.linalg.qr(matrix, mode="r")))
    is_dependent = residual_norms < MAX_RESIDUAL_RATIO * np.sqrt(step_count) * matrix.std(axis=0)
    is_subtotal = np.zeros(row_count, dtype=bool)
    for index in np.flatnonzero(is_dependent):
        smaller = np.flatnonzero(~is_subtotal[:index])
        coefficients = np.linalg.lstsq(matrix[:, smaller], matrix[:, index])[0]
        members = order[smaller[coefficients.round() == 1]]
        is_subtotal[index] = _equals_sum(values[order[index]], values[members])
    return list(order[is_subtotal])


def _equals_sum(total: FloatArray, members: FloatArray) -> bool:
    """Return whether `total` (steps,) is the sum of `members` (series, steps), up to rounding.

    Members that are constant or proportional to each other are no evidence, and give False.
    """
    is_compared = ~np.isnan(total) & ~np.isnan(members).any(axis=0)
    if 2 * is_compared.sum() < len(total):  # Too many gaps to skip, so they count as zeros.
        is_compared = ~np.isnan(total)
    members = np.nan_to_num(members)
    is_compared &= (total != 0) | members.any(axis=0)
    total, members = total[is_compared], members[:, is_compared]
    summed = members.sum(axis=0)
    has_several = np.count_nonzero(members, axis=0) > 1  # Other steps also match a duplicate.
    if has_several.sum() < MIN_MATCHED_STEPS or not summed.any():
        return False
    shares = members @ summed / (summed @ summed)
    variation = np.median(np.linalg.norm(members - np.outer(shares, summed), axis=0))
    if variation <= 1e-9 * np.abs(summed).max():
        return False
    is_matched = np.abs(total - summed) <= MAX_RESIDUAL_RATIO * variation
    return bool(min(is_matched.mean(), is_matched[has_several].mean()) >= MIN_MATCHED_SHARE)


def _covers_members(total: FloatArray, members: FloatArray) -> bool:
    """Return whether `total` is at least about as large as the sum of `members`, on average."""
    is_compared = ~np.isnan(total) & (total != 0)
    summed = np.nansum(members[:, is_compared], axis=0)
    return bool(np.abs(total[is_compared]).sum() > MIN_LABELED_RATIO * np.abs(summed).sum())
