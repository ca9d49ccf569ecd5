"""Sorted score buckets: for each slot and class, one digest of its positives' scores and one of the rest's."""

from typing import NamedTuple

import numpy as np

from ..batch import Batch, Label, Schema, Segments
from ..batch.columns import to_host
from ..batch.schema import SCORE_COLUMNS
from ..batch.scores import log_odds
from ..kernel import Array, IntArray
from ..storage import require
from .digests import CAPACITY
from .rankings import Rankings
from .sketches import SketchState, StagedValues
from .totals import check_columns

_LEAST_CAPACITY = 2048


class Scoring(NamedTuple):
    """How scores become one binary task, or one for each class."""

    labels: tuple[Label, ...] | None
    pos_label: Label | None
    from_logits: bool
    multilabel: bool
    capacity: int | None
    probabilities: bool = False
    """Whether the scores must be probabilities."""


class Buckets(SketchState[Scoring]):
    lanes_a_column = 2

    def stage(self, batch: Batch, segments: Segments | None) -> StagedValues:
        flags, scores = self._tasks(batch)
        return StagedValues.of(batch, segments, scores.ravel(), flags.ravel().view(np.uint8))

    def _tasks(self, batch: Batch) -> tuple[Array, Array]:
        """Whether each row is a positive of each class, and its score."""
        labels, pos_label, from_logits, multilabel, _, probabilities = self.settings
        scores = batch.class_scores(probabilities)
        if multilabel:
            flags = batch.indicators("y_true")
            check_columns(labels, flags.shape[1])
            return flags, scores
        if scores.ndim == 1 or pos_label is not None:
            scores = batch.binary_scores(scores, labels, pos_label, from_logits)
            return batch.positives(pos_label)[0], scores
        flags = batch.class_codes(labels, scores.shape[1])[:, None] == np.arange(scores.shape[1])
        return flags, log_odds(to_host(scores)) if from_logits else to_host(scores)

    def _capacity(self, columns: int) -> int:
        return self.settings.capacity or min(CAPACITY, max(_LEAST_CAPACITY, 2 * CAPACITY // columns))

    def _columns(self, schema: Schema) -> int:
        labels, pos_label, _, multilabel, _, _ = self.settings
        columns = schema[SCORE_COLUMNS]
        if multilabel:
            check_columns(labels, columns)
        else:
            require(columns == 1 or not labels or len(labels) == columns, "the labels do not name the columns")
        return columns if multilabel or pos_label is None else 1

    def summary(self, slots: IntArray) -> Rankings:
        return Rankings(self.rows[slots], self.digests, slots)
