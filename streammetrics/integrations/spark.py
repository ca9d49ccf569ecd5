"""Spark DataFrames."""

from collections.abc import Iterator
from typing import Any, TypeVar

import pyarrow as pa

from ..errors import needs_extra
from ..logs.request import Columns, Names
from ..metric import Metric, merge

with needs_extra("spark"):
    import pandas  # noqa: F401  (mapInArrow needs it)
    from pyspark.ml.functions import vector_to_array
    from pyspark.ml.linalg import VectorUDT
    from pyspark.sql.functions import col

M = TypeVar("M", bound=Metric)
_ROWS = 250_000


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
    """A copy of `metric` that has also counted a Spark DataFrame, in one pass over the named columns.

    ML vectors, dense or sparse, are class scores.
    """
    columns = Columns(y_true, y_pred, y_score, sample_weight, group, time).suiting(metric)
    names, empty = columns.names, metric.empty()
    columns.roots(frame.columns)
    frame = frame.select(
        [col(f"`{name}`" if name in frame.columns else name).alias(f"c{i}") for i, name in enumerate(names)]
    )
    frame = frame.select(
        [
            vector_to_array(col(f.name)).alias(f.name) if isinstance(f.dataType, VectorUDT) else f.name
            for f in frame.schema
        ]
    )

    def of_partition(batches: Iterator[Any]) -> Iterator[Any]:
        shard = empty.empty()
        for table in _joined(batches):
            shard.update(**columns.select(table.rename_columns(names)))
        yield pa.record_batch({"state": [shard.to_bytes()]})

    def added(total: M, row: Any) -> M:
        return merge([total, empty.empty().load_state_dict({"streammetrics": bytes(row.state)})])

    states = frame.mapInArrow(of_partition, "state binary").rdd
    return merge([metric, states.treeAggregate(empty, added, lambda one, other: merge([one, other]), depth=3)])


def _joined(batches: Iterator[Any]) -> Iterator[Any]:
    """Spark's batches of 10,000 rows are too small to spread over many groups."""
    waiting: list[Any] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= _ROWS or sum(part.nbytes for part in waiting) >= 100 * _ROWS:
            yield pa.Table.from_batches(waiting)
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting)
