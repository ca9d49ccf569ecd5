"""A table of t-digests, a few for each slot. Each is exact up to its capacity, and folds by its own rows alone."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from ..kernel import Array, FloatArray, IntArray, in_parallel
from ..storage import checked, checked_counts, require
from . import folding
from .arena import LENGTH, Arena
from .buffers import sorted_buffers
from .centroids import Centroids
from .folding import HIGH, LOW, MEAN, NO_FENCES, WEIGHT
from .parting import Parting
from .runs import Runs
from .state import ONLY_SLOT, SlotMap, with_room

T = TypeVar("T")
CAPACITY = 32_768

_BUFFERED = 4  # values for each centroid of capacity; a fold costs the same however few values it brings
_THREADED_FOLDS = 60_000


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
        theirs = other.buffers.rows
        self._widen(theirs.dtype, theirs.shape[1] > 1)
        if theirs.shape[1] == self.buffers.rows.shape[1]:
            self.buffers.extend_from(targets, other.buffers, sources)
        else:
            runs, rows = other.buffers.joined(sources)
            self.buffers.extend(targets, runs, np.column_stack([rows, np.ones(len(rows))]))
        compressed = other.centroids.lengths(sources).nonzero()[0]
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
        is_worthwhile = self.buffers.lengths(np.concatenate(selections)).sum() > _THREADED_FOLDS
        return in_parallel(self.read, selections) if is_worthwhile else list(map(self.read, selections))

    def read(self, digests: IntArray) -> Centroids:
        """Everything so far, buffers included, with no change to the digests."""
        lengths = self.buffers.lengths(digests)
        is_raw = (lengths <= self.capacity) & (self.centroids.lengths(digests) == 0)
        if np.count_nonzero(is_raw) == len(digests):
            return sorted_buffers(self.buffers, digests)
        raw, others = sorted_buffers(self.buffers, digests[is_raw]), digests[~is_raw]
        tables = self._each(self._table, others)
        lengths[~is_raw] = list(map(len, tables))
        runs, squares = Runs.of_lengths(lengths), self.squared_weights[digests]
        squares[is_raw] = raw.squared_weight
        squares[~is_raw] += [_squared_weight(self.buffers[digest]) for digest in others.tolist()]
        columns = np.empty((4, runs.edges[-1]))
        if len(raw.means):
            columns[:, runs.spread(is_raw)] = raw.means, raw.weights, raw.means, raw.means
        for run, table in zip(np.flatnonzero(~is_raw).tolist(), tables, strict=True):
            columns[:, runs.span(run)] = table.T
        return Centroids(runs, columns[MEAN], columns[WEIGHT], columns[LOW], columns[HIGH], squares)

    def _table(self, digest: int) -> FloatArray:
        table, buffer = self.centroids[digest], self.buffers[digest].copy()
        if len(buffer) > self.capacity:
            return folding.folded(table, buffer, self.capacity, self._fences(digest))
        return folding.joined(table, buffer) if len(buffer) else table

    def dump(self) -> dict[str, Any]:
        arenas = {"centroids": self.centroids.dump(self.size), "buffers": self.buffers.dump(self.size)}
        return arenas | {"squared_weights": self.squared_weights[: self.size]}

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
