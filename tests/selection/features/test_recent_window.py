"""`Window.get_recent` shares memoized results if it drops no step."""

import pickle
from dataclasses import replace

import numpy as np

from selection.features.window import Window


def build_window(values):
    no_columns = np.empty((len(values), 0))
    return Window(np.array(values, float), no_columns, no_columns, (), (), (), horizon=0)


def test_window_without_dropped_steps_shares_memoized_results():
    window = build_window([1, 2, 3])
    window.memoize("key", lambda: "whole")
    assert window.get_recent(3).memoize("key", lambda: "recent") == "whole"
    assert window.get_recent(2).memoize("key", lambda: "recent") == "recent"


def test_leading_gap_is_dropped_from_a_short_window():
    recent = build_window([np.nan, 2, 3]).get_recent(10)
    assert (recent.y.tolist(), recent.start) == ([2, 3], 1)


def test_extended_windows_share_only_the_results_of_their_history():
    window = Window(np.ones(5), np.ones((5, 1)), np.empty((5, 0)), ("x",), (), (), 0)
    first, second = (window.extend_horizon(np.full((2, 1), value)) for value in (0.0, 1.0))
    assert first.memoize_history("key", lambda: "first") == "first"
    assert second.memoize_history("key", lambda: "second") == "first"
    assert [item.memoize("key", item.known.sum) for item in (first, second)] == [5, 7]
    assert replace(window, y=np.zeros(5)).memoize_history("key", lambda: "other") == "other"


def test_pickled_window_keeps_only_the_results_of_its_history():
    window = build_window([1, 2, 3])
    window.memoize("key", lambda: "cached")
    window.memoize_history("key", lambda: "cached")
    restored = pickle.loads(pickle.dumps(window))
    assert restored.memoize("key", lambda: "computed") == "computed"
    assert restored.memoize_history("key", lambda: "computed") == "cached"
