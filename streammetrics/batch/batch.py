"""The rows of one update, read as labels and scores."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import DataError
from ..kernel import Array, Out, kernel
from . import scores as class_scores
from .columns import Coded, Column, missing, plain, to_host
from .rows import FLOATS, LARGEST, MISSING, Rows, all_within

Label = int | str
Labels = Array | Coded

SUM_TOLERANCE = 0.04
"""How far class probabilities may miss 1: room for bfloat16, and for ten classes rounded to two decimals."""

_INTEGERS = frozenset(map(np.dtype, ("int64", "int32", "uint8")))


class Batch(Rows):
    """Rows, with the checked views that classification needs."""

    def labels(self, argument: str) -> Labels:
        """A column as integers, or as a `Coded` whose names are all text and all present."""
        values = getattr(self, argument)
        if type(values) is not np.ndarray or values.dtype not in _INTEGERS:
            values = self._as_labels(values, argument)
        kind = "numbers" if type(values) is np.ndarray else "text"
        if self.known.get("kind of label") != kind:
            self.settle("kind of label", kind)
        return values

    def _as_labels(self, values: Column, argument: str) -> Labels:
        if isinstance(values, Coded):
            values = values.trimmed()
            if None in values.names:
                self.refuse(missing(values), argument, MISSING)
            if all(isinstance(name, str) for name in values.names):
                return values
            if any(isinstance(name, str) for name in values.names):
                text = values.map(lambda name: isinstance(name, str), bool)
                self.refuse(text != text.flat[0], argument, "mixes text with numbers; use one kind of label")
            if all(isinstance(name, int) and abs(name) < 2**63 for name in values.names):
                return values.map(int, np.int64)
        elif values.dtype.kind == "b":
            return values.view(np.uint8)
        elif values.dtype.kind in "iu":
            if values.dtype == np.uint64:
                self.require(values < 2**63, argument, "is too large for a label")
            return values.astype(np.int64)
        values, whole = self.floats(argument), np.empty(values.shape, np.int64)
        if not _to_whole(values.ravel(), whole.ravel()):
            self._refuse_non_finite(values, argument)
            mend = "; pass threshold= to turn scores into labels" if argument == "y_pred" else ""
            self.refuse(values != whole, argument, f"is not a label{mend}")
        return whole

    def positives(
        self, pos_label: Label | None, argument: str = "y_true", scored: bool = True
    ) -> tuple[Array, Label | None]:
        """Which rows hold the positive label, and the other label if any row holds it."""
        question = pos_label, argument, scored
        if self._positives[0] == question:
            return self._positives[1]
        labels, positive = self.labels(argument), 1 if pos_label is None else pos_label
        negative = self.known.get(negative_fact(pos_label))
        if type(labels) is np.ndarray and type(positive) is int:
            flags = np.empty(self.size, bool)
            low, high = _mark(labels, positive, flags)
            others = [] if low > high else [low] if low == high else [low, high]
        elif isinstance(labels, Coded) and isinstance(positive, str):
            flags, others = labels.map(positive.__eq__, bool), [name for name in labels.names if name != positive]
        elif pos_label is None:
            self.refuse(np.ones(self.size, bool), argument, "is not 0 or 1; name the positive label with pos_label=")
        else:
            kind = "text" if type(labels) is Coded else "numbers"
            raise DataError(f"pos_label is {pos_label!r}, but {argument} holds {kind}; set pos_label= to one")
        if not others:
            negative = None
        elif others != [negative] or (pos_label is None and negative not in (0, -1)):
            negative = self._negative(labels, flags, set(others), pos_label, argument, scored)
        self._positives = question, (flags, negative)
        return flags, negative

    def _negative(
        self, labels: Labels, flags: Array, others: set[Any], pos_label: Label | None, argument: str, scored: bool
    ) -> Label:
        def holds(label: Any) -> Array:
            return labels.map(label.__eq__, bool) if isinstance(labels, Coded) else labels == label

        fact = negative_fact(pos_label)
        if pos_label is None and scored and not others <= {0, -1}:
            mend = "name the positive label with pos_label=, or give (n, K) scores for more classes"
            self.require(flags | holds(0) | holds(-1), argument, f"is not 0, -1 or 1; {mend}")
        negative = self.known.get(fact, self.learned.get(fact))
        if negative is None and len(others) == 1:
            [negative] = others
        elif negative is None:  # the commonest, so that the error below points at the stray label
            rest = (labels.codes if isinstance(labels, Coded) else labels)[~flags][:1000]
            codes, counts = np.unique(rest, return_counts=True)
            best = plain(codes[np.argmax(counts)])
            negative = labels.names[best] if isinstance(labels, Coded) else best
        if others != {negative}:
            mend = "give (n, K) scores" if scored else "choose another average="
            pair = f"pos_label={1 if pos_label is None else pos_label!r} and {negative!r}"
            self.refuse(
                ~(flags | holds(negative)), argument, f"is a third label beside {pair}; for more classes {mend}"
            )
        self.settle(fact, negative)
        return negative

    def scores(self, argument: str = "y_score", probabilities: bool = False) -> Column:
        """Finite scores, one a row or one a class. The latter may still be on their device."""
        values = getattr(self, argument)
        low, high = (0.0, 1.0) if probabilities else (-LARGEST, LARGEST)
        if type(values) is np.ndarray or type(values) is Coded:
            if type(values) is not np.ndarray or values.dtype not in FLOATS:
                values = self.floats(argument)
            fine = all_within(values if values.ndim == 1 else values.ravel(), low, high)
        else:
            fine = low <= float(values.amin()) and float(values.amax()) <= high
        if not fine:
            values = self.finite(argument)
            reason = "is not a probability; for logits, build the metric with from_logits=True"
            self.refuse((values < low) | (values > high), argument, reason)
        if probabilities and values.ndim > self.y_true.ndim:
            sums = class_scores.by_row(lambda xp, block: xp.einsum("ij->i", block), values)
            self.require(abs(sums - 1) <= SUM_TOLERANCE, argument, "does not sum to 1")
        return values

    def class_codes(self, labels: tuple[Label, ...] | None, classes: int) -> Array:
        """For each row, the column of its true label among `classes` columns of scores."""
        if labels is not None and len(labels) != classes:
            raise DataError(f"the scores have {classes} columns, but labels= names {len(labels)}")
        truth = self.labels("y_true")
        if labels is None and type(truth) is np.ndarray:
            codes = truth.astype(np.int64, copy=False)
        else:
            codes = _positions(truth, labels or ())
        if not all_within(codes, 0.0, classes - 1.0):
            known = "is not in labels=" if labels else f"has no column among the {classes} scores"
            mend = "name the columns with labels=, or drop it with ignore_index="
            self.refuse((codes < 0) | (codes >= classes), "y_true", f"{known}; {mend}")
        return codes

    def binary_scores(
        self, scores: Column, labels: tuple[Label, ...] | None, pos_label: Label | None, from_logits: bool
    ) -> Array:
        """The positive label's score, from one column of scores or two."""
        if scores.ndim == 1:
            return scores
        names, positive = labels or (0, 1), 1 if pos_label is None else pos_label
        if scores.shape[1] != 2 or positive not in names:
            raise DataError(
                f"threshold= and pos_label= need one score a row, or two columns that labels= names; the "
                f"scores have {scores.shape[1]} columns, and the positive label is {positive!r}"
            )
        self.class_codes(labels, 2)
        scores, column = to_host(scores), names.index(positive)
        if from_logits:
            return np.subtract(scores[:, column], scores[:, 1 - column], dtype=np.float64)
        return scores[:, column].copy()

    def indicators(self, argument: str) -> Array:
        """A multilabel matrix as booleans."""
        values = self.labels(argument)
        if isinstance(values, Coded) or values.ndim != 2:
            raise DataError(f"multilabel=True needs {argument} as a matrix of 0 and 1, with a column a label")
        self.settle("number of labels", values.shape[1])
        if not all_within(values.ravel(), 0.0, 1.0):
            self.refuse((values < 0) | (values > 1), argument, "is not 0 or 1")
        return values.view(bool) if values.itemsize == 1 else values.astype(bool)


@functools.cache
def negative_fact(pos_label: Label | None) -> str:
    return f"label other than {1 if pos_label is None else pos_label!r}"


def _positions(values: Labels, labels: tuple[Label, ...]) -> Array:
    """Where each row's label stands in `labels`, or -1."""
    if isinstance(values, Coded):
        find: Callable[[Any, int], int] = {label: j for j, label in enumerate(labels)}.get
        return values.map(lambda name: find(name, -1), np.int64)
    if isinstance(labels[0], str):
        return np.full(len(values), -1)
    known = np.array(labels)
    order = np.argsort(known)
    found = order[np.searchsorted(known, values, sorter=order).clip(max=len(known) - 1)]
    return np.where(known[found] == values, found, -1)


@kernel
def _to_whole(values: Array, whole: Out) -> bool:
    exact = 0
    for i in range(len(values)):
        whole[i] = values[i] if abs(values[i]) < 2.0**63 else 0
        exact += whole[i] == values[i]
    return exact == len(values)


@kernel
def _mark(labels: Array, positive: Any, flags: Out) -> tuple[int, int]:
    """Flag the positive rows, and return the least and greatest of the other labels."""
    low, high = top, bottom = 2**63 - 1, -(2**63)
    for i in range(len(labels)):
        label = labels[i]
        flags[i] = label == positive
        low = min(low, top if label == positive else label)
        high = max(high, bottom if label == positive else label)
    return low, high
