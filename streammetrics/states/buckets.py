"""Sorted score buckets: for each class, one digest of its positives' scores and one of the rest's."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..batch import Batch, Facts, Label
from ..batch.columns import take, to_host
from ..batch.keys import KeyedRows
from ..batch.scores import log_odds
from ..kernel import Array, FloatArray, Out, kernel
from .confusion import admits_score
from .digest import CAPACITY, HIGH, LOW, MEAN, Centroids, Digest, each_digest, interleaved
from .state import State
from .totals import check_columns

_SMALL = 512


class Sweep(NamedTuple):
    """The weight of positives and of negatives at or above each distinct score, highest first."""

    thresholds: FloatArray
    tp: FloatArray
    fp: FloatArray

    def from_infinity(self) -> "Sweep":
        """With a first point at which nothing is positive."""
        return Sweep(*map(np.append, (np.inf, 0.0, 0.0), self))


class Ranking:
    """The scores of one class's positives and negatives."""

    def __init__(self, positives: Centroids, negatives: Centroids) -> None:
        self.positives, self.negatives = positives, negatives

    @property
    def exact(self) -> bool:
        return self.positives.exact and self.negatives.exact

    def _sweep(self, positives_at: int, negatives_at: int) -> Sweep:
        table, size = _sweep(*self.positives.placed(positives_at), *self.negatives.placed(negatives_at))
        return Sweep(*table[:, :size])

    @cached_property
    def sweep(self) -> Sweep:
        return self._sweep(MEAN, MEAN)

    @cached_property
    def worst(self) -> Sweep:
        """At every threshold, the truth has no fewer true positives and no more false ones than this."""
        return self._sweep(LOW, HIGH)

    @cached_property
    def best(self) -> Sweep:
        return self._sweep(HIGH, LOW)


class Rankings(NamedTuple):
    """One `Ranking` for a binary task, or one for each class against the rest."""

    count: int  # type: ignore[assignment]
    classes: list[Ranking]


def pooled(classes: list[Ranking]) -> Ranking:
    """Every class's decisions as one binary task."""

    def joined(sides: list[Centroids]) -> Centroids:
        return Centroids(interleaved([side.table for side in sides]), sum(side.squared_weight for side in sides))

    return Ranking(joined([r.positives for r in classes]), joined([r.negatives for r in classes]))


class Buckets(State):
    def __init__(
        self,
        labels: tuple[Label, ...] | None,
        pos_label: Label | None,
        from_logits: bool,
        multilabel: bool,
        capacity: int | None,
        probabilities: bool,
    ) -> None:
        self.settings = labels, pos_label, from_logits, multilabel, capacity, probabilities
        self.pairs: list[tuple[Digest, Digest]] = []

    def admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        pos_label, probabilities = self.settings[1], self.settings[5]
        return facts.get("number of score columns") == 1 and admits_score(
            y_true, y_pred, facts, pos_label, probabilities
        )

    def room(self, itemsize: int) -> int:
        return min((digest.room(itemsize) for pair in self.pairs for digest in pair), default=0)

    def stage(self, batch: Batch) -> tuple[int, list[Any]]:
        tasks, weights = self._tasks(batch)
        return batch.size, [_sides(flags, scores, weights) for flags, scores in tasks]

    def stage_each(self, rows: KeyedRows, states: list[Self]) -> list[Any]:
        tasks, weights = self._tasks(rows.batch)
        return [
            (len(at), [_sides(flags[at], scores[at], take(weights, at)) for flags, scores in tasks])
            for at in rows.numbers
        ]

    def _tasks(self, batch: Batch) -> tuple[list[tuple[Array, Array]], Array | None]:
        """For each class, which rows are its positives and their scores; then the weights."""
        labels, pos_label, from_logits, multilabel, _, probabilities = self.settings
        scores, weights = batch.scores(probabilities=probabilities), batch.sample_weight
        weights = None if weights is None else weights.astype(np.float64, copy=False)
        batch.settle("number of score columns", 1 if scores.ndim == 1 else scores.shape[1])
        if multilabel:
            flags = np.ascontiguousarray(batch.indicators("y_true").T)
            check_columns(labels, len(flags))
        elif scores.ndim == 1 or pos_label is not None:
            if scores.ndim > 1:
                scores = batch.binary_scores(scores, labels, pos_label, from_logits)
            return [(batch.positives(pos_label)[0], scores)], weights
        else:
            flags = batch.class_codes(labels, scores.shape[1]) == np.arange(scores.shape[1])[:, None]
            scores = log_odds(to_host(scores)) if from_logits else to_host(scores)
        return list(zip(flags, np.ascontiguousarray(scores.T), strict=True)), weights

    def commit(self, staged: tuple[int, list[Any]]) -> None:
        count, classes = staged
        self.count += count
        full = []
        for j, (positives, negatives) in enumerate(self.pairs or self._start(len(classes))):
            (ours, theirs), (our_weights, their_weights) = classes[j]
            if positives.add(ours, our_weights):
                full.append((positives, negatives))
            if negatives.add(theirs, their_weights):
                full.append((negatives, positives))
        if full:
            _fold(full)

    def _start(self, classes: int) -> list[tuple[Digest, Digest]]:
        capacity = self.settings[4] or min(CAPACITY, max(2048, 2 * CAPACITY // max(1, classes)))
        self.pairs = [(Digest(capacity), Digest(capacity)) for _ in range(classes)]
        return self.pairs

    def merge(self, other: Self) -> None:
        if other.count:
            self.count += other.count
            full = []
            for own, theirs in zip(self.pairs or self._start(len(other.pairs)), other.pairs, strict=True):
                for side in (0, 1):
                    if own[side].merge(theirs[side]):
                        full.append((own[side], own[1 - side]))
            if full:
                _fold(full)

    def summary(self) -> Rankings:
        sides = each_digest(Digest.centroids, [job for pair in self.pairs for job in (pair, pair[::-1])])
        return Rankings(self.count, list(map(Ranking, sides[::2], sides[1::2])))

    def dump(self) -> dict[str, Any]:
        return {"count": self.count, "classes": [[p.dump(), n.dump()] for p, n in self.pairs]}

    def restore(self, saved: dict[str, Any]) -> None:
        self.count = int(saved["count"])
        for pair, trees in zip(self._start(len(saved["classes"])), saved["classes"], strict=True):
            for digest, tree in zip(pair, trees, strict=True):
                digest.restore(tree)


def _fold(full: list[tuple[Digest, Digest]]) -> None:
    # A bucket that straddled a heavy tie of the other class would misplace half its weight against all of it.
    each_digest(Digest.fold, [(digest, rival.landmarks()) for digest, rival in full])


def _sides(flags: Array, scores: Array, weights: Array | None) -> tuple[Any, Any]:
    return _parted(flags, scores), (None, None) if weights is None else _parted(flags, weights)


def _parted(flags: Array, values: Array) -> tuple[Array, Array]:
    """The flagged values and the others, apart from the caller's array."""
    both = np.empty(size := len(values), values.dtype)
    count = _split(flags, values, both)
    if size <= _SMALL:
        return both[:count], both[count:]
    # The smaller side may wait long in its buffer, and must not keep the larger alive.
    return (both[:count].copy(), both[count:]) if 2 * count < size else (both[:count], both[count:].copy())


@kernel
def _split(flags: Array, values: Array, both: Out) -> int:
    """Put the flagged values first, keeping each side's order, and return how many they are."""
    count = 0
    for i in range(len(flags)):
        count += flags[i]
    front, back = np.uint64(0), np.uint64(count)
    for i in range(len(values)):  # arithmetic, because a branch could not be predicted
        flag = np.uint64(flags[i])
        both[back + flag * (front - back)] = values[i]
        front, back = front + flag, back + np.uint64(1) - flag
    return count


@kernel
def _sweep(positives: Array, positive_weights: Array, negatives: Array, negative_weights: Array) -> Any:
    table = np.empty((3, len(positives) + len(negatives)))
    i, j, size = len(positives) - 1, len(negatives) - 1, 0
    tp = fp = 0.0
    previous = np.nan
    while i >= 0 or j >= 0:
        if j < 0 or (i >= 0 and positives[i] >= negatives[j]):
            score, tp, i = positives[i], tp + positive_weights[i], i - 1
        else:
            score, fp, j = negatives[j], fp + negative_weights[j], j - 1
        size += score != previous
        table[0, size - 1], table[1, size - 1], table[2, size - 1] = score, tp, fp
        previous = score
    return table, size
