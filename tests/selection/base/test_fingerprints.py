import functools
import importlib
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest

from selection import Custom, RollingOrigin, search
from selection.base.fingerprints import compute_fingerprint

HELPER = """
import functools, logging
import numpy as np

logger = logging.getLogger(__name__)
LEVEL = {level}

def get_level():
    return {level}

@functools.cache
def get_cached_level():
    return {level}

@np.errstate(all="ignore")
def get_decorated_level():
    return {level}

class Constants:
    level = {level}

class Methods:
    @staticmethod
    def get_level():
        return {level}

class Properties:
    @property
    def level(self):
        return {level}
"""


@pytest.fixture
def import_forecaster(tmp_path, monkeypatch):
    """Write a package with a helper module and a forecaster, and import it afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (directory := tmp_path / "user_code").mkdir()

    def unload_modules():
        for name in [name for name in sys.modules if name.startswith("user_code")]:
            del sys.modules[name]

    def import_module(header, body, level):
        unload_modules()
        (directory / "helper.py").write_text(HELPER.format(level=level))
        (directory / "indirect.py").write_text("from . import helper")
        function = f"def forecast(y, horizon):\n{textwrap.indent(body, '    ')}"
        (directory / "main.py").write_text(f"{header}\n{function}")
        importlib.invalidate_caches()
        return importlib.import_module("user_code.main").forecast

    yield import_module
    unload_modules()


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("from . import helper", "return helper.get_level()"),
        ("import user_code.helper", "return user_code.helper.LEVEL"),
        ("from . import indirect", "return getattr(indirect.helper, 'LEVEL')"),
        ("", "import user_code.helper\nreturn user_code.helper.LEVEL"),
        ("", "from user_code import helper\nreturn helper.LEVEL"),
        ("", "from .helper import get_level\nreturn get_level()"),
        ("from .helper import get_cached_level", "return get_cached_level()"),
        ("from .helper import get_decorated_level", "return get_decorated_level()"),
        ("from .helper import Constants", "return Constants.level"),
        ("from .helper import Methods", "return Methods.get_level()"),
        ("from .helper import Properties", "return Properties().level"),
    ],
)
def test_only_an_edit_to_the_helper_changes_the_fingerprint(import_forecaster, header, body):
    first, same, edited = (
        compute_fingerprint(import_forecaster(header, body, n)) for n in (1, 1, 2)
    )
    assert first == same != edited


def test_editing_a_helper_invalidates_the_checkpoint(import_forecaster, monthly, tmp_path):
    for level in (1, 2):
        function = import_forecaster("from . import helper", "return [helper.LEVEL] * 2", level)
        options = {"cv": RollingOrigin(folds=1), "checkpoint": tmp_path / "checkpoint"}
        backtests = search(monthly(30), 2, spaces=Custom(function), **options).backtests
        assert backtests.query("model == 'forecast'")["forecast"].tolist() == [level, level]


class Slotted:
    __slots__ = ("level",)

    def __init__(self, level):
        self.level = level


@pytest.mark.parametrize(
    "create",
    [
        Slotted,
        np.random.default_rng,
        lambda n: functools.partial(max, n),
        lambda n: lambda: n,
        lambda n: np.insert(np.zeros(5_000), 2_500, n),
        lambda n: pd.Series([1.0], [n]),
        lambda n: [[1] * n, [1] * (3 - n)],
    ],
)
def test_fingerprint_depends_on_object_state(create):
    assert (
        compute_fingerprint(create(1))
        == compute_fingerprint(create(1))
        != compute_fingerprint(create(2))
    )


def test_fingerprint_includes_library_versions(monkeypatch):
    before = compute_fingerprint(pd.Series), compute_fingerprint(pd.Series, library_versions=False)
    monkeypatch.setattr(pd, "__version__", "99")
    assert compute_fingerprint(pd.Series) != before[0]
    assert compute_fingerprint(pd.Series, library_versions=False) == before[1]
