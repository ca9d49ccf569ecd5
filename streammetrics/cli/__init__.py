"""The command line: arguments and exit codes."""

import contextlib
import os
import sys

from .commands import app
from .output import complain


def main() -> None:
    """Exit 0; 1 for a failed --require; 2 for bad input or usage."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (ValueError, OSError, ImportError) as error:
        filename = getattr(error, "filename", None)
        with contextlib.suppress(BrokenPipeError):
            complain(f"error: {filename}: {os.strerror(error.args[0])}" if filename else f"error: {error}")
        sys.exit(2)
