"""The layout of a table of centred moments, and the kernels that summarise rows into one and merge them."""

import numpy as np

from ..kernel import Array, Out, borrowed, callee, kernel, strict

# One row of these for each slot and output, of a first and a second series. Sums are weighted.
COUNT, WEIGHT, SQUARED_WEIGHT = range(3)
ABSOLUTE, SQUARE = 3, 4  # sums of the second series' magnitudes, and of their squares
ABSOLUTE_SPREAD, SQUARE_SPREAD = 5, 6  # the centred sums of squares of those two
LARGEST, PRODUCT = 7, 8
FIRST, SECOND = 9, 12
# A mean is a data point (the anchor) plus a small offset: on targets near 1.7e9, that takes the error of R2 from
# 1e-5 to 1e-14, and it keeps a constant's spread at exactly zero.
ANCHOR, OFFSET, SPREAD = range(3)
FIELDS = 15

_CANCELLED = 1e-4  # a difference below this share of its terms has lost four digits


@callee
def _combine(into: Out, other: Array) -> None:
    """Chan's formula for the moments of two sets of rows."""
    if other[COUNT] == 0:
        return
    if into[COUNT] == 0:
        for field in range(FIELDS):
            into[field] = other[field]
        return
    share = other[WEIGHT] / (into[WEIGHT] + other[WEIGHT])
    own_share = into[WEIGHT] / (into[WEIGHT] + other[WEIGHT])
    both = product = into[WEIGHT] * share
    for series in (FIRST, SECOND):
        anchor, offset = series + ANCHOR, series + OFFSET
        gap = _gap(into[anchor], into[offset], other[anchor], other[offset])
        if share > 0.5:  # the heavier side's anchor is the closer to the joint mean
            into[anchor], into[offset] = other[anchor], other[offset] - gap * own_share
        else:
            into[offset] += gap * share
        into[series + SPREAD] += other[series + SPREAD] + gap * gap * both
        product *= gap
    into[PRODUCT] += other[PRODUCT] + product
    gap = other[ABSOLUTE] / other[WEIGHT] - into[ABSOLUTE] / into[WEIGHT]
    into[ABSOLUTE_SPREAD] += other[ABSOLUTE_SPREAD] + gap * gap * both
    gap = other[SQUARE] / other[WEIGHT] - into[SQUARE] / into[WEIGHT]
    into[SQUARE_SPREAD] += other[SQUARE_SPREAD] + gap * gap * both
    for field in range(ABSOLUTE_SPREAD):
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


@strict
def _spreads_of_alike(
    first: Array, second: Array, weights: Array | None, subtract: bool, pivot: float, out: Out
) -> None:
    """Magnitudes that are much alike take a second pass, about one of them, since their plain sums cancel."""
    sum_m = sum_mm = sum_s = sum_ss = 0.0
    for i in range(len(first)):
        w = 1.0 if weights is None else np.float64(weights[i])
        magnitude = abs(np.float64(second[i]) - (np.float64(first[i]) if subtract else 0.0))
        dm = magnitude - pivot
        ds = dm * (magnitude + pivot)
        sum_m, sum_mm, sum_s, sum_ss = sum_m + w * dm, sum_mm + w * dm * dm, sum_s + w * ds, sum_ss + w * ds * ds
    out[ABSOLUTE_SPREAD] = max(_centred(sum_mm, sum_m, sum_m, out[WEIGHT]), 0.0)
    out[SQUARE_SPREAD] = max(_centred(sum_ss, sum_s, sum_s, out[WEIGHT]), 0.0)


@callee
def _summarise(first: Array, second: Array, weights: Array | None, subtract: bool, out: Out) -> None:
    """The moments of one block, in one pass, about one of its heaviest rows."""
    pivot = 0 if weights is None else _heavy(weights)
    a0, b0 = np.float64(first[pivot]), _minus(second[pivot], first[pivot] if subtract else 0.0)
    total = squared = absolute = square = sum_a = sum_b = sum_aa = sum_bb = sum_ab = fourth = 0.0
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
    out[COUNT], out[WEIGHT], out[SQUARED_WEIGHT] = len(first), total, squared
    out[ABSOLUTE], out[ABSOLUTE_SPREAD] = absolute, _centred(square, absolute, absolute, total)
    out[SQUARE], out[SQUARE_SPREAD] = square, _centred(fourth, square, square, total)
    if out[ABSOLUTE_SPREAD] < _CANCELLED * square:
        _spreads_of_alike(first, second, weights, subtract, abs(b0), out)
    out[LARGEST], out[PRODUCT] = np.int64(largest).view(np.float64), _centred(sum_ab, sum_a, sum_b, total)
    for series, anchor, plain, squares in ((FIRST, a0, sum_a, sum_aa), (SECOND, np.float64(b0), sum_b, sum_bb)):
        out[series + ANCHOR], out[series + OFFSET] = anchor, plain / total
        out[series + SPREAD] = max(_centred(squares, plain, plain, total), 0.0)


@kernel
def summarise(first: Array, second: Array, weights: Array | None, edges: Array, subtract: bool, out: Out) -> bool:
    """Write the moments of each block of rows between `edges`, and return whether the rows were all finite.

    The series are flat, with one value an output. With `subtract`, the second is `second - first`.
    """
    first, second, out, outputs, finite = borrowed(first), borrowed(second), borrowed(out), out.shape[1], True
    for block in range(len(out)):
        start, stop = edges[block], min(edges[block + 1], len(first) // outputs)
        for j in range(outputs):
            a, b = first[start * outputs + j : stop * outputs], second[start * outputs + j : stop * outputs]
            if outputs > 1:
                a, b = _every(a, outputs), _every(b, outputs)
            if weights is None:  # in two calls, because a value that may be None stops a loop from vectorising
                _summarise(a, b, None, subtract, out[block, j])
            else:
                _summarise(a, b, borrowed(weights)[start:stop], subtract, out[block, j])
            finite &= out[block, j, LARGEST] < np.inf
    return finite


@callee
def _every(values: Array, step: int) -> Array:
    picked = np.empty((len(values) + step - 1) // step, values.dtype)
    for i in range(len(picked)):
        picked[i] = values[np.uint64(i * step)]
    return picked


@kernel
def summarise_present(
    first: Array, second: Array, present: Array, weights: Array | None, edges: Array, subtract: bool, out: Out
) -> bool:
    """`summarise`, with a flag for each value. An output's moments are of its own rows, and zeros if it has none."""
    outputs, finite = out.shape[1], True
    for block in range(len(out)):
        start, stop = edges[block], min(edges[block + 1], len(first) // outputs)
        a, b, w = np.empty(stop - start, first.dtype), np.empty(stop - start, second.dtype), np.empty(stop - start)
        for j in range(outputs):
            kept = np.uint64(0)
            for row in range(start, stop):  # each row is written, and overwritten if absent: no branch to mispredict
                at = np.uint64(row * outputs + j)
                a[kept], b[kept] = first[at], second[at]
                if weights is not None:
                    w[kept] = weights[row]
                kept += np.uint64(present[at])
            if kept == 0:
                out[block, j] = 0.0
            elif weights is None:
                _summarise(a[:kept], b[:kept], None, subtract, out[block, j])
            else:
                _summarise(a[:kept], b[:kept], w[:kept], subtract, out[block, j])
            finite &= out[block, j, LARGEST] < np.inf
    return finite


@kernel
def merge_at(table: Out, targets: Array, others: Array) -> None:
    """Add each of the others to the slot that is its target. A single target takes them all."""
    table, others = borrowed(table), borrowed(others)
    for i in range(len(others)):
        target = targets[min(i, len(targets) - 1)]
        for j in range(others.shape[1]):
            _combine(table[target, j], others[i, j])
