"""Entries that stand slot after slot in flat arrays, so that a formula can run over all slots at once."""

from typing import Any

import numpy as np

from ..batch.integers import run_edges
from ..kernel import Array, FloatArray, IntArray, borrowed, kernel


class Runs:
    """Run `j` is the entries from `edges[j]` up to `edges[j + 1]`, along the last axis of an array.

    A `lone` run stands for one slot seen by itself, so what is computed for it has no axis of slots. No run's
    result depends on its neighbours, to the last digit.
    """

    def __init__(self, edges: IntArray, lone: bool = False) -> None:
        self.edges, self.lone = edges, lone

    @classmethod
    def of_lengths(cls, lengths: Array, lone: bool = False) -> "Runs":
        return cls(run_edges(lengths), lone)

    @classmethod
    def of_owners(cls, owners: IntArray, count: int, lone: bool = False) -> "Runs":
        """From the run of each entry, in ascending order."""
        return cls(owners.searchsorted(np.arange(count + 1)), lone)

    @classmethod
    def even(cls, count: int, length: int, lone: bool = False) -> "Runs":
        return cls(np.arange(count + 1) * length, lone)

    @classmethod
    def alone(cls, length: int) -> "Runs":
        return cls(np.array([0, length]), lone=True)

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def lengths(self) -> IntArray:
        return self.edges[1:] - self.edges[:-1]

    @property
    def owners(self) -> IntArray:
        """The run of each entry."""
        return np.arange(len(self)).repeat(self.lengths)

    @property
    def places(self) -> IntArray:
        """Where each entry stands within its run."""
        return np.arange(self.edges[-1]) - self.edges[:-1].repeat(self.lengths)

    def span(self, run: int) -> slice:
        return slice(self.edges.item(run), self.edges.item(run + 1))

    def shaped(self, by_run: Array) -> Any:
        """An array with one entry a run, less that axis for a lone run."""
        return by_run[..., 0] if self.lone else by_run

    def sum(self, values: Array) -> Any:
        sums = _sums(_as_rows(values), self.edges)
        return self.shaped(sums if values.ndim > 1 else sums[0])

    def max(self, values: Array) -> Any:
        """Of runs that are not empty."""
        return self.shaped(np.maximum.reduceat(values, self.edges[:-1], axis=-1))

    def min(self, values: Array) -> Any:
        return -self.max(-values)

    def last(self, values: Array) -> Any:
        return self.shaped(values[..., self.edges[1:] - 1])

    def spread(self, by_run: Any) -> Any:
        """Each run's value, for each of its entries."""
        return np.asarray(by_run)[..., None] if self.lone else by_run.repeat(self.lengths, axis=-1)

    def previous(self, values: FloatArray) -> FloatArray:
        """For each entry, the one before it in its run, or 0."""
        shifted = np.append(0.0, values[:-1])
        shifted[self.edges[:-1]] = 0.0
        return shifted

    def up_to(self, values: FloatArray) -> FloatArray:
        """The sum of each entry and those before it in its run."""
        return _running_sums(_as_rows(values), self.edges).reshape(values.shape)

    def after(self, values: FloatArray) -> FloatArray:
        """The sum of the entries that follow each in its run. It does not cancel, as subtracting would."""
        backwards = Runs(self.edges[-1] - self.edges[::-1]).up_to(values[..., ::-1])[..., ::-1]
        following = np.roll(backwards, -1, axis=-1)
        following[..., self.edges[1:][self.lengths > 0] - 1] = 0.0
        return following

    def take(self, runs: IntArray) -> tuple["Runs", IntArray]:
        """Some of the runs, in the order given, and where their entries stand now."""
        starts = self.edges[runs]
        taken = Runs.of_lengths(self.edges[runs + 1] - starts)
        return taken, np.arange(taken.edges[-1]) + (starts - taken.edges[:-1]).repeat(taken.lengths)

    def keeping(self, kept: Array) -> "Runs":
        """The runs of the entries that are kept."""
        return Runs(np.append(0, kept.cumsum())[self.edges], self.lone)


def _as_rows(values: Array) -> FloatArray:
    return np.ascontiguousarray(values if values.ndim > 1 else values[None], np.float64)


@kernel
def _sums(values: Array, edges: Array) -> Array:
    values, sums = borrowed(values), np.empty((len(values), len(edges) - 1))
    for row in range(len(values)):
        for run in range(len(edges) - 1):
            own, total = values[row, edges[run] : edges[run + 1]], 0.0
            for i in range(len(own)):
                total += own[i]
            sums[row, run] = total
    return sums


@kernel
def _running_sums(values: Array, edges: Array) -> Array:
    sums = np.empty(values.shape)
    for row in range(len(values)):
        for run in range(len(edges) - 1):
            total = 0.0
            for i in range(edges[run], edges[run + 1]):
                total += values[row, i]
                sums[row, i] = total
    return sums
