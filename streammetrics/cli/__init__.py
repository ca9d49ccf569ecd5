"""The command line: arguments and exit codes."""

import contextlib
import gc
import os
import sys
import traceback

from ..messages import Message, message_of
from .commands import RequirementFailed, app
from .output import complain, discard

FAILED_REQUIREMENT, ERROR = 1, 2


def main() -> None:
    """Exit 0; 1 for a failed --require, and for nothing else; 2 for any error; 130 for an interrupted run."""
    _open_standard_streams()
    _quieten_collector()
    code = _run()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again as it ends, and then exit with a code of its own
            discard(stream)
    sys.exit(code)


def _run() -> int | str | None:
    try:
        app()
    except RequirementFailed:
        return FAILED_REQUIREMENT
    except SystemExit as stop:  # Typer ends every run so, and gives up with 1
        return ERROR if stop.code == FAILED_REQUIREMENT else stop.code
    except (ValueError, OSError, ImportError) as error:
        is_of_file = isinstance(error, OSError) and error.filename
        complain(Message("error: ", f"{error.filename}: {error.strerror}" if is_of_file else message_of(error)))  # type: ignore[union-attr]
    except Exception:
        with contextlib.suppress(OSError):
            traceback.print_exc()
        complain("error: this is a fault in streammetrics itself; please report it with the lines above")
    return ERROR


def _open_standard_streams() -> None:
    """Python leaves None for a stream that was closed before it started."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, errors="ignore"))  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def _quieten_collector() -> None:
    """Collections that walk Numba's and Arrow's modules, or every group's state, free nothing."""
    gc.freeze()
    gc.set_threshold(200_000)
