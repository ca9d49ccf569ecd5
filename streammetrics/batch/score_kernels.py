"""The reductions of class scores that are much faster as kernels than in NumPy."""

import math

import numpy as np

from ..kernel import Array, Out, as_kernel, callee, kernel, strict

_ROWS_AT_ONCE = 128
_PLACES_AT_ONCE = 2048  # of which the best so far stay in the nearest cache
_LOG_2, _TAYLOR = math.log(2), tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@callee
def _first_highest(scores: Array) -> Array:
    best = np.empty(len(scores), np.int64)
    for i in range(len(scores)):
        highest, at = scores[i, 0], 0
        for j in range(1, scores.shape[1]):
            at += (j - at) * (scores[i, j] > highest)  # arithmetic, because a branch could not be predicted
            highest = max(highest, scores[i, j])
        best[i] = at
    return best


first_highest = as_kernel(_first_highest)


@kernel
def first_highest_if_sound(scores: Array, codes: Array) -> Array:
    """No rows at all unless every score is finite and every code is a column."""
    sound, flat = 0, scores.reshape(scores.size)
    for i in range(len(flat)):
        sound += abs(flat[i]) < np.inf
    for i in range(len(codes)):
        sound += (codes[i] >= 0) & (codes[i] < scores.shape[1])
    return _first_highest(scores if sound == len(flat) + len(codes) else scores[:0])


@kernel
def first_highest_across(scores: Array, start: int, stop: int, best: Out, highest: Out) -> None:
    """For some rows of (samples, classes, places) scores: the best class, and its score or any NaN."""
    places = scores.shape[2]
    while start < stop:
        sample, place = divmod(start, places)
        count = min(stop - start, places - place, _PLACES_AT_ONCE)
        at, top = best[start : start + count], highest[start : start + count]
        at[:], top[:] = 0, -np.inf
        for j in range(scores.shape[1]):
            own = scores[sample, j, place : place + count]
            for i in range(count):
                wins = (own[i] > top[i]) | (own[i] != own[i])
                at[i], top[i] = j if wins else at[i], own[i] if wins else top[i]
        start += count


@callee
def _exp(x: float) -> float:
    """`exp` of a number within 700 of 0, to 1e-14, in a form that vectorises: the library's is four times as slow."""
    x = x if x > -700.0 else -700.0
    x = x if x < 700.0 else 700.0
    twos = np.rint(x * (1 / _LOG_2))
    rest = x - twos * _LOG_2
    odd, even = _TAYLOR[:2]
    for term in range(2, len(_TAYLOR), 2):  # two chains, which the processor can overlap
        odd, even = odd * (rest * rest) + _TAYLOR[term], even * (rest * rest) + _TAYLOR[term + 1]
    # Adding 2**52 leaves the whole number in the low bits, from where it is shifted to the exponent's.
    return (even + rest * odd) * np.int64(np.float64(twos + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)


@kernel
def log_probability(logits: Array, codes: Array) -> Array:
    """Powers are taken about the chosen logit, which saves a pass to find the highest."""
    result = _sums_of_short_rows(logits, codes) if logits.shape[1] < 64 else _sums_of_long_rows(logits, codes)
    for i in range(len(result)):
        result[i] = -np.log(result[i]) if result[i] < 1e300 else _about_highest(logits[i], codes[i])
    return result


@callee
def _sums_of_long_rows(logits: Array, codes: Array) -> Array:
    sums = np.empty(len(logits))
    for i in range(len(logits)):
        chosen, total = np.float64(logits[i, codes[i]]), 0.0
        for j in range(logits.shape[1]):
            total += _exp(logits[i, j] - chosen)
        sums[i] = total
    return sums


@callee
def _sums_of_short_rows(logits: Array, codes: Array) -> Array:
    """A column at a time, since a row is too short to vectorise."""
    sums, shifted, chosen = np.zeros(len(logits)), np.empty(_ROWS_AT_ONCE), np.empty(_ROWS_AT_ONCE)
    for start in range(0, len(logits), _ROWS_AT_ONCE):
        block, own = logits[start : start + _ROWS_AT_ONCE], sums[start : start + _ROWS_AT_ONCE]
        for i in range(len(block)):
            chosen[i] = block[i, codes[start + i]]
        for j in range(logits.shape[1]):
            for i in range(len(block)):
                shifted[i] = block[i, j]
            for i in range(len(block)):
                own[i] += _exp(shifted[i] - chosen[i])
    return sums


@strict
def _about_highest(logits: Array, code: int) -> float:
    highest, total = np.float64(logits.max()), 0.0
    for logit in logits:
        total += _exp(logit - highest)
    return float(logits[code] - highest - np.log(total))
