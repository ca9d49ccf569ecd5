"""From the arguments of `update` to a `Batch`: line the shapes up, then drop the rows that do not count."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..errors import DataError
from ..kernel import Array
from . import ambiguity
from .batch import Batch
from .columns import Categorical, Column, column, converter, missing, to_host
from .needs import Needs
from .schema import Label, Schema

ARGUMENTS = ("y_true", "y_pred", "y_score", "sample_weight", "mask", "group", "time", "values")


class BatchReader:
    """Reads the batches of one metric."""

    def __init__(self, needs: Needs, ignore_index: Label | None, nan_policy: str) -> None:
        if needs.one_hot and len(needs.class_orders) > 1:
            raise ValueError(f"labels differs between metrics that read the same one-hot truth: {needs.class_orders}")
        self.needs, self.ignore_index, self.nan_policy = needs, ignore_index, nan_policy
        self.one_hot_labels = next(iter(needs.class_orders), None)
        self.compares, self.class_axis = needs.compares, needs.class_axis
        self.is_ambiguous = needs.labels and needs.scores  # one 1-D argument could not serve as both
        self.takes_classes_last = needs.tokens and needs.class_axis in (None, 1, -1)
        self.keeps_all = ignore_index is None and nan_policy == "raise"
        self.checks_class_scores = needs.probabilities or needs.not_two_columns
        self.takes_usual = not (needs.time or needs.one_hot or (needs.values and needs.compares))

    def read(self, schema: Schema, is_first: Callable[[], bool], arguments: tuple[Any, ...]) -> Batch:
        """A batch from the values of `ARGUMENTS`. A metric's first batch must have only one usual meaning."""
        given = self._wanted(
            {name: value for name, value in zip(ARGUMENTS, arguments, strict=True) if value is not None}
        )
        columns: dict[str, Any] = {
            name: _keys(value) if name == "group" else column(value, name) for name, value in given.items()
        }
        hidden = [np.ma.getmaskarray(v) for v in given.values() if type(v).__name__.startswith("Masked")]
        shape = columns["y_true"].shape
        if 0 in shape and all(0 in columns[name].shape for name in given if name != "group"):
            return Batch(schema, np.empty(0), None, None)
        if self.needs.one_hot:
            columns["y_true"], rows = self._one_hot_rows(columns["y_true"])
            shape = rows
        else:
            self._refuse_ambiguous(columns, is_first)
            rows = self._rows(shape)
        for name, values in columns.items():
            if name == "group":
                columns[name] = _key_columns(values, rows)
            elif not (self.needs.one_hot and name == "y_true"):
                columns[name] = self._align(name, values, shape, rows)
        second = columns["y_pred"] if "y_pred" in columns else columns.get("y_score", columns["y_true"])
        scores = columns.get("y_score", second)
        if second is scores and self.is_ambiguous and second.ndim == columns["y_true"].ndim - self.needs.one_hot:
            raise DataError(
                "one argument would be read both as predicted labels and as scores; give the label metrics "
                "threshold=, or pass both y_pred and y_score="
            )
        batch = Batch(schema, columns["y_true"], second, scores)
        batch.sample_weight, batch.group, batch.time = map(columns.get, ("sample_weight", "group", "time"))
        batch.values = columns.get("values")
        return self._checked(self._drop(batch, columns.get("mask"), hidden))

    def _refuse_ambiguous(self, columns: dict[str, Column], is_first: Callable[[], bool]) -> None:
        y_true = columns["y_true"]
        second: Column = columns.get("y_score", columns.get("y_pred"))
        if not self.needs.tokens or self.needs.said_tokens or self.needs.columns:
            return
        if y_true.ndim < 2 or y_true.shape[1:] == (1,) or second.shape != y_true.shape:
            return
        has_multilabel_form = not self.needs.single_label
        if y_true.ndim > 2:
            if is_first():
                ambiguity.refuse_one_hot(y_true, second, (1, -1) if self.class_axis is None else (self.class_axis,))
        elif self.needs.scores:
            raise ambiguity.matrix_refusal(
                f"the truth and its scores both have shape {y_true.shape}", has_multilabel_form
            )
        elif self.ignore_index is None and not self.needs.binary and is_first():
            ambiguity.refuse_indicators(y_true, second, has_multilabel_form)

    def _one_hot_rows(self, y_true: Column) -> tuple[Column, tuple[int, ...]]:
        """The truth with a row for each label that it marks, and the shape of those labels."""
        shape, axis = tuple(y_true.shape), -1 if self.class_axis is None else self.class_axis
        if len(shape) > 2 and self.class_axis is None:
            raise DataError(f"y_true has shape {shape}; pass class_axis= to say which axis holds classes")
        if len(shape) < 2 or not -len(shape) <= axis < len(shape) or shape[axis] < 2:
            raise DataError(f"one_hot=True needs a truth with an axis of two classes or more, but its shape is {shape}")
        rows = shape[:axis] + shape[axis:][1:]
        return to_host(_classes_last(y_true, axis, math.prod(rows))), rows

    def _checked(self, batch: Batch) -> Batch:
        """Once the rows that do not count are gone."""
        if batch.size and self.needs.one_hot:
            batch = batch.from_one_hot(self.one_hot_labels)
        if batch.size and self.checks_class_scores and batch.y_score.ndim > 1:
            if self.needs.probabilities:
                ambiguity.require_probabilities(batch)
            if self.needs.not_two_columns:
                ambiguity.refuse_two_columns(batch)
        return batch

    def read_usual(
        self, schema: Schema, y_true: Any, second: Any, weights: Any = None, mask: Any = None, group: Any = None
    ) -> Batch | None:
        """The batches of a training loop, which need no lining up, at a fifth of the cost of `read`; or else None.

        `second` is the predictions or the scores, whichever were given.
        """
        if not self.takes_usual or (group is None) == self.needs.group or (second is None) == self.compares:
            return None
        try:
            y_true = _USUAL[type(y_true)](y_true)
            second = y_true if second is None else _USUAL[type(second)](second)
            extras = None if weights is mask is group is None else (_usual(weights), _usual(mask), _usual(group))
        except (KeyError, TypeError, ValueError, OverflowError):
            return None
        if y_true.ndim == 0 == second.ndim:
            y_true, second = y_true.reshape(1), second.reshape(1)
            extras = extras and (_as_column(extras[0]), _as_column(extras[1]), _as_column(extras[2]))
        if y_true.ndim != 1 or not 0 < second.ndim <= 2 or len(y_true) != len(second):
            return None
        if self.is_ambiguous if second.ndim == 1 else second.shape[1] < 2 or not self.takes_classes_last:
            return None
        batch = Batch(schema, y_true, second, second)
        if extras:
            for part in extras:
                if part is not None and part.shape != y_true.shape:
                    return None
            batch.sample_weight, mask, group = extras
            batch.group = None if group is None else (group,)
        if not (weights is mask is None and self.keeps_all):
            batch = self._drop(batch, mask, [])
        return self._checked(batch) if self.checks_class_scores else batch

    def _wanted(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments that this metric reads, with a batch given as one object taken apart."""
        for name, wrapper in (("group", "Grouped"), ("time", "Windowed")):
            if name in given and not getattr(self.needs, name):
                raise DataError(f"{name}= was given to a metric that would ignore it; wrap it in {wrapper}")
        if "values" in given and not self.needs.values:
            raise DataError("values= was given to a metric that would ignore it; it is for Mean")
        if "y_pred" not in given and "y_score" not in given:
            given = self._unpacked(given.pop("y_true", None)) | given
        elif not self.compares:
            raise DataError("this metric takes one column of values; pass weights as sample_weight=")
        if "y_pred" in given and "y_score" in given:
            if not self.needs.scores:
                del given["y_score"]
            elif not (self.needs.numbers or self.needs.labels):
                del given["y_pred"]
        if self.compares and "y_pred" not in given and "y_score" not in given:
            raise DataError(
                "the batch has no predictions: call update(y_true, y_pred), or pass a (y_true, y_pred) "
                "tuple or a table with columns y_true and y_pred or y_score"
            )
        if self.needs.values and self.compares and "values" not in given:
            raise DataError(
                "beside metrics of predictions, Mean would average the true labels; give it a number a row with "
                "values=, such as each row's loss"
            )
        if not self.compares and given.get("y_true") is None and "values" in given:
            given["y_true"] = given.pop("values")
        for name in ("y_true", "group", "time"):
            if given.get(name) is None and getattr(self.needs, name, True):
                raise DataError(f"the batch has no {name}; pass it as an argument or a column of that name")
        return given

    def _unpacked(self, whole: Any) -> dict[str, Any]:
        if self.compares and isinstance(whole, tuple) and len(whole) == 2:
            return {"y_true": whole[0], "y_pred": whole[1]}
        names = whole if isinstance(whole, Mapping) else column_names(whole)
        if names is None:
            return {"y_true": whole}
        unread = [name for name in ("group", "time", "values") if not getattr(self.needs, name)]
        unread += [] if self.compares else ["y_pred", "y_score"]
        return {n: whole[n] for n in ARGUMENTS if n in names and n not in unread and whole[n] is not None}

    def _rows(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The leading axes of `y_true` that index rows."""
        if len(shape) < 2 or shape[1:] == (1,):
            return shape[:1]
        if self.needs.columns:
            if len(shape) > 2 or self.needs.tokens:
                raise DataError(f"y_true has shape {shape}; reshape it to (rows,) or (rows, outputs)")
            return shape[:1]
        return shape

    def _align(self, name: str, values: Column, shape: tuple[int, ...], rows: tuple[int, ...]) -> Column:
        """A column with one leading axis of rows, and a second only for outputs or classes."""
        have, size = tuple(values.shape), math.prod(rows)
        if self.needs.columns and name.startswith("y_") and shape[1:] not in ((), (1,)):
            if have == shape:
                return to_host(values)
            raise DataError(f"{name} has shape {have}, but y_true has shape {shape}")
        if have in (rows, (*rows, 1)) or (size == 1 and have == ()):
            return to_host(values).reshape(size)
        if name in ("y_pred", "y_score") and self.needs.tokens and len(have) > 1 - (not rows):
            if len(have) > 2 and self.class_axis is None and len(have) == len(shape) + 1:
                raise DataError(f"{name} has shape {have}; pass class_axis= to say which axis holds classes")
            axis = -1 if self.class_axis is None or len(have) == 1 else self.class_axis
            if -len(have) <= axis < len(have) and have[:axis] + have[axis:][1:] in (rows, shape):
                return _classes_last(values, axis, size)
        raise DataError(f"{name} has shape {have}, but y_true has shape {shape}; nothing is broadcast")

    def _drop(self, batch: Batch, mask: Column, hidden: list[Array]) -> Batch:
        for entries in hidden:
            batch = batch.only(~self._hidden_rows(entries, batch.offered)[batch.origin()])
        if mask is not None:
            batch = batch.only(_flags(mask)[batch.origin()])
        if self.ignore_index is not None:
            batch = batch.only(~self._ignored(batch))
        if self.nan_policy == "omit" and batch.size:
            columns = (batch.y_true, batch.y_pred, batch.y_score, batch.sample_weight, batch.time, batch.values)
            gaps = np.any([_by_row(missing(c), batch.size) for c in columns if c is not None], axis=0)
            batch = batch.only(~gaps)
            batch.omitted = int(gaps.sum())
        return batch if batch.sample_weight is None else batch.weighed()

    def _hidden_rows(self, entries: Array, rows: int) -> Array:
        """The rows in which a masked array hides any entry."""
        if entries.size > rows and entries.ndim > 2 and self.class_axis is not None:
            entries = np.moveaxis(entries, self.class_axis, -1)
        return _by_row(entries, rows)

    def _ignored(self, batch: Batch) -> Any:
        truth, ignored = batch.y_true, self.ignore_index
        if self.needs.one_hot:
            is_ignored = [label == ignored for label in self.one_hot_labels or range(truth.shape[1])]
            return batch.floats("y_true")[:, is_ignored].any(1)
        hits = truth.map(lambda name: name == ignored, bool) if isinstance(truth, Categorical) else truth == ignored
        return _by_row(hits, batch.size)


class _UsualConverters(dict[type, Any]):
    """The converter of each type that is a single column with no mask of its own."""

    def __missing__(self, kind: type) -> Any:
        if kind.__name__ not in ("ndarray", "Tensor", "list", "Series", "float", "int", "str"):
            raise KeyError(kind)
        return self.setdefault(kind, converter(kind))


_USUAL = _UsualConverters()


def _usual(values: Any) -> Column:
    return None if values is None else _USUAL[type(values)](values)


def _as_column(values: Column) -> Column:
    return values if values is None or values.ndim else values.reshape(1)


def column_names(table: Any) -> list[Any] | None:
    """The names in a DataFrame, an Arrow table or a record array; None for anything else."""
    for owner, attribute in ((table, "column_names"), (table, "columns"), (getattr(table, "dtype", 0), "names")):
        if (names := getattr(owner, attribute, None)) is not None:
            return list(names)
    return None


def _keys(group: Any) -> tuple[Column, ...]:
    if (names := column_names(group)) is not None:
        group = tuple(group[name] for name in names)
    return tuple(to_host(column(part, "group")) for part in (group if type(group) is tuple else (group,)))


def _key_columns(parts: tuple[Column, ...], rows: tuple[int, ...]) -> tuple[Column, ...]:
    size = math.prod(rows)
    if len(parts) == 1 and len(rows) == 1 and parts[0].ndim == 2:  # one tuple of keys a row
        parts = tuple(
            column(parts[0][:, j], "group") if type(parts[0]) is np.ndarray else parts[0][:, j]
            for j in range(parts[0].shape[1])
        )
    for part in parts or (np.empty(0),):
        if part.shape not in (rows, (*rows, 1)) and (size, part.shape) != (1, ()):
            raise DataError(
                f"group has shape {part.shape}, but the rows have shape {rows}; pass one key a row, or a "
                "tuple of such columns"
            )
    return tuple(part.reshape(size) for part in parts)


def _classes_last(scores: Column, axis: int, rows: int) -> Column:
    if isinstance(scores, Categorical):
        return Categorical(_classes_last(scores.codes, axis, rows), scores.names)
    if isinstance(scores, np.ndarray):
        scores = np.ascontiguousarray(np.moveaxis(scores, axis, -1)).reshape(rows, -1)
    else:
        scores = scores.movedim(axis, -1).reshape(rows, -1)
    return to_host(scores).reshape(rows) if scores.shape[1] == 1 else scores


def _by_row(entries: Array, rows: int) -> Any:
    return entries.reshape(rows) if entries.size == rows else entries.reshape(rows, -1).any(axis=1)


def _flags(mask: Column) -> Array:
    """Booleans, or the zeros and ones of an attention mask."""
    if isinstance(mask, Categorical):
        mask = mask.map(lambda name: name if name in (0, 1) else 2, np.uint8)
    flags = mask.astype(bool, copy=False)
    if flags is not mask and (flags != mask).any():
        raise DataError(f"mask is neither true nor false at row {np.argmax(flags != mask)}")
    return flags
