"""The HTML report as the output of a notebook cell."""

import html
from dataclasses import dataclass

FRAME_HEIGHT_PIXELS = 720


@dataclass(frozen=True, repr=False)
class InlineReport:
    """A report that a notebook shows in a sandboxed frame, apart from its styles and scripts."""

    page: str

    def _repr_html_(self) -> str:
        # Without a base, a link to a section would load the notebook's own URL in the frame.
        page = self.page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = f"width:100%;height:{FRAME_HEIGHT_PIXELS}px;border:0"
        return (
            f'<iframe title="Report" sandbox="allow-scripts" style="{style}" '
            f'srcdoc="{html.escape(page)}"></iframe>'
        )

    def __repr__(self) -> str:
        return "<InlineReport: a notebook shows it. To write a file, call report(path).>"
