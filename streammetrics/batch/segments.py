"""The rows of one batch, parted by key."""

from dataclasses import dataclass

import numpy as np

from ..kernel import Array, IntArray, Out, as_kernel, callee, in_parallel, kernel
from .index import FIRST, Index
from .integers import densely_ranked, run_edges

_THREADED = 100_000


@dataclass(slots=True)
class Segments:
    """Row `i` is in segment `codes[i]`, and segment `j` has `sizes[j]` rows, at least one."""

    codes: IntArray
    sizes: IntArray

    def sorted_pair(self, first: Array, second: Array) -> tuple[Array, Array, IntArray]:
        """Two flat columns with each segment's rows together, in their order; and the edges of the segments."""
        if len(first) < _THREADED:
            # An array costs less to make here than to return from a kernel.
            pair = np.empty(len(first), first.dtype), np.empty(len(second), second.dtype)
            edges = np.empty(len(self.sizes) + 1, np.int64)
            _sort_pair(first, second, self.codes, self.sizes, *pair, edges)
            return *pair, edges
        columns = in_parallel(self.sorted, [first] if second is first else [first, second])
        return columns[0], columns[-1], run_edges(self.sizes)

    def sorted(self, column: Array) -> Array:
        """A flat column, of any number of values a row, with each segment's rows together."""
        out = np.empty_like(column)  # NumPy asks for huge pages, which a large scatter needs
        _scatter(column, self.codes, self.sizes, out)
        return out

    def within(self, outer: "Segments") -> tuple["Segments", IntArray, IntArray]:
        """The segments that these and the outer ones cut together; then for each, its outer segment and its own."""
        joint, pairs = segmented(outer.codes * len(self.sizes) + self.codes)
        return joint, *np.divmod(pairs, len(self.sizes))


def segmented(keys: Array) -> tuple[Segments, IntArray]:
    """A segment for each distinct integer, and those integers, of which the first is the least."""
    if found := densely_ranked(keys):
        distinct, codes, sizes = found
        return Segments(codes, sizes), distinct
    index = Index()
    index.number(None, keys.min(keepdims=True))
    codes = index.number(None, keys)
    return Segments(codes, np.bincount(codes)), index.column(FIRST)


@callee
def _scatter_rows(column: Array, codes: Array, sizes: Array, out: Out) -> None:
    width, places, place = len(column) // len(codes), np.empty(len(sizes), np.uint32), 0
    for code in range(len(sizes)):  # in 32 bits, so that more of them stay in the cache
        places[code], place = place, place + sizes[code]
    for i in range(len(codes) if width == 1 else 0):
        segment = np.uint64(codes[i])
        out[places[segment]] = column[i]
        places[segment] += np.uint32(1)
    for i in range(len(codes) if width > 1 else 0):
        for j in range(width):
            out[places[codes[i]] * width + j] = column[i * width + j]
        places[codes[i]] += np.uint32(1)


_scatter = as_kernel(_scatter_rows)


@kernel
def _sort_pair(first: Array, second: Array, codes: Array, sizes: Array, one: Out, other: Out, edges: Out) -> None:
    _scatter_rows(first, codes, sizes, one)
    _scatter_rows(second, codes, sizes, other)
    edges[0] = 0
    for j in range(len(sizes)):
        edges[j + 1] = edges[j] + sizes[j]
