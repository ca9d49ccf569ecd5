"""Correlations of ranks. They are exact, and so alone among the metrics keep every row."""

from typing import Any, ClassVar

import numpy as np

from ..kernel import Array, FloatArray, Out, kernel, strict
from ..states.composite import AnyState
from ..states.kept_pairs import KeptPairs, PairRuns, Series
from .regression import NumberMetric

MOST_PAIRS = 1_000_000


class _RankCorrelation(NumberMetric):
    capacity: int = MOST_PAIRS
    greater_is_better = True
    _no_interval: ClassVar[str] = "the usual formulas hold only for normal data with no ties"

    def _check(self) -> None:
        super()._check()
        self._limit("capacity", 2, 2**31, int)

    def _meaning(self) -> dict[str, Any]:
        return super()._meaning() | {"capacity": None}  # the receiver's limit holds, whatever the other's

    def _new_state(self) -> AnyState:
        return KeptPairs(self.capacity)

    def _of_output(self, series: Series) -> FloatArray:
        raise NotImplementedError

    def _value(self, pairs: PairRuns) -> FloatArray:
        return np.clip(np.stack([self._of_output(series) for series in pairs.outputs()], -1), -1, 1)


class SpearmanCorrCoef(_RankCorrelation):
    """The correlation of the ranks, where ties share their mean rank; nan if either side is constant.

    It keeps up to `capacity` rows, over all groups and windows together, and refuses more. A row of weight 2
    counts as two equal rows, both in the ranks and in their correlation.

    >>> round(SpearmanCorrCoef().update([1, 2, 3, 4], [10, 30, 20, 400]).compute(), 4)
    0.8
    """

    def _of_output(self, series: Series) -> FloatArray:
        runs, y_true, y_pred, weights = series
        true, pred = (_centred_ranks(side, weights, _order(series, side), runs.edges) for side in (y_true, y_pred))
        return runs.sum(weights * true * pred) / np.sqrt(runs.sum(weights * true**2) * runs.sum(weights * pred**2))


class KendallRankCorrCoef(_RankCorrelation):
    """Kendall's tau-b: how many more pairs of rows are ordered alike than not; nan if either side is constant.

    It keeps rows, and reads weights, as `SpearmanCorrCoef` does.

    >>> round(KendallRankCorrCoef().update([1, 2, 3, 4], [10, 30, 20, 400]).compute(), 4)
    0.6667
    """

    def _of_output(self, series: Series) -> FloatArray:
        runs, y_true, y_pred, weights = series
        by_true, by_pred = _order(series, y_true), _order(series, y_pred)
        alike = _alike_less_unlike(y_true, y_pred, weights, by_true, by_pred, runs.edges)
        untied = _untied(y_true, weights, by_true, runs.edges) * _untied(y_pred, weights, by_pred, runs.edges)
        return runs.shaped(alike / np.sqrt(untied))


def _order(series: Series, values: FloatArray) -> Array:
    """The rows of each run, by ascending value."""
    return np.lexsort((values, series.runs.owners))


@strict
def _tie(values: Array, weights: Array, order: Array, start: int, stop: int) -> tuple[int, float]:
    """Where the rows that tie with `order[start]` end, and their weight."""
    end, weight = start, 0.0
    while end < stop and values[order[end]] == values[order[start]]:
        end, weight = end + 1, weight + weights[order[end]]
    return end, weight


@kernel
def _centred_ranks(values: Array, weights: Array, order: Array, edges: Array) -> Array:
    """For each row, the weight below it less the weight above: twice its rank's distance from the mean rank."""
    ranks = np.empty(len(values))
    for run in range(len(edges) - 1):
        start, stop, below = edges[run], edges[run + 1], 0.0
        while start < stop:
            end, tied = _tie(values, weights, order, start, stop)
            for i in range(start, end):
                ranks[order[i]] = 2 * below + tied
            start, below = end, below + tied
        for i in range(edges[run], stop):
            ranks[i] -= below
    return ranks


@kernel
def _untied(values: Array, weights: Array, order: Array, edges: Array) -> Array:
    """For each run, the weight of the pairs of rows whose values differ."""
    pairs = np.zeros(len(edges) - 1)
    for run in range(len(pairs)):
        start, below = edges[run], 0.0
        while start < edges[run + 1]:
            start, tied = _tie(values, weights, order, start, edges[run + 1])
            pairs[run] += tied * below
            below += tied
    return pairs


@strict
def _weight_up_to(tree: Array, rank: int) -> float:
    weight = 0.0
    while rank > 0:
        weight, rank = weight + tree[rank], rank & (rank - 1)
    return weight


@strict
def _add_weight(tree: Out, rank: int, weight: float) -> None:
    while rank < len(tree):
        tree[rank] += weight
        rank += rank & -rank


@kernel
def _alike_less_unlike(
    y_true: Array, y_pred: Array, weights: Array, by_true: Array, by_pred: Array, edges: Array
) -> Array:
    """Each row meets those with a lower target, which a Fenwick tree holds by the rank of their predictions."""
    balances, ranks = np.zeros(len(edges) - 1), np.empty(len(weights), np.int64)
    for run in range(len(balances)):
        start, stop, distinct = edges[run], edges[run + 1], 0
        for i in range(start, stop):
            distinct += i == start or y_pred[by_pred[i]] != y_pred[by_pred[i - 1]]
            ranks[by_pred[i]] = distinct
        tree = np.zeros(distinct + 1)
        while start < stop:
            end, met = _tie(y_true, weights, by_true, start, stop)[0], _weight_up_to(tree, distinct)
            for row in by_true[start:end]:
                lower, higher = _weight_up_to(tree, ranks[row] - 1), met - _weight_up_to(tree, ranks[row])
                balances[run] += weights[row] * (lower - higher)
            for row in by_true[start:end]:
                _add_weight(tree, ranks[row], weights[row])
            start = end
    return balances
