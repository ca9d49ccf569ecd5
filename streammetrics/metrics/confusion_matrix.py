"""The confusion counts themselves, as a matrix or as cells."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from ..batch import Categorical
from ..batch.integers import ranked
from ..kernel import Array, FloatArray, IntArray
from ..messages import Advice, Message, Setting
from ..results import Entries, Values
from ..states.counts import Classes, Counts
from .labels import LabelMetric

MOST_MATRIX_LABELS = 20_000
_OUTCOMES = "tn", "fp", "fn", "tp"


class MatrixCells(NamedTuple):
    """The cells that occur: `weight[i]` of `labels[true[i]]` was predicted `labels[pred[i]]`, shown as `value[i]`."""

    labels: list[Any]
    true: IntArray
    pred: IntArray
    weight: FloatArray
    value: FloatArray


@dataclass
class _Matrices(Values):
    counts: Counts
    numbers: FloatArray
    """One for each cell."""
    are_whole: Array

    def objects(self) -> list[Any]:
        counts, classes = self.counts, self.counts.classes.runs
        if (size := classes.lengths.max()) > MOST_MATRIX_LABELS:
            found = f"a matrix of {size:,} labels is past the limit of {MOST_MATRIX_LABELS:,}; choose some with "
            raise ValueError(
                Message(found, Setting("labels"), ", or read the cells from ", Advice("records()", "--json"))
            )
        matrices = []
        for slot, (first, size) in enumerate(zip(classes.edges.tolist(), classes.lengths.tolist(), strict=False)):
            matrix, own = (
                np.zeros((size, size), np.int64 if self.are_whole[slot] else np.float64),
                counts.cells.runs.span(slot),
            )
            matrix[counts.true[own] - first, counts.pred[own] - first] = self.numbers[own]
            matrices.append(matrix)
        return matrices

    def entries(self) -> Entries:
        counts, (names, runs, true, pred, _) = self.counts, self.counts.cells
        order = np.argsort(counts.true * len(counts.classes.labels) + counts.pred)
        pairs, codes = ranked(true[order] * len(names) + pred[order])
        labels = [(names[pair // len(names)], names[pair % len(names)]) for pair in pairs.tolist()]
        return Entries(runs.owners, self.numbers[order], Categorical(codes, labels))


@dataclass
class _EachAgainstTheRest(Values):
    classes: Classes
    matrices: FloatArray
    counts: Any
    are_whole: Array

    def objects(self) -> list[Any]:
        spans = map(self.classes.runs.span, range(len(self.are_whole)))
        return [
            self.matrices[own].astype(np.int64 if whole else np.float64)
            for own, whole in zip(spans, self.are_whole, strict=True)
        ]

    def entries(self) -> Entries:
        labels, runs = self.classes
        names = [(label, outcome) for label in labels.names for outcome in _OUTCOMES]
        codes = (labels.codes[:, None] * len(_OUTCOMES) + np.arange(len(_OUTCOMES))).ravel()
        rows = slice(None if self.counts.any() else 0)
        return Entries(
            runs.owners.repeat(len(_OUTCOMES))[rows], self.matrices.ravel()[rows], Categorical(codes[rows], names)
        )


class ConfusionMatrix(LabelMetric[Array]):
    """Entry `[i, j]` counts the rows of `classes[i]` predicted as `classes[j]`; integers unless weighted.

    `normalize` divides by each "true" row, each "pred" column, or "all". With `multilabel` or `one_vs_rest`
    the result is one `[[tn, fp], [fn, tp]]` a class. `records()` lists the cells that occur, labelled
    `(true, predicted)`, so it works where the matrix would be too large.

    >>> ConfusionMatrix().update(["cat", "dog", "dog"], ["cat", "cat", "dog"]).compute()
    array([[1, 0],
           [1, 1]])
    """

    normalize: Literal["true", "pred", "all"] | None = None
    one_vs_rest: bool = False
    is_bulky: ClassVar[bool] = True
    _takes_multilabel: ClassVar[bool] = True

    def _check(self) -> None:
        super()._check()
        self._choose("normalize", None, "true", "pred", "all")
        self.one_vs_rest |= bool(self.multilabel)

    def cells(self) -> MatrixCells:
        """The matrix without its zeros, however many classes there are. It is not for a multilabel task."""
        with self._summary() as summary:
            counts, numbers = self._cells(summary)
            return MatrixCells(counts.labels, counts.true, counts.pred, counts.weight, numbers)

    def _cells(self, counts: Counts) -> tuple[Counts, FloatArray]:
        cells = counts.among(self.labels) if self.labels else counts.with_columns()
        if self.class_names:
            cells = replace(cells, cells=cells.cells._replace(names=list(self._named(cells.cells.names))))
        if self.normalize is None:
            return cells, cells.weight
        line = {"true": cells.true, "pred": cells.pred, "all": cells.cells.runs.owners}[self.normalize]
        return cells, cells.weight / np.bincount(line, cells.weight)[line]

    def _values(self, counts: Counts) -> Values:
        are_whole = ~counts.weighted & (self.normalize is None)
        if not self.one_vs_rest:
            return _Matrices(*self._cells(counts), are_whole)
        classes, (tp, fp, fn, tn) = self._by_class(counts)
        matrices = np.column_stack([tn, fp, fn, tp]).reshape(-1, 2, 2)
        if self.normalize:
            axes: dict[str, Any] = {"true": 2, "pred": 1, "all": (1, 2)}
            matrices = np.nan_to_num(matrices / matrices.sum(axes[self.normalize], keepdims=True))
        return _EachAgainstTheRest(self._named_classes(classes), matrices, counts.count, are_whole)

    def _values_when_empty(self, counts: Counts) -> Values:
        return self._values(counts)

    def _intervals(self, counts: Any, confidence: float) -> tuple[Values, Values]:
        raise self._refusal("ask Recall or Precision, with average=None, for those of its shares")
