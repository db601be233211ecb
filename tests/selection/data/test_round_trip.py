"""Fuzz tests: a series written in any format is read back exactly or rejected."""

import csv
import io
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from selection import InputError
from selection.data import as_panel, read_series

EXAMPLE = Path(__file__).parents[3] / "examples" / "co2.csv"
DAY_FORMATS = [
    *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y", "%Y/%m/%d"),
    *("%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%Y%m%d", "%Y年%m月%d日", "%A, %d %B %Y", "serial"),
]
FORMATS_BY_FREQUENCY = {
    "YS": [*DAY_FORMATS, "%Y"],
    "QS": [*DAY_FORMATS, "quarter"],
    "MS": [*DAY_FORMATS, "%Y-%m", "%b-%y", "%m/%Y", "%B %Y", "%Y%m"],
    "ME": DAY_FORMATS,
    "W-MON": [*DAY_FORMATS, "%G-W%V"],
    "B": DAY_FORMATS,
    "D": DAY_FORMATS,
    "h": ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "serial"],
}


def format_time_cell(time, date_format):
    if date_format == "serial":
        return f"{(time - pd.Timestamp('1899-12-30')) / pd.Timedelta(days=1):.13g}"
    return (
        f"{time.year} Q{time.quarter}" if date_format == "quarter" else time.strftime(date_format)
    )


def build_number_formatter(rng, decimal, decimal_places):
    group = rng.choice(["", "", "\u00a0", "." if decimal == "," else ","])
    unit = rng.choice(["{}", "{}", "${}", "{} €", "{}%"])
    negative = rng.choice(["-{}", "−{}", "({})"])
    blank = rng.choice(["", "NA", "n/a", ".", "#N/A"])

    def format_number(value):
        digits = f"{abs(value):,.{decimal_places}f}".translate({44: group, 46: decimal})
        cell = unit.format(digits)
        return blank if np.isnan(value) else negative.format(cell) if value < 0 else cell

    return format_number


def generate_file(seed):
    rng = random.Random(seed)
    freq, decimal_places = rng.choice(list(FORMATS_BY_FREQUENCY)), rng.randrange(5)
    start = f"{rng.randint(1955, 1985 if freq == 'YS' else 2020)}-{rng.randint(1, 12)}-01"
    index = pd.date_range(start, periods=rng.randint(8, 60), freq=freq)
    scale = 10 ** rng.randrange(7)
    y = pd.Series(
        [round(rng.gauss(scale, scale), decimal_places) for _ in index], index, dtype=float
    )
    y.iloc[rng.sample(range(2, len(y) - 2), len(y) // 12)] = np.nan
    separator = rng.choice(",;\t|")
    # A locale with a decimal comma does not separate with commas.
    decimal = "." if separator == "," else rng.choice(".,")
    date_format = rng.choice(FORMATS_BY_FREQUENCY[freq])
    format_number = build_number_formatter(rng, decimal, decimal_places)
    written_values = y.dropna() if rng.random() < 0.5 else y
    rows = [
        [format_time_cell(time, date_format), format_number(value)]
        for time, value in written_values.items()
    ]
    rng.choice([rng.shuffle, list.reverse, len])(rows)
    rows.insert(rng.randrange(len(rows)), [])
    preamble = rng.choice([[], [["Report 2024"], []], [["Source", "ERP"], ["Rows", "12"], []]])
    units = rng.choice([[], [["", "(kg)"]]])
    footer = rng.choice(
        [[], [["Total", format_number(y.sum())]], [[], ["Source: table 3, revised"]]]
    )
    rows = [*preamble, [rng.choice(["Date", " period ", "Datum"]), "Sales"], *units, *rows, *footer]
    step = rng.choice([1, -1])
    file = io.StringIO()
    writer = csv.writer(
        file,
        delimiter=separator,
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows(row[::step] for row in rows)
    text = file.getvalue()
    legacy_encodings = ["cp1252"] * (not {"−", "年"} & set(text))
    return y, text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", *legacy_encodings]))


@pytest.mark.slow
def test_random_formats_round_trip_or_are_rejected():
    seeds, rejected_count = range(400), 0
    for seed in seeds:
        y, content = generate_file(seed)
        try:
            actual = read_series(io.BytesIO(content)).y
        except InputError:
            rejected_count += 1
            continue
        assert list(actual.index) == list(y.index), seed
        np.testing.assert_array_equal(actual, y, err_msg=f"seed {seed}")
    assert rejected_count < 0.2 * len(seeds)  # Short files are often ambiguous.


@pytest.mark.slow
def test_corrupted_files_raise_only_input_errors():
    outcomes = set()
    for seed in range(300):
        rng = random.Random(seed)
        content = bytearray(generate_file(seed)[1][: rng.choice([30, 80, 300, 9999])])
        for _ in range(rng.randint(1, 4)):
            offset = rng.randrange(len(content) + 1)
            content[offset : offset + rng.randrange(4)] = rng.choices(b'",;\n\r -.:/9010e#Q', k=2)
        try:
            panel = as_panel(io.BytesIO(content))
        except InputError:
            outcomes.add("rejected")
        else:
            outcomes.add("read")
            assert all(np.isfinite(data.y.iloc[[0, -1]]).all() for data in panel.series.values())
    assert outcomes == {"read", "rejected"}


@pytest.mark.parametrize(
    ("encoding", "csv_options"),
    [
        ("utf-8-sig", {"lineterminator": "\r\n", "date_format": "%m/%d/%Y"}),
        ("cp1252", {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}),
        ("utf-16", {"sep": "\t", "date_format": "%b-%y"}),
        ("cp932", {"date_format": "%Y年%m月%d日"}),
        ("gb18030", {"date_format": "%Y年%m月"}),
        ("ascii", {"date_format": "%d/%m/%y", "quoting": csv.QUOTE_ALL}),
    ],
)
def test_example_round_trips_in_other_locales(read, encoding, csv_options):
    frame = pd.read_csv(EXAMPLE, index_col=0, parse_dates=True)
    data = read(frame.to_csv(**csv_options).encode(encoding))
    assert (list(data.y.index), data.seasons) == (list(frame.index), (12,))
    assert data.y.tolist() == frame["co2"].tolist()
