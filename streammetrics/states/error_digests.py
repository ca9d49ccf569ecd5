"""The distribution of absolute errors: one digest for each slot and output."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..batch import Batch, Schema, Segments
from ..batch.schema import OUTPUTS
from ..kernel import Array, IntArray, Out, in_parallel, kernel, spans
from .centroids import Centroids
from .digests import Digests
from .sketches import SketchState, StagedValues

_THREADED = 400_000


@dataclass
class Errors:
    count: Any
    digests: Digests | None
    slots: IntArray

    def slot(self, place: int) -> "Errors":
        return Errors(self.count.item(place), self.digests, self.slots[place : place + 1])

    @cached_property
    def every_output(self) -> Centroids:
        """A run for each slot and output."""
        assert self.digests is not None
        return self.digests.read(self.digests.of_slots(self.slots))

    @cached_property
    def outputs(self) -> Centroids:
        """The runs of the outputs that have rows."""
        lengths = self.every_output.runs.lengths
        return self.every_output if lengths.all() else self.every_output.take(np.flatnonzero(lengths))

    def by_output(self, by_run: Array) -> Array:
        """From a value for each of `outputs`, with nan for those that have no rows."""
        if self.outputs is not self.every_output:
            found, by_run = by_run, np.full(len(self.every_output.runs), np.nan)
            by_run[self.every_output.runs.lengths > 0] = found
        return by_run.reshape(*np.shape(self.count), -1)


class ErrorDigests(SketchState[int]):
    """Its setting is the capacity."""

    lanes_a_column = 1

    def stage(self, batch: Batch, segments: Segments | None) -> StagedValues:
        y_true, y_pred = batch.number_pair()
        true, pred, errors = y_true.ravel(), y_pred.ravel(), np.empty(y_true.size)
        if len(errors) < _THREADED:
            are_finite = _absolute_errors(true, pred, errors)
        else:
            are_finite = all(
                in_parallel(lambda at: _absolute_errors(true[at], pred[at], errors[at]), spans(len(errors)))
            )
        if not are_finite:
            batch.finite("y_true")
            batch.finite("y_pred")
            batch.require(
                np.isfinite(errors).reshape(y_true.shape), "y_pred", "is too far from the truth for a 64-bit float"
            )
        return StagedValues.of(batch, segments, errors)

    def _capacity(self, columns: int) -> int:
        return self.settings

    def _columns(self, schema: Schema) -> int:
        return schema[OUTPUTS]

    def summary(self, slots: IntArray) -> Errors:
        return Errors(self.rows[slots], self.digests, slots)


@kernel
def _absolute_errors(y_true: Array, y_pred: Array, errors: Out) -> bool:
    finite = 0
    for i in range(len(errors)):
        errors[i] = abs(np.float64(y_true[i]) - np.float64(y_pred[i]))
        finite += errors[i] < np.inf
    return finite == len(errors)
