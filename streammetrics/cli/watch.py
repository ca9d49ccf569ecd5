"""Driving a run: progress, live results and Ctrl-C."""

import contextlib
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from ..compose.windowed import Windowed
from ..logs.run import Run
from .output import Output

_LIVE_EVERY = 0.5


def watch(run: Run, output: Output) -> bool:
    """Run to the end, or until told to stop. Returns whether finite input was left unread."""
    metric, stopping = run.tally.metric, []
    live = run.follow or (run.pipes and isinstance(metric, Windowed))

    def stop(number: int, frame: Any) -> None:
        # Raising here could part the state from its offsets, so the loop stops between blocks.
        stopping.append(number)
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    due = time.monotonic() + (0 if run.follow else _LIVE_EVERY)
    with _progress(run, hidden=bool(live)) as advance, contextlib.closing(run.steps()) as steps:
        for caught_up in steps:
            advance()
            if (
                live
                and (start := time.monotonic()) > due + (0 if caught_up else 4 * _LIVE_EVERY)
                and (caught_up or run.follow)
            ):
                output.changes(metric)
                due = start + max(_LIVE_EVERY, 3 * (time.monotonic() - start))
            if stopping or output.closed:
                return not (run.follow or run.pipes)
    return False


@contextlib.contextmanager
def _progress(run: Run, hidden: bool) -> Iterator[Callable[[], None]]:
    if hidden or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
    start, before = time.monotonic(), sum(cursor.rows for cursor in run.cursors)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=run.total_bytes)

        def advance() -> None:
            rows = sum(cursor.rows for cursor in run.cursors)
            rate = (rows - before) / max(1e-3, time.monotonic() - start)
            bar.update(task, completed=run.done_bytes, description=f"{rows:,} rows, {rate:,.0f} rows/s")

        yield advance
