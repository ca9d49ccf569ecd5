"""Spark DataFrames."""

from collections.abc import Iterator
from typing import Any, TypeVar

import pyarrow as pa

from ..errors import needs_extra
from ..logs.request import Columns, Names
from ..logs.shards import Markers, Shard, count_shard, merge_shards, table_options, with_frame
from ..logs.tables import in_blocks
from ..metric import Metric

with needs_extra("spark"):
    import pandas  # noqa: F401  (mapInArrow needs it)
    from pyspark.ml.functions import vector_to_array
    from pyspark.ml.linalg import VectorUDT
    from pyspark.sql.functions import col

M = TypeVar("M", bound=Metric)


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
    """A copy of `metric` that has also counted a Spark DataFrame, in one pass over the named columns.

    The arguments are those of `streammetrics.evaluate`, and skipped rows are judged over the whole frame.
    ML vectors, dense or sparse, are class scores.
    """
    columns = Columns(y_true, y_pred, y_score, sample_weight, group, time, values).suiting(metric)
    options = table_options(na_values, fold_keys, skip_unlabelled, skip_bad_rows)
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
        shard = count_shard(empty, columns, options, (table.rename_columns(names) for table in in_blocks(batches)))
        yield pa.record_batch({"state": [shard.to_bytes()]})

    def added(total: Shard, row: Any) -> Shard:
        return merge_shards([total, Shard.from_bytes(bytes(row.state))])

    states = frame.mapInArrow(of_partition, "state binary").rdd
    total = states.treeAggregate(Shard(empty), added, lambda one, other: merge_shards([one, other]), depth=3)
    return with_frame(metric, total)
