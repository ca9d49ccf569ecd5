"""Row-wise reductions of (n, K) class scores, written once for NumPy and for PyTorch on any device.

Only the result, one number a row, reaches main memory.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..kernel import Array, in_parallel, spans
from .columns import Column, to_host

# 64-bit temporaries of this many scores stay in a processor's cache, and are small for an accelerator.
_HOST_BLOCK, _DEVICE_BLOCK = 1 << 17, 1 << 24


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
    return np.concatenate(in_parallel(on_host, spans(rows, max(1, _HOST_BLOCK // classes))))


def best_classes(scores: Column) -> Array:
    """Each row's highest-scoring column; the first of equals."""
    return by_row(lambda _, block: block.argmax(1), scores, widen=False)


def picked(library: Any, scores: Any, codes: Any) -> Any:
    """Each row's score in the column that `codes` gives."""
    return scores[library.arange(len(codes), device=scores.device), codes]


def log_softmax(library: Any, logits: Any) -> Any:
    shifted = logits - library.amax(logits, 1)[:, None]
    return shifted - library.log(library.exp(shifted).sum(1))[:, None]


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
