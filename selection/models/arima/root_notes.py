"""Notes on the roots of fitted orders, for the `select_order` leaderboard and model summaries."""

from selection.models.arima.grid_fit import GridFitResult
from selection.models.arima.metadata import describe_unit_roots

CANCELLATION_NOTES = {
    (True, False): "nearly cancelling AR and MA factors",
    (False, True): "nearly cancelling seasonal AR and MA factors",
    (True, True): "nearly cancelling AR and MA factors, both nonseasonal and seasonal",
}


def describe_roots(grid_fit: GridFitResult) -> list[str]:
    """Return a note for each row on its unit roots, and on AR and MA factors that nearly cancel."""
    notes = describe_unit_roots(grid_fit)
    for row, flags in enumerate(grid_fit.has_cancelling_factors.tolist()):
        if any(flags):
            notes[row] = "; ".join(filter(None, [notes[row], CANCELLATION_NOTES[tuple(flags)]]))
    return notes
