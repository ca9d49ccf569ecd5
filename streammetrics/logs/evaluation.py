"""`evaluate`: a metric over a whole log, from Python."""

import itertools
import os
import warnings
from collections.abc import Iterable
from typing import Any, TypeVar, cast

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
    values: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    quotes: str | None = None,
    time_format: str | None = None,
    text_labels: bool = False,
    na_values: Iterable[str | float] | str | float | None = None,
    fold_keys: bool = False,
    skip_unlabelled: bool = False,
    skip_bad_rows: bool = False,
    allow_copies: bool = False,
) -> M:
    """A copy of `metric` that has also counted every row of `source`, in bounded memory.

    `source` is a file or directory, a list of them, a DataFrame, a Polars `LazyFrame`, an Arrow dataset, or an
    iterable of DataFrames, Arrow batches, dicts or `(y_true, y_pred)` pairs. The next seven arguments name its
    columns, and the rest act like the command line's options of the same names. Score columns that are named for
    their classes give the copy its `labels`. Skipped rows, and keys that look alike, are reported in warnings.

    >>> from streammetrics import ROCAUC
    >>> evaluate(ROCAUC(), {"label": [0, 1], "p": [0.3, 0.6]}, y_true="label", y_score="p").compute()
    1.0
    """
    from .counting import check_inputs, check_skipped, describe_skipped  # these import PyArrow
    from .keys import describe_lookalikes
    from .pipeline import Pipeline
    from .run import Run
    from .tables import tables_of

    columns = Columns(y_true, y_pred, y_score, sample_weight, group, time, values).suiting(metric)
    options = Options(
        format=format,
        encoding=encoding,
        decimal=decimal,
        quotes=quotes,
        time_format=time_format,
        text_labels=text_labels,
        na_values=None if na_values is None else _markers(na_values),
        fold_keys=fold_keys,
        skip_unlabelled=skip_unlabelled,
        skip_bad_rows=skip_bad_rows,
        allow_copies=allow_copies,
    )
    parts = iter([source] if isinstance(source, str | os.PathLike) else tables_of(source, columns))
    first = next(parts, None)
    if isinstance(first, str | os.PathLike):
        paths = [os.fspath(path) for path in (first, *parts)]
        run = Run(metric.copy(), paths, columns, options, notify=warnings.warn)
        for _ in run.steps():
            pass
        pipeline = run.pipeline
        check_inputs(run.cursors)
    else:
        pipeline = Pipeline(metric.copy(), columns, options)
        pipeline.add_tables(() if first is None else itertools.chain([first], parts))
    check_skipped(pipeline.rows_read, pipeline.skipped)
    if pipeline.skipped:
        warnings.warn(describe_skipped(pipeline.skipped), stacklevel=2)
    if lookalikes := describe_lookalikes(pipeline.keys.columns.values()):
        warnings.warn(str(lookalikes), stacklevel=2)
    return cast(M, pipeline.metric)


def _markers(na_values: Iterable[str | float] | str | float) -> tuple[str, ...]:
    several = isinstance(na_values, Iterable) and not isinstance(na_values, str)
    texts = (str(marker).strip() for marker in (cast(Iterable[Any], na_values) if several else [na_values]))
    return tuple(filter(None, texts))
