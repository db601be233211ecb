import io
import itertools
import re
import warnings
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.colors import to_hex

from reports import drawing, fonts, marks
from reports.charts import Chart, Heatmap, Histogram, HorizontalBars, Line, Plot, Scatter
from reports.fonts import select_font_families
from reports.timelines import Timeline, Track


def make_chart(y, name="y"):
    line = Line(np.arange(len(y)), y, "actual", "Actual")
    return Chart(name, "", [Plot([line], name, y_label=name)])


def test_downsampling_keeps_extremes_endpoints_and_gaps():
    generator = np.random.default_rng(0)
    for n in generator.integers(5_000, 100_000, 10):
        y = generator.normal(size=n)
        y[1000:1500] = np.nan
        indices = marks.downsample_min_max(y)
        assert len(indices) <= marks.MAX_LINE_POINTS + 2
        assert {0, n - 1, np.nanargmin(y), np.nanargmax(y)} <= set(indices)
        assert np.isnan(y[indices]).any()


def test_isolated_point_has_a_marker():
    y = np.arange(100.0)
    y[[49, 51]] = np.nan
    (line,) = drawing.render_figure(make_chart(y)).axes[0].lines
    assert np.flatnonzero(line.get_markevery()).tolist() == [50]


@pytest.mark.parametrize("name", ["<script>a</script>", "$x$", r"$\bad{$", "a & b", "東京の売上"])
def test_svg_escapes_names(name):
    with warnings.catch_warnings(action="error"):
        root = ElementTree.fromstring(
            drawing.render_svg(make_chart([1.0, 2.0], name), False, "0").svg
        )
    assert [text.text for text in root.findall(".//{*}text")].count(name) == 2


@pytest.fixture
def only_japanese_font(tmp_path, monkeypatch):
    """Install a placeholder font for 東京の売上 as the only one besides matplotlib's fonts."""
    names = {ord(character): f"uni{ord(character):X}" for character in "東京の売上"}
    glyphs = [".notdef", *names.values()]
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((0, 700)), pen.lineTo((700, 700)), pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(glyphs)
    builder.setupCharacterMap(names)
    builder.setupGlyf(dict.fromkeys(glyphs, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Boxes", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "boxes.ttf")
    manager = font_manager.fontManager
    bundled_fonts = [
        font for font in manager.ttflist if font.fname.startswith(matplotlib.get_data_path())
    ]
    monkeypatch.setattr(manager, "ttflist", bundled_fonts)
    manager.addfont(tmp_path / "boxes.ttf")
    fonts._list_installed_fonts.cache_clear()
    yield
    fonts._list_installed_fonts.cache_clear()


def test_fallback_font_covers_japanese_text(only_japanese_font):
    assert select_font_families("東京の売上")[-1] == "Boxes"
    with warnings.catch_warnings(action="error"):
        drawing.render_figure(make_chart([1.0, 2.0], "東京の売上 $x^$")).savefig(
            io.BytesIO(), format="png"
        )


@pytest.mark.parametrize("magnitude", [1e-7, 1, 1e4, 1e12, 1e20])
@pytest.mark.parametrize("name", ["y", "a very long name " * 20])
def test_tick_labels_are_distinct_and_inside_the_figure(magnitude, name):
    figure = drawing.render_figure(make_chart(magnitude * np.array([-5.0, -5.002, -5.001]), name))
    figure.draw_without_rendering()
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert len(set(labels)) == len(labels) > 1
    box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.02


@pytest.mark.parametrize("is_wide", [False, True])
def test_date_labels_do_not_overlap(is_wide):
    for hours in (5, 40, 130, 300, 500, 960, 1_400, 2_100, 3_000, 15_000, 100_000):
        times = pd.date_range("2023-07-28", periods=hours, freq="h")[[0, -1]]
        plot = Plot([Line(times, [1.0, 2.0], "actual")])
        with warnings.catch_warnings(action="error"):
            figure = drawing.render_figure(Chart("", "", [plot], is_wide=is_wide))
            figure.draw_without_rendering()
        boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
        assert len(boxes) > 1
        assert all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))


def test_truncated_axis_label_keeps_its_units():
    figure = drawing.render_figure(make_chart([1.0, 2.0], f"{'long name ' * 9}(US dollars)"))
    assert re.fullmatch(r"long name .*… \(US dollars\)", figure.axes[0].get_ylabel())


def test_dark_mode_replaces_no_heatmap_color():
    colors = set(map(to_hex, marks.HEATMAP_COLORMAP(np.arange(marks.HEATMAP_COLORMAP.N))))
    assert colors.isdisjoint(drawing.CSS_VARIABLE_COLORS.values())


def test_timeline_anchor_has_no_forecast_tooltip():
    actual = Track("Actual", "actual", 0, np.array([1.0, 2.0]), 0)
    forecast = Track("Forecast", "forecast", 2, np.array([3.0]), 0, anchor=2.0)
    plot = Timeline(pd.RangeIndex(3), "", [actual, forecast], 0).to_plot()
    (tooltips,) = drawing.render_svg(Chart("", "", [plot]), False, "0").tooltips
    assert [tooltip.lines[1:] for tooltip in tooltips] == [
        ["Actual: 1"],
        ["Actual: 2"],
        ["Forecast: 3"],
    ]


def test_rendering_is_isolated_from_rcparams():
    expected = drawing.render_svg(make_chart([1.0, 2.0]), False, "0").svg
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        before = matplotlib.rcParams.copy()
        assert drawing.render_svg(make_chart([1.0, 2.0]), False, "0").svg == expected
        assert matplotlib.rcParams.copy() == before


def test_color_substitution_ignores_text():
    name = 'a style="#27303b" b'
    svg = drawing.render_svg(make_chart([1.0, 2.0], name), False, "0").svg
    assert name in svg
    assert "stroke: var(--actual)" in svg


@pytest.mark.parametrize(
    ("mark", "texts"),
    [
        (
            Line([1, 2, 3], [1.5, np.nan, 1234.0], "actual", "A"),
            [["1", "A: 1.5"], ["3", "A: 1,234.0"]],
        ),
        (Scatter([4], [2.0], "actual", names=["this"]), [["this", "4; y: 2"]]),
        (
            HorizontalBars(np.array([0]), np.zeros(1), np.array([2.5]), "neutral"),
            [["y 0", "x: 2.50"]],
        ),
        (Histogram([1.0, 2.0], [7], "inner-interval"), [["1.00 to 2.00", "y: 7"]]),
        (Heatmap(pd.DataFrame({3: [np.nan, 0.5]})), [["y 1, x 3", "Above the lowest: 0.50"]]),
    ],
)
def test_tooltips_match_each_mark_type(mark, texts):
    (tooltips,) = drawing.render_svg(
        Chart("", "", [Plot([mark], "", "x", "y")]), False, "0"
    ).tooltips
    assert [tooltip.lines for tooltip in tooltips] == texts
    assert all(0 < tooltip.x < 1 and 0 <= (tooltip.y or 0) < 1 for tooltip in tooltips)
