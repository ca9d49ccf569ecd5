"""Tables of centred moments, and the kernels that add rows to them and merge them."""

import numpy as np

from ..batch.integers import sorted_places
from ..kernel import Array, Out, callee, kernel, strict

# One row of these for each output. A mean is a data point (the anchor) plus a small offset: on targets near
# 1.7e9, that takes the error of R2 from 1e-5 to 1e-14, and it keeps a constant's spread at exactly zero.
WEIGHT, SQUARED_WEIGHT, ABSOLUTE, SQUARE, FOURTH, LARGEST, PRODUCT = range(7)
FIRST, SECOND = 7, 10
ANCHOR, OFFSET, SPREAD = range(3)
FIELDS = 13

_BLOCK = 4096


@callee
def _combine(into: Out, other: Array) -> None:
    """Chan's formula for the moments of two sets of rows."""
    if other[WEIGHT] == 0:
        return
    share = other[WEIGHT] / (into[WEIGHT] + other[WEIGHT])
    own_share = into[WEIGHT] / (into[WEIGHT] + other[WEIGHT])
    both = product = into[WEIGHT] * share
    for series in (FIRST, SECOND):
        anchor, offset = series + ANCHOR, series + OFFSET
        gap = _gap(into[anchor], into[offset], other[anchor], other[offset]) if both else 0.0
        if share > 0.5:  # the heavier side's anchor is the closer to the joint mean
            into[anchor], into[offset] = other[anchor], other[offset] - gap * own_share
        else:
            into[offset] += gap * share
        into[series + SPREAD] += other[series + SPREAD] + gap * gap * both
        product *= gap
    into[PRODUCT] += other[PRODUCT] + product
    for field in range(LARGEST):
        into[field] += other[field]
    into[LARGEST] = np.maximum(into[LARGEST], other[LARGEST])


@strict
def _gap(anchor: float, offset: float, other_anchor: float, other_offset: float) -> float:
    return (other_anchor - anchor) + (other_offset - offset)


@strict
def _centred(products: float, first: float, second: float, weight: float) -> float:
    return products - first * (second / weight)


@strict
def _minus(value: float, other: float) -> float:
    return float(np.float64(value) - np.float64(other))


@callee
def _heavy(weights: Array) -> int:
    """The first row that has at least half of the greatest weight."""
    greatest, row = np.int64(0), 0
    for i in range(len(weights)):
        greatest = max(greatest, np.float64(weights[i]).view(np.int64))
    while weights[row] < np.int64(greatest).view(np.float64) / 2:
        row += 1
    return row


@callee
def _summarise(first: Array, second: Array, weights: Array | None, subtract: bool, out: Out) -> None:
    """The moments of one block, in one pass, about one of its heaviest rows."""
    pivot = 0 if weights is None else _heavy(weights)
    a0, b0 = np.float64(first[pivot]), _minus(second[pivot], first[pivot] if subtract else 0.0)
    total = squared = absolute = square = fourth = sum_a = sum_b = sum_aa = sum_bb = sum_ab = 0.0
    largest = np.int64(0)
    for i in range(len(first)):
        w = 1.0 if weights is None else np.float64(weights[i])
        b = _minus(second[i], first[i]) if subtract else np.float64(second[i])
        da, db = _minus(first[i], a0), _minus(b, b0)
        if weights is not None:
            total += w
            squared += w * w
        absolute += w * abs(b)
        square += w * (b * b)
        fourth += w * (b * b) * (b * b)
        # As integers, magnitudes keep their order with NaN on top, and their maximum vectorises.
        largest = max(largest, np.float64(abs(b)).view(np.int64))
        sum_a += w * da
        sum_b += w * db
        sum_aa += w * da * da
        sum_bb += w * db * db
        sum_ab += w * da * db
    if weights is None:
        total = squared = len(first)
    out[WEIGHT], out[SQUARED_WEIGHT], out[ABSOLUTE], out[SQUARE] = total, squared, absolute, square
    out[FOURTH], out[LARGEST] = fourth, np.int64(largest).view(np.float64)
    out[PRODUCT] = _centred(sum_ab, sum_a, sum_b, total)
    for series, anchor, plain, squares in ((FIRST, a0, sum_a, sum_aa), (SECOND, np.float64(b0), sum_b, sum_bb)):
        out[series + ANCHOR], out[series + OFFSET] = anchor, plain / total
        out[series + SPREAD] = max(_centred(squares, plain, plain, total), 0.0)


@callee
def _add_rows(
    into: Out, first: Array, second: Array, weights: Array | None, row: int, subtract: bool, block: Out
) -> bool:
    """Add one output's rows, whose weights begin at `row`, to its moments. Returns whether they were all finite."""
    finite = True
    for start in range(0, len(first), _BLOCK):
        a, b = first[start : start + _BLOCK], second[start : start + _BLOCK]
        if weights is None:  # in two calls, because a value that may be None stops a loop from vectorising
            _summarise(a, b, None, subtract, block)
        else:
            _summarise(a, b, weights[row + start : row + start + len(a)], subtract, block)
        _combine(into, block)
        finite &= block[LARGEST] < np.inf
    return finite


@kernel
def accumulate(table: Out, first: Array, second: Array, weights: Array | None, subtract: bool) -> bool:
    """Add flattened rows, of one value an output, to the table. Returns whether they were all finite.

    With `subtract`, the second series is `second - first`.
    """
    outputs, block, finite = len(table), np.empty(FIELDS), True
    if outputs == 1:
        return _add_rows(table[0], first, second, weights, 0, subtract, block)
    length = max(64, min(_BLOCK, 8 * _BLOCK // outputs))
    for row in range(0, len(first) // outputs, length):
        start, stop = row * outputs, (row + length) * outputs
        for j in range(outputs):
            a, b = _every(first[start + j : stop], outputs), _every(second[start + j : stop], outputs)
            finite &= _add_rows(table[j], a, b, weights, row, subtract, block)
    return finite


@callee
def _every(values: Array, step: int) -> Array:
    picked = np.empty((len(values) + step - 1) // step, values.dtype)
    for i in range(len(picked)):
        picked[i] = values[np.uint64(i * step)]
    return picked


def by_code(
    codes: Array, count: int, first: Array, second: Array, weights: Array | None, subtract: bool
) -> tuple[Array, Array]:
    """For each of `count` codes, the number of its rows and their table."""
    edges, tables = np.empty(count + 1, np.int64), np.zeros((count, first.size // len(codes), FIELDS))
    _accumulate_by_code(tables, edges, codes, first.ravel(), second.ravel(), weights, subtract)
    return edges[1:] - edges[:-1], tables


@kernel
def _accumulate_by_code(
    tables: Out, edges: Out, codes: Array, first: Array, second: Array, weights: Array | None, subtract: bool
) -> None:
    places, block, outputs = sorted_places(codes, edges), np.empty(FIELDS), tables.shape[1]
    room = np.empty((3, len(codes)))  # in one piece, which the allocator keeps for the next call
    if weights is not None:
        _in_order(weights, places, 1, 0, room[2])
    for j in range(outputs):
        _in_order(first, places, outputs, j, room[0])
        _in_order(second, places, outputs, j, room[1])
        for code in range(len(tables)):
            a, b = room[0, edges[code] : edges[code + 1]], room[1, edges[code] : edges[code + 1]]
            if weights is None:
                _add_rows(tables[code, j], a, b, None, 0, subtract, block)
            else:
                _add_rows(tables[code, j], a, b, room[2], edges[code], subtract, block)


@callee
def _in_order(values: Array, places: Array, outputs: int, output: int, out: Out) -> None:
    for i in range(len(places)):
        out[np.uint64(places[i])] = values[np.uint64(i * outputs + output)]


def merged(table: Array, other: Array) -> Array:
    result = table.copy() if len(table) == len(other) else np.zeros(other.shape)
    _merge(result, other)
    return result


@kernel
def _merge(table: Out, other: Array) -> None:
    for j in range(len(other)):
        _combine(table[j], other[j])


def merge_at(counts: Array, tables: Array, places: Array, other_counts: Array, others: Array) -> None:
    """Add each of some counts and tables to the one at its place."""
    if tables.shape[1:] != others.shape[1:]:
        raise ValueError(f"moments of {others.shape[1]} outputs cannot join those of {tables.shape[1]}")
    _merge_at(counts, tables, places, other_counts, others)


@kernel
def _merge_at(counts: Out, tables: Out, places: Array, other_counts: Array, others: Array) -> None:
    for i in range(len(places)):
        counts[places[i]] += other_counts[i]
        for j in range(others.shape[1]):
            _combine(tables[places[i], j], others[i, j])
