"""The division of a batch of candidates into tasks."""

from selection.evaluation.evaluator import _split_into_chunks
from tests.selection.models.lagged.cases import make_network


def test_slow_groups_are_divided_evenly_and_the_largest_go_first():
    group_sizes = {"rnn": 5, "gru": 1, "lstm": 18}
    batch = [
        make_network(cell=cell, seed=seed)
        for cell, size in group_sizes.items()
        for seed in range(size)
    ]

    chunks = _split_into_chunks(batch)

    assert [len(chunk) for chunk in chunks] == [5, 5, 5, 3, 5, 1]
    assert [chunk[0].cell for chunk in chunks] == ["lstm"] * 4 + ["rnn", "gru"]
    assert {candidate for chunk in chunks for candidate in chunk} == set(batch)
