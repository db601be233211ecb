"""The leaderboard table, the comparison of two models and a panel's wins, in Chromium."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from selection import Given, RollingOrigin, Sarima, search
from selection.evaluation.metrics import NAMED_METRICS
from selection.reporting import formats

pytestmark = pytest.mark.slow

MARKUP_NAME = "</option></select><img src=x> 東京"


def compute_negative_r2(y_true, y_pred):
    return np.sum((y_true - y_pred) ** 2) / np.sum((y_true - y_true.mean()) ** 2) - 1


@pytest.fixture(scope="module")
def large_result(sales):
    """A leaderboard of over 400 rows."""
    grid = Sarima(p=range(5), d=(0, 1), q=range(5), P=range(3), D=1, Q=range(3))
    return search(sales[:72], 4, spaces=grid, cv=RollingOrigin(folds=4, refit_every=4), n_jobs=1)


@pytest.fixture(scope="module")
def sales_with_gaps(sales):
    """`sales` with a missing value and an outlier in the test windows."""
    return sales.mask(sales.index == "2019-03") + 90 * (sales.index == "2018-05")


@pytest.fixture(scope="module")
def promotion_result(sales):
    """A result with a known regressor and an outlier."""
    promo = (np.arange(126) % 7 == 3).astype(float)
    y = sales + 25 * promo[:120] + 90 * (sales.index == "2018-05")
    months = pd.date_range("2010", periods=126, freq="MS", name="month")
    frame = y.reindex(months).reset_index().assign(promo=promo)
    return search(frame, 6, target="sales", known=["promo"], spaces="theta", n_jobs=1)


@pytest.fixture(scope="module")
def promotion_html(promotion_result, tmp_path_factory):
    return promotion_result.report(tmp_path_factory.mktemp("promotion") / "report.html")


def select_pair(page, result, first, second):
    for label, name in (("First model", first), ("Second model", second)):
        rank = result.leaderboard.set_index("model")["rank"][name]
        page.get_by_label(label).select_option(label=f"{name} (rank {rank})")


def read_chart(page, title):
    """Return the title and the values by label of the tooltip at each step that has values."""
    script = """area => {
        const readTooltip = key => {
            area.dispatchEvent(new KeyboardEvent("keydown", { key }));
            return [...area.querySelector(".tooltip").children].map(line => line.textContent);
        };
        const lastTitle = readTooltip("End")[0], tooltips = [readTooltip("Home")];
        while (tooltips.at(-1)[0] !== lastTitle) tooltips.push(readTooltip("ArrowRight"));
        return tooltips;
    }"""
    return [
        (title, dict(line.rsplit(": ", 1) for line in lines))
        for title, *lines in page.locator(f".area[aria-label^='{title}']").evaluate(script)
        if lines != ["No value"]
    ]


def read_columns(table):
    """Return the text of each column of `table`, without badges and notes, by heading."""
    headings, *rows = table.locator("tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(e => e.firstChild?.textContent.trim() ?? ''))"
    )
    return pd.DataFrame(rows, columns=headings)


@pytest.fixture
def assert_comparison(assert_displayed):
    """Return an assertion that the page shows the numbers of `compare_models` and `backtests`."""

    def assert_same_numbers(page, result, first, second):
        expected, leaderboard = result.compare_models(first, second), result.leaderboard
        *figures, p_value = page.locator(".comparison .key-figures b").all_inner_texts()
        scores = leaderboard.set_index("model")[result.metric][[first, second]]
        assert_displayed(figures, [*scores, expected.statistic])
        if expected.p_value < 0.001:
            assert p_value == "under 0.001"
        else:
            assert_displayed([p_value], [expected.p_value])
        conclusion = page.locator(".comparison > [role=status]").inner_text()
        better = first if expected.statistic < 0 else second
        assert conclusion.startswith("The backtests cannot" if expected.p_value >= 0.05 else better)

        for index, (key, frame) in enumerate(
            {"lead": expected.by_lead, "fold": expected.by_fold}.items()
        ):
            titles, values = zip(*read_chart(page, f"Error by {key}"), strict=True)
            assert [int(re.search(r"\d+", title)[0]) for title in titles] == frame[key].tolist()
            table = read_columns(page.locator(".comparison table").nth(index))
            for label, column in (
                (first, "first"),
                (second, "second"),
                ("Difference", "difference"),
            ):
                assert_displayed([row[label] for row in values], frame[column])
                assert_displayed(table[column.title()], frame[column])
        assert [title[-8:] for title in titles] == list(frame["origin"].dt.strftime("%b %Y"))

        titles, values = zip(*read_chart(page, "Backtests against actuals"), strict=True)
        for name in (first, second):
            backtests = result.backtests[result.backtests["model"] == name]
            assert_displayed([row[name] for row in values], backtests["forecast"])
        assert list(titles) == [
            f"{row.time:%b %Y} (fold {row.fold}, lead {row.lead})" for row in backtests.itertuples()
        ]
        actuals = [row["Actual"] for row in values if "Actual" in row]
        assert_displayed(actuals, backtests["actual"].dropna())

    return assert_same_numbers


@pytest.mark.parametrize("metric", [*NAMED_METRICS, compute_negative_r2])
def test_comparison_matches_compare_models(
    open_page, sales_with_gaps, write_page, assert_comparison, metric
):
    """The folds overlap, and begin after a gap."""
    cv = RollingOrigin(folds=7, step=3, gap=1)
    result = search(sales_with_gaps, 5, spaces="theta", metric=metric, cv=cv, n_jobs=1)
    page = open_page(write_page(result))
    for pair in (("Theta", "Naive"), ("Drift", "Seasonal naive")):
        select_pair(page, result, *pair)
        assert_comparison(page, result, *pair)


@pytest.mark.parametrize(
    ("horizon", "options"), [(1, {}), (3, {"lead_weights": [5, 1, 0]})], ids=["one-step", "weights"]
)
def test_comparison_matches_other_designs(
    open_page, sales, write_page, assert_comparison, horizon, options
):
    result = search(1e5 * sales, horizon, spaces="theta", n_jobs=1, **options)
    page = open_page(write_page(result))
    select_pair(page, result, "Naive", "Theta")
    assert_comparison(page, result, "Naive", "Theta")


def test_student_p_value_matches_scipy(open_page, html):
    cases = [(t, degrees) for t in (0, -0.4, 2.1, 30) for degrees in (1, 2, 3, 4, 11, 1999)]
    script = "cases => cases.map(([t, degrees]) => computeStudentPValue(t, degrees))"
    expected = [2 * stats.t.sf(abs(t), degrees) for t, degrees in cases]
    assert open_page(html).evaluate(script, list(map(list, cases))) == pytest.approx(
        expected, abs=1e-11
    )


def test_any_two_of_400_rows_are_compared_by_keyboard(
    open_page, screen, large_result, write_page, assert_comparison, assert_legible
):
    page = open_page(write_page(large_result), **screen)
    names = large_result.leaderboard.query("status == 'ok'")["model"].tolist()
    assert page.get_by_label("First model").locator("option").count() == len(names) >= 400
    first = large_result.recommended.name
    assert_comparison(page, large_result, first, next(name for name in names if name != first))

    page.locator("#leaderboard").get_by_label("Filter rows").fill(names[-9])
    page.keyboard.press("Enter")
    assert 30 < page.locator("#compare-models").bounding_box()["y"] < 60
    for key in ("Shift+Tab", "Home", "ArrowDown"):
        page.keyboard.press(key)
    assert_comparison(page, large_result, names[1], names[-9])
    assert_legible(page)


def test_untestable_and_equal_pairs_say_so(open_page, sales, write_page):
    def compute_max_error_change(y_true, y_pred):
        """Raises ValueError for the single value of one lead in one fold."""
        return np.abs(np.diff(y_true - y_pred)).max()

    options = {"metric": compute_max_error_change, "cv": RollingOrigin(folds=1), "n_jobs": 1}
    page = open_page(write_page(search(sales, 3, spaces="theta", **options)))
    assert page.locator(".comparison b").all_inner_texts()[2:] == ["none", "none"]
    assert "cannot be tested" in page.locator(".comparison > [role=status]").inner_text()
    assert page.locator(".comparison path[d*=NaN]").count() == 0

    result = search(sales, 3, spaces="theta", n_jobs=1)
    page = open_page(write_page(result))
    select_pair(page, result, "Naive", "Naive")
    assert page.locator(".comparison b").all_inner_texts()[2:] == ["0.00", "1.000"]


def test_model_name_stays_text(open_page, screen, sales, write_page, assert_comparison):
    plan = (sales.shift(12).dropna() + 6).rename("forecast").rename_axis("time").reset_index()
    plan["origin"] = plan["time"] - pd.offsets.QuarterBegin(startingMonth=3)
    given = Given(plan, name=MARKUP_NAME)
    result = search(sales, 3, spaces=["theta", given], n_jobs=1)
    page = open_page(write_page(result), **screen)
    select_pair(page, result, "Naive", "Drift")
    page.locator("#leaderboard").get_by_role("button", name=MARKUP_NAME).click()
    assert_comparison(page, result, "Naive", MARKUP_NAME)
    assert page.locator("img").count() == 0


def test_reduced_page_states_its_limits_and_keeps_exact_values(
    open_page, screen, large_result, write_page, monkeypatch, assert_displayed, assert_legible
):
    monkeypatch.setattr(formats, "MAX_SERIES_PAGE_BYTES", 110_000)
    path = write_page(large_result)
    assert path.stat().st_size <= 110_000
    page, first = open_page(path, **screen), large_result.recommended.name
    text = page.locator("#compare-models").inner_text()
    assert all(
        re.search(rf"holds \d+ of the \d+ {noun}", text) for noun in ("models", "leads", "tested")
    )
    assert "This page holds" in page.locator("#leaderboard").inner_text()
    by_lead = large_result.compare_models(first, "Naive").by_lead.set_index("lead")["first"]
    for title, values in read_chart(page, "Error by lead"):
        assert_displayed([values[first]], [by_lead[int(title.split()[1])]])
    backtests = large_result.backtests.query("model == @first").set_index(["fold", "lead"])
    for title, values in read_chart(page, "Backtests against actuals"):
        key = tuple(map(int, re.findall(r"(?:fold|lead) (\d+)", title)))
        assert_displayed(
            [values[first], values["Actual"]], backtests.loc[key, ["forecast", "actual"]]
        )
    assert_legible(page)


def test_default_pairs_show_without_javascript_and_in_markdown(
    open_page, html, result, tmp_path, assert_displayed
):
    table = open_page(html, java_script_enabled=False).locator("#compare-models table")
    first, second, statistic, _ = table.locator("tbody tr").first.inner_text().split("\t")
    assert first == result.recommended.name
    assert_displayed([statistic], [result.compare_models(first, second).statistic])
    markdown = result.report(tmp_path / "report.md").read_text("utf-8")
    assert f"| {statistic} |" in markdown.partition("## Compare models")[2]


def test_print_shows_the_selected_pair(open_page, html, result):
    page = open_page(html)
    select_pair(page, result, "Drift", "Naive")
    page.emulate_media(media="print")
    assert page.locator(".comparison .legend:visible", has_text="DriftNaive").count() == 3
    assert not page.get_by_label("First model").is_visible()


def test_leaderboard_headings_stay_visible_and_sort_p_values(
    open_page, screen, html, result, assert_displayed
):
    page, leaderboard = open_page(html, **screen), result.leaderboard.set_index("model")
    table = page.locator("#leaderboard .sortable")
    table.get_by_label("Show all").press("Space")
    table.locator("tbody tr").nth(25).evaluate("row => row.scrollIntoView()")
    heading = table.locator("thead").bounding_box()
    assert heading["y"] == pytest.approx(page.locator("nav").bounding_box()["height"], abs=1)
    button = table.locator(".card-link").nth(25)
    button.focus()
    page.keyboard.press("Shift+Tab")
    assert page.locator(":focus").bounding_box()["y"] >= heading["y"] + heading["height"]

    table.get_by_role("button", name="p-value").press("Enter")
    columns = read_columns(table)
    expected = leaderboard["p_value"].sort_values(kind="stable")
    assert columns["Model"].tolist() == expected.index.tolist()
    assert_displayed(columns["p-value"], expected)


def test_leaderboard_marks_preprocessed_rows(open_page, screen, shifted_html, shifted_result):
    table = open_page(shifted_html, **screen).locator("#leaderboard .sortable")
    table.get_by_label("Filter rows").fill("preprocessed")
    leaderboard = shifted_result.leaderboard
    expected = leaderboard["model"][leaderboard["preprocessed"].fillna(False)].tolist()
    assert 0 < len(expected) < len(leaderboard)
    names = table.locator("tr:visible:has(.preprocessed) .card-link").all_inner_texts()
    assert names == expected


def test_panel_shows_wins_and_sorts_series_by_margin(
    open_page, screen, panel, write_page, assert_displayed, assert_legible
):
    page = open_page(write_page(panel), **screen)
    table = page.locator("#series .sortable")
    for _ in range(2):
        table.get_by_role("button", name="Margin").press("Enter")
    expected = panel.best_models.sort_values("margin", ascending=False)
    *rows, failed_row = read_columns(table)[["series", "Best in backtests", "Margin"]].to_numpy()
    ids, models, margins = zip(*rows, strict=True)
    assert failed_row.tolist() == ["new", "", ""]
    assert_displayed(
        [text.replace("under 0.1", "0.0") for text in margins], 100 * expected["margin"]
    )
    assert dict(zip(ids, models, strict=True)) == dict(expected[["series", "model"]].to_numpy())
    assert f"error on {(expected['margin'] > 0).sum()} of 8 series" in page.inner_text("header")

    wins = read_columns(page.locator("#leaderboard table", has_text="Wins"))
    assert (
        wins.to_numpy().tolist()
        == panel.family_wins.drop(columns="losses").astype(str).to_numpy().tolist()
    )
    assert_legible(page)


def test_parts_of_the_forecast_match_the_decomposition(
    open_page, screen, promotion_result, promotion_html, assert_displayed, assert_legible
):
    page = open_page(promotion_html, **screen)
    expected = promotion_result.decompose_forecast()
    section = page.locator("#parts-of-the-forecast")
    section.get_by_text("The parts as a table").click()
    table = read_columns(section)
    for heading, name in {"Trend": "trend", "Season": "seasonal", "promo": "promo"}.items():
        assert_displayed(table[heading], expected[name])
        assert section.locator("svg:visible text", has_text=heading).count() == 1
    assert_displayed(table["Forecast"], promotion_result.forecast()["forecast"])
    section.locator(".chart").press("Home")
    title, line = section.locator(".tooltip").inner_text().splitlines()
    assert title == f"{expected.index[0]:%b %Y}"
    assert_displayed([line.split()[-1]], expected["trend"][:1])
    assert_legible(page)


def test_preprocessing_section_matches_the_adjustments(
    open_page, screen, promotion_result, promotion_html, assert_displayed, assert_legible
):
    page = open_page(promotion_html, **screen)
    expected = promotion_result.get_adjustments()
    titles, values = zip(*read_chart(page, "The data before and after"), strict=True)
    assert list(titles) == list(expected.index.strftime("%b %Y"))
    assert_displayed([row["Data"] for row in values], expected["value"])
    assert_displayed([row["After preprocessing"] for row in values], expected["adjusted"])
    row = read_columns(page.locator("#preprocessing table")).set_index("Adjustment").loc["Outliers"]
    assert row["Time of largest"] == "May 2018"
    assert_displayed([row["Largest removed"]], [expected["outliers"].max()])
    assert_legible(page)
