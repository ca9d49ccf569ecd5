"""Centred moments of a pair of series: targets and errors, or whatever a metric computes for each row."""

import contextlib
import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..batch import Batch, Schema, Segments
from ..batch.samples import by_sample
from ..batch.schema import OUTPUTS
from ..errors import DataError
from ..kernel import Array, FloatArray, IntArray, in_parallel, spans
from ..storage import checked, checked_counts, require
from . import moment_kernels as layout
from .moment_kernels import FIELDS, FIRST, merge_at, summarise
from .runs import Runs
from .state import ONLY_SLOT, SettingsT, SlotMap, State, with_room

_PIECE_ROWS = 1 << 16  # whose temporary arrays stay in a processor's cache; a whole number of blocks
_LONGEST_BLOCK, _SHORTEST_BLOCK, _BLOCK_VALUES = 4096, 64, 32_768
_THREADED, _LEAD = 400_000, 90_000
_THREADED_BLOCKS = 10_000
_ONE_BLOCK = np.array([0, 2**62])
_NO_OUTPUTS = np.zeros((0, 0, FIELDS))


class Moments:
    """Weighted sums over the targets and the errors `y_pred - y_true`. The last axis of each runs over outputs."""

    def __init__(self, table: FloatArray) -> None:
        self.table = table

    def slot(self, place: int) -> "Moments":
        return Moments(self.table[place])

    @property
    def count(self) -> Any:
        counts = self.table[..., 0, layout.COUNT]
        return counts.astype(np.int64) if counts.ndim else int(counts)

    @property
    def rows(self) -> FloatArray:
        """`count`, for each output."""
        return self.table[..., layout.COUNT]

    @property
    def weight(self) -> FloatArray:
        return self.table[..., layout.WEIGHT]

    @property
    def effective_size(self) -> FloatArray:
        """Kish's: the number of unweighted rows that would tell as much."""
        return self.weight**2 / self.table[..., layout.SQUARED_WEIGHT]

    @property
    def absolute_error(self) -> FloatArray:
        return self.table[..., layout.ABSOLUTE]

    @property
    def squared_error(self) -> FloatArray:
        return self.table[..., layout.SQUARE]

    @property
    def quartic_error(self) -> FloatArray:
        return self.table[..., layout.SQUARE_SPREAD] + self.squared_error * (self.squared_error / self.weight)

    @property
    def absolute_error_variance(self) -> FloatArray:
        return self.table[..., layout.ABSOLUTE_SPREAD] / self.weight

    @property
    def squared_error_variance(self) -> FloatArray:
        return self.table[..., layout.SQUARE_SPREAD] / self.weight

    @property
    def max_error(self) -> FloatArray:
        return self.table[..., layout.LARGEST]

    def mean(self, series: int = FIRST) -> FloatArray:
        """The mean of the targets, or with `SECOND` of the errors."""
        return self.table[..., series + layout.ANCHOR] + self.table[..., series + layout.OFFSET]

    def variance(self, series: int = FIRST) -> FloatArray:
        return self.table[..., series + layout.SPREAD] / self.weight

    @property
    def covariance(self) -> FloatArray:
        return self.table[..., layout.PRODUCT] / self.weight


@dataclass(slots=True)
class Blocks:
    """The moments of each block of a batch. A segment's rows are cut into the same blocks whatever is beside them."""

    table: FloatArray
    segments: IntArray | None
    """The segment of each block, unless each segment is one block."""
    are_finite: bool


class MomentState(State[SettingsT, Blocks]):
    """A table of moments, by slot and output."""

    table = _NO_OUTPUTS

    def grow(self, slots: int) -> None:
        self.size = slots
        if self.table is not _NO_OUTPUTS:
            self.table = with_room(self.table, slots)

    def counts(self, slots: IntArray) -> IntArray:
        return 0 * slots if self.table is _NO_OUTPUTS else self.table[slots, 0, layout.COUNT].astype(np.int64)

    def _table_for(self, others: FloatArray) -> FloatArray:
        """The first rows show how many outputs there are."""
        if self.table is _NO_OUTPUTS:
            self.table = np.zeros((self.size, *others.shape[1:]))
        elif self.table.shape[1] != others.shape[1]:
            raise ValueError(f"moments of {others.shape[1]} outputs cannot join those of {self.table.shape[1]}")
        return self.table

    def commit(self, staged: Blocks, slots: IntArray | None) -> None:
        table, blocks = self._table_for(staged.table), staged.table
        if slots is None:
            merge_at(table, ONLY_SLOT, blocks)
        elif staged.segments is not None:
            merge_at(table, slots[staged.segments], blocks)
        elif len(slots) < _THREADED_BLOCKS:
            merge_at(table, slots, blocks)
        else:  # each block has a slot of its own, so no two threads meet
            in_parallel(lambda span: merge_at(table, slots[span], blocks[span]), spans(len(slots)))

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        if other.table is not _NO_OUTPUTS:
            merge_at(self._table_for(other.table), slot_map.targets, other.table.take(slot_map.sources, 0))

    def summary(self, slots: IntArray) -> Moments:
        return Moments(np.zeros((len(slots), 1, FIELDS)) if self.table is _NO_OUTPUTS else self.table.take(slots, 0))

    def dump(self) -> FloatArray | None:
        return None if self.table is _NO_OUTPUTS else self.table[: self.size]

    def restore(self, saved: Any, schema: Schema) -> None:
        if saved is not None:
            self.table = checked(saved, np.float64, self.size, self._outputs(schema), FIELDS)
            checked_counts(self.table[..., layout.COUNT])
            require(self.table.shape[1] > 0, "the moments have no output")

    def _outputs(self, schema: Schema) -> int | None:
        """How many outputs the table must have, if the schema tells."""
        return schema[OUTPUTS]


class ErrorMoments(MomentState[None]):
    """Of the targets and the errors."""

    def stage(self, batch: Batch, segments: Segments | None) -> Blocks:
        y_true, y_pred = batch.number_pair()
        blocks = _blocks(y_true, y_pred, True, batch, segments)
        if not blocks.are_finite:  # looking at the sums afterwards saves a pass over the rows
            batch.finite("y_true")
            batch.finite("y_pred")
        return blocks


@dataclass(frozen=True)
class RowFunction:
    """Checks a batch, and returns one number or array a row, or a pair of such series."""

    function: Callable[..., Any] = field(compare=False)
    identity: Hashable
    """Equal for functions that give the same series."""


class RowMoments(MomentState[RowFunction]):
    """Of a series such as each row's loss. A second series stands where the errors do; without one, the first does."""

    def stage(self, batch: Batch, segments: Segments | None) -> Blocks:
        if batch.size > _PIECE_ROWS and batch.is_on_host:
            with contextlib.suppress(DataError):  # the whole batch then fails too, with the caller's row numbers
                return self._in_pieces(batch, segments)
        return _blocks(*self._series(batch), False, batch, segments)

    def _in_pieces(self, batch: Batch, segments: Segments | None) -> Blocks:
        """So that the function's temporary arrays stay in the cache, and every thread has work."""
        pieces = [batch.take(slice(start, start + _PIECE_ROWS)) for start in range(0, batch.size, _PIECE_ROWS)]
        if segments is None:
            parts = in_parallel(lambda piece: self.stage(piece, None).table, pieces)
            return Blocks(np.concatenate(parts), None, True)
        firsts, seconds = zip(*in_parallel(self._series, pieces), strict=True)
        first = np.concatenate(firsts)
        second = first if firsts[0] is seconds[0] else np.concatenate(seconds)
        return _blocks(first, second, False, batch, segments)

    def _series(self, batch: Batch) -> tuple[FloatArray, FloatArray]:
        return _pair(self.settings.function(batch), batch.size)

    def _outputs(self, schema: Schema) -> int | None:
        return None


class SampleMoments(RowMoments):
    """Of a series with a value for each sample, which is what it counts. Its function also takes `Samples.rows`."""

    def stage(self, batch: Batch, segments: Segments | None) -> Blocks:
        samples = by_sample(batch, segments)
        series = _pair(self.settings.function(batch, samples.rows), samples.firsts.size)
        return _blocks(*series, False, samples.firsts, samples.segments)


def _pair(series: Any, rows: int) -> tuple[FloatArray, FloatArray]:
    if type(series) is tuple:
        first, second = (np.ascontiguousarray(part, np.float64) for part in series)
    else:
        first = second = np.ascontiguousarray(series, np.float64)
    if first.shape != second.shape or len(first) != rows or first.ndim > 2:
        raise TypeError(f"a loss needs one value a row, but {rows} rows gave shape {first.shape}")
    return first, second


def _blocks(first: Array, second: Array, subtract: bool, batch: Batch, segments: Segments | None) -> Blocks:
    rows, outputs, weights = batch.size, 1, batch.sample_weight
    if first.ndim > 1:
        outputs, first, second = first.shape[1], first.ravel(), second.ravel()
    edges, owners, length = _ONE_BLOCK, None, _block_length(outputs)
    if segments is not None:
        first, second, edges = segments.sorted_pair(first, second)
        weights = None if weights is None else segments.sorted(weights)
        if rows > length and segments.sizes.max() > length:
            blocks = Runs.of_lengths(-(-segments.sizes // length))
            edges, owners = np.append(edges[blocks.owners] + length * blocks.places, rows), blocks.owners
    elif batch.piece_sizes is not None:
        edges = Runs.of_lengths(batch.piece_sizes).edges
    elif rows > length:
        edges = np.arange(0, rows + length, length)
    table = np.empty((len(edges) - 1, outputs, FIELDS))
    if len(first) < _THREADED:
        return Blocks(table, owners, summarise(first, second, weights, edges, subtract, table))

    def are_finite(span: slice) -> bool:
        return summarise(first, second, weights, edges[span.start :], subtract, table[span])

    return Blocks(table, owners, all(in_parallel(are_finite, spans(len(table), lead=len(table) * _LEAD // len(first)))))


@functools.cache
def _block_length(outputs: int) -> int:
    """The rows that are summarised in one pass: a power of two, and few enough to stay in the cache."""
    return min(_LONGEST_BLOCK, max(_SHORTEST_BLOCK, _BLOCK_VALUES >> (outputs - 1).bit_length()))
