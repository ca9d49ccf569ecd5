"""What digests hold, as formulas read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..kernel import Array, FloatArray, IntArray, borrowed, kernel, strict
from .folding import HIGH, LOW, MEAN
from .runs import Runs

_EPSILON = float(np.finfo(np.float64).eps)
_MOST_ROUNDING = 1e-10
_USUAL_ROUNDING = 1e-12  # for weights so large or small that their squares no longer tell how many there are


@dataclass
class Centroids:
    """A run for each digest, sorted by mean. A centroid's rows lie from its low to its high. Values may repeat."""

    runs: Runs
    means: FloatArray
    weights: FloatArray
    lows: FloatArray
    highs: FloatArray
    squared_weight: Any

    def _entries(self, runs: Runs, at: slice | IntArray, squared_weight: Any) -> "Centroids":
        means = self.means[at]
        ends = (means, means) if self.lows is self.highs else (self.lows[at], self.highs[at])
        return Centroids(runs, means, self.weights[at], *ends, squared_weight)

    def run(self, place: int) -> "Centroids":
        own = self.runs.span(place)
        return self._entries(Runs.alone(own.stop - own.start), own, self.squared_weight[place])

    def take(self, places: IntArray) -> "Centroids":
        return self._entries(*self.runs.take(places), self.squared_weight[places])

    def pooled(self, count: int) -> "Centroids":
        """Each `count` runs in turn as one."""
        runs = Runs(self.runs.edges[::count].copy())
        order = np.lexsort((self.means, runs.owners))
        return self._entries(runs, order, self.squared_weight.reshape(-1, count).sum(1))

    @cached_property
    def weight(self) -> Any:
        return self.runs.sum(self.weights)

    @cached_property
    def exact(self) -> Any:
        """Whether each run's centroids are single values."""
        if self.lows is self.highs:
            return self.runs.shaped(np.ones(len(self.runs), bool))
        return self.runs.sum(self.lows < self.highs) == 0

    @property
    def effective_size(self) -> Any:
        return self.weight**2 / self.squared_weight

    def placed(self, at: int) -> tuple[FloatArray, FloatArray]:
        """Sorted values and weights, with each centroid's weight put at its `MEAN`, `LOW` or `HIGH`."""
        if at == MEAN or np.all(self.exact):
            return self.means, self.weights
        values, weights = (self.lows if at == LOW else self.highs).copy(), self.weights.copy()
        for own in map(self.runs.span, np.flatnonzero(~self.exact).tolist()):
            order = values[own].argsort(kind="stable")
            values[own], weights[own] = values[own][order], weights[own][order]
        return values, weights

    def weight_from(self, thresholds: Any, at: int, side: Literal["left", "right"] = "left") -> FloatArray:
        """Of a lone run, the weight at or above each threshold; with `side="right"`, only above."""
        values, weights = self.placed(at)
        return np.append(weights[::-1].cumsum()[::-1], 0.0)[values.searchsorted(thresholds, side)]

    def quantile(self, q: Any, at: int = MEAN) -> Any:
        """The `averaged_inverted_cdf` quantile: an estimate, or with `LOW` or `HIGH` a bound. `q` may vary by run."""
        shares = np.broadcast_to(q, len(self.runs)).astype(np.float64)
        values, weights = self.placed(at)
        first, last = _straddling(weights, self.runs.edges, shares, np.atleast_1d(self.squared_weight))
        if at == MEAN:
            found = np.where(first == last, values[first], values[first] / 2 + values[last] / 2)
            is_inside = (self.lows[first] < self.highs[first]) | (self.lows[last] < self.highs[last])
            for run in np.flatnonzero(is_inside).tolist():
                start, own = self.runs.edges[run], self if self.runs.lone else self.run(run)
                found[run] = own._interpolated(shares[run], first[run] - start, last[run] - start)
        else:
            found = values[first if at == LOW else last]
        for share, extreme in ((0, self.runs.min), (1, self.runs.max)):  # which no compression or rounding can blur
            if (shares == share).any():
                found = np.where(shares == share, extreme(self.highs if share else self.lows), found)
        return self.runs.shaped(found)

    def _interpolated(self, q: float, first: int, last: int) -> float:
        """Inside a centroid, go from its mean towards the next one's, or to the very edge of a tie."""
        near, reached = slice(max(0, first - 1), last + 2), self.weights.cumsum()
        margin = np.where(self.lows[near] < self.highs[near], self.weights[near] / 2, 0.0)
        ranks = np.column_stack([reached[near] - self.weights[near] + margin, reached[near] - margin]).ravel()
        estimate = np.interp(q * reached[-1], ranks, self.means[near].repeat(2))
        return float(np.clip(estimate, self.quantile(q, LOW), self.quantile(q, HIGH)))


@strict
def _straddling_one(weights: Array, share: float, squared_weight: float) -> tuple[int, int]:
    total, are_whole = 0.0, True
    for weight in weights:
        total, are_whole = total + weight, are_whole & (weight == np.floor(weight))
    target, at, before = share * total, 0, 0.0
    while at < len(weights) - 1 and before + weights[at] < target:
        before, at = before + weights[at], at + 1
    # Whole weights add up exactly, but those such as 0.1 may be rounded once a row. A quarter of a row is never that.
    slack = 4 * _EPSILON * total
    if not (are_whole and total < 2.0**53):
        rows = total / squared_weight * total
        slack = (
            total * min(_MOST_ROUNDING, 4 * _EPSILON * max(len(weights), rows))
            if 0 < rows < np.inf
            else total * _USUAL_ROUNDING
        )
    if at > 0 and target - before <= min(slack, min(weights[at - 1], weights[at]) / 4):
        return at - 1, at
    if at < len(weights) - 1 and before + weights[at] - target <= min(slack, min(weights[at], weights[at + 1]) / 4):
        return at, at + 1
    return at, at


@kernel
def _straddling(weights: Array, edges: Array, shares: Array, squared_weights: Array) -> Array:
    """For each run, the entry in which a share of its weight is reached, twice; or the two between which it is."""
    weights, found = borrowed(weights), np.empty((2, len(shares)), np.int64)
    for run in range(len(shares)):
        first, last = _straddling_one(weights[edges[run] : edges[run + 1]], shares[run], squared_weights[run])
        found[0, run], found[1, run] = edges[run] + first, edges[run] + last
    return found
