"""The rows of one update, read as labels and scores."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from ..errors import DataError
from ..kernel import Array, Out, kernel
from ..messages import Advice, Message, Setting
from . import scores as reductions
from .columns import Categorical, Column, missing, plain
from .rows import FLOATS, LARGEST, MISSING, Rows, all_within
from .schema import LABEL_COLUMNS, LABEL_KIND, NUMBERS, SCORE_COLUMNS, TEXT, Label, negative_label
from .scores import ReducedScores

Labels = Array | Categorical

SUM_TOLERANCE = 0.04
"""How far class probabilities may miss 1: room for bfloat16, and for ten classes rounded to two decimals."""

_FOR_LOGITS = Message("for logits, pass ", Setting("from_logits", True))
_NO_CLASS = Message(
    "is the row's highest score, so no class is possible; ",
    Advice("drop such rows with mask=", "leave such rows out with --skip-bad-rows"),
)
_TOO_LARGE = "is too large for a label"
_LABELS = Setting("labels")
_MULTICLASS = "use --task multiclass"
_INTEGERS = frozenset(map(np.dtype, ("int64", "int32", "uint8")))

_UNKNOWN_CELL = Message(
    "is not 0 or 1; if it marks an unknown label, name it in ",
    Advice("ignore_index=", "--na-values, with --skip-unlabelled"),
)


class Batch(Rows):
    """Rows, with the checked views that classification needs."""

    def labels(self, argument: str) -> Labels:
        """A column as integers, or as a `Categorical` whose names are all text and all present."""
        values = getattr(self, argument)
        if type(values) is not np.ndarray or values.dtype not in _INTEGERS:
            values = self._as_labels(values, argument)
        kind = NUMBERS if type(values) is np.ndarray else TEXT
        if self.known.get(LABEL_KIND) != kind:
            self.settle(LABEL_KIND, kind)
        return values

    def _as_labels(self, values: Column, argument: str) -> Labels:
        if isinstance(values, Categorical):
            values = values.trimmed()
            if None in values.names:
                self.refuse(missing(values), argument, MISSING)
            if all(isinstance(name, str) for name in values.names):
                return values
            if any(isinstance(name, str) for name in values.names):
                text = values.map(lambda name: isinstance(name, str), bool)
                self.refuse(text != text.flat[0], argument, "mixes text with numbers; use one kind of label")
            if all(map(_is_whole, values.names)):  # not by way of floats, which merge integers past 2**53
                self.require(values.map(lambda name: -(2**63) <= name < 2**63, bool), argument, _TOO_LARGE)
                return values.map(int, np.int64)
        elif values.dtype.kind == "b":
            return values.view(np.uint8)
        elif values.dtype.kind in "iu":
            if values.dtype == np.uint64:
                self.require(values < 2**63, argument, _TOO_LARGE)
            return values.astype(np.int64)
        values, whole = self.floats(argument), np.empty(values.shape, np.int64)
        if not _to_whole(values.ravel(), whole.ravel()):
            self._refuse_non_finite(values, argument)
            mend = Advice(
                "pass threshold= to turn scores into labels",
                "for scores use --score, or with --task binary, --threshold",
            )
            reason = Message("is not a label; ", mend) if argument == "y_pred" else "is not a label"
            self.refuse(values != whole, argument, reason)
        return whole

    def positives(
        self, pos_label: Label | None, argument: str = "y_true", scored: bool = True
    ) -> tuple[Array, Label | None]:
        """Which rows hold the positive label, and the other label if any row holds it."""
        question = pos_label, argument, scored
        if self._positives[0] == question:
            return self._positives[1]
        labels, positive = self.labels(argument), 1 if pos_label is None else pos_label
        negative = self.known.get(negative_label(pos_label))
        if type(labels) is np.ndarray and type(positive) is int:
            flags = np.empty(self.size, bool)
            low, high = _mark(labels, positive, flags)
            others = [] if low > high else [low] if low == high else [low, high]
        elif isinstance(labels, Categorical) and isinstance(positive, str):
            flags, others = labels.map(positive.__eq__, bool), [name for name in labels.names if name != positive]
        elif pos_label is None:
            reason = Message("is not 0 or 1; name the positive label with ", Setting("pos_label"))
            self.refuse(np.ones(self.size, bool), argument, reason)
        else:
            kind = "text" if type(labels) is Categorical else "numbers"
            found = f"the positive label is {pos_label!r}, but the labels are {kind}; name one of them with "
            raise DataError(Message(found, Setting("pos_label")))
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
            return labels.map(label.__eq__, bool) if isinstance(labels, Categorical) else labels == label

        entry = negative_label(pos_label)
        if pos_label is None and scored and not others <= {0, -1}:
            reason = Message(
                "is not 0, -1 or 1; name the positive label with ",
                Setting("pos_label"),
                ", or for more classes ",
                Advice("give (n, K) scores", _MULTICLASS),
            )
            self.require(flags | holds(0) | holds(-1), argument, reason)
        negative = self.known.get(entry, self.learned.get(entry))
        if negative is None and len(others) == 1:
            [negative] = others
        elif negative is None:  # the commonest, so that the error below points at the stray label
            rest = (labels.codes if isinstance(labels, Categorical) else labels)[~flags][:1000]
            codes, counts = np.unique(rest, return_counts=True)
            best = plain(codes[np.argmax(counts)])
            negative = labels.names[best] if isinstance(labels, Categorical) else best
        if others != {negative}:
            mend = Advice("give (n, K) scores" if scored else "choose another average=", _MULTICLASS)
            pair = f"{1 if pos_label is None else pos_label!r} and {negative!r}"
            reason = Message(f"is a third label beside {pair}; for more classes ", mend)
            self.refuse(~(flags | holds(negative)), argument, reason)
        self.settle(entry, negative)
        return negative

    def scores(self, argument: str = "y_score") -> Column:
        """Finite scores, one a row or one a class. Of the latter, some may be `-inf`, and they may be reduced."""
        values = self._floating(argument)
        if type(values) is ReducedScores or not all_within(values.ravel(), -LARGEST, LARGEST):
            if values.ndim == self.y_true.ndim:
                self.finite(argument)
            highest = reductions.highest(values)
            if not all_within(highest, -LARGEST, LARGEST):
                seen = self.replacing(argument, highest)
                seen.require(highest != -np.inf, argument, _NO_CLASS)
                seen.finite(argument)
        return values

    def class_scores(self, probabilities: bool, finite: bool = True) -> Column:
        """`scores`, which must have as many columns in every batch. If `finite`, a low number stands for `-inf`."""
        scores = self.probabilities(_FOR_LOGITS) if probabilities else self.scores()
        self.settle(SCORE_COLUMNS, 1 if scores.ndim == 1 else scores.shape[1])
        if finite and scores.ndim > 1 and type(scores) is np.ndarray and not probabilities:
            return reductions.unmasked(scores)
        return scores

    def with_best_classes(self, labels: tuple[Label, ...] | None) -> "Batch":
        """The same rows, with the label of each row's largest class score as its prediction."""
        if self._best_classes is None:
            self._best_classes = {}
        best: Labels | None = self._best_classes.get(labels)
        if best is None and labels is None:
            best = reductions.best_if_sound(self.y_pred, self.y_true)
        if best is None:
            columns = reductions.best_classes(self.scores("y_pred"))
            self.class_codes(labels, self.y_pred.shape[1])
            best = labels_at(columns, labels)
        self._best_classes[labels] = best
        return self.replacing("y_pred", best)

    def probabilities(self, mend: str) -> Column:
        """Scores from 0 to 1, which sum to 1 over the classes if there is one for each."""
        if self._probabilities is None:
            values = extremes = self._floating("y_score")
            if type(values) is ReducedScores:
                extremes = np.column_stack([reductions.lowest(values), reductions.highest(values)])
            if not all_within(extremes.ravel(), 0.0, 1.0):
                self.scores()
                reason = Message("is not a probability; ", mend)
                self.replacing("y_score", extremes).refuse((extremes < 0) | (extremes > 1), "y_score", reason)
            if values.ndim > self.y_true.ndim:
                sums = reductions.total(values)
                if not all_within(sums, 1 - SUM_TOLERANCE, 1 + SUM_TOLERANCE):
                    reason = Message("is the row's total, so it does not sum to 1; ", mend)
                    is_off = (sums < 1 - SUM_TOLERANCE) | (sums > 1 + SUM_TOLERANCE)
                    if type(values) is ReducedScores:
                        self.replacing("y_score", sums).refuse(is_off, "y_score", reason)
                    self.refuse(is_off, "y_score", Message("does not sum to 1; ", mend))
            self._probabilities = values
        return self._probabilities

    def _floating(self, argument: str) -> Column:
        values = getattr(self, argument)
        is_ready = values.dtype in FLOATS if type(values) is np.ndarray else type(values) is not Categorical
        return values if is_ready else self.floats(argument)

    def class_codes(self, labels: tuple[Label, ...] | None, classes: int) -> Array:
        """For each row, the column of its true label among `classes` columns of scores."""
        if labels is not None and len(labels) != classes:
            raise DataError(Message(f"the scores have {classes} columns, but ", _LABELS, f" names {len(labels)}"))
        truth = self.labels("y_true")
        if labels is None and type(truth) is np.ndarray:
            codes = truth.astype(np.int64, copy=False)
        else:
            codes = _positions(truth, labels or ())
        if not all_within(codes, 0.0, classes - 1.0):
            fault = "is not one of the classes named" if labels else f"has no column among the {classes} scores"
            drop = Advice("drop it with ignore_index=", "if it marks no label, pass --na-values and --skip-unlabelled")
            reason = Message(f"{fault}; name the columns with ", _LABELS, ", or ", drop)
            self.refuse((codes < 0) | (codes >= classes), "y_true", reason)
        return codes

    def from_one_hot(self, labels: tuple[Label, ...] | None) -> "Batch":
        """The same rows, with the label that each row of `y_true` marks."""
        flags = self.finite("y_true")
        if labels is not None and len(labels) != flags.shape[1]:
            raise DataError(
                Message(f"the truth is one-hot over {flags.shape[1]} classes, but ", _LABELS, f" names {len(labels)}")
            )
        self.require((flags == 0) | (flags == 1), "y_true", "is not 0 or 1, as one_hot=True needs")
        self.require(
            flags.sum(1) == 1,
            "y_true",
            Message("does not mark exactly one class; drop such rows with ", Setting("mask")),
        )
        return self.replacing("y_true", labels_at(flags.argmax(1), labels))

    def binary_scores(
        self, scores: Column, labels: tuple[Label, ...] | None, pos_label: Label | None, from_logits: bool
    ) -> Array:
        """The positive label's score, from one column of scores or two."""
        if scores.ndim == 1:
            return scores
        names, positive = labels or (0, 1), 1 if pos_label is None else pos_label
        if scores.shape[1] != 2 or positive not in names:
            found = f" names; the scores have {scores.shape[1]} columns, and the positive label is {positive!r}"
            raise DataError(Message("a binary task needs one score a row, or two columns that ", _LABELS, found))
        self.class_codes(labels, 2)
        scores, column = reductions.unmasked(scores), names.index(positive)
        if from_logits:
            return np.subtract(scores[:, column], scores[:, 1 - column], dtype=np.float64)
        return scores[:, column].copy()

    def indicators(self, argument: str) -> Array:
        """A multilabel matrix as booleans."""
        values = self.labels(argument)
        if isinstance(values, Categorical) or values.ndim != 2:
            raise DataError("a multilabel task needs each row as a list of 0 and 1, with an entry a label")
        self.settle(LABEL_COLUMNS, values.shape[1])
        if not all_within(values.ravel(), 0.0, 1.0):
            self.refuse(
                (values < 0) | (values > 1), argument, _UNKNOWN_CELL if argument == "y_true" else "is not 0 or 1"
            )
        return values.view(bool) if values.itemsize == 1 else values.astype(bool)


def labels_at(columns: Array, labels: tuple[Label, ...] | None) -> Labels:
    """The label that each column number stands for."""
    if labels is None:
        return columns
    return Categorical(columns, labels) if isinstance(labels[0], str) else np.array(labels)[columns]


def _is_whole(name: Any) -> bool:
    return isinstance(name, int) or (isinstance(name, float | Decimal) and math.isfinite(name) and name == int(name))


def _positions(values: Labels, labels: tuple[Label, ...]) -> Array:
    """Where each row's label stands in `labels`, or -1."""
    if isinstance(values, Categorical):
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
