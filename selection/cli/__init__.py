"""The `sweepcast` command. Exit status is 0, 2 for bad input, 3 for --fail-on, and else 1."""

import gc
import signal
import sys

from selection.base.errors import InputError
from selection.cli.commands import app


def main() -> None:
    """Run the command in `sys.argv`, and print an `InputError` without a traceback."""
    # Imports dominate a short run, and frequent garbage collections would rescan their objects.
    gc.set_threshold(100_000)
    # The default SIGTERM handler exits without cleanup, which would leave the workers running.
    signal.signal(signal.SIGTERM, lambda signal_number, frame: sys.exit(128 + signal_number))
    try:
        app()
    except InputError as error:
        from selection.cli.terminal import print_message

        print_message(f"Error: {error}")
        sys.exit(2)
    finally:
        gc.freeze()  # Skips the garbage collection at interpreter exit.
