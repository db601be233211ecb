"""Parsing of number formats."""

import numpy as np
import pytest

from selection import InputError

NAN = np.nan


def build_csv(cells, separator=";"):
    rows = (f'{2000 + n}{separator}"{cell}"\n' for n, cell in enumerate(cells))
    return f"year{separator}v\n" + "".join(rows)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234,25", "2,125"], [1.5, 1234.25, 2.125]),
        (["1.5", "1,234.25", "2.125"], [1.5, 1234.25, 2.125]),
        (["1.234.567", "1.234", "12"], [1234567, 1234, 12]),
        (["1 234,5", "2\u00a0000", "3\u202f000"], [1234.5, 2000, 3000]),
        (["1 234,567", "12,345"], [1234.567, 12.345]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["$1,200.50", "($3.00)", "-$4", "$ -", "$(5)"], [1200.5, -3, -4, 0, -5]),
        (["12,5 €", "−3 €", "4- €"], [12.5, -3, -4]),
        (["EUR 3", "EUR 4"], [3, 4]),
        (["12.5%", "0", "-3 %"], [12.5, 0, -3]),
        (["1e3", "+2.5E-1", ".5", "１２"], [1000, 0.25, 0.5, 12]),
        (["1", "NA", ".", "#N/A", "null", "–", "", "2"], [1, *[NAN] * 6, 2]),
        (["<1", "0", "3"], [0.5, 0, 3]),
        ([*range(300, 312), -99.99, 310], [*range(300, 312), NAN, 310]),
        ([*range(-600, 600, 100), -999], [*range(-600, 600, 100), -999]),
    ],
)
def test_number_formats_are_parsed(read, cells, expected):
    np.testing.assert_array_equal(read(build_csv(cells)).y, expected)


@pytest.mark.parametrize(
    "invalid_cell", ["inf", "1e999", "#DIV/0!", "1,5", "1,23,4", "€3", "--3", "1 2"]
)
def test_inconsistent_cell_is_rejected(read, invalid_cell):
    with pytest.raises(InputError, match="Row 4 of column 'v'"):
        read(build_csv(["$1.5", "$2.5", invalid_cell, "$3.5"]))


@pytest.mark.filterwarnings("error")
def test_infinity_is_rejected_without_a_warning(read):
    with pytest.raises(InputError, match="'inf'"):
        read(build_csv([1.5, "inf"]))


def test_fraction_among_percentages_is_rejected(read):
    with pytest.raises(InputError, match=r"'0\.12'"):
        read(build_csv(["11%", "0.12", "13%"]))


@pytest.mark.parametrize(("mark", "other_mark"), [".,", ",."])
def test_ambiguous_decimal_mark_requires_decimal(read, mark, other_mark):
    content = build_csv([f"1{mark}234", f"2{mark}500"])
    with pytest.raises(InputError, match="--decimal"):
        read(content)
    assert read(content, decimal=mark).y.tolist() == [1.234, 2.5]
    assert read(content, decimal=other_mark).y.tolist() == [1234, 2500]


def test_separator_and_other_columns_resolve_decimal_mark(read):
    assert read("year;v;w\n2000;1.234;0,5\n2001;2.500;1\n", target="v").y.tolist() == [1234, 2500]
    assert read(build_csv(["1.234", "2.500"], ",")).y.tolist() == [1.234, 2.5]
    assert read(build_csv(["1,234", "950"], ",")).y.tolist() == [1234, 950]
    with pytest.raises(InputError, match="--decimal"):
        read(build_csv(["950", "1.020", "990"], ","))
