"""Convert runs to reports. This package selects the content, and `reports` renders it.

A user's own `reports` module may shadow that package, so it is imported only after a check.
"""

import html
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selection.base.atomic_write import PathLike, ensure_writable_directory, write_atomically
from selection.base.errors import InputError
from selection.base.side_effects import import_without_side_effects
from selection.pipeline.fitting import Fitter
from selection.reporting.inline_report import InlineReport
from selection.reporting.recognition import check_overwrite
from selection.results.panel_orders import PanelOrderRun
from selection.results.requests import ForecastColumns
from selection.results.run import OrderRun, Run

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

__all__ = [
    "InlineReport",
    "plot_chart",
    "render_csv",
    "render_inline_report",
    "render_json",
    "render_notebook_view",
    "write_report",
]

EXTENSIONS = (".html", ".xlsx", ".md", ".csv", ".json")
INPUT_EXTENSIONS = (".csv", ".xlsx")  # An existing file of these formats may be the user's data.


def write_report(
    run: Run | OrderRun | PanelOrderRun,
    fitter: Fitter,
    path: PathLike,
    columns: ForecastColumns,
    n_jobs: int | None = 1,
) -> Path:
    """Write the report of `run` to `path` in the format of its extension, and return the path.

    `columns` has the default levels, and the quantiles to add to forecasts and totals. Up to
    `n_jobs` workers compute the effects of a panel's series.
    """
    target = Path(path).expanduser()
    extension = target.suffix.lower()
    if extension not in EXTENSIONS:
        raise InputError(
            f"path must end in one of {', '.join(EXTENSIONS)}, which selects the report format; "
            f"got {target.name!r}. Try report.html."
        )
    _check_writable(target)
    if extension in INPUT_EXTENSIONS or target.resolve().suffix.lower() != extension:
        check_overwrite(target)
    return write_atomically(
        target, _import_formats().render_report(run, fitter, extension, columns, n_jobs)
    )


def render_inline_report(
    run: Run | OrderRun | PanelOrderRun, fitter: Fitter, columns: ForecastColumns
) -> InlineReport:
    """Return the .html report of `run`, for a notebook to show."""
    return InlineReport(_import_formats().render_report(run, fitter, ".html", columns).decode())


def plot_chart(run: Run | OrderRun, fitter: Fitter, kind: str) -> Figure:
    """Return the report's chart of the given `kind` as a matplotlib figure."""
    return _import_formats().render_chart(run, fitter, kind)


def render_notebook_view(
    run: Run | OrderRun | PanelOrderRun, fitter: Fitter, fallback_text: str
) -> str:
    """Return the recommendation and the top leaderboard rows as HTML, without fitting a model.

    If the `reports` package is shadowed, return the escaped `fallback_text` instead.
    """
    if _find_shadowing_file():
        return f"<pre>{html.escape(fallback_text)}</pre>"
    return _import_formats().render_notebook(run, fitter)


def render_csv(frame: pd.DataFrame) -> bytes:
    """Return `frame` as CSV with formulas escaped, including its index if that is named."""
    return _import_formats().serialize_csv(frame)


def render_json(run: Run | OrderRun | PanelOrderRun, fitter: Fitter, n_jobs: int | None = 1) -> str:
    """Return the content of the .json report of `run`."""
    return _import_formats().render_report(run, fitter, ".json", ForecastColumns(), n_jobs).decode()


def _import_formats() -> Any:
    """Import the `formats` module, or raise `InputError` if `reports` is shadowed."""
    if file := _find_shadowing_file():
        raise InputError(
            f"{file} shadows Sweepcast's `reports` package, so reports cannot be rendered. "
            "Rename it, or run from another directory."
        )
    return import_without_side_effects("selection.reporting.formats")


def _find_shadowing_file() -> str | None:
    """Return the path of a module that shadows `reports`, or None.

    The module is not imported, as that would execute the user's code.
    """
    if module := sys.modules.get("reports"):
        origin = getattr(module, "__file__", None) or repr(module)
    else:
        spec = importlib.util.find_spec("reports")
        origin = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    expected_origin = Path(__file__).resolve().parents[2] / "reports" / "__init__.py"
    return origin if origin and Path(origin).resolve() != expected_origin else None


def _check_writable(target: Path) -> None:
    """Raise `InputError` if `target` is not writable, before rendering trains any model."""
    if target.is_dir():
        raise InputError(f"Cannot write to {target}: it is a directory. Choose another name.")
    if not target.resolve().parent.is_dir():
        raise InputError(
            f"Cannot write to {target}: there is no directory {target.parent}. Create it, or "
            "choose another path."
        )
    ensure_writable_directory(target.resolve().parent)
