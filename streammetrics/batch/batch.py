"""The rows of one update, and the checked views of them that states ask for."""

import copy
import functools
import numbers
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NoReturn, cast

import numpy as np

from ..errors import DataError
from ..kernel import Array, FloatArray, Out, in_parallel, kernel, spans
from . import scores as class_scores
from .columns import Coded, Column, missing, plain, take, to_host

Label = int | str
Labels = Array | Coded
Facts = dict[str, Any]
"""What every batch of one metric must agree on, such as its number of outputs. The first to tell, sets it."""

SUM_TOLERANCE = 0.04
"""How far class probabilities may miss 1: room for bfloat16, and for ten classes rounded to two decimals."""

FLOATS = frozenset(map(np.dtype, "fd"))
_INTEGERS = frozenset(map(np.dtype, ("int64", "int32", "uint8")))
_LARGEST = sys.float_info.max
MISSING = "is missing; drop such rows with mask= or nan_policy='omit'"


def agree(known: Facts, name: str, value: Any, error: type[ValueError]) -> None:
    """Raise `error` unless `value` is what earlier rows gave for this fact."""
    if known.get(name, value) != value:
        raise error(f"the {name} is {value!r} here, but {known[name]!r} in the metric's settings or earlier rows")


class Batch:
    """Aligned columns, less the rows that do not count. Methods take the name of an argument of `update`."""

    # Defaults live on the class, so that a plain batch costs little to build.
    group: Column = None
    time: Column = None
    _origin: Array | None = None
    _offered: int | None = None
    _positives: tuple[Any, Any] = (None, None)

    def __init__(self, known: Facts, y_true: Column, y_pred: Column, y_score: Column) -> None:
        self.known = known
        self.learned: Facts = {}
        self.y_true, self.y_pred, self.y_score = y_true, y_pred, y_score
        self.sample_weight: Column = None
        self.size, self.omitted = len(y_true), 0

    def take(self, rows: Array | slice) -> "Batch":
        """Some of the rows. What they reveal is learned for the whole batch."""
        y_pred = take(self.y_pred, rows)
        y_score = y_pred if self.y_score is self.y_pred else take(self.y_score, rows)
        part = Batch(self.known, take(self.y_true, rows), y_pred, y_score)
        part.learned = self.learned
        if not (self.sample_weight is self.group is self.time is None):
            part.sample_weight = take(self.sample_weight, rows)
            part.group, part.time = take(self.group, rows), take(self.time, rows)
        return part

    def only(self, kept: Array) -> "Batch":
        """The rows that are kept, which errors go on numbering as the caller did."""
        if np.count_nonzero(kept) == self.size:
            return self
        rows = kept.nonzero()[0]
        part = self.take(rows)
        part._origin = rows if self._origin is None else self._origin[rows]
        part._offered, part.omitted = self.offered, self.omitted
        return part

    def replacing(self, argument: str, values: Column) -> "Batch":
        """The same rows with one column changed."""
        twin = copy.copy(self)
        vars(twin).update({argument: values, "_positives": (None, None)})
        return twin

    @property
    def offered(self) -> int:
        """How many rows the caller passed."""
        return self._offered or self.size

    @property
    def is_on_host(self) -> bool:
        """False if class scores were left on their device."""
        return not hasattr(self.y_score, "detach")

    def origin(self) -> Array | slice:
        """Where these rows stand among the caller's."""
        return slice(None) if self._origin is None else self._origin

    def weighed(self) -> "Batch":
        """The batch with checked weights, less the rows that weigh nothing."""
        weights = self.sample_weight = self.floats("sample_weight")
        if _all_within(weights, 5e-324, _LARGEST):
            return self
        self.require(self.finite("sample_weight") >= 0, "sample_weight", "is negative; weights start at 0")
        return self.only(weights > 0)

    def settle(self, name: str, value: Any) -> None:
        """Record a fact about these rows, or refuse them if earlier ones said otherwise."""
        if self.known.get(name) != value:
            agree(self.known, name, value, DataError)
            self.learned.setdefault(name, value)  # in one step, since parts of a batch may be on other threads
            agree(self.learned, name, value, DataError)

    def require(self, allowed: Array, argument: str, reason: str) -> None:
        """Refuse the batch unless `allowed` is true throughout. `reason` follows the word "which"."""
        if not allowed.all():
            self.refuse(~allowed, argument, reason)

    def refuse(self, bad: Array, argument: str, reason: str) -> NoReturn:
        rows = np.flatnonzero(bad.reshape(self.size, -1).any(axis=1))
        values = getattr(self, argument)
        cells = to_host(take(values[0] if type(values) is tuple else values, rows[:1]))
        cells = (cells.map(lambda name: name, object) if isinstance(cells, Coded) else cells)[0]
        value = cells[np.argmax(bad[rows[0]])] if bad.ndim > 1 else cells
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        rows = np.arange(self.offered)[self.origin()][rows]
        error = DataError(f"{argument} holds {value!r:.80} at row {rows[0]}, which {reason}")
        error.argument, error.rows, error.value, error.reason = argument, rows.tolist(), value, reason
        raise error

    def floats(self, argument: str) -> Array:
        """A column as float32 or float64, perhaps with NaN or infinity."""
        values = getattr(self, argument)
        if type(values) is np.ndarray and values.dtype in FLOATS:
            return values
        values = to_host(values)
        if isinstance(values, Coded):
            self.require(values.map(_is_number, bool), argument, "is not a number")
            return values.map(lambda name: name if _is_number(name) else None, np.float64)
        if values.dtype.kind == "M":
            raise DataError(f"{argument} holds datetimes, which are not numbers")
        return values if values.dtype.kind == "f" else values.astype(np.float64)

    def finite(self, argument: str) -> Array:
        """A column as finite float32 or float64."""
        values = self.floats(argument)
        if not _all_within(values.ravel(), -_LARGEST, _LARGEST):
            self._refuse_non_finite(values, argument)
        return values

    def _refuse_non_finite(self, values: Array, argument: str) -> None:
        self.require(values == values, argument, MISSING)
        self.require(np.isfinite(values), argument, "is infinite; drop such rows with mask=")

    def numbers(self, argument: str) -> FloatArray:
        """A column as finite float64."""
        return self.finite(argument).astype(np.float64, copy=False)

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
        if (type(labels) is Coded) != (type(positive) is str):
            if pos_label is None:
                reason = "is not 0 or 1; name the positive label with pos_label="
                self.refuse(np.ones(self.size, bool), argument, reason)
            kind = "text" if type(labels) is Coded else "numbers"
            raise DataError(f"pos_label is {pos_label!r}, but {argument} holds {kind}; set pos_label= to one")
        if isinstance(labels, Coded):
            flags, others = labels.map(positive.__eq__, bool), {*labels.names} - {positive}
        else:
            flags = np.empty(self.size, bool)
            low, high = _mark(labels, positive, flags)
            others = {low, high} if low <= high else set()
        negative = self.known.get(negative_fact(pos_label)) if others else None
        if others and (others != {negative} or (pos_label is None and negative not in (0, -1))):
            negative = self._negative(labels, flags, others, pos_label, argument, scored)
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
        low, high = (0.0, 1.0) if probabilities else (-_LARGEST, _LARGEST)
        if type(values) is np.ndarray or type(values) is Coded:
            if type(values) is not np.ndarray or values.dtype not in FLOATS:
                values = self.floats(argument)
            fine = _all_within(values if values.ndim == 1 else values.ravel(), low, high)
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
        if not _all_within(codes, 0.0, classes - 1.0):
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
        if not _all_within(values.ravel(), 0.0, 1.0):
            self.refuse((values < 0) | (values > 1), argument, "is not 0 or 1")
        return values.view(bool) if values.itemsize == 1 else values.astype(bool)


@functools.cache
def negative_fact(pos_label: Label | None) -> str:
    return f"label other than {1 if pos_label is None else pos_label!r}"


def _is_number(name: Any) -> bool:
    return (
        name is None
        or isinstance(name, float | Decimal)
        or (isinstance(name, numbers.Real) and -_LARGEST <= cast(Any, name) <= _LARGEST)
    )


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


def _all_within(values: Array, low: float, high: float) -> bool:
    if len(values) < 1_500_000:
        return _within(values, low, high)
    return all(in_parallel(lambda span: _within(values[span], low, high), spans(len(values))))


@kernel
def _within(values: Array, low: float, high: float) -> bool:
    inside = 0
    for i in range(len(values)):  # counting vectorises, where stopping early would not
        inside += (values[i] >= low) & (values[i] <= high)
    return inside == len(values)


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
