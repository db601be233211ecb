from functools import partial

import pytest

from selection.models import registry
from tests.stub_family import MEAN_FAMILY


@pytest.fixture
def clear_families(monkeypatch):
    """Return a function that undoes the test's registrations, as the end of the test does."""
    clear = partial(monkeypatch.setattr, registry, "_registered", ())
    clear()
    return clear


@pytest.fixture
def add_family(clear_families):
    """Return a function that registers a family until the test ends."""

    def register_family(family):
        registry.add_family(family)
        return family

    return register_family


@pytest.fixture
def stub_family(add_family):
    """Register the family "mean", which needs no compiled kernel. See `tests/stub_family.py`."""
    return add_family(MEAN_FAMILY)
