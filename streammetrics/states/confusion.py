"""Joint counts of true and predicted labels. Only the cells that occur are kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..batch import Batch, Categorical, Label, Schema, Segments
from ..batch.index import FIRST, OWNER, Index
from ..batch.integers import ranked, sorting
from ..batch.schema import LABEL_KIND, TEXT
from ..batch.scores import decide
from ..kernel import Array, IntArray, Out, borrowed, kernel
from ..storage import checked, checked_counts, require
from .condense import Pairs, condensed
from .counts import Cells, Counts
from .runs import Runs
from .state import ONLY_SLOT, SlotMap, State, with_room

ROWS, WEIGHTED_ROWS, COLUMNS = range(3)
"""What is known of each slot. `COLUMNS` is the most that its class scores had, if their numbers are the labels."""
WEIGHT, SQUARED_WEIGHT = range(2)


class Decision(NamedTuple):
    """How predictions become labels."""

    labels: tuple[Label, ...] | None = None
    binary: bool = False
    pos_label: Label | None = None
    threshold: float | None = None
    from_logits: bool = False


@dataclass(slots=True)
class _Staged:
    pairs: list[Pairs]
    sizes: IntArray
    is_weighted: bool
    columns: int
    negative: Label | None
    names: tuple[Iterable[Any], Iterable[Any]] | None
    """For text, the labels that the codes of each side stand for."""


class Confusion(State[Decision, _Staged]):
    """A cell is a slot and two integers: the labels themselves, or positions in `names` for text, or under a
    threshold whether each side is positive.
    """

    def __init__(self, settings: Decision) -> None:
        super().__init__(settings)
        self.cells, self.sums = Index(), np.zeros((0, 2))
        self.slots = np.zeros((0, 3), np.int64)
        self.names: dict[str, int] = {}
        self.negative: Label | None = None

    def grow(self, slots: int) -> None:
        self.size, self.slots = slots, with_room(self.slots, slots)

    def counts(self, slots: IntArray) -> IntArray:
        return self.slots[slots, ROWS]

    def stage(self, batch: Batch, segments: Segments | None) -> _Staged:
        true, pred, negative, columns = self._labels_of(batch)
        names, weights = None, batch.sample_weight
        if type(true) is Categorical:
            names, true, pred = (true.names, pred.names), true.codes, pred.codes
        if segments is None:
            pairs = condensed(Pairs(None, true, pred, weights), 1)
            return _Staged(pairs, np.array([batch.size]), weights is not None, columns, negative, names)
        pairs = condensed(Pairs(segments.codes, true, pred, weights), len(segments.sizes))
        return _Staged(pairs, segments.sizes, weights is not None, columns, negative, names)

    def _labels_of(self, batch: Batch) -> tuple[Any, Any, Label | None, int]:
        """Each row's true and predicted label; under a threshold, the negative label; and the `COLUMNS`."""
        labels, binary, pos_label, threshold, from_logits = self.settings
        if threshold is not None:
            flags, negative = batch.positives(pos_label)
            scores = batch.binary_scores(batch.scores(), labels, pos_label, from_logits)
            return flags.view(np.uint8), decide(scores, threshold, from_logits).view(np.uint8), negative, 0
        columns = 0
        if batch.y_pred.ndim > 1:
            columns, batch = 0 if labels else batch.y_pred.shape[1], batch.with_best_classes(labels)
        true, pred = batch.labels("y_true"), batch.labels("y_pred")
        if binary:
            batch.positives(pos_label, "y_true", scored=False)
            batch.positives(pos_label, "y_pred", scored=False)
        return true, pred, None, columns

    def commit(self, staged: _Staged, slots: IntArray | None) -> None:
        _count_rows(self.slots, ONLY_SLOT if slots is None else slots, staged.sizes, staged.is_weighted, staged.columns)
        if staged.negative is not None:
            self.negative = staged.negative
        for pairs in staged.pairs:
            true, pred, owners = pairs.true, pairs.pred, None if slots is None else slots[pairs.segments]
            if staged.names:
                true, pred = self._codes(staged.names[0])[true], self._codes(staged.names[1])[pred]
            self._add(owners, true, pred, pairs.weights if pairs.repeats is None else pairs.repeats, pairs.repeats)

    def _codes(self, names: Iterable[Any]) -> IntArray:
        """Each name's position in `names`, to which new ones are added."""
        return np.array([self.names.setdefault(name, len(self.names)) for name in names], np.int64)

    def _add(
        self, owners: Array | None, true: Array, pred: Array, weights: Array | None, squares: Array | None
    ) -> None:
        cells = self.cells.number(owners, true, pred)
        if self.cells.size > len(self.sums):
            self.sums = with_room(self.sums, len(self.cells.table))
        _add_weights(self.sums, cells, weights, squares)

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        _merge_slots(self.slots, other.slots, *slot_map)
        self.negative = self.negative if other.negative is None else other.negative
        cells, owners = slot_map.of_entries(other.cells, other.size)
        _, true, pred = other.cells.table.take(cells, 0).T.copy()
        if other.names:
            codes = self._codes(other.names)
            true, pred = codes[true], codes[pred]
        self._add(owners, true, pred, *other.sums.take(cells, 0).T.copy())

    def summary(self, slots: IntArray) -> Counts:
        order, owners = SlotMap(slots, np.arange(len(slots))).of_entries(self.cells, self.size)
        rows, weighted_rows, columns = self.slots.take(slots, 0).T
        is_weighted = weighted_rows > 0
        names, (true, pred) = self._sorted_labels(self.cells.table.take(order, 0)[:, FIRST:].T.copy(), owners)
        if np.count_nonzero(is_weighted):  # then the order of a sum shows in its last digit
            by_label = sorting(pred, len(names))[0]
            for column, count in ((true, len(names)), (owners, len(slots))):
                by_label = by_label[sorting(column[by_label], count)[0]]
            order, true, pred = order[by_label], true[by_label], pred[by_label]
        weight, squares = self.sums.take(order, 0).T.copy()
        return Counts(
            Cells(names, Runs.of_owners(owners, len(slots)), true, pred), weight, squares, rows, is_weighted, columns
        )

    def _sorted_labels(self, pairs: IntArray, owners: IntArray) -> tuple[list[Any], IntArray]:
        """The labels that some cells hold, sorted, and where each true and each predicted one stands among them."""
        names: list[Any] = list(self.names)
        if self.settings.threshold is not None:
            positive = 1 if self.settings.pos_label is None else self.settings.pos_label
            names = [_other(positive, self.settings.labels), positive]
            if self.negative not in (None, names[0]):  # a slot knows it by name only if its own rows held it
                holds_it = np.bincount(owners, pairs[0] == 0)[owners] > 0
                pairs, names = np.where(holds_it & (pairs == 0), len(names), pairs), [*names, self.negative]
        distinct, codes = ranked(pairs)
        if not names:
            return distinct.tolist(), codes
        labels = [names[code] for code in distinct.tolist()]
        order = sorted(range(len(labels)), key=labels.__getitem__)
        return [labels[i] for i in order], np.argsort(order)[codes]

    def dump(self) -> dict[str, Any]:
        tables = {"slots": self.slots[: self.size], "cells": self.cells.table[: self.cells.size]}
        return tables | {"sums": self.sums[: self.cells.size], "names": list(self.names), "negative": self.negative}

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        self.slots = checked_counts(checked(saved["slots"], np.int64, self.size, 3))
        cells = checked(saved["cells"], np.int64, None, 3)
        sums = checked(saved["sums"], np.float64, len(cells), 2)
        self._codes(checked_labels(saved["names"], schema))
        if saved["negative"] is not None:
            [self.negative] = checked_labels([saved["negative"]], schema)
        self._check_cells(cells, schema)
        self._add(*cells.T.copy(), *sums.T.copy())

    def _check_cells(self, cells: IntArray, schema: Schema) -> None:
        owners, labels, is_text = cells[:, OWNER], cells[:, FIRST:], schema.get(LABEL_KIND) == TEXT
        require(np.array_equal(np.unique(owners), np.flatnonzero(self.slots[:, ROWS])), "cells and rows disagree")
        require(not len(cells) or LABEL_KIND in schema, "the kind of label is not known")
        require(self.slots[:, COLUMNS].max(initial=0) <= (0 if is_text else MOST_COLUMNS), "too many score columns")
        if self.settings.threshold is not None:
            require(not len(cells) or is_text == isinstance(self.settings.pos_label, str), "labels of two kinds")
            require(((labels == 0) | (labels == 1)).all(), "a cell is neither positive nor negative")
        else:
            require(
                ((labels >= 0) & (labels < len(self.names))).all() if is_text else not self.names, "a label is lost"
            )


MOST_COLUMNS = 1 << 24
"""Far more classes than any model scores, and few enough to list."""


class ClassTotals(Confusion):
    """The weight of each true label."""

    def _labels_of(self, batch: Batch) -> tuple[Any, Any, Label | None, int]:
        truth = batch.labels("y_true")
        return truth, truth, None, 0


def checked_labels(labels: Any, schema: Schema) -> list[Any]:
    """Loaded labels, once they are known to be distinct and of the schema's kind."""
    kind = str if schema.get(LABEL_KIND) == TEXT else int
    require(type(labels) is list and all(type(label) is kind for label in labels), "labels are of the wrong kind")
    require(len(set(labels)) == len(labels), "a label is repeated")
    return labels


def _other(positive: Label, labels: tuple[Label, ...] | None) -> Label:
    """A name for the negative label, which has been predicted but never been true."""
    usual = f"not {positive}" if isinstance(positive, str) else int(not positive)
    return next((label for label in labels or () if label != positive), usual)


@kernel
def _add_weights(sums: Out, cells: Array, weights: Array | None, squares: Array | None) -> None:
    for i in range(len(cells)):
        cell, weight = np.uint64(cells[i]), 1.0 if weights is None else np.float64(weights[i])
        sums[cell, WEIGHT] += weight
        sums[cell, SQUARED_WEIGHT] += weight * weight if squares is None else squares[i]


@kernel
def _count_rows(slots: Out, targets: Array, sizes: Array, is_weighted: bool, columns: int) -> None:
    for i in range(len(targets)):
        slots[targets[i], ROWS] += sizes[i]
        slots[targets[i], WEIGHTED_ROWS] += sizes[i] * is_weighted
        slots[targets[i], COLUMNS] = max(slots[targets[i], COLUMNS], columns)


@kernel
def _merge_slots(slots: Out, others: Array, sources: Array, targets: Array) -> None:
    for i in range(len(sources)):
        own, other = borrowed(slots)[targets[i]], borrowed(others)[sources[i]]
        own[ROWS] += other[ROWS]
        own[WEIGHTED_ROWS] += other[WEIGHTED_ROWS]
        own[COLUMNS] = max(own[COLUMNS], other[COLUMNS])
