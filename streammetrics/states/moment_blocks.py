"""A batch's series cut into blocks, and each block reduced to its moments."""

import functools
from dataclasses import dataclass

import numpy as np

from ..batch import Segments
from ..kernel import Array, FloatArray, IntArray, in_parallel, spans
from .moment_kernels import FIELDS, summarise, summarise_present
from .runs import Runs

_LONGEST_BLOCK, _SHORTEST_BLOCK, _BLOCK_VALUES = 4096, 64, 32_768
_THREADED, _LEAD = 400_000, 90_000
_ONE_BLOCK = np.array([0, 2**62])


@dataclass(slots=True)
class Series:
    """Two values for each row, or for each row and output; the weight of each row; and which values are present."""

    first: Array
    second: Array
    weights: Array | None
    present: Array | None


@dataclass(slots=True)
class Blocks:
    """The moments of each block of a batch. A segment's rows are cut into the same blocks whatever is beside them."""

    table: FloatArray
    segments: IntArray | None
    """The segment of each block, unless each segment is one block."""
    are_finite: bool
    lacking: IntArray | None = None
    """If any rows lack their first output, how many of each segment's do."""


def blocks_of(series: Series, subtract: bool, segments: Segments | None, piece_sizes: Array | None = None) -> Blocks:
    """With `subtract`, the second series is `second - first`."""
    first, second, weights, present = series.first, series.second, series.weights, series.present
    rows, outputs, lacking = len(first), 1, None
    if first.ndim > 1:
        if first.flags.fnc and second.flags.fnc and segments is None and weights is present is None:
            return _output_by_output(first, second, subtract)
        outputs, first, second = first.shape[1], first.ravel(), second.ravel()
    if present is not None:
        lacking, present = _lacking(present, segments), present.ravel()
    edges, owners, length = _ONE_BLOCK, None, _block_length(outputs)
    if segments is not None:
        first, second, edges = segments.sorted_pair(first, second)
        weights = None if weights is None else segments.sorted(weights)
        present = None if present is None else segments.sorted(present)
        if rows > length and segments.sizes.max() > length:
            blocks = Runs.of_lengths(-(-segments.sizes // length))
            edges, owners = np.append(edges[blocks.owners] + length * blocks.places, rows), blocks.owners
    elif piece_sizes is not None:
        edges = Runs.of_lengths(piece_sizes).edges
    elif rows > length:
        edges = np.arange(0, rows + length, length)
    table = np.empty((len(edges) - 1, outputs, FIELDS))
    if len(first) < _THREADED and present is None:
        return Blocks(table, owners, summarise(first, second, weights, edges, subtract, table))

    def are_finite(span: slice) -> bool:
        if present is None:
            return summarise(first, second, weights, edges[span.start :], subtract, table[span])
        return summarise_present(first, second, present, weights, edges[span.start :], subtract, table[span])

    if len(first) < _THREADED:
        return Blocks(table, owners, are_finite(slice(0, None)), lacking)
    parts = spans(len(table), lead=len(table) * _LEAD // len(first))
    return Blocks(table, owners, all(in_parallel(are_finite, parts)), lacking)


def _output_by_output(first: Array, second: Array, subtract: bool) -> Blocks:
    """The same blocks, of matrices in which each output's values lie together."""
    rows, outputs = first.shape
    starts = np.arange(0, first.size, rows)[:, None] + np.arange(0, rows, _block_length(outputs))
    table = np.empty((starts.size, 1, FIELDS))
    are_finite = summarise(first.T.ravel(), second.T.ravel(), None, np.append(starts, first.size), subtract, table)
    return Blocks(np.ascontiguousarray(table.reshape(outputs, -1, FIELDS).swapaxes(0, 1)), None, are_finite)


def _lacking(present: Array, segments: Segments | None) -> IntArray | None:
    if not (total := len(present) - np.count_nonzero(present[:, 0])):
        return None
    if segments is None:
        return np.array([total])
    return np.bincount(segments.codes[~present[:, 0]], minlength=len(segments.sizes))


@functools.cache
def _block_length(outputs: int) -> int:
    """The rows that are summarised in one pass: a power of two, and few enough to stay in the cache."""
    return min(_LONGEST_BLOCK, max(_SHORTEST_BLOCK, _BLOCK_VALUES >> (outputs - 1).bit_length()))
