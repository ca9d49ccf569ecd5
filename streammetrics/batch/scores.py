"""Row-wise reductions of (n, K) class scores, written once for NumPy and for PyTorch on any device.

Only the result, one number a row, reaches main memory.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernel import Array, callee, in_parallel, kernel, spans
from .columns import Column, to_host

# 64-bit temporaries of this many scores stay in a processor's cache, and are small for an accelerator.
_HOST_BLOCK, _DEVICE_BLOCK = 1 << 17, 1 << 24
_LOG_2, _TAYLOR = math.log(2), tuple(1 / math.factorial(power) for power in range(11, -1, -1))


def by_row(reduce: Callable[..., Any], scores: Column, *columns: Array, widen: bool = True) -> Array:
    """`reduce(library, scores, *columns)` over blocks of rows, in float64 if `widen`."""
    rows, classes = scores.shape

    def on_host(span: slice) -> Array:
        block = scores[span].astype(np.float64, copy=False) if widen else scores[span]
        return reduce(np, block, *(values[span] for values in columns))

    def on_device(span: slice) -> Array:
        torch, block = sys.modules["torch"], scores[span]
        if widen:
            block = (block.cpu() if block.is_mps else block).double()  # Apple's GPUs have no float64
        return to_host(reduce(torch, block, *(torch.tensor(c[span], device=block.device) for c in columns)))

    if not isinstance(scores, np.ndarray):
        return np.concatenate([on_device(span) for span in spans(rows, max(1, _DEVICE_BLOCK // classes))])
    if scores.size <= _HOST_BLOCK:
        return on_host(slice(None))
    return np.concatenate(in_parallel(on_host, spans(rows, max(1, _HOST_BLOCK * (1 if widen else 8) // classes))))


def best_classes(scores: Column) -> Array:
    """Each row's highest-scoring column; the first of equals."""
    if isinstance(scores, np.ndarray) and scores.shape[1] < 32:  # where NumPy's cost for each row dominates
        return by_row(lambda _, block: _first_highest(block), scores, widen=False)
    return by_row(lambda _, block: block.argmax(1), scores, widen=False)


def picked(library: Any, scores: Any, codes: Any) -> Any:
    """Each row's score in the column that `codes` gives."""
    return scores[library.arange(len(codes), device=scores.device), codes]


def log_probability(scores: Column, codes: Array) -> Array:
    """The logarithm of each row's softmax, in the column that `codes` gives."""
    if isinstance(scores, np.ndarray):
        return by_row(lambda _, block, at: _log_probability(block, at), scores, codes, widen=False)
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


def logit(probability: float) -> float:
    with np.errstate(divide="ignore"):
        return float(np.log(probability) - np.log1p(-probability))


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
def _ordered(bits: Any) -> Any:
    """Turns a float's bits into an integer that sorts as the float does, and back."""
    return bits ^ (bits >> 63 & 0x7FFFFFFFFFFFFFFF)


@callee
def _exp(x: float) -> float:
    """`exp` of a number up to 0, to 1e-14, in a form that vectorises: the library's is four times as slow."""
    x = x if x > -700.0 else -700.0
    twos = np.floor(x * (1 / _LOG_2) + 0.5)
    rest, series = x - twos * _LOG_2, 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * np.int64(np.int64(twos) + 1023 << 52).view(np.float64)


@kernel
def _log_probability(logits: Array, codes: Array) -> Array:
    rows, classes = logits.shape
    result, length = np.empty(rows), max(1, 2048 // classes)
    shifted = np.empty((length, classes))
    flat = shifted.reshape(-1)
    for start in range(0, rows, length):  # several short rows at a time, so that their powers vectorise together
        block, count = logits[start : start + length], min(length, rows - start)
        for i in range(count):
            top = np.int64(-(2**63))
            for j in range(classes):
                top = max(top, _ordered(np.float64(block[i, j]).view(np.int64)))
            highest = np.int64(_ordered(top)).view(np.float64)
            for j in range(classes):
                shifted[i, j] = block[i, j] - highest
            result[start + i] = shifted[i, codes[start + i]]
        for k in range(count * classes):
            flat[k] = _exp(flat[k])
        for i in range(count):
            total = 0.0
            for j in range(classes):
                total += shifted[i, j]
            result[start + i] -= np.log(total)
    return result
