"""Control characters in user-supplied text are escaped in files and terminal output."""

import unicodedata

import pytest

from selection import search_many
from selection.cli import terminal
from selection.reporting import render_csv

NAME = "a\x1b[2J\x07\x00\x7f\x9bz"
ESCAPED_SUFFIX = r"2J\x07\x00\x7f\x9bz"


def find_control_characters(text):
    return {character for character in text if unicodedata.category(character) == "Cc"} - {
        *"\t\r\n"
    }


@pytest.fixture(scope="module")
def result(monthly):
    series = {NAME: monthly(36).rename(NAME), "b": monthly(36, 1).rename(NAME)}
    return search_many(series, 3, spaces="theta", n_jobs=1)


@pytest.mark.parametrize("extension", ["md", "json", pytest.param("html", marks=pytest.mark.slow)])
def test_report_escapes_control_characters(result, tmp_path, extension):
    text = result.report(tmp_path / f"report.{extension}", title=NAME, units=NAME).read_text()
    assert not find_control_characters(text)
    assert (r"\u0007\u0000\u007f\u009bz" if extension == "json" else ESCAPED_SUFFIX) in text


def test_csv_notebook_and_terminal_escape_control_characters(result, capsys):
    terminal.show_forecast(result.forecast(), is_long=True)
    for text in (render_csv(result.forecast()).decode(), capsys.readouterr().out):
        assert ESCAPED_SUFFIX in text
        assert not find_control_characters(text)
    assert not find_control_characters(result._repr_html_())
