"""For engines that count partitions apart: one partition's metric, and the merge of several."""

import functools
from collections.abc import Iterable
from typing import Any, TypeVar, cast

from ..metric import Metric
from .needs import merge_shard
from .pipeline import Pipeline
from .request import Columns, Options

M = TypeVar("M", bound=Metric)


def count_shard(metric: M, columns: Columns, tables: Iterable[Any]) -> M:
    """A new metric with these settings and the rows of these tables alone."""
    pipeline = Pipeline(metric.empty(), columns, Options())
    pipeline.add_tables(tables)
    return cast(M, pipeline.metric)


def merge_shards(shards: list[M]) -> M:
    """A new metric holding the rows of all these, which are unchanged."""
    return functools.reduce(merge_shard, shards[1:], shards[0].copy())
