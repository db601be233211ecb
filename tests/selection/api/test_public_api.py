"""The public API has explicit signatures, numpydoc docstrings and examples that run."""

import doctest
import inspect
import pickle
import re
from functools import cached_property
from pathlib import Path
from typing import get_args

import pytest

import selection
from search_spaces import Space
from selection import Arima, AutoForecaster, InputError, Model, SearchResult, read_series
from selection.results.health import Health

PACKAGES = ("selection", "search_spaces")
PUBLIC_OBJECTS = {name: getattr(selection, name) for name in selection.__all__} | {"Health": Health}
USER_DOCS = "\n".join(
    path.read_text()
    for path in (Path(__file__).parents[3] / "docs").glob("*.md")
    if path.stem not in ("architecture", "format", "benchmarks")
)
# The names that inline code starts with, and those after a dot, as in `result.forecast()`.
DOCUMENTED_NAMES = set(re.findall(r"[`.](\w+)", USER_DOCS))
READ_KEYWORDS = list(inspect.signature(read_series).parameters)[1:]
ARIMA_MEMBERS = {
    *("order", "seasonal_order", "boxcox_lambda", "loglik", "aic", "aicc", "bic"),
    *("standard_errors", "coefficients", "residual_tests", "to_statsmodels"),
    *("regressors", "interventions"),
}
OTHER_FAMILY_MEMBERS = {"members", "history", "to_keras", "keras_data", "estimators", "importances"}


def collect_public_members():
    """Return the methods and properties that the user docs name, by qualified name."""
    return {
        f"{owner.__name__}.{name}": member
        for public_class in filter(inspect.isclass, PUBLIC_OBJECTS.values())
        for owner in public_class.__mro__
        if owner.__module__.startswith(PACKAGES)
        for name, member in vars(owner).items()
        if name in DOCUMENTED_NAMES and not name.startswith("_")
        if inspect.isfunction(member) or isinstance(member, property | cached_property)
    }


def list_documented_parameters(docstring):
    """Return the names in the Parameters and Attributes sections of a numpydoc `docstring`."""
    _, *parts = re.split(r"^([A-Z][\w ]+)\n-{3,}\n", docstring, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    text = sections.get("Parameters", "") + sections.get("Attributes", "")
    entries = re.findall(r"^(\w[\w, ]*) : .+\n +\S", text, flags=re.MULTILINE)
    return [name for entry in entries for name in entry.split(", ")]


PUBLIC_API = PUBLIC_OBJECTS | collect_public_members()
CALLABLE_NAMES = [name for name, item in PUBLIC_API.items() if callable(item)]
CALLABLE_NAMES.remove("InputError")  # Its constructor is that of ValueError.
EXAMPLE_NAMES = [name for name, item in PUBLIC_API.items() if ">>>" in (item.__doc__ or "")]


def test_every_public_object_has_an_example_and_every_member_a_docstring():
    assert PUBLIC_OBJECTS.keys() - set(EXAMPLE_NAMES) == set()
    assert [name for name, item in PUBLIC_API.items() if not item.__doc__] == []
    assert {
        "UpdatableResult.update",
        "PanelResult.health",
        "FamilyMembers.aic",
    } <= PUBLIC_API.keys()


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_docstring_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(PUBLIC_API[name].__doc__, {}, name, None, 0)
    runner = doctest.DocTestRunner(False, False, doctest.NORMALIZE_WHITESPACE)
    output = []
    results = runner.run(test, out=output.append)
    assert results.attempted > results.skipped
    assert not results.failed, "".join(output)


@pytest.mark.parametrize("name", CALLABLE_NAMES)
def test_every_parameter_is_explicit_and_documented(name):
    item = PUBLIC_API[name]
    parameters = inspect.signature(item).parameters
    assert all(
        parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        for parameter in parameters.values()
    )
    expected = {key for key in parameters if key != "self" and not key.startswith("_")}
    documented = set(list_documented_parameters(inspect.getdoc(item)))
    assert expected - documented == set()
    assert inspect.isclass(item) or documented == expected


@pytest.mark.parametrize(
    "function",
    [
        selection.search,
        selection.search_many,
        selection.select_order,
        SearchResult.update,
        AutoForecaster.fit,
    ],
)
def test_functions_accept_every_keyword_of_read_series(function):
    missing = set(READ_KEYWORDS) - inspect.signature(function).parameters.keys()
    # The estimator takes season_length in its constructor.
    assert missing == ({"season_length"} if function is AutoForecaster.fit else set())


@pytest.mark.parametrize(
    "function", [selection.search, selection.search_many, selection.select_order]
)
def test_misspelled_keyword_gets_a_suggestion(function):
    with pytest.raises(TypeError, match="Did you mean 'target'"):
        function([1.0, 2.0], targt="sales")


@pytest.mark.parametrize("space_type", get_args(Space.__value__))
def test_space_rejects_an_unknown_keyword(space_type):
    with pytest.raises(InputError, match=f"{space_type.__name__} has no setting xyz"):
        space_type(xyz=1)


def test_model_has_only_the_members_of_its_family(monthly):
    arima = selection.select_order(monthly(30), Arima(1, 1, 0), n_jobs=1).best
    naive = selection.search(monthly(30), 2, spaces="theta", n_jobs=1).model("Naive")
    names = ARIMA_MEMBERS | OTHER_FAMILY_MEMBERS
    assert names <= set(dir(Model))
    for model, expected in [(arima, ARIMA_MEMBERS), (naive, set())]:
        assert {name for name in names if hasattr(model, name)} == expected
        assert names & set(dir(model)) == expected
    assert pickle.loads(pickle.dumps(arima)).aic == arima.aic
