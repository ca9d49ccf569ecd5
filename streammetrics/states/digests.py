"""A table of t-digests, a few for each slot. Each is exact up to its capacity, and folds by its own rows alone."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from ..kernel import Array, FloatArray, IntArray, Out, in_parallel, kernel
from ..storage import checked, checked_counts, require
from . import folding
from .arena import LENGTH, START, Arena
from .centroids import Centroids
from .folding import HIGH, LOW, MEAN, NO_FENCES, WEIGHT
from .parting import Parting
from .runs import Runs
from .state import ONLY_SLOT, SlotMap, with_room

T = TypeVar("T")
CAPACITY = 32_768

_BUFFERED = 4  # values for each centroid of capacity; a fold costs the same however few values it brings
_THREADED_FOLDS = 60_000
_LONGEST_PADDED = 1024


class Digests:
    """Digest `slot * lanes + lane` is its centroids, and a buffer of values that are not yet among them.

    With `are_rivals`, lanes come in pairs, and no centroid of one straddles a heavy tie of the other: it would
    misplace half its weight against all of that tie.
    """

    def __init__(self, slots: int, lanes: int, capacity: int, are_rivals: bool = False) -> None:
        self.lanes, self.capacity, self.are_rivals = lanes, capacity, are_rivals
        self.centroids = Arena(4, np.float64)
        self.buffers = Arena(1, np.float32)
        """Float32 stays float32, which sorts twice as fast, until a wider value or a weight comes."""
        self.squared_weights = np.zeros(0)
        """Of the rows among each digest's centroids."""
        self._lanes = np.arange(lanes)
        self._most_buffered = _BUFFERED * capacity
        self.grow(slots)

    def grow(self, slots: int) -> None:
        self.size = slots * self.lanes
        self.centroids.grow(self.size)
        self.buffers.grow(self.size)
        self.squared_weights = with_room(self.squared_weights, self.size)

    def of_slots(self, slots: IntArray) -> IntArray:
        """Every digest of these slots."""
        if slots is ONLY_SLOT:
            return self._lanes
        return slots if self.lanes == 1 else (slots[:, None] * self.lanes + self._lanes).ravel()

    def room(self) -> int:
        """How many values any digest of the first slot can take before it folds."""
        return self._most_buffered - int(self.buffers.lists[: self.lanes, LENGTH].max())

    def add(self, slots: IntArray, parting: Parting, values: Array, weights: Array | None) -> None:
        """Count flat values. Where a row has several, they share its weight."""
        self._widen(values.dtype, weights is not None)
        digests = self.of_slots(slots)
        starts, longest = self.buffers.lengthen(digests, parting.sizes)
        parting.scatter(values, weights, starts, self.buffers.rows)
        if longest > self._most_buffered:
            self._fold_full(digests)

    def _widen(self, dtype: Any, is_weighted: bool) -> None:
        rows = self.buffers.rows
        if is_weighted and rows.shape[1] == 1:
            self.buffers.convert(2, np.float64, fill=1.0)
        elif dtype.itemsize > rows.itemsize:
            self.buffers.convert(1, np.float64, fill=1.0)

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        sources, targets = other.of_slots(slot_map.sources), self.of_slots(slot_map.targets)
        runs, rows = other.buffers.joined(sources)
        self._widen(rows.dtype, rows.shape[1] > 1)
        if rows.shape[1] < self.buffers.rows.shape[1]:
            rows = np.column_stack([rows, np.ones(len(rows))])
        self.buffers.extend(targets, runs, rows)
        compressed = np.flatnonzero(other.centroids.lengths(sources))
        for source, target in zip(sources[compressed].tolist(), targets[compressed].tolist(), strict=True):
            table = folding.interleaved(self.centroids[target], other.centroids[source])
            if len(table) > self.capacity:
                table = folding.folded(table, self.buffers.rows[:0], self.capacity, self._fences(target))
            self.centroids[target] = table
            self.squared_weights[target] += other.squared_weights[source]
        self._fold_full(targets)

    def _fences(self, digest: int) -> FloatArray:
        rival = digest ^ 1
        return (
            folding.landmarks(self.centroids[rival], self.buffers[rival], self.capacity)
            if self.are_rivals
            else NO_FENCES
        )

    def _fold_full(self, digests: IntArray) -> None:
        full = digests[self.buffers.lengths(digests) > self._most_buffered]
        if not len(full):
            return
        full = np.unique(full)
        fences = {digest: self._fences(digest) for digest in full.tolist()}  # before any buffer is reordered
        self.squared_weights[full] += [_squared_weight(self.buffers[digest]) for digest in fences]

        def table(digest: int) -> FloatArray:
            return folding.folded(self.centroids[digest], self.buffers[digest], self.capacity, fences[digest])

        for digest, folded in zip(fences, self._each(table, full), strict=True):
            self.centroids[digest] = folded
        self.buffers.clear(full, usual_room=2 * self._most_buffered)

    def _each(self, function: Callable[[int], T], digests: IntArray) -> list[T]:
        """On several threads, where that is worth their start."""
        is_worthwhile = self.buffers.lengths(digests).sum() > _THREADED_FOLDS
        return in_parallel(function, digests.tolist()) if is_worthwhile else list(map(function, digests.tolist()))

    def read_each(self, *selections: IntArray) -> list[Centroids]:
        is_worthwhile = sum(self.buffers.lengths(digests).sum() for digests in selections) > _THREADED_FOLDS
        return in_parallel(self.read, selections) if is_worthwhile else list(map(self.read, selections))

    def read(self, digests: IntArray) -> Centroids:
        """Everything so far, buffers included, with no change to the digests."""
        lengths = self.buffers.lengths(digests)
        is_raw = (lengths <= self.capacity) & (self.centroids.lengths(digests) == 0)
        raw = self._sorted_buffers(digests[is_raw])
        if is_raw.all():
            return raw
        others = digests[~is_raw]
        tables = self._each(self._table, others)
        lengths[~is_raw] = list(map(len, tables))
        runs, squares = Runs.of_lengths(lengths), self.squared_weights[digests]
        squares[is_raw] = raw.squared_weight
        squares[~is_raw] += [_squared_weight(self.buffers[digest]) for digest in others.tolist()]
        columns = np.empty((4, runs.edges[-1]))
        columns[:, runs.spread(is_raw)] = raw.means, raw.weights, raw.means, raw.means
        for run, table in zip(np.flatnonzero(~is_raw).tolist(), tables, strict=True):
            columns[:, runs.span(run)] = table.T
        return Centroids(runs, columns[MEAN], columns[WEIGHT], columns[LOW], columns[HIGH], squares)

    def _table(self, digest: int) -> FloatArray:
        table, buffer = self.centroids[digest], self.buffers[digest].copy()
        if len(buffer) > self.capacity:
            return folding.folded(table, buffer, self.capacity, self._fences(digest))
        return folding.joined(table, buffer) if len(buffer) else table

    def _sorted_buffers(self, digests: IntArray) -> Centroids:
        """Each value as a centroid. Short buffers are padded to a common length, since NumPy sorts rows fastest."""
        rows, starts, runs = (
            self.buffers.rows,
            self.buffers.lists[digests, START],
            Runs.of_lengths(self.buffers.lengths(digests)),
        )
        values, weights, is_weighted = np.empty(runs.edges[-1]), np.ones(runs.edges[-1]), rows.shape[1] > 1
        bits = np.frexp(np.maximum(runs.lengths - 1, 0))[1]
        for width in (1 << np.flatnonzero(np.bincount(bits))).tolist():
            alike = np.flatnonzero(1 << bits == width)
            if width > _LONGEST_PADDED:
                for run in alike.tolist():
                    values[runs.span(run)], own = folding.in_order(self.buffers[digests[run]].copy())
                    weights[runs.span(run)] = 1.0 if own is None else own
                continue
            padded = _padded(rows, starts[alike], runs.lengths[alike], width)
            if is_weighted:
                _unpad_by_order(padded.argsort(kind="stable"), rows, starts[alike], alike, runs.edges, values, weights)
            else:
                padded.sort()
                _unpad(padded, alike, runs.edges, values)
        squares = runs.sum(weights * weights) if is_weighted else runs.lengths.astype(np.float64)
        return Centroids(runs, values, weights, values, values, squares)

    def dump(self) -> dict[str, Any]:
        saved, every = {}, np.arange(self.size)
        for name, arena in (("centroids", self.centroids), ("buffers", self.buffers)):
            runs, rows = arena.joined(every)
            saved[name] = {"lengths": runs.lengths, "rows": rows}
        return saved | {"squared_weights": self.squared_weights[: self.size]}

    def restore(self, saved: dict[str, Any]) -> None:
        self.squared_weights = checked(saved["squared_weights"], np.float64, self.size)
        table = checked(saved["centroids"]["rows"], np.float64, None, 4)
        buffer = checked(saved["buffers"]["rows"], np.floating, None, None)
        require(buffer.shape[1] in (1, 2) and np.isfinite(buffer).all(), "a digest holds a value that is not finite")
        require(np.isfinite(table[:, [MEAN, LOW, HIGH]]).all(), "a digest holds a value that is not finite")
        require((table[:, WEIGHT] > 0).all() and (buffer[:, 1:] > 0).all(), "a digest holds a weight of 0 or less")
        self._widen(buffer.dtype, buffer.shape[1] > 1)
        for arena, rows, name in ((self.centroids, table, "centroids"), (self.buffers, buffer, "buffers")):
            lengths = checked_counts(checked(saved[name]["lengths"], np.int64, self.size))
            require(lengths.sum() == len(rows) >= lengths.max(initial=0), "a digest's length is wrong")
            arena.extend(np.arange(self.size), Runs.of_lengths(lengths), rows)

    def are_filled(self) -> Array:
        """Whether each lane of each slot holds anything."""
        every = np.arange(self.size)
        return (self.buffers.lengths(every) + self.centroids.lengths(every) > 0).reshape(-1, self.lanes)


def _squared_weight(buffer: Array) -> float:
    return len(buffer) if buffer.shape[1] == 1 else float(np.einsum("i,i", buffer[:, 1], buffer[:, 1]))


@kernel
def _padded(rows: Array, starts: Array, lengths: Array, width: int) -> Array:
    padded = np.full((len(starts), width), np.inf, rows.dtype)
    for run in range(len(starts)):
        own = rows[starts[run] : starts[run] + lengths[run]]
        for i in range(len(own)):
            padded[run, i] = own[i, 0]
    return padded


@kernel
def _unpad(padded: Array, runs: Array, edges: Array, values: Out) -> None:
    for j in range(len(runs)):
        own = values[edges[runs[j]] : edges[runs[j] + 1]]
        for i in range(len(own)):
            own[i] = padded[j, i]


@kernel
def _unpad_by_order(
    order: Array, rows: Array, starts: Array, runs: Array, edges: Array, values: Out, weights: Out
) -> None:
    for j in range(len(runs)):
        for i in range(edges[runs[j] + 1] - edges[runs[j]]):
            row = starts[j] + order[j, i]
            values[edges[runs[j]] + i], weights[edges[runs[j]] + i] = rows[row, 0], rows[row, 1]
