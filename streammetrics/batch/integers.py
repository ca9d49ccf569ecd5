"""Finding the distinct values among integers, and bringing equal ones together, without comparing them."""

import numpy as np

from ..kernel import Array, Out, callee, kernel


def ranked(values: Array) -> tuple[Array, Array]:
    """`np.unique` with its inverse, which may be `values` itself. It sorts only values that lie far apart."""
    if values.size and values.dtype != np.uint64:
        flat = values.ravel()
        distinct, ranks = _occurring(flat)
        if len(distinct) and distinct[0] == 0 and len(distinct) == len(ranks) and values.itemsize == 8:
            return distinct, values
        if len(distinct):
            codes = np.empty(values.shape, np.int64)
            _look_up(flat, distinct[0], ranks, codes.ravel())
            return distinct, codes
    return np.unique(values, return_inverse=True)


@kernel
def _occurring(values: Array) -> tuple[Array, Array]:
    """The distinct values, and the rank of each integer from the least to the greatest; or none, if those are many."""
    low = high = np.int64(values[0])
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    span = high - low + 1 if float(high) - float(low) < 4.0 * len(values) + 1024 else 0
    seen = np.zeros(span, np.uint8)
    for i in range(len(values) if span else 0):
        seen[np.uint64(values[i] - low)] = 1
    distinct, ranks, count = np.empty(span, np.int64), np.empty(span, np.int64), 0
    for j in range(span):
        distinct[count], ranks[j] = low + j, count
        count += seen[j]
    return distinct[:count], ranks


@kernel
def _look_up(values: Array, low: int, ranks: Array, codes: Out) -> None:
    for i in range(len(values)):
        codes[i] = ranks[np.uint64(values[i] - low)]


@kernel
def sorting(codes: Array, count: int) -> tuple[Array, Array]:
    """An order in which the rows of code `j`, of `count` codes, are `order[edges[j] : edges[j + 1]]`."""
    order, edges = np.empty(len(codes), np.int64), np.empty(count + 1, np.int64)
    for row, place in enumerate(sorted_places(codes, edges)):
        order[np.uint64(place)] = row
    return order, edges


@callee
def sorted_places(codes: Array, edges: Out) -> Array:
    """Where a stable counting sort puts each row. Those of code `j` go from `edges[j]` up to `edges[j + 1]`."""
    places = np.empty(len(codes), np.int64)
    edges[:] = 0
    for i in range(len(codes)):
        after = np.uint64(codes[i] + 1)
        places[i] = edges[after]
        edges[after] += 1
    for code in range(1, len(edges)):
        edges[code] += edges[code - 1]
    for i in range(len(codes)):
        places[i] += edges[np.uint64(codes[i])]
    return places
