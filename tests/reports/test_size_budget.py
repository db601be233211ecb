"""The rule that keeps a page under its size limit."""

import numpy as np
import pandas as pd

from reports.document import Document, Section, Summary, Table
from reports.html import render_page
from reports.size_budget import SizeBudget
from reports.timelines import Timeline, Track


def reduce_parts(parts, excess_bytes):
    """Return the item counts after reducing `parts`, which has (item count, bytes per item)."""
    budget = SizeBudget()

    def count_items():
        return [
            len(budget.render_part(key, count, lambda n, size=size: "x" * size * n)) // size
            for key, (count, size) in enumerate(parts)
        ]

    count_items()
    budget.reduce_size(excess_bytes)
    return count_items()


def test_largest_part_is_halved_until_the_excess_is_saved():
    parts = [(800, 1_000), (300, 1_000)]
    assert reduce_parts(parts, 0) == [800, 300]
    assert reduce_parts(parts, 400_000) == [400, 300]
    assert reduce_parts(parts, 600_001) == [200, 150]
    assert reduce_parts(parts, 10**9) == [0, 0]


def test_indivisible_part_is_removed_after_the_large_divisible_parts_are_reduced():
    parts = [(1, 300_000), (200, 1_000)]
    assert reduce_parts(parts, 150_000) == [1, 50]
    assert reduce_parts(parts, 150_001) == [0, 50]


def test_page_keeps_featured_rows_and_states_the_reduction():
    frame = pd.DataFrame({"name": [f"東京 {index}" for index in range(4_000)], "value": 1.0})
    is_featured = [index == 3_999 for index in range(4_000)]
    table = Table(frame, is_featured=is_featured, row_header="name", is_sortable=True)
    document = Document(Summary("", "", ""), None, [Section("A", [table])], max_bytes=200_000)
    page = render_page(document)
    assert len(page) <= 200_000
    assert "東京 3999" in page.decode()
    assert "This page holds 1,000 of 4,000 rows" in page.decode()


def test_truncated_timeline_keeps_the_steps_around_the_end_of_the_history():
    values = np.arange(20.0)
    band = Track("Range", "inner-interval", 12, values[12:], 0, "band", values[12:] + 1)
    tracks = [
        Track("Actual", "actual", 0, values[:12], 0),
        Track("Old", "alert", 2, values[2:4], 0),
        band,
    ]
    timeline = Timeline(pd.RangeIndex(20), "", tracks, 10)
    assert timeline.truncate(12) is timeline
    truncated = timeline.truncate(3)
    assert truncated.times.tolist() == [9, 10, 11, 12, 13, 14]
    assert [(track.start, track.values.tolist()) for track in truncated.tracks] == [
        (0, [9, 10, 11]),
        (0, []),
        (3, [12, 13, 14]),
    ]
    assert truncated.tracks[2].upper.tolist() == [13, 14, 15]
    assert truncated.initial_start == 1
    assert "from 9 to 14" in truncated.note
