"""For engines that count partitions apart: one partition's count, the merge of several, and the verdict on all."""

import functools
import itertools
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, cast

from .. import storage
from ..metric import Metric, from_tree, to_tree
from .counting import check_skipped, describe_skipped
from .evaluation import _markers
from .keys import _MOST_COMPARED, describe_lookalikes
from .needs import merge_shard
from .pipeline import Pipeline
from .request import Columns, Options

M = TypeVar("M", bound=Metric)
Markers = Iterable[str | float] | str | float | None


@dataclass
class Shard:
    """The rows of some partitions. `skipped` counts those left out, by reason."""

    metric: Metric
    rows_read: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    keys: list[list[str]] = field(default_factory=list)
    """Text keys of each column of `group`, among which to look for two that are alike."""

    def to_bytes(self) -> bytes:
        return storage.encode(vars(self) | {"metric": to_tree(self.metric)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        fields = storage.decode(data)
        return cls(**fields | {"metric": from_tree(fields["metric"])})


def table_options(na_values: Markers, fold_keys: bool, skip_unlabelled: bool, skip_bad_rows: bool) -> Options:
    """The options that apply to columns that have types already."""
    markers = None if na_values is None else _markers(na_values)
    return Options(na_values=markers, fold_keys=fold_keys, skip_unlabelled=skip_unlabelled, skip_bad_rows=skip_bad_rows)


def count_shard(metric: Metric, columns: Columns, options: Options, tables: Iterable[Any]) -> Shard:
    """The rows of these tables alone, in a new metric with these settings."""
    pipeline = Pipeline(metric.empty(), columns, options)
    pipeline.add_tables(tables)
    seen = pipeline.keys.columns
    keys = [[key for key in seen[place] if isinstance(key, str)] for place in range(max(seen, default=-1) + 1)]
    return Shard(pipeline.metric, pipeline.rows_read, dict(pipeline.skipped), keys)


def merge_shards(shards: Sequence[Shard]) -> Shard:
    """A new shard holding the rows of all these, which are unchanged."""
    metric = functools.reduce(merge_shard, (shard.metric for shard in shards[1:]), shards[0].metric.copy())
    skipped = sum((Counter(shard.skipped) for shard in shards), Counter[str]())
    by_column = itertools.zip_longest(*(shard.keys for shard in shards), fillvalue=())
    keys = [list(dict.fromkeys(itertools.chain(*parts)))[:_MOST_COMPARED] for parts in by_column]
    return Shard(metric, sum(shard.rows_read for shard in shards), dict(skipped), keys)


def with_frame(metric: M, whole: Shard) -> M:
    """A copy of `metric` that holds a whole frame's rows too.

    Skipped rows are judged only here, since a sound frame may have all its bad rows in one partition.
    """
    check_skipped(whole.rows_read, whole.skipped)
    if whole.skipped:
        warnings.warn(describe_skipped(whole.skipped), stacklevel=3)
    if lookalikes := describe_lookalikes(whole.keys):
        warnings.warn(str(lookalikes), stacklevel=3)
    return cast(M, merge_shard(metric.copy(), whole.metric))
