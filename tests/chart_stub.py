"""A stub for the charts of HTML reports, which take about two seconds per report to draw."""


def omit_charts(monkeypatch):
    """Make HTML reports render every chart as empty, until `monkeypatch` is undone."""
    monkeypatch.setattr("reports.html._render_svgs", lambda *_: ({}, ""))
