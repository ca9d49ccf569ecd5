"""Dask: DataFrames, and files spread over a cluster."""

import functools
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..errors import DataError, needs_extra
from ..logs.request import Columns, Names, Options
from ..logs.result import RunResult
from ..logs.run import Run
from ..logs.shards import Markers, Shard, count_shard, merge_shards, table_options, with_frame
from ..logs.source import is_pipe
from ..metric import Metric

with needs_extra("dask"):
    from dask.delayed import delayed
    from distributed import Client

M = TypeVar("M", bound=Metric)
_FAN_IN = 8
_PRINTED_CONTAINER = re.compile(r"\[\s*(([-\d'\[]|True|False|nan|np\.).*)?\]|\([-\d'].*,.*\)|\{'.*\}", re.DOTALL)
"""How Python prints a list, array, tuple or dict. Labels such as "[PAD]" and "(0, 10]" do not match."""


def evaluate(
    metric: M,
    frame: Any,
    *,
    y_true: Names = "y_true",
    y_pred: Names = None,
    y_score: Names = None,
    sample_weight: str | None = None,
    group: Names = None,
    time: str | None = None,
    values: str | None = None,
    na_values: Markers = None,
    fold_keys: bool = False,
    skip_unlabelled: bool = False,
    skip_bad_rows: bool = False,
) -> M:
    """A copy of `metric` that has also counted a Dask DataFrame, in one pass over the named columns.

    The arguments are those of `streammetrics.evaluate`, and skipped rows are judged over the whole frame.
    """
    columns = Columns(y_true, y_pred, y_score, sample_weight, group, time, values).suiting(metric)
    options = table_options(na_values, fold_keys, skip_unlabelled, skip_bad_rows)
    partitions = frame[columns.roots(list(frame.columns))].to_delayed()
    count = delayed(functools.partial(_count, metric.empty(), columns, options))
    shards = [count([partition]) for partition in partitions] or [count([])]
    return with_frame(metric, _tree(shards, merge_shards).compute())


def _count(metric: Metric, columns: Columns, options: Options, partitions: list[Any]) -> Shard:
    for partition in partitions:
        for name in partition.columns:
            if name not in columns.arguments.get("group", ()) and partition[name].dtype == "string":
                _refuse_printed_containers(name, partition[name])
    return count_shard(metric, columns, options, partitions)


def _refuse_printed_containers(name: str, texts: Any) -> None:
    """Dask turns every column of Python objects into text, which could then pass for labels."""
    for text in texts.dropna().head(1):
        if _PRINTED_CONTAINER.fullmatch(text):
            raise DataError(
                f"column {name!r} holds text such as {text!r:.60}, as Dask makes of lists and dicts; before making the "
                'frame, call dask.config.set({"dataframe.convert-string": False}). If these are labels, make the '
                'column a "category"'
            )


def _tree(shards: list[Any], combine: Callable[[list[Any]], Any]) -> Any:
    """Combining never changes its inputs, so a task that is run again cannot count twice."""
    while len(shards) > 1:
        shards = [delayed(combine)(shards[i : i + _FAN_IN]) for i in range(0, len(shards), _FAN_IN)]
    return shards[0]


def evaluate_files(
    address: str,
    metric: Metric,
    inputs: Sequence[str],
    columns: Columns,
    options: Options,
    remember: bool,
    outputs: Sequence[str],
    notify: Callable[[str], None] = warnings.warn,
) -> RunResult:
    """Each log as one task on a running cluster, whose workers must see its files at the same paths.

    Which files count is decided here, as for any run. A log's generations go together, since they may share a header.
    """
    if any(map(is_pipe, inputs)):
        raise ValueError("a pipe cannot be sent to a cluster; give files")
    run = Run(metric, inputs, columns, options, notify=notify, outputs=outputs)
    run.tracker.look()
    run.check_has_inputs()
    logs = defaultdict(list)
    for cursor in run.cursors:
        logs[run.ledger.log_of(cursor)].append(cursor.path)
    tasks = [delayed(_of_log)(metric, paths, vars(columns), vars(options), remember) for paths in logs.values()]
    with Client(address, timeout=10, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        result, seen, existing = client.compute(_tree(tasks, _combined)).result()
    run.pipeline.seen, run.pipeline.existing = seen, existing
    run.pipeline.check_columns()
    return result


def _of_log(metric: Metric, paths: list[str], names: dict[str, Any], options: dict[str, Any], remember: bool) -> Any:
    run = Run(metric.empty(), paths, Columns(**names), Options(**options), notify=print, remember=remember, whole=False)
    for _ in run.steps():
        pass
    return run.result(), run.pipeline.seen, run.pipeline.existing


def _combined(parts: list[Any]) -> Any:
    results, seen, existing = zip(*parts, strict=True)
    total = RunResult(results[0].metric.empty())
    for result in results:
        total.add(result)
    return total, set().union(*seen), {name: None for names in existing for name in names}
