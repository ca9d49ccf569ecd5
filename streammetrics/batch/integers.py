"""Finding the distinct values among integers, and bringing equal ones together, without comparing them."""

import functools

import numpy as np

from ..kernel import Array, IntArray, Out, as_kernel, callee, in_parallel, kernel, spans

_THREADED = 400_000
_DENSE_SPAN, _SPAN_A_VALUE = 1024, 4  # integers closer together than this get a counter each


Ranked = tuple[IntArray, IntArray, IntArray]
"""The sorted distinct values, each value's place among them, and how often each occurs."""


def ranked(values: Array) -> tuple[Array, IntArray]:
    """`np.unique` with its inverse, which may be `values` itself. It sorts only values that lie far apart."""
    if values.size and values.dtype != np.uint64 and (found := densely_ranked(values.ravel())):
        return found[0], found[1].reshape(values.shape)
    return np.unique(values, return_inverse=True)


def densely_ranked(values: Array) -> Ranked | None:
    """None if the values lie far apart."""
    if len(values) < _THREADED:
        codes = np.empty(len(values), np.int64)
        distinct, sizes = _rank_at_once(values, codes)
        return (distinct, codes, sizes) if len(distinct) else None
    parts = [values[span] for span in spans(len(values))]
    lows, highs = zip(*in_parallel(_extremes, parts), strict=True)
    low, span = min(lows), max(highs) - min(lows) + 1
    if span > _DENSE_SPAN + _SPAN_A_VALUE * len(values):
        return None
    distinct, ranks, sizes = _occurring(
        functools.reduce(np.add, in_parallel(lambda p: _counts(p, low, span), parts)), low
    )
    if low == 0 and len(distinct) == span and values.dtype == np.int64:
        return distinct, values, sizes
    codes = np.empty(len(values), np.int64)
    in_parallel(lambda rows: _look_up(values[rows], low, ranks, codes[rows]), spans(len(values)))
    return distinct, codes, sizes


@callee
def _extremes_of(values: Array) -> tuple[int, int]:
    low = high = np.int64(values[0])
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    return low, high  # type: ignore[return-value]


@callee
def _counts_of(values: Array, low: int, span: int) -> Array:
    counts = np.zeros(span, np.uint32)
    for i in range(len(values) if span else 0):
        counts[np.uint64(values[i] - low)] += np.uint32(1)
    return counts


@callee
def _occurring_in(counts: Array, low: int) -> tuple[Array, Array, Array]:
    """The values that were counted, the rank of each counter among them, and their counts."""
    found = 0
    for j in range(len(counts)):
        found += counts[j] > 0
    distinct, sizes, ranks = np.empty(found, np.int64), np.empty(found, np.int64), np.empty(len(counts), np.uint32)
    found = 0
    for j in range(len(counts)):
        if counts[j]:
            distinct[found], sizes[found], ranks[j] = low + j, counts[j], found
            found += 1
    return distinct, ranks, sizes


@callee
def _look_up_in(values: Array, low: int, ranks: Array, codes: Out) -> None:
    for i in range(len(codes)):
        codes[i] = ranks[np.uint64(values[i] - low)]


# A large column takes those four steps one at a time, on several threads. A small one takes them in one call.
_extremes, _counts = as_kernel(_extremes_of), as_kernel(_counts_of)
_occurring, _look_up = as_kernel(_occurring_in), as_kernel(_look_up_in)


@kernel
def _rank_at_once(values: Array, codes: Out) -> tuple[Array, Array]:
    low, high = _extremes_of(values)
    span = high - low + 1 if float(high) - float(low) < _DENSE_SPAN + _SPAN_A_VALUE * len(values) else 0
    distinct, ranks, sizes = _occurring_in(_counts_of(values, low, span), low)
    if span:
        _look_up_in(values, low, ranks, codes)
    return distinct, sizes


@callee
def edges_of(sizes: Array) -> Array:
    """Where runs of these sizes begin, and where the last ends."""
    edges = np.zeros(len(sizes) + 1, np.int64)
    for j in range(len(sizes)):
        edges[j + 1] = edges[j] + sizes[j]
    return edges


@callee
def sorted_order(codes: Array, count: int) -> tuple[Array, Array]:
    """A stable order in which the rows of code `j`, of `count` codes, are `order[edges[j] : edges[j + 1]]`."""
    order, edges = np.empty(len(codes), np.int64), np.zeros(count + 2, np.int64)
    for i in range(len(codes)):
        edges[np.uint64(codes[i] + 2)] += 1
    for code in range(2, len(edges)):
        edges[code] += edges[code - 1]
    for i in range(len(codes)):
        after = np.uint64(codes[i] + 1)
        order[np.uint64(edges[after])] = i
        edges[after] += 1
    return order, edges[:-1]


run_edges, sorting = as_kernel(edges_of), as_kernel(sorted_order)
