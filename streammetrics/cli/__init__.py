"""The command line: arguments and exit codes."""

import contextlib
import gc
import os
import sys

from ..messages import Message, message_of
from .commands import app
from .output import complain


def main() -> None:
    """Exit 0; 1 for a failed --require; 2 for bad input or usage."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    _quieten_collector()
    try:
        app()
    except (ValueError, OSError, ImportError) as error:
        filename = getattr(error, "filename", None)
        with contextlib.suppress(BrokenPipeError):
            complain(Message("error: ", f"{filename}: {os.strerror(error.args[0])}" if filename else message_of(error)))
        sys.exit(2)


def _quieten_collector() -> None:
    """Collections that walk Numba's and Arrow's modules, or every group's state, free nothing."""
    gc.freeze()
    gc.set_threshold(200_000)
