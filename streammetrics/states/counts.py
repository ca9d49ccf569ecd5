"""Confusion counts as formulas read them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..batch import Categorical
from ..batch.columns import picked
from ..batch.integers import edges_of, ranked, sorted_order
from ..kernel import Array, FloatArray, IntArray, kernel
from .runs import Runs

DRAWS, _FEWEST_DRAWS = 2000, 50
_DRAWN_CELLS, _DRAWN_AT_ONCE, _MOST_GAMMA_CELLS = 20_000_000, 1_000_000, 2000


class Outcomes(NamedTuple):
    """Each class against the rest, as weights. The last axis runs over classes."""

    tp: FloatArray
    fp: FloatArray
    fn: FloatArray
    tn: FloatArray


class Classes(NamedTuple):
    """The classes of each slot, slot after slot."""

    labels: Categorical
    runs: Runs

    @classmethod
    def repeated(cls, labels: Sequence[Any], slots: int, lone: bool = False) -> "Classes":
        """The same classes for every slot."""
        return cls(Categorical(np.tile(np.arange(len(labels)), slots), labels), Runs.even(slots, len(labels), lone))


class ByClass(NamedTuple):
    classes: Classes
    outcomes: Outcomes

    def keeping(self, kept: Array) -> "ByClass":
        classes = Classes(self.classes.labels[kept], self.classes.runs.keeping(kept))
        return ByClass(classes, Outcomes(*(np.compress(kept, part, -1) for part in self.outcomes)))


class Cells(NamedTuple):
    """The cells of each slot, slot after slot. Cell `i` is of `names[true[i]]`, predicted as `names[pred[i]]`.

    Where there is one slot, each of the names is among its classes.
    """

    names: list[Any]
    runs: Runs
    true: IntArray
    pred: IntArray
    listed: IntArray | int = 0
    """For each slot, how many of the first names are its classes whether or not they occur."""


class _Layout(NamedTuple):
    classes: Classes
    true: IntArray
    pred: IntArray


@dataclass
class Counts:
    """The cells that occur: `weight[..., i]` of label `labels[true[i]]` was predicted `labels[pred[i]]`.

    `weight` has a leading axis while an interval is resampled, so formulas work along the last. A user's formula
    sees one slot. Ours see many, whose classes and cells stand slot after slot, and add up by `cells.runs.sum`
    and `classes.runs.sum`.
    """

    cells: Cells
    weight: FloatArray
    squared_weight: FloatArray
    count: Any
    weighted: Any
    columns: Any
    """How many columns the class scores had, if their numbers are the labels."""
    _by_labels: dict[Any, ByClass] = field(default_factory=dict, init=False)

    def slot(self, place: int) -> "Counts":
        names, runs, true, pred, _ = self.cells
        own = runs.span(place)
        used, (own_true, own_pred) = ranked(np.array([true[own], pred[own]]))
        cells = Cells(picked(names, used), Runs.alone(own.stop - own.start), own_true, own_pred)
        known = (part.item(place) for part in (self.count, self.weighted, self.columns))
        return Counts(cells, self.weight[own], self.squared_weight[own], *known)

    @cached_property
    def _layout(self) -> _Layout:
        names, runs, true, pred, listed = self.cells
        if len(runs) == 1:
            classes = Classes(Categorical(np.arange(len(names)), names), Runs(np.array([0, len(names)]), runs.lone))
            return _Layout(classes, true, pred)
        codes, edges, places = _classes_by_slot(true, pred, runs.edges, np.atleast_1d(listed), len(names))
        return _Layout(Classes(Categorical(codes, names), Runs(edges, runs.lone)), places[0], places[1])

    @property
    def classes(self) -> Classes:
        return self._layout.classes

    @property
    def labels(self) -> list[Any]:
        return self.classes.labels.tolist()

    @property
    def true(self) -> IntArray:
        return self._layout.true

    @property
    def pred(self) -> IntArray:
        return self._layout.pred

    @cached_property
    def outcomes(self) -> Outcomes:
        table = _outcomes(self.true, self.pred, np.atleast_2d(self.weight), self.classes.runs.edges)
        return Outcomes(*(table if self.weight.ndim > 1 else table[:, 0]))

    @property
    def total(self) -> Any:
        return self.cells.runs.sum(self.weight)

    def right_and_wrong(self) -> tuple[Any, Any]:
        is_right = self.cells.true == self.cells.pred
        return self.cells.runs.sum(self.weight * is_right), self.cells.runs.sum(self.weight * ~is_right)

    @property
    def effective_size(self) -> Any:
        return self.total**2 / self.cells.runs.sum(self.squared_weight)

    def squared(self) -> "Counts":
        return replace(self, weight=self.squared_weight)

    def _listing(self, labels: Sequence[Any], listed: IntArray | int) -> "Counts":
        """The same cells, under names that begin with these labels."""
        names = {label: j for j, label in enumerate(labels)}
        codes = np.array([names.setdefault(name, len(names)) for name in self.cells.names], np.int64)
        _, runs, true, pred, _ = self.cells
        return replace(self, cells=Cells(list(names), runs, codes[true], codes[pred], listed))

    def with_columns(self) -> "Counts":
        """With the classes that only had a column of scores, too."""
        if not np.count_nonzero(self.columns):
            return self
        most = int(np.max(self.columns))
        below = sorted(name for name in self.cells.names if name is not None and name < 0)
        return self._listing([*below, *range(most)], np.where(self.columns, len(below) + self.columns, 0))

    def among(self, labels: Sequence[Any]) -> "Counts":
        """Only the cells whose two labels are both among `labels`, which are the classes, in that order."""
        _, runs, true, pred, listed = self._listing(labels, len(labels)).cells
        kept = (true < listed) & (pred < listed)
        cells = Cells(list(labels), runs.keeping(kept), true[kept], pred[kept], listed)
        return replace(
            self, cells=cells, weight=np.compress(kept, self.weight, -1), squared_weight=self.squared_weight[kept]
        )

    def by_class(self, labels: Sequence[Any] | None = None, columns: bool = False) -> ByClass:
        """The outcomes of the given labels, whether or not they occurred; or else of those that occurred, and
        perhaps those that had `columns`."""
        if labels is None:
            counts = self.with_columns() if columns else self
            return ByClass(counts.classes, counts.outcomes)
        if (key := tuple(labels)) not in self._by_labels:
            every = self._listing(labels, len(labels)).by_class()
            self._by_labels[key] = every.keeping(every.classes.labels.codes < len(labels))
        return self._by_labels[key]

    def positions(self, labels: Sequence[Any]) -> IntArray:
        """Where each of `labels` stands among one slot's; one past the end if it never occurred."""
        index = {label: j for j, label in enumerate(self.labels)}
        return np.array([index.get(label, len(index)) for label in labels], np.int64)

    def outcomes_of(self, labels: Sequence[Any]) -> Outcomes:
        return self.by_class(labels).outcomes

    def draws(self) -> Iterator["Counts"]:
        """Other samples that could have come in place of one slot's, as seeded redraws of the joint cells.

        Two rows' worth of prior, split over each class's right cell and a wrong one, keeps a small sample with
        no mistakes from looking certain.
        """
        labels = self.labels if len(self.labels) > 1 else [*self.labels, None]
        order, classes = np.lexsort((self.pred, self.true)), np.unique(self.true)
        true = np.concatenate([self.true[order], classes, classes])
        pred = np.concatenate([self.pred[order], classes, (classes + 1) % len(labels)])
        weight, squares = (
            np.append(part[order], np.zeros(2 * len(classes))) for part in (self.weight, self.squared_weight)
        )
        cells = Cells(labels, Runs.alone(len(true)), true, pred)
        for drawn in redrawn(weight, squares, (weight == 0) / len(classes), squares.sum() / weight.sum()):
            yield Counts(cells, drawn, squares, self.count, True, self.columns)


def redrawn(weight: FloatArray, squares: FloatArray, prior: FloatArray, unit: float) -> Iterator[FloatArray]:
    """The Bayesian bootstrap of cells, a few draws at a time: each keeps its mean and its Kish's size."""
    scale = np.where(weight > 0, squares / weight, unit)
    rng, shape = np.random.default_rng(0), weight / scale + prior
    count = int(np.clip(_DRAWN_CELLS // len(weight), _FEWEST_DRAWS, DRAWS))
    at_once = max(1, _DRAWN_AT_ONCE // len(weight))
    for start in range(0, count, at_once):
        size = min(at_once, count - start), len(weight)
        if len(weight) <= _MOST_GAMMA_CELLS:
            yield rng.standard_gamma(shape, size) * scale
        else:  # over so many cells only means and variances matter, and a coin toss is ten times as cheap
            yield rng.integers(0, 2, size, bool) * (2 * np.sqrt(squares)) + (shape * scale - np.sqrt(squares)).clip(0)


@kernel
def _classes_by_slot(true: Array, pred: Array, cell_edges: Array, listed: Array, names: int) -> Any:
    """Each slot's classes in the order of their names, the edges between slots, and each cell's two places among them.

    `listed` has an entry for each slot, or one for all.
    """
    slots, labels = len(cell_edges) - 1, np.empty((2, len(true)), np.int64)
    owners, sizes, latest = np.empty(len(true), np.int64), np.empty(slots, np.int64), np.empty(slots, np.int64)
    for slot in range(slots):
        sizes[slot] = listed[min(slot, len(listed) - 1)]
        latest[slot] = sizes[slot] - 1
        for cell in range(cell_edges[slot], cell_edges[slot + 1]):
            owners[cell], labels[0, cell], labels[1, cell] = slot, true[cell], pred[cell]
    places = np.empty((2, len(true)), np.int64)
    for at in sorted_order(labels.reshape(-1), names)[0]:  # so that each slot meets its labels in order
        side = int(at >= len(true))
        cell = at - side * len(true)
        slot, label = owners[cell], labels[side, cell]
        if label > latest[slot]:
            latest[slot], sizes[slot] = label, sizes[slot] + 1
        places[side, cell] = label if label < listed[min(slot, len(listed) - 1)] else sizes[slot] - 1
    edges = edges_of(sizes)
    codes = np.empty(edges[-1], np.int64)
    for slot in range(slots):
        for place in range(sizes[slot]):
            codes[edges[slot] + place] = place  # as listed classes are; the others are written over
        for cell in range(cell_edges[slot], cell_edges[slot + 1]):
            for side in range(2):
                places[side, cell] += edges[slot]
                codes[places[side, cell]] = labels[side, cell]
    return codes, edges, places


@kernel
def _outcomes(true: Array, pred: Array, weights: Array, edges: Array) -> Array:
    table = np.zeros((4, len(weights), edges[-1]))
    for draw in range(len(weights)):
        tp, fp, fn, tn = table[0, draw], table[1, draw], table[2, draw], table[3, draw]
        for cell in range(len(true)):
            if true[cell] == pred[cell]:
                tp[true[cell]] += weights[draw, cell]
            else:
                fn[true[cell]] += weights[draw, cell]
                fp[pred[cell]] += weights[draw, cell]
        for slot in range(len(edges) - 1):
            # Adding up the other classes from both ends does not cancel, as subtracting from the total would.
            before = after = 0.0
            for k in range(edges[slot], edges[slot + 1]):
                mirror = edges[slot] + edges[slot + 1] - 1 - k
                tn[k] += before
                tn[mirror] += after
                before += tp[k] + fn[k]
                after += tp[mirror] + fn[mirror]
        for k in range(len(tn)):
            tn[k] = tn[k] - fp[k] if tn[k] - fp[k] > 1e-14 * tn[k] else 0.0
    return table
