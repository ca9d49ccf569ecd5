"""Sorted score buckets as formulas read them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..kernel import Array, FloatArray, IntArray, Out, kernel
from .centroids import Centroids
from .digests import Digests
from .folding import HIGH, LOW, MEAN
from .runs import Runs

NEGATIVES, POSITIVES = range(2)


class Sweep:
    """The weight of positives and of negatives at or above each distinct score, highest first.

    It unpacks as `thresholds, tp, fp`. A user's formula sees one task. Ours see a run for each of many.
    """

    def __init__(self, thresholds: FloatArray, tp: FloatArray, fp: FloatArray, runs: Runs | None = None) -> None:
        self.thresholds, self.tp, self.fp = thresholds, tp, fp
        self.runs = Runs.alone(len(tp)) if runs is None else runs

    def __iter__(self) -> Iterator[FloatArray]:
        return iter((self.thresholds, self.tp, self.fp))

    def __getitem__(self, place: Any) -> Any:
        return tuple(self)[place]

    def task(self, place: int) -> "Sweep":
        return self.at(self.runs.span(place))

    def at(self, points: Array | slice) -> "Sweep":
        """Some of the points, as one task's."""
        return Sweep(self.thresholds[points], self.tp[points], self.fp[points])

    def from_infinity(self) -> "Sweep":
        """One task's, with a first point at which nothing is positive."""
        return Sweep(np.append(np.inf, self.thresholds), np.append(0.0, self.tp), np.append(0.0, self.fp))

    def rates(self) -> tuple[FloatArray, FloatArray]:
        """The true and the false positive rates."""
        runs = self.runs
        return self.tp / runs.spread(runs.last(self.tp)), self.fp / runs.spread(runs.last(self.fp))


@dataclass
class Ranking:
    """The scores of the positives and the negatives of a binary task, or of a run for each of many."""

    positives: Centroids
    negatives: Centroids

    def task(self, place: int) -> "Ranking":
        return Ranking(self.positives.run(place), self.negatives.run(place))

    def __iter__(self) -> Iterator["Ranking"]:
        return map(self.task, range(len(self)))

    def __len__(self) -> int:
        return len(self.positives.runs)

    @property
    def exact(self) -> Any:
        return self.positives.exact & self.negatives.exact

    def _sweep(self, positives_at: int, negatives_at: int) -> Sweep:
        ours, theirs = self.positives, self.negatives
        table, edges = np.empty((3, len(ours.means) + len(theirs.means) + len(self))), np.zeros(len(self) + 1, np.int64)
        _sweep(
            *ours.placed(positives_at), ours.runs.edges, *theirs.placed(negatives_at), theirs.runs.edges, table, edges
        )
        thresholds, tp, fp = table[:, : edges[-1]]
        return Sweep(thresholds, tp, fp, Runs(edges, ours.runs.lone))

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


@dataclass
class Rankings:
    """For each slot, one binary task, or one for each class against the rest."""

    count: Any
    digests: Digests | None
    slots: IntArray
    _read: dict[tuple[int, ...], Ranking] = field(default_factory=dict)

    def slot(self, place: int) -> "Rankings":
        return Rankings(self.count.item(place), self.digests, self.slots[place : place + 1])

    @property
    def width(self) -> int:
        """The number of tasks in a slot."""
        return self.digests.lanes // 2 if self.digests else 0

    def of_columns(self, columns: tuple[int, ...]) -> Ranking:
        """A run for each slot and each of these classes."""
        if columns not in self._read:
            assert self.digests is not None
            pairs = (self.slots[:, None] * self.digests.lanes + 2 * np.array(columns)).ravel()
            self._read[columns] = Ranking(*self.digests.read_each(pairs + POSITIVES, pairs + NEGATIVES))
        return self._read[columns]


@kernel
def _sweep(
    positives: Array,
    positive_weights: Array,
    positive_edges: Array,
    negatives: Array,
    negative_weights: Array,
    negative_edges: Array,
    table: Out,
    edges: Out,
) -> None:
    size = 0
    for run in range(len(edges) - 1):
        first_positive, first_negative = positive_edges[run], negative_edges[run]
        i, j = positive_edges[run + 1] - 1, negative_edges[run + 1] - 1
        tp = fp = 0.0
        previous = np.nan
        while i >= first_positive or j >= first_negative:
            if j < first_negative or (i >= first_positive and positives[np.uint64(i)] >= negatives[np.uint64(j)]):
                score, tp, i = positives[np.uint64(i)], tp + positive_weights[np.uint64(i)], i - 1
            else:
                score, fp, j = negatives[np.uint64(j)], fp + negative_weights[np.uint64(j)], j - 1
            size += score != previous
            at = np.uint64(size - 1)
            table[0, at], table[1, at], table[2, at] = score, tp, fp
            previous = score
        if size == edges[run]:  # a label whose cells were all left out has one point, at which nothing is counted
            table[0, size], table[1, size], table[2, size] = np.inf, 0.0, 0.0
            size += 1
        edges[run + 1] = size
