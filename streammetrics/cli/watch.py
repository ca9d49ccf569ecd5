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


class _Pace:
    """Keeps a repeated job to twice a second, and to a quarter of the time."""

    def __init__(self, delay: float) -> None:
        self.due = self.started = time.monotonic() + delay

    def is_due(self, caught_up: bool) -> bool:
        return time.monotonic() >= self.due + (0 if caught_up else 4 * _LIVE_EVERY)

    def __enter__(self) -> None:
        self.started = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self.due = self.started + max(_LIVE_EVERY, 4 * (time.monotonic() - self.started))


def watch(run: Run, output: Output) -> bool:
    """Run to the end, or until told to stop. Returns whether finite input was left unread."""
    stopping = []
    live = run.follow or (run.pipes and isinstance(run.pipeline.metric, Windowed))

    def stop(number: int, frame: Any) -> None:
        # Raising here could part the state from its offsets, so the loop stops between blocks.
        stopping.append(number)
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    printing, reporting = _Pace(0 if run.follow else _LIVE_EVERY), _Pace(0)
    stale = False
    with _progress(run, hidden=bool(live)) as advance, contextlib.closing(run.steps()) as steps:
        for caught_up in steps:
            advance()
            if live and (printing.is_due(caught_up) if run.follow else caught_up and printing.is_due(True)):
                with printing:
                    stale |= output.changes(run.pipeline.metric)
            if stale and reporting.is_due(caught_up):
                with reporting:
                    output.write_report(run.result())
                stale = False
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

        pace = _Pace(0)

        def advance() -> None:
            if pace.is_due(True):
                with pace:
                    rows = sum(cursor.rows for cursor in run.cursors)
                    rate = (rows - before) / max(1e-3, time.monotonic() - start)
                    bar.update(task, completed=run.done_bytes, description=f"{rows:,} rows, {rate:,.0f} rows/s")

        yield advance
