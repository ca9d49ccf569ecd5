"""A deterministic merging t-digest whose centroids keep their extremes, so that its error is known."""

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from ..kernel import Array, FloatArray, in_parallel, kernel
from ..storage import checked

T = TypeVar("T")
CAPACITY = 32_768
MEAN, WEIGHT, LOW, HIGH = range(4)

_NO_CENTROIDS, _NO_VALUES = np.zeros((0, 4)), np.zeros(0)
_MOST_CHUNKS = 256
_BUFFER_BYTES = 24  # for each centroid of capacity; a fold costs the same however few values it brings
_PIECE = 1 << 19  # a larger buffer is sorted in pieces, on several threads


class Digest:
    """Centroids sorted by mean, and a buffer of values not yet among them.

    Up to `capacity` distinct values, each centroid is one value and nothing is lost.
    """

    __slots__ = ("buffered", "capacity", "chunks", "cost", "squared_weight", "table")

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.table = _NO_CENTROIDS
        self.squared_weight = 0.0  # of the rows in the table
        self.chunks: list[tuple[Array, Array | None]] = []
        self.buffered = self.cost = 0  # values in the chunks, and the bytes that each takes once they are joined

    def add(self, values: Array, weights: Array | None) -> bool:
        """Take over arrays that nobody else holds. Returns whether it is time to `fold`."""
        if not len(values):
            return False
        self.chunks.append((values, weights))
        self.buffered += len(values)
        if (cost := values.itemsize if weights is None else 16) > self.cost:
            self.cost = cost
        if (chunks := len(self.chunks)) > _MOST_CHUNKS or chunks > 8 + self.buffered // 32:  # each has a header
            self.chunks = [self._buffer()]
        return self.buffered * self.cost > _BUFFER_BYTES * self.capacity

    def room(self, itemsize: int) -> int:
        """How many values of this size can be added before it is time to `fold`."""
        return _BUFFER_BYTES * self.capacity // max(self.cost, itemsize) - self.buffered

    def _is_full(self) -> bool:
        return self.buffered * self.cost > _BUFFER_BYTES * self.capacity or len(self.table) > self.capacity

    def _buffer(self) -> tuple[Array, Array | None]:
        """The buffer as new arrays. Float32 stays float32, which sorts twice as fast."""
        values = np.concatenate([chunk[0] for chunk in self.chunks] or [_NO_VALUES])
        if all(weights is None for _, weights in self.chunks):
            return values, None
        return values, np.concatenate([np.ones(len(v)) if w is None else w for v, w in self.chunks])

    def fold(self, fences: Array = _NO_VALUES) -> None:
        """Empty the buffer into at most `capacity` centroids, none of which newly straddles a fence."""
        values, weights = self._buffer()
        count = -(-len(values) // _PIECE) or 1
        pieces = [slice(len(values) * i // count, len(values) * (i + 1) // count) for i in range(count)]
        table, total = self.table, float(self.table[:, WEIGHT].sum())
        for piece in in_parallel(lambda at: _sorted(values[at], None if weights is None else weights[at]), pieces):
            total += len(piece[0]) if piece[1] is None else float(piece[1].sum())
            step = math.pi / 2 / (0.6 * self.capacity)
            exact = (table[:, LOW] == table[:, HIGH]).all()
            folded = _fold(table, *piece, total, 0.0, fences, self.capacity) if exact else _NO_CENTROIDS
            while not len(folded):
                folded = _fold(table, *piece, total, step, fences, self.capacity)
                step *= 1.3
            table = folded
        self.squared_weight += _squared(values, weights)
        self.table, self.chunks, self.buffered, self.cost = table, [], 0, 0

    def landmarks(self) -> Array:
        """A sorted sample, which shows any value or narrow range that holds much of the weight."""
        marks = self.capacity // 128
        if not marks:
            return _NO_VALUES
        chunks = [values for values, _ in self.chunks]
        found = [
            (chunks[0] if len(chunks) == 1 else np.concatenate([*chunks, _NO_VALUES]))[:: self.buffered // marks | 1]
        ]
        if len(self.table):
            reached = self.table[:, WEIGHT].cumsum()
            found.append(self.table[reached.searchsorted(np.arange(marks) * (reached[-1] / marks)), MEAN])
        sample = np.sort(np.concatenate([_NO_VALUES, *found]))
        return sample[:: max(1, len(sample) // (2 * marks))].copy()

    def merge(self, other: Self) -> bool:
        """Add another digest's contents. Returns whether it is time to `fold`."""
        if len(other.table):
            self.table = interleaved([self.table, other.table])
            self.squared_weight += other.squared_weight
        for chunk in other.chunks:  # arrays are never changed once added, so they need no copy
            self.add(*chunk)
        return self._is_full()

    def centroids(self, rival: "Digest | None" = None) -> "Centroids":
        """Everything so far, buffer included, with no change to the digest. `rival` supplies the fences."""
        if not self.buffered:
            return Centroids(self.table, self.squared_weight)
        if self.buffered > self.capacity:
            twin = copy.copy(self)
            twin.fold(rival.landmarks() if rival else _NO_VALUES)
            return twin.centroids()
        buffer = _sorted(*self._buffer())
        table = _fold(self.table, *buffer, 0.0, 0.0, _NO_VALUES, len(self.table) + self.buffered)
        return Centroids(table, self.squared_weight + _squared(*buffer))

    def dump(self) -> list[Any]:
        return [self.table, float(self.squared_weight), *self._buffer()]

    def restore(self, saved: list[Any]) -> None:
        table, squared_weight, values, weights = saved
        self.table, self.squared_weight = checked(table, np.float64, None, 4), float(squared_weight)
        weights = None if weights is None else checked(weights, np.float64, len(values))
        if not all(np.isfinite(part).all() for part in (table[:, MEAN], values)):
            raise ValueError("a digest holds a value that is not finite")
        self.add(checked(values, np.floating, None), weights)


def _sorted(values: Array, weights: Array | None) -> tuple[Array, Array | None]:
    if weights is None:
        values.sort()
        return values, None
    order = values.argsort()
    return values.take(order), weights.take(order)


def _squared(values: Array, weights: Array | None) -> float:
    return len(values) if weights is None else float(np.einsum("i,i", weights, weights))


def each_digest(method: Callable[[Digest, Any], T], jobs: list[tuple[Digest, Any]]) -> list[T]:
    """A method of each digest, with its argument; on several threads where that is worth their start."""
    if len(jobs) > 1 and sum(digest.buffered for digest, _ in jobs) > 60_000:
        return in_parallel(lambda job: method(*job), jobs)
    return [method(*job) for job in jobs]


def interleaved(tables: list[Array]) -> Array:
    table = np.concatenate(tables)
    return table.take(table[:, MEAN].argsort(kind="stable"), axis=0)


class Centroids:
    """A digest's contents, for reading."""

    def __init__(self, table: Array, squared_weight: float) -> None:
        self.table, self.squared_weight = table, squared_weight
        self.weight: float = table[:, WEIGHT].sum()

    @cached_property
    def exact(self) -> bool:
        return bool((self.table[:, LOW] == self.table[:, HIGH]).all())

    @property
    def effective_size(self) -> float:
        return self.weight**2 / self.squared_weight

    def placed(self, at: int) -> tuple[FloatArray, FloatArray]:
        """Sorted values and weights, with each centroid's weight put at its `MEAN`, `LOW` or `HIGH`."""
        values, weights = self.table[:, at].copy(), self.table[:, WEIGHT].copy()
        if at == MEAN or self.exact:
            return values, weights
        order = values.argsort(kind="stable")
        return values[order], weights[order]

    def weight_from(self, thresholds: Any, at: int, side: Any = "left") -> FloatArray:
        """The weight at or above each threshold; with `side="right"`, only above."""
        values, weights = self.placed(at)
        return np.append(weights[::-1].cumsum()[::-1], 0.0)[values.searchsorted(thresholds, side)]

    def quantile(self, q: float, at: int = MEAN) -> float:
        """The `averaged_inverted_cdf` quantile: an estimate, or with `LOW` or `HIGH` a bound."""
        values, weights = self.placed(at)
        reached = weights.cumsum()
        target = q * reached[-1]
        # Weights such as 0.1 do not add up exactly, but a quarter of a row is never rounding.
        slack = min(1e-10 * target, 0.25 * self.squared_weight / self.weight)
        first = min(int(reached.searchsorted(target - slack)), len(values) - 1)
        last = min(int(reached.searchsorted(target + slack, "right")), len(values) - 1)
        if at != MEAN or (self.table[[first, last], LOW] == self.table[[first, last], HIGH]).all():
            return float(values[first] / 2 + values[last] / 2) if first != last else float(values[first])
        # Inside a centroid, go from its mean towards the next one's, or to the very edge of a tie.
        near = slice(max(0, first - 1), last + 2)
        spread = self.table[near, LOW] < self.table[near, HIGH]
        margin = np.where(spread, weights[near] / 2, 0.0)
        ranks = np.column_stack([reached[near] - weights[near] + margin, reached[near] - margin]).ravel()
        estimate = np.interp(target, ranks, values[near].repeat(2))
        return float(np.clip(estimate, self.quantile(q, LOW), self.quantile(q, HIGH)))


@kernel
def _fold(
    table: Array, values: Array, weights: Array | None, total: float, step: float, fences: Array, room: int
) -> Array:
    """Merge sorted values into sorted centroids. Returns no centroids if they need more than `room`.

    A centroid spans at most `step` of asin(sqrt(quantile)), so those in the tails are small. With a
    `step` of 0, only equal values join. A run of equal values is never split, so a heavy one stands alone.
    """
    out = np.empty((min(room, len(table) + len(values)), 4))
    cosine, sine, per = math.cos(step), math.sin(step), 1 / total
    size = i = j = f = np.uint64(0)  # unsigned, so that indexing skips the check for negative positions
    one, centroids, count = np.uint64(1), np.uint64(len(table)), np.uint64(len(values))
    closed = weight = moment = first = last = low = high = limit = width = 0.0
    fence, reach = -np.inf, np.inf
    while True:
        # The next item is a centroid or a value, with all the values that equal it.
        ended = i == centroids and j == count
        mean = w = least = most = 0.0
        if i < centroids and (j == count or table[i, MEAN] <= values[j]):
            mean, w, least, most = table[i, MEAN], table[i, WEIGHT], table[i, LOW], table[i, HIGH]
            i += one
            while i < centroids and least == most == table[i, LOW] == table[i, HIGH]:
                w += table[i, WEIGHT]
                i += one
        elif not ended:
            mean = least = most = values[j]
            w = 1.0 if weights is None else weights[j]
            j += one
        while j < count and values[j] == least == most:
            w += 1.0 if weights is None else weights[j]
            j += one
        if not ended and mean < fence and weight + w <= limit:
            weight, moment, last = weight + w, moment + w * mean, mean
            low, high = min(low, least), max(high, most)
            # Most values join in the same way, and a loop for them alone is three times as fast.
            stop = min(fence, table[i, MEAN]) if i < centroids else fence
            while j + one < count and values[j] < stop and values[j] != values[j + one]:
                w = 1.0 if weights is None else weights[j]
                if weight + w > limit:
                    break
                weight, moment, last = weight + w, moment + w * values[j], values[j]
                j += one
            high = max(high, last)
            continue
        if weight:
            if size == len(out):
                return out[:0]
            centre = moment / weight
            out[size, MEAN] = min(centre, last) if centre > first else first  # despite rounding or overflow
            out[size, WEIGHT], out[size, LOW], out[size, HIGH] = weight, low, high
            size += one
            closed, width = closed + weight, high - low
        if ended:
            return out if size == len(out) else out[:size].copy()
        weight, moment, first, last, low, high = w, w * mean, mean, mean, least, most
        if step:
            while f < len(fences) and fences[f] < mean:
                f += one
            fence = fences[f] if f < len(fences) else np.inf
            # Other rows may come to fill a wide gap, so a centroid does not bridge one.
            reach = mean + 16 * width if width and mean < reach else np.inf
            fence = min(fence, reach)
            # total * sin(angle + step)**2 - closed, expanded so that it takes one square root
            rest = max(0.0, total - closed)
            limit = (rest - closed) * sine**2 + 2 * sine * cosine * total * math.sqrt(
                closed * per * (1 - min(1.0, closed * per))
            )
            limit = limit if rest > total * sine**2 else np.inf
