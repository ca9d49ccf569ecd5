"""Centred moments of a pair of series: targets and errors, or whatever a metric computes for each row."""

import contextlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ..batch import Batch, Schema, Segments
from ..batch.rows import WHOLE_ROWS_ONLY
from ..batch.samples import by_sample
from ..batch.schema import OUTPUTS
from ..errors import DataError
from ..kernel import Array, FloatArray, IntArray, in_parallel, spans
from ..storage import checked, checked_counts, require
from . import moment_kernels as layout
from .moment_blocks import Blocks, Series, blocks_of
from .moment_kernels import FIELDS, FIRST, merge_at
from .state import ONLY_SLOT, SettingsT, SlotMap, State, with_room

_PIECE_ROWS = 1 << 16  # whose temporary arrays stay in a processor's cache; a whole number of blocks
_THREADED_BLOCKS = 10_000
_NO_OUTPUTS = np.zeros((0, 0, FIELDS))


class Moments:
    """Weighted sums over the targets and the errors `y_pred - y_true`. The last axis of each runs over outputs.

    Where cells were left out, each output has its own `rows`; one with none has a `weight` of 0, and nan for the rest.
    """

    def __init__(self, table: FloatArray, lacking: Any = 0) -> None:
        self.table, self._lacking = table, lacking

    def slot(self, place: int) -> "Moments":
        return Moments(self.table[place], self._lacking[place] if np.ndim(self._lacking) else 0)

    @property
    def count(self) -> Any:
        counts = self.table[..., 0, layout.COUNT] + self._lacking
        return counts.astype(np.int64) if counts.ndim else int(counts)

    @property
    def rows(self) -> FloatArray:
        """The rows of each output."""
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


class MomentState(State[SettingsT, Blocks]):
    """A table of moments, by slot and output."""

    table = _NO_OUTPUTS
    lacking: IntArray | None = None
    """Once there are any, each slot's rows that count but lack their first output, which has the tally of the rest."""

    def grow(self, slots: int) -> None:
        self.size = slots
        if self.table is not _NO_OUTPUTS:
            self.table = with_room(self.table, slots)
        if self.lacking is not None:
            self.lacking = with_room(self.lacking, slots)

    def counts(self, slots: IntArray) -> IntArray:
        if self.table is _NO_OUTPUTS:
            return 0 * slots
        counts = self.table[slots, 0, layout.COUNT].astype(np.int64)
        return counts if self.lacking is None else counts + self.lacking[slots]

    def _add_lacking(self, slots: IntArray, rows: IntArray) -> None:
        if self.lacking is None:
            self.lacking = np.zeros(self.size, np.int64)
        np.add.at(self.lacking, slots, rows)

    def _table_for(self, others: FloatArray) -> FloatArray:
        """The first rows show how many outputs there are."""
        if self.table is _NO_OUTPUTS:
            self.table = np.zeros((self.size, *others.shape[1:]))
        elif self.table.shape[1] != others.shape[1]:
            raise ValueError(f"moments of {others.shape[1]} outputs cannot join those of {self.table.shape[1]}")
        return self.table

    def commit(self, staged: Blocks, slots: IntArray | None) -> None:
        table, blocks = self._table_for(staged.table), staged.table
        if staged.lacking is not None:
            self._add_lacking(ONLY_SLOT if slots is None else slots, staged.lacking)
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
        if other.lacking is not None:
            self._add_lacking(slot_map.targets, other.lacking[slot_map.sources])

    def summary(self, slots: IntArray) -> Moments:
        if self.table is _NO_OUTPUTS:
            return Moments(np.zeros((len(slots), 1, FIELDS)))
        table = self.table.take(slots, 0)
        if table.shape[1] > 1:
            table[table[..., layout.COUNT] == 0, layout.ABSOLUTE :] = np.nan
        return Moments(table, 0 if self.lacking is None else self.lacking[slots])

    def dump(self) -> Any:
        if self.lacking is not None:
            return {"table": self.table[: self.size], "lacking": self.lacking[: self.size]}
        return None if self.table is _NO_OUTPUTS else self.table[: self.size]

    def restore(self, saved: Any, schema: Schema) -> None:
        if isinstance(saved, dict):
            self.lacking, saved = checked_counts(checked(saved["lacking"], np.int64, self.size)), saved["table"]
            require(saved is not None, "there are rows but no moments")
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
        blocks = blocks_of(
            Series(y_true, y_pred, batch.sample_weight, batch.present), True, segments, batch.piece_sizes
        )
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
    columns_an_output: int | None = field(default=None, compare=False)
    """If a formula counts on it, so that a loaded table can be checked."""


class OfPresentCells(NamedTuple):
    """What a `RowFunction` returns to say that its one value a row heeds `Batch.present`."""

    series: Any
    shares: FloatArray | None = None
    """What each row's weight is multiplied by."""


def mean_of_cells(losses: FloatArray, batch: Batch) -> Any:
    """A row's mean loss, from one for each label. A row that lacks some weighs less, so that all cells count alike."""
    if batch.present is None:
        return losses.mean(1)
    cells = batch.cells_in()
    return OfPresentCells(np.einsum("ij,ij->i", losses, batch.present) / cells, cells / losses.shape[1])


class RowMoments(MomentState[RowFunction]):
    """Of a series such as each row's loss. A second series stands where the errors do; without one, the first does."""

    def stage(self, batch: Batch, segments: Segments | None) -> Blocks:
        if batch.size > _PIECE_ROWS and batch.present is None:
            with contextlib.suppress(DataError):  # the whole batch then fails too, with the caller's row numbers
                return self._in_pieces(batch, segments)
        return blocks_of(self._series(batch), False, segments, batch.piece_sizes)

    def _in_pieces(self, batch: Batch, segments: Segments | None) -> Blocks:
        """So that the function's temporary arrays stay in the cache, and every thread has work."""
        pieces = [batch.take(slice(start, start + _PIECE_ROWS)) for start in range(0, batch.size, _PIECE_ROWS)]
        if segments is None:
            tables = in_parallel(lambda piece: self.stage(piece, None).table, pieces)
            return Blocks(np.concatenate(tables), None, True)
        parts = in_parallel(self._series, pieces)
        first = np.concatenate([part.first for part in parts])
        second = first if parts[0].first is parts[0].second else np.concatenate([part.second for part in parts])
        return blocks_of(Series(first, second, batch.sample_weight, None), False, segments)

    def _series(self, batch: Batch) -> Series:
        return _as_series(self.settings.function(batch), batch, batch.present)

    def _outputs(self, schema: Schema) -> int | None:
        return self.settings.columns_an_output and self.settings.columns_an_output * schema[OUTPUTS]


class SampleMoments(RowMoments):
    """Of a series with a value for each sample, which is what it counts. Its function also takes `Samples.rows`."""

    def stage(self, batch: Batch, segments: Segments | None) -> Blocks:
        samples = by_sample(batch, segments)
        values = self.settings.function(batch, samples.rows)
        if batch.present is not None and type(values) is not OfPresentCells:
            raise DataError(WHOLE_ROWS_ONLY)
        return blocks_of(_as_series(values, samples.firsts, None), False, samples.segments)


def _as_series(values: Any, batch: Batch, present: Array | None) -> Series:
    """From what a `RowFunction` returned."""
    weights = batch.sample_weight
    if type(values) is OfPresentCells:
        if values.shares is not None:
            weights = values.shares if weights is None else weights * values.shares
        values, present = values.series, None
    if type(values) is tuple:
        first, second = (np.ascontiguousarray(part, np.float64) for part in values)
    else:
        first = second = np.ascontiguousarray(values, np.float64)
    if first.shape != second.shape or len(first) != batch.size or first.ndim > 2:
        raise TypeError(f"a loss needs one value a row, but {batch.size} rows gave shape {first.shape}")
    if present is not None and present.shape != first.shape:
        if first.ndim < 2 or first.shape[1] % present.shape[1]:
            raise DataError(WHOLE_ROWS_ONLY)
        present = np.tile(present, first.shape[1] // present.shape[1])  # for several series side by side
    return Series(first, second, weights, present)
