"""Row-wise reductions of (n, K) class scores, written once for NumPy and for PyTorch on any device."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernel import Array, in_parallel, spans
from . import score_kernels

HOST_BLOCK = 1 << 17
"""64-bit temporaries of this many scores stay in a processor's cache."""
_SHORT_ROW = 32  # classes, below which NumPy's cost for each row dominates
_MASKED = np.float64(-1e100)  # below every float32, and far enough from the limits to be added and weighted


@dataclass(slots=True)
class ReducedScores:
    """Class scores of some `shape`, of which only a few numbers a row were kept. It is sliced as they would be."""

    columns: dict["Reduction", Any]
    """What each `Reduction` gave, with the rows flattened."""
    shape: tuple[int, ...]
    class_axis: int

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def map(self, function: Callable[[Any], Any]) -> "ReducedScores":
        return ReducedScores({key: function(own) for key, own in self.columns.items()}, self.shape, self.class_axis)

    def __getitem__(self, rows: Array | slice) -> "ReducedScores":
        columns = {
            key: own[rows] if type(rows) is slice else own.take(rows, mode="clip") for key, own in self.columns.items()
        }
        return ReducedScores(columns, (len(next(iter(columns.values()))), self.shape[self.class_axis]), -1)

    def movedim(self, axis: int, place: int) -> "ReducedScores":
        """With the classes last, and the rows on one axis."""
        assert place == -1 and self.shape[axis:] == self.shape[self.class_axis :]
        return ReducedScores(self.columns, (math.prod(self.shape) // self.shape[axis], self.shape[axis]), -1)

    def reshape(self, rows: int, _: int) -> "ReducedScores":
        assert self.shape[:-1] == (rows,)
        return self


@dataclass(frozen=True, eq=False)
class Reduction:
    """One number from each row of class scores. A metric lists those that it calls in `_reductions`."""

    formula: Callable[[Any, Any, Any], Any]
    """Of NumPy or PyTorch, a block of scores, and the column of each row's true class. It must never wait."""
    is_exact: bool = False
    """Whether it only picks and compares, and so needs no float64."""
    kernel: Callable[[Array, Any], Array] | None = None
    """A faster way in main memory."""
    is_of_best: bool = False
    """Whether it is given each row's best column, not its true one."""

    def __call__(self, scores: Any, codes: Any = None) -> Array:
        if type(scores) is ReducedScores:
            return scores.columns[self]
        size = 4 * HOST_BLOCK if self.is_exact else HOST_BLOCK
        if scores.size <= size:
            return (self.kernel or self._by_formula)(scores, codes)
        blocks = spans(len(scores), max(1, size // scores.shape[1]))
        reduce = self.kernel or self._by_formula
        return np.concatenate(in_parallel(lambda at: reduce(scores[at], None if codes is None else codes[at]), blocks))

    def _by_formula(self, block: Array, codes: Any) -> Array:
        return self.formula(np, block if self.is_exact else block.astype(np.float64, copy=False), codes)


def picked(library: Any, scores: Any, codes: Any) -> Any:
    """Each row's score in the column that `codes` gives."""
    return scores[library.arange(len(codes), device=scores.device), codes]


def softmax(library: Any, logits: Any) -> Any:
    powers = library.exp(logits - library.amax(logits, 1)[:, None])
    return powers / powers.sum(1)[:, None]


def _squared_miss(library: Any, block: Any, codes: Any) -> Any:
    return library.einsum("ij,ij->i", block, block) - 2 * picked(library, block, codes) + 1


def _margin(library: Any, block: Any, codes: Any) -> Any:
    is_true = library.arange(block.shape[1], device=block.device) == codes[:, None]
    return picked(library, block, codes) - library.amax(library.where(is_true, -np.inf, block), 1)


def _classes_ahead(library: Any, block: Any, codes: Any) -> Any:
    own = picked(library, block, codes)[:, None]
    is_later = library.arange(block.shape[1], device=block.device) > codes[:, None]
    return ((block > own) | ((block == own) & is_later)).sum(1)


def _first_highest(block: Array, _: Any) -> Array:
    return score_kernels.first_highest(block) if block.shape[1] < _SHORT_ROW else block.argmax(1)


def _highest(block: Array, best: Array | None) -> Array:
    return block.max(1) if best is None else picked(np, block, best)


best_classes = Reduction(lambda _, block, __: block.argmax(1), is_exact=True, kernel=_first_highest)
"""Each row's highest-scoring column; the first of equals."""
highest = Reduction(lambda library, block, _: library.amax(block, 1), is_exact=True, kernel=_highest, is_of_best=True)
"""NaN if any score is."""
lowest = Reduction(lambda library, block, _: library.amin(block, 1), is_exact=True)
total = Reduction(lambda library, block, _: library.einsum("ij->i", block))
true_score = Reduction(picked, is_exact=True)
log_probability = Reduction(
    lambda torch, block, codes: picked(torch, block.log_softmax(1), codes), kernel=score_kernels.log_probability
)
"""The logarithm of each row's softmax, in the true class's column."""
best_log_probability = Reduction(
    lambda _, block, __: block.log_softmax(1).amax(1), kernel=score_kernels.log_probability, is_of_best=True
)
"""The same in the best class's column."""
squared_miss = Reduction(_squared_miss)
"""The squared distance from each row's probabilities to its one-hot truth."""
squared_miss_of_softmax = Reduction(
    lambda library, block, codes: _squared_miss(library, softmax(library, block), codes)
)
margin = Reduction(_margin)
"""The true class's score less the best of the others."""
classes_ahead = Reduction(_classes_ahead, is_exact=True)
"""How many classes outrank the true one. Of equal scores, the later column does."""

ALWAYS = frozenset((best_classes, highest))
"""What all `ReducedScores` hold."""
PROBABILITY_CHECKS = frozenset((lowest, total))
"""What `Batch.probabilities` reads besides."""


def best_if_sound(scores: Any, truth: Any) -> Array | None:
    """`best_classes` of a small batch and all its checks, in one kernel; None if it is unusual or may be refused."""
    is_usual = type(scores) is type(truth) is np.ndarray and scores.dtype.kind == "f" and truth.dtype.kind == "i"
    if not is_usual or scores.shape[1] >= _SHORT_ROW or scores.size > 4 * HOST_BLOCK:
        return None
    best = score_kernels.first_highest_if_sound(scores, truth)
    return best if len(best) else None


def best_across(scores: Array) -> dict[Reduction, Array]:
    """`ALWAYS` of (samples, classes, places) scores, with no transposed copy."""
    rows = len(scores) * scores.shape[2]
    best, top = np.empty(rows, np.int64), np.empty(rows, scores.dtype)
    parts = spans(rows) if scores.size > 4 * HOST_BLOCK else [slice(0, rows)]
    in_parallel(lambda part: score_kernels.first_highest_across(scores, part.start, part.stop, best, top), parts)
    return {best_classes: best, highest: top}


def unmasked(scores: Array) -> Array:
    """With a number in place of `-inf`, so low that its probability is 0 and all such scores tie."""
    return np.where(scores == -np.inf, _MASKED, scores) if scores.min() == -np.inf else scores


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
