"""`evaluate`: a metric over a whole log, from Python."""

import itertools
import os
import warnings
from collections.abc import Mapping
from typing import Any, TypeVar

from ..batch.reading import column_names
from ..metric import Metric
from .request import Columns, Names, Options

M = TypeVar("M", bound=Metric)


def evaluate(
    metric: M,
    source: Any,
    *,
    y_true: Names = "y_true",
    y_pred: Names = None,
    y_score: Names = None,
    sample_weight: str | None = None,
    group: Names = None,
    time: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    time_format: str | None = None,
    text_labels: bool = False,
    skip_unlabelled: bool = False,
    skip_bad_rows: bool = False,
) -> M:
    """A copy of `metric` that has also counted every row of `source`, in bounded memory.

    `source` is a file or directory, a list of them, a DataFrame, or an iterable of DataFrames, Arrow batches,
    dicts or `(y_true, y_pred)` pairs. The next six arguments name its columns, and the rest act like the
    command line's options of the same names. Skipped rows are reported in a warning.

    >>> from streammetrics import ROCAUC
    >>> evaluate(ROCAUC(), {"label": [0, 1], "p": [0.3, 0.6]}, y_true="label", y_score="p").compute()
    1.0
    """
    from .run import Run  # imports PyArrow
    from .tally import Tally

    columns = Columns(y_true, y_pred, y_score, sample_weight, group, time).suiting(metric)
    options = Options(format, encoding, decimal, time_format, text_labels, skip_unlabelled, skip_bad_rows)
    filled = metric.copy()
    single = isinstance(source, str | os.PathLike | Mapping) or column_names(source) is not None
    parts = iter([source] if single else source)
    first = next(parts, None)
    if isinstance(first, str | os.PathLike):
        run = Run(filled, [os.fspath(path) for path in (first, *parts)], columns, options, notify=warnings.warn)
        for _ in run.steps():
            pass
        tally = run.tally
    else:
        tally = Tally(filled, columns, options)
        tally.add_tables(() if first is None else itertools.chain([first], parts))
    if tally.skipped:
        warnings.warn(describe_skipped(tally.skipped), stacklevel=2)
    return filled


def describe_skipped(skipped: Mapping[str, int]) -> str:
    reasons = "; ".join(f"{count:,}: {reason}" for reason, count in sorted(skipped.items(), key=lambda item: -item[1]))
    total = sum(skipped.values())
    return f"skipped {total:,} row{'s' * (total != 1)} ({reasons})"
