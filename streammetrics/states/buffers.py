"""Sorting the buffers of many digests at once."""

import numpy as np

from ..kernel import Array, IntArray, Out, kernel
from .arena import START, Arena
from .centroids import Centroids
from .folding import in_order
from .runs import Runs

_LONGEST_PADDED, _FEWEST_PADDED = 1024, 8


def sorted_buffers(buffers: Arena, digests: IntArray) -> Centroids:
    """Each value as a centroid. Many short buffers are padded to a few common lengths, as NumPy sorts rows fastest."""
    lengths, is_weighted = buffers.lengths(digests), buffers.rows.shape[1] > 1
    runs = Runs.of_lengths(lengths)
    values, weights = np.empty(runs.edges[-1]), np.ones(runs.edges[-1])
    is_short = lengths <= (_LONGEST_PADDED if len(digests) >= _FEWEST_PADDED else -1)
    for run in (~is_short).nonzero()[0].tolist():
        # Equal values keep their order in a short buffer, padded or not, since it shows in a sum of their weights.
        values[runs.span(run)], own = in_order(buffers[digests[run]].copy(), is_stable=lengths[run] <= _LONGEST_PADDED)
        if own is not None:
            weights[runs.span(run)] = own
    if len(digests) >= _FEWEST_PADDED:
        bits = np.frexp(np.maximum(lengths - 1, 0))[1]
        for power in np.flatnonzero(np.bincount(bits[is_short])).tolist():
            alike = np.flatnonzero(bits == power)
            starts = buffers.lists[digests[alike], START]
            padded = _padded(buffers.rows, starts, lengths[alike], 1 << power)
            if is_weighted:
                _unpad_by_order(padded.argsort(kind="stable"), buffers.rows, starts, alike, runs.edges, values, weights)
            else:
                padded.sort()
                _unpad(padded, alike, runs.edges, values)
    squares = runs.sum(weights * weights) if is_weighted else lengths.astype(np.float64)
    return Centroids(runs, values, weights, values, values, squares)


@kernel
def _padded(rows: Array, starts: Array, lengths: Array, width: int) -> Array:
    padded = np.full((len(starts), width), np.inf, rows.dtype)
    for run in range(len(starts)):
        for i in range(lengths[run]):
            padded[run, i] = rows[np.uint64(starts[run] + i), 0]
    return padded


@kernel
def _unpad(padded: Array, runs: Array, edges: Array, values: Out) -> None:
    for j in range(len(runs)):
        start = edges[runs[j]]
        for i in range(edges[runs[j] + 1] - start):
            values[np.uint64(start + i)] = padded[j, i]


@kernel
def _unpad_by_order(
    order: Array, rows: Array, starts: Array, runs: Array, edges: Array, values: Out, weights: Out
) -> None:
    for j in range(len(runs)):
        for i in range(edges[runs[j] + 1] - edges[runs[j]]):
            row = starts[j] + order[j, i]
            values[edges[runs[j]] + i], weights[edges[runs[j]] + i] = rows[row, 0], rows[row, 1]
