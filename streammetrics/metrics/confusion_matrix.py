"""The confusion counts themselves, as a matrix or as cells."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal

import numpy as np

from ..kernel import Array, FloatArray
from ..states.counts import Counts
from .labels import LabelMetric

MOST_MATRIX_LABELS = 20_000


class ConfusionMatrix(LabelMetric):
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
    _defined_when_empty: ClassVar[bool] = True
    _takes_multilabel: ClassVar[bool] = True

    def _check(self) -> None:
        super()._check()
        self._choose("normalize", None, "true", "pred", "all")
        self.one_vs_rest |= bool(self.multilabel)

    def _cells(self, counts: Counts) -> tuple[Counts, FloatArray]:
        cells = counts.among(self._classes(counts))
        if self.normalize is None:
            return cells, cells.weight
        line = {"true": cells.true, "pred": cells.pred, "all": 0 * cells.true}[self.normalize]
        return cells, cells.weight / np.bincount(line, cells.weight)[line]

    def _value(self, counts: Counts) -> Array:
        dtype = np.float64 if counts.weighted or self.normalize else np.int64
        if self.one_vs_rest:
            tp, fp, fn, tn = counts.outcomes_of(self._classes(counts))
            matrices = np.column_stack([tn, fp, fn, tp]).reshape(-1, 2, 2)
            axis: Any = {"true": 2, "pred": 1, "all": (1, 2), None: None}[self.normalize]
            return np.nan_to_num(matrices / (matrices.sum(axis, keepdims=True) if axis else 1)).astype(dtype)
        cells, values = self._cells(counts)
        if (size := len(cells.labels)) > MOST_MATRIX_LABELS:
            raise ValueError(
                f"a matrix of {size:,} labels is past the limit of {MOST_MATRIX_LABELS:,}; choose some with "
                "labels=, or read the cells from records()"
            )
        matrix = np.zeros((size, size), dtype)
        matrix[cells.true, cells.pred] = values
        return matrix

    def _interval(self, counts: Any, confidence: float) -> tuple[Any, Any]:
        raise self._refusal("ask Recall or Precision, with average=None, for those of its shares")

    def _rows(self, counts: Counts, confidence: float | None) -> Iterable[tuple[Any, ...]]:
        if self.one_vs_rest:
            pairs = zip(self._classes(counts), self._value(counts).reshape(-1, 4), strict=True)
            found = [
                ((label, name), x)
                for label, row in pairs
                for name, x in zip(("tn", "fp", "fn", "tp"), row, strict=True)
            ]
        else:
            cells, values = self._cells(counts)
            order = np.lexsort((cells.pred, cells.true))
            columns = zip(*(part[order].tolist() for part in (cells.true, cells.pred, values)), strict=True)
            found = [((cells.labels[true], cells.labels[pred]), x) for true, pred, x in columns]
        return (("", label, x, x, x, np.nan, np.nan) for label, x in found if counts.count)
