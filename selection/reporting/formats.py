"""Select the view for a type of run, and render it in the requested format."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import pandas as pd

from reports import markdown
from reports.charts import Chart
from reports.document import Card, Dataset, Document, Section, Summary, Table
from reports.serialization import serialize_csv, serialize_json
from selection.base.errors import InputError
from selection.base.side_effects import import_without_side_effects
from selection.pipeline.fitting import Fitter
from selection.reporting.order_view import OrderView
from selection.reporting.panel_order_view import PanelOrderView
from selection.reporting.panel_view import PanelView
from selection.reporting.search_view import SearchView
from selection.results.panel_orders import PanelOrderRun
from selection.results.requests import ForecastColumns
from selection.results.run import OrderRun, Run

MAX_SERIES_PAGE_BYTES = 1_500_000  # Of the HTML report of one series.
# Only `plot` draws these. In the page, the comparison of two models replaces them.
PLOT_ONLY_CHARTS = ("backtests", "error_by_lead", "error_by_fold")


class View(Protocol):
    """The content of a report, independent of the output format."""

    @property
    def leaderboard(self) -> pd.DataFrame: ...

    def build_summary(self) -> Summary:
        """Return the headline, key figures, warnings and notes."""

    def get_chart_builders(self) -> Mapping[str, Callable[[], Chart]]:
        """Return a function that builds each available chart, by kind. The main chart is first."""

    def build_sections(self, charts: Mapping[str, Chart]) -> list[Section]:
        """Return the sections, including only the charts that are in `charts`."""

    def build_cards(self) -> Mapping[str, Card]:
        """Return the cards that table rows open, by key."""

    def build_dataset(self) -> Dataset:
        """Return the metadata and tables of the .json and .xlsx reports."""

    def build_notebook_summary(self) -> tuple[Summary, Table]:
        """Return a short summary and leaderboard, without fitting a model."""


def render_report(
    run: Run | OrderRun | PanelOrderRun,
    fitter: Fitter,
    extension: str,
    columns: ForecastColumns,
    n_jobs: int | None = 1,
) -> bytes:
    """Return the report of `run` in the format of `extension`, with the forecast `columns`."""
    view = _create_view(run, fitter, columns, n_jobs)
    match extension:
        case ".csv":
            return serialize_csv(view.leaderboard)
        case ".json":
            return serialize_json(view.build_dataset()).encode()
        case ".xlsx":
            return import_without_side_effects("reports.workbook").render_workbook(
                view.build_summary(), view.build_dataset()
            )
        case ".md":
            return markdown.render_markdown(
                Document(view.build_summary(), None, _build_nonempty_sections(view, {}))
            )
    import_without_side_effects("reports.drawing")
    charts = {
        kind: build_chart()
        for kind, build_chart in view.get_chart_builders().items()
        if kind not in PLOT_ONLY_CHARTS
    }
    main_chart = charts.pop(next(iter(charts))) if charts else None
    document = Document(
        view.build_summary(),
        main_chart,
        _build_nonempty_sections(view, charts),
        view.build_cards(),
        None if isinstance(view, PanelView | PanelOrderView) else MAX_SERIES_PAGE_BYTES,
    )
    return import_without_side_effects("reports.html").render_page(document)


def render_chart(run: Run | OrderRun, fitter: Fitter, kind: str) -> Any:
    """Return the chart of `kind` as a matplotlib figure, or raise `InputError` if unavailable."""
    builders = _create_view(run, fitter, ForecastColumns()).get_chart_builders()
    if not isinstance(kind, str) or kind not in builders:
        raise InputError(f"This result has no chart {kind!r}. It has {', '.join(builders)}.")
    return import_without_side_effects("reports.drawing").render_figure(builders[kind]())


def render_notebook(run: Run | OrderRun | PanelOrderRun, fitter: Fitter) -> str:
    return import_without_side_effects("reports.html").render_notebook_fragment(
        *_create_view(run, fitter, ForecastColumns()).build_notebook_summary()
    )


def _build_nonempty_sections(view: View, charts: Mapping[str, Chart]) -> list[Section]:
    return [section for section in view.build_sections(charts) if section.blocks]


def _create_view(
    run: Run | OrderRun | PanelOrderRun,
    fitter: Fitter,
    columns: ForecastColumns,
    n_jobs: int | None = 1,
) -> View:
    if isinstance(run, PanelOrderRun):
        return PanelOrderView(run)
    if isinstance(run, OrderRun):
        return OrderView(run, fitter, columns)
    if run.id_name is None:
        return SearchView(run, fitter, columns)
    return PanelView(run, fitter, columns, n_jobs)
