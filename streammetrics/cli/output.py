"""Results to standard output, and everything else to standard error."""

import contextlib
import importlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from typing import TextIO

from ..compose import views
from ..compose.grouped import Grouped
from ..compose.windowed import Windowed
from ..logs.counting import describe_skipped
from ..logs.keys import describe_lookalikes
from ..logs.result import RunResult
from ..metric import Metric
from ..report import breakdowns, export, tables
from ..report.page import write_report
from ..report.text import printable
from ..results import Results
from .choices import is_usual
from .gate import Requirement, failures
from .options import Showing
from .spelling import spelled


def complain(message: str) -> None:
    """Write to standard error, if anybody reads it."""
    with contextlib.suppress(OSError):
        print(f"streammetrics: {printable(spelled(message))}", file=sys.stderr)


def discard(stream: TextIO) -> None:
    """Send what is written to a stream from now on nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Output:
    def __init__(self, showing: Showing) -> None:
        self._showing, self._as_records = showing, showing.json or showing.csv
        self._confidence = 0.95 if showing.intervals else None
        self.closed = False
        """Whether the reader of standard output has gone."""
        self._started, self._count = False, 0
        self._seen: dict[int, int] = {}
        if showing.report:
            importlib.import_module("..report.canvas", __package__)  # a missing extra should not wait for the end

    def finish(self, result: RunResult, required: list[Requirement], save: str | None = None) -> bool:
        """Save, print and check a result. Returns whether it meets the requirements."""
        metric = result.metric
        try:
            if save:
                result.save(save)
        finally:
            margins = breakdowns.margins(metric)
            self._whole(metric, margins)
        self.write_report(result)
        for notice in _notices(result, margins):
            complain(notice)
        for failure in (failed := failures(required, margins.total)):
            complain(failure)
        return not failed

    def write_report(self, result: RunResult) -> None:
        if self._showing.report:
            write_report(result.metric, self._showing.report, inputs=result.rows_by_input, skipped=result.skipped)

    def _whole(self, metric: Metric, margins: breakdowns.Margins) -> None:
        if self._as_records:
            self._records(export.all_results(metric, self._confidence, margins.total))
        else:
            self._tables(breakdowns.all_tables(metric, self._confidence, margins, _asks_for_all(metric)))

    def changes(self, metric: Metric) -> bool:
        """Print the windows that have changed, or without windows the whole result. Returns whether any had."""
        if not isinstance(metric, Windowed):
            if changed := metric.count != self._count:
                self._count = metric.count
                self._whole(metric, breakdowns.margins(metric))
            return changed
        windows = list(metric.changes(self._seen))
        if self._as_records:
            self._records(r for start, inner in windows for r in export.window_results(inner, self._confidence, start))
        elif windows:
            self._tables(breakdowns.window_tables(metric, windows, self._confidence, _asks_for_all(metric)))
        return bool(windows)

    def _records(self, records: Iterable[Results]) -> None:
        with self._printing():
            if self._showing.json:
                export.write_json(records, sys.stdout)
            else:
                self._started |= export.write_csv(records, sys.stdout, header=not self._started)

    def _tables(self, found: list[tables.Table]) -> None:
        from ..report.terminal import render

        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 160
        with self._printing():
            for table in found:
                sys.stdout.write("\n" * self._started + render(table, width))
                self._started = True

    @contextlib.contextmanager
    def _printing(self) -> Iterator[None]:
        try:
            yield
            sys.stdout.flush()
        except BrokenPipeError:
            self.closed = True
            discard(sys.stdout)


def _asks_for_all(metric: Metric) -> bool:
    """Whether each member was asked for by name, and so is shown for every group even if it is a matrix."""
    return not is_usual([name for name, _ in views.formulas(metric)])


def _notices(result: RunResult, margins: breakdowns.Margins) -> Iterator[str]:
    """What a reader of the numbers should know of the rows behind them."""
    metric = result.metric
    if result.skipped:
        yield describe_skipped(result.skipped)
    if metric.omitted:
        yield f"{metric.omitted:,} rows had missing values, and are not in the result"
    if isinstance(metric, Windowed) and metric.dropped:
        yield f"{metric.dropped:,} rows were in windows older than --keep allows, and are not in the result"
    if isinstance(margins.by_group, Grouped):
        keys = (key if isinstance(key, tuple) else (key,) for key in margins.by_group)
        if lookalikes := describe_lookalikes(zip(*keys, strict=False)):
            yield lookalikes
    if not margins.total.count:
        yield "no rows were counted"
