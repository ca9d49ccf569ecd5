"""The compression of a deterministic merging t-digest. Its centroids keep their extremes, so its error is known."""

import math

import numpy as np

from ..kernel import Array, FloatArray, in_parallel, kernel

MEAN, WEIGHT, LOW, HIGH = range(4)
"""The columns of a table of centroids, which is sorted by mean."""
NO_FENCES = np.zeros(0)

_PIECE = 1 << 19  # more values are sorted in pieces, on several threads
_FIRST_FILL, _COARSER = 0.6, 1.3  # aim to use this share of the capacity, and widen the centroids until they fit
_CAPACITY_A_LANDMARK = 128
_WIDEST_GAP = 16  # in widths of the centroid before


def folded(table: FloatArray, buffer: Array, capacity: int, fences: FloatArray) -> FloatArray:
    """A table and a buffer as at most `capacity` centroids, none of which newly straddles a fence.

    A row of the buffer is a value and perhaps its weight. The buffer may be reordered.
    """
    count = -(-len(buffer) // _PIECE) or 1
    pieces = [buffer[len(buffer) * i // count : len(buffer) * (i + 1) // count] for i in range(count)]
    total = float(table[:, WEIGHT].sum())
    for values, weights in in_parallel(in_order, pieces):
        total += len(values) if weights is None else float(weights.sum())
        step = math.pi / 2 / (_FIRST_FILL * capacity)
        is_exact = (table[:, LOW] == table[:, HIGH]).all()
        smaller = _fold(table, values, weights, total, 0.0, fences, capacity) if is_exact else table[:0]
        while not len(smaller):
            smaller = _fold(table, values, weights, total, step, fences, capacity)
            step *= _COARSER
        table = smaller
    return table


def joined(table: FloatArray, buffer: Array) -> FloatArray:
    """A table and a buffer as centroids, with nothing compressed. The buffer may be reordered."""
    return _fold(table, *in_order(buffer), 0.0, 0.0, NO_FENCES, len(table) + len(buffer))


def in_order(buffer: Array, is_stable: bool = False) -> tuple[Array, FloatArray | None]:
    """The values, sorted in place if they can be, and their weights."""
    if buffer.shape[1] == 1:
        buffer.sort(axis=0)
        return buffer.ravel(), None
    values = buffer[:, 0].copy()
    order = values.argsort(stable=is_stable)
    return values.take(order), buffer[:, 1].take(order)


def interleaved(one: FloatArray, other: FloatArray) -> FloatArray:
    table = np.concatenate([one, other])
    return table.take(table[:, MEAN].argsort(kind="stable"), axis=0)


def landmarks(table: FloatArray, buffer: Array, capacity: int) -> FloatArray:
    """A sorted sample, which shows any value or narrow range that holds much of the weight."""
    if not (marks := capacity // _CAPACITY_A_LANDMARK):
        return NO_FENCES
    found = [NO_FENCES, buffer[:: len(buffer) // marks | 1, 0]]
    if len(table):
        reached = table[:, WEIGHT].cumsum()
        found.append(table[reached.searchsorted(np.arange(marks) * (reached[-1] / marks)), MEAN])
    sample = np.sort(np.concatenate(found))
    return sample[:: max(1, len(sample) // (2 * marks))].copy()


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
            reach = mean + _WIDEST_GAP * width if width and mean < reach else np.inf
            fence = min(fence, reach)
            # total * sin(angle + step)**2 - closed, expanded so that it takes one square root
            rest = max(0.0, total - closed)
            limit = (rest - closed) * sine**2 + 2 * sine * cosine * total * math.sqrt(
                closed * per * (1 - min(1.0, closed * per))
            )
            limit = limit if rest > total * sine**2 else np.inf
