"""Row-wise reductions of (n, K) class scores, written once for NumPy and for PyTorch on any device.

Only the result, one number a row, reaches main memory.
"""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernel import Array, callee, in_parallel, kernel, spans, strict
from .columns import Column, to_host

# 64-bit temporaries of this many scores stay in a processor's cache, and are small for an accelerator.
_HOST_BLOCK, _DEVICE_BLOCK = 1 << 17, 1 << 24
_ROWS_AT_ONCE = 128
_LOG_2, _TAYLOR = math.log(2), tuple(1 / math.factorial(power) for power in range(11, -1, -1))


def by_row(reduce: Callable[..., Any], scores: Column, *columns: Array, light: bool = False) -> Array:
    """`reduce(library, scores, *columns)` over blocks of rows; in float64, unless the work is `light`."""
    if isinstance(scores, np.ndarray):
        if light:
            return _in_blocks(lambda *block: reduce(np, *block), 8 * _HOST_BLOCK, scores, *columns)
        return _in_blocks(
            lambda block, *rest: reduce(np, block.astype(np.float64, copy=False), *rest), _HOST_BLOCK, scores, *columns
        )

    def on_device(span: slice) -> Array:
        torch, block = sys.modules["torch"], scores[span]
        if not light:
            block = (block.cpu() if block.is_mps else block).double()  # Apple's GPUs have no float64
        return to_host(reduce(torch, block, *(torch.tensor(c[span], device=block.device) for c in columns)))

    return np.concatenate([on_device(span) for span in spans(len(scores), max(1, _DEVICE_BLOCK // scores.shape[1]))])


def _in_blocks(reduce: Callable[..., Array], size: int, scores: Array, *columns: Array) -> Array:
    if scores.size <= size:
        return reduce(scores, *columns)
    blocks = spans(len(scores), max(1, size // scores.shape[1]))
    return np.concatenate(in_parallel(lambda at: reduce(scores[at], *(values[at] for values in columns)), blocks))


def best_classes(scores: Column) -> Array:
    """Each row's highest-scoring column; the first of equals."""
    if isinstance(scores, np.ndarray) and scores.shape[1] < 32:  # where NumPy's cost for each row dominates
        return _in_blocks(_first_highest, 4 * _HOST_BLOCK, scores)
    return by_row(lambda _, block: block.argmax(1), scores, light=True)


def picked(library: Any, scores: Any, codes: Any) -> Any:
    """Each row's score in the column that `codes` gives."""
    return scores[library.arange(len(codes), device=scores.device), codes]


def log_probability(scores: Column, codes: Array) -> Array:
    """The logarithm of each row's softmax, in the column that `codes` gives."""
    if isinstance(scores, np.ndarray):
        return _in_blocks(_log_probability, _HOST_BLOCK, scores, codes)
    return by_row(lambda torch, block, at: picked(torch, block.log_softmax(1), at), scores, codes)


def softmax(library: Any, logits: Any) -> Any:
    powers = library.exp(logits - library.amax(logits, 1)[:, None])
    return powers / powers.sum(1)[:, None]


def log_odds(logits: Array) -> Array:
    """Each class's log-odds under softmax. It ranks rows as the probability does, and never saturates."""
    top = logits.argmax(1)[:, None]
    rest = logits.astype(np.float64)
    shifted = rest - np.take_along_axis(rest, top, 1)
    np.put_along_axis(rest := shifted.copy(), top, -np.inf, 1)
    runner_up = rest.max(1, keepdims=True)
    log_rest = runner_up + np.log(np.exp(rest - runner_up).sum(1, keepdims=True))
    odds = shifted - np.log1p(np.exp(log_rest) - np.exp(rest))
    np.put_along_axis(odds, top, -log_rest, 1)
    return odds


def sigmoid(logits: Any) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-np.asarray(logits, np.float64)))


@functools.lru_cache(256)
def logit(probability: float) -> float:
    with np.errstate(divide="ignore"):
        return float(np.log(probability) - np.log1p(-probability))


def decide(scores: Array, threshold: float, from_logits: bool) -> Array:
    """Which scores reach the threshold, compared in 64 bits."""
    return scores >= np.float64(logit(threshold) if from_logits else threshold)


@kernel
def _first_highest(scores: Array) -> Array:
    best = np.empty(len(scores), np.int64)
    for i in range(len(scores)):
        highest, at = scores[i, 0], 0
        for j in range(1, scores.shape[1]):
            at += (j - at) * (scores[i, j] > highest)  # arithmetic, because a branch could not be predicted
            highest = max(highest, scores[i, j])
        best[i] = at
    return best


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
def _log_probability(logits: Array, codes: Array) -> Array:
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
