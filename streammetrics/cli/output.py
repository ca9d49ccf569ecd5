"""Results to standard output, and everything else to standard error."""

import contextlib
import importlib
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..compose.keyed import overall
from ..compose.windowed import Windowed
from ..logs.evaluation import describe_skipped
from ..logs.result import RunResult
from ..messages import Setting, for_command_line
from ..metric import Metric, Record
from ..report import export, tables
from ..report.page import write_report
from ..report.text import printable
from .gate import Requirement, failures

# The library's messages speak of Python's arguments; here those are options.
_ARGUMENT = re.compile(
    r"\b(pos_label|from_logits|threshold|labels|keep|max_groups|encoding|decimal|format|time_format|text_labels"
    r"|skip_unlabelled|skip_bad_rows|accept_gap|checkpoint|capacity)=(True)?(?=[ ,;]|$)"
)
_ADVICE = {
    " unit=": " --time-unit",
    "build the metric with": "pass",
    "choose another average=": "use --task multiclass",
    "give (n, K) scores": "use --task multiclass",
    "drop such rows with mask=": "see --skip-bad-rows",
}


_OPTIONS = {"unit": "--time-unit"}


def _option(setting: Setting) -> str:
    option = _OPTIONS.get(setting.name, "--" + setting.name.replace("_", "-"))
    return option if setting.value is None or setting.value is True else f"{option} {setting.value}"


def complain(message: str) -> None:
    message = for_command_line(message, _option)
    message = _ARGUMENT.sub(lambda match: "--" + match[1].replace("_", "-"), message)
    for in_python, here in _ADVICE.items():
        message = message.replace(in_python, here)
    print(f"streammetrics: {printable(message)}", file=sys.stderr)


@dataclass
class Output:
    as_json: bool
    as_csv: bool
    intervals: bool
    report: str | None
    closed: bool = False
    """Whether the reader of standard output has gone."""
    _started: bool = False
    _seen: dict[int, int] = field(default_factory=dict)
    _count: int = 0

    def __post_init__(self) -> None:
        if self.as_json and self.as_csv:
            raise ValueError("give --json or --csv, not both")
        if self.report:
            importlib.import_module("..report.canvas", __package__)  # a missing extra should not wait for the end

    @property
    def confidence(self) -> float | None:
        return 0.95 if self.intervals else None

    def finish(self, result: RunResult, required: list[Requirement], save: str | None = None) -> int:
        """Save, print and check a result, and return the exit code."""
        metric, total = result.metric, overall(result.metric)
        try:
            if save:
                result.save(save)
        finally:
            self._whole(metric, total)
        self.write_report(result)
        if result.skipped:
            complain(describe_skipped(result.skipped))
        if isinstance(metric, Windowed) and metric.dropped:
            complain(f"{metric.dropped:,} rows were in windows older than keep= allows, and are not in the result")
        if not total.count:
            complain("no rows were counted")
        for failure in (failed := failures(required, total)):
            complain(failure)
        return 1 if failed else 0

    def write_report(self, result: RunResult) -> None:
        if self.report:
            write_report(result.metric, self.report, inputs=result.rows_by_input, skipped=result.skipped)

    def _whole(self, metric: Metric, total: Metric) -> None:
        if self.as_json or self.as_csv:
            self._records(export.all_records(metric, self.confidence, total))
        else:
            self._tables(tables.tables(metric, self.confidence, total))

    def changes(self, metric: Metric) -> bool:
        """Print the windows that have changed, or without windows the whole result. Returns whether any had."""
        if not isinstance(metric, Windowed):
            if changed := metric.count != self._count:
                self._count = metric.count
                self._whole(metric, overall(metric))
            return changed
        windows = list(metric.changes(self._seen))
        if self.as_json or self.as_csv:
            self._records(r for start, inner in windows for r in export.keyed_records(inner, self.confidence, start))
        elif windows:
            cells = (cell for start, inner in windows[-tables.MOST_ROWS :] for cell in tables.cells(inner, (start,)))
            self._tables([tables.keyed_table(metric, self.confidence, cells)])
        return bool(windows)

    def _records(self, records: Iterable[Record]) -> None:
        with self._printing():
            if self.as_json:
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
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
