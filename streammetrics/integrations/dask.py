"""Dask: DataFrames, and files spread over a cluster."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..errors import DataError, needs_extra
from ..logs.files import is_pipe
from ..logs.request import Columns, Names, Options
from ..logs.result import RunResult
from ..logs.run import Run
from ..metric import Metric, merge

with needs_extra("dask"):
    from dask.delayed import delayed
    from distributed import Client

M = TypeVar("M", bound=Metric)
_FAN_IN = 8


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
) -> M:
    """A copy of `metric` that has also counted a Dask DataFrame, in one pass over the named columns."""
    columns = Columns(y_true, y_pred, y_score, sample_weight, group, time).suiting(metric)
    partitions = frame[columns.roots(list(frame.columns))].to_delayed()
    empty = metric.empty()
    shards = [delayed(_of_partition)(empty, vars(columns), partition) for partition in partitions]
    return merge([metric, _tree(shards or [delayed(empty)], merge).compute()])


def _of_partition(metric: Metric, names: dict[str, Any], partition: Any) -> Metric:
    return metric.empty().update(**Columns(**names).select(partition)) if len(partition) else metric.empty()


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
) -> RunResult:
    """Each file as one task on a running cluster, whose workers must see it at the same path."""
    if any(map(is_pipe, inputs)):
        raise ValueError("a pipe cannot be sent to a cluster; give files")
    run = Run(metric, inputs, columns, options, notify=print, outputs=outputs)
    run.files.refresh(False, lambda cursor: False)
    if not run.cursors:
        raise DataError(f"there are no files to read in {', '.join(inputs)}")
    tasks = [delayed(_of_file)(metric, cursor.path, vars(columns), vars(options), remember) for cursor in run.cursors]
    with Client(address, timeout=10, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        outcome, seen, existing = client.compute(_tree(tasks, _combined)).result()
    run.tally.seen, run.tally.existing = seen, existing
    run.tally.check_columns()
    return outcome


def _of_file(metric: Metric, path: str, names: dict[str, Any], options: dict[str, Any], remember: bool) -> Any:
    run = Run(
        metric.empty(), [path], Columns(**names), Options(**options), notify=print, remember=remember, whole=False
    )
    for _ in run.steps():
        pass
    return run.result(), run.tally.seen, run.tally.existing


def _combined(parts: list[Any]) -> Any:
    outcomes, seen, existing = zip(*parts, strict=True)
    total = RunResult(outcomes[0].metric.empty())
    for outcome in outcomes:
        total.add(outcome)
    return total, set().union(*seen), {name: None for names in existing for name in names}
