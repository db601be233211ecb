"""Input size limits. Each is checked before the memory is allocated."""

from selection.base.errors import InputError

MAX_BYTES = 250_000_000  # Size of a file, or of a workbook after decompression.
MAX_CELLS = 50_000_000  # Cells of a table, or steps of all the series of a panel.
MAX_STEPS = 10_000_000  # Length of the time grid of one series.
HEAD_ROWS = 400  # Leading rows of a sheet that are searched for the header.


def check_limit(amount: int, limit: int, template: str, hint: str) -> None:
    """Raise InputError if `amount` exceeds `limit`. `template` has a `{}` for `amount`."""
    if amount > limit:
        raise InputError(f"{template.format(f'{amount:,}')}; the limit is {limit:,}. {hint}")


def check_byte_count(byte_count: int, template: str) -> None:
    hint = "Aggregate or split the data, or pass a DataFrame."
    check_limit(byte_count, MAX_BYTES, template, hint)


def check_cell_count(row_count: int, column_count: int) -> None:
    template = f"The table has {row_count:,} rows and {column_count:,} columns, or {{}} cells"
    hint = "Remove the rows and columns that are unused."
    check_limit(row_count * column_count, MAX_CELLS, template, hint)
