"""From the arguments of `update` to a `Batch`: line the shapes up, then drop the rows that do not count."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import DataError
from ..kernel import Array
from . import ambiguity, ragged
from .arguments import ARGUMENTS as ARGUMENTS
from .arguments import key_columns, wanted
from .batch import Batch
from .columns import Column, column, converter
from .dropping import Dropper, any_by_row, as_flags
from .layout import Layout, are_alike
from .needs import Needs
from .schema import Label, Schema


class BatchReader:
    """Reads the batches of one metric."""

    def __init__(self, needs: Needs, ignore_index: Label | None, nan_policy: str) -> None:
        if needs.one_hot and len(needs.class_orders) > 1:
            raise ValueError(f"labels differs between metrics that read the same one-hot truth: {needs.class_orders}")
        self.needs, self.ignore_index, self.nan_policy = needs, ignore_index, nan_policy
        self._dropper = Dropper(needs, ignore_index, nan_policy)
        self.one_hot_labels = next(iter(needs.class_orders), None)
        self.compares, self.class_axis = needs.compares, needs.class_axis
        self.is_ambiguous = needs.labels and needs.scores  # one 1-D argument could not serve as both
        self.takes_classes_last = needs.tokens and needs.class_axis in (None, 1, -1)
        self.keeps_all = ignore_index is None and nan_policy == "raise"
        self.checks_class_scores = needs.probabilities or needs.not_two_columns
        # Outputs are never ragged, since a batch whose lists happened to be of one length would mean another thing.
        self.takes_ragged = not (needs.columns or needs.one_hot)
        self.takes_usual = not (needs.time or needs.one_hot or needs.samples or (needs.values and needs.compares))

    def read(self, schema: Schema, is_first: Callable[[], bool], arguments: tuple[Any, ...]) -> Batch:
        """A batch from the values of `ARGUMENTS`. A metric's first batch must have only one usual meaning."""
        given = wanted(
            self.needs, {name: value for name, value in zip(ARGUMENTS, arguments, strict=True) if value is not None}
        )
        columns, lengths = self._converted(given)
        shape = tuple(columns["y_true"].shape)
        if 0 in shape and all(0 in columns[name].shape for name in given if name.startswith("y_")):
            return Batch(schema, np.empty(0), None, None)
        if not self.needs.one_hot and lengths is None:
            self._refuse_ambiguous(columns, is_first)
        layout = Layout.of(shape, self.needs) if lengths is None else Layout(shape, shape[:1], None, np.array(lengths))
        for name, values in columns.items():
            if len(shape) != 1 or name == "group" or values.shape != shape:  # flat columns are lined up already
                columns[name] = self._lined_up(name, values, layout)
        masks = [as_flags(columns["mask"])] if "mask" in columns else []
        masks += [self._shown(name, value, layout) for name, value in given.items() if _is_masked_array(value)]
        second = columns["y_pred"] if "y_pred" in columns else columns.get("y_score", columns["y_true"])
        scores = columns.get("y_score", second)
        if second is scores and self.is_ambiguous and second.ndim == columns["y_true"].ndim - self.needs.one_hot:
            raise DataError(
                "one argument would be read both as predicted labels and as scores; give the label metrics "
                "threshold=, or pass both y_pred and y_score="
            )
        batch = Batch(schema, columns["y_true"], second, scores)
        batch.sample_weight, batch.group, batch.time = map(columns.get, ("sample_weight", "group", "time"))
        batch.values, batch.sample_sizes = columns.get("values"), layout.sample_sizes
        return self._checked(self._dropper.drop(batch, masks))

    def _converted(self, given: dict[str, Any]) -> tuple[dict[str, Any], list[int] | None]:
        """Each argument as a column; and if the truth is ragged, so that they are flat, the length of each sample."""
        y_true, lengths = self._truth(given["y_true"])
        is_one_sample = lengths is None and tuple(y_true.shape[:1]) in ((), (1,))
        convert: Any = column if lengths is None else functools.partial(ragged.flattened, lengths=lengths)
        columns = {
            name: key_columns(value, convert, is_one_sample) if name == "group" else convert(value, name)
            for name, value in given.items()
            if name != "y_true"
        }
        return {"y_true": y_true} | columns, lengths

    def _truth(self, y_true: Any) -> tuple[Column, list[int] | None]:
        lengths = ragged.uneven_lengths(y_true) if self.takes_ragged and type(y_true) is list else None
        if lengths is None:
            try:
                return column(y_true, "y_true"), None
            except DataError:  # a library's column is looked into only now, since that is slow
                if not self.takes_ragged or (lengths := ragged.uneven_lengths(y_true)) is None:
                    raise
        flat = ragged.flattened(y_true, "y_true", lengths)
        if not are_alike(flat.shape, flat.shape[:1]):
            raise DataError("the samples of y_true have several axes and differ in shape; pass each as its own batch")
        return flat, lengths

    def _lined_up(self, name: str, values: Any, layout: Layout) -> Column:
        """An argument with one leading axis of rows, and a second only for outputs, labels or classes."""
        if name in ("y_pred", "y_score"):
            return layout.predictions(name, values, self.needs)
        if name == "group":
            return layout.keys(values)
        if name == "mask" and self.needs.columns and layout.tells_columns_apart(values.shape):
            return layout.by_cell(name, values)
        if name == "y_true" or (name == "mask" and self.needs.columns and are_alike(values.shape, layout.shape)):
            return layout.like_truth(name, values)
        if name == "values" and not are_alike(tuple(values.shape), layout.rows):
            raise DataError(
                f"values has shape {tuple(values.shape)}, but it needs a number for each row: {layout.rows}; for a "
                "loss, use reduction='none', or give the batch's mean to a Mean of its own, with sample_weight="
            )
        return layout.by_row(name, values)

    def _shown(self, name: str, masked_array: Any, layout: Layout) -> Array:
        """What a masked array does not hide: cells of outputs or labels, or else the rows with nothing hidden."""
        hidden = np.ma.getmaskarray(masked_array)
        if name == "group":
            return ~np.any(layout.keys((hidden,)), axis=0)
        hidden = self._lined_up(name, hidden, layout)
        return ~hidden if self.needs.columns else ~any_by_row(hidden, layout.size)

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
                if y_true.ndim > 3 and self.class_axis is not None and has_multilabel_form and not self.needs.binary:
                    ambiguity.refuse_channels(y_true, self.class_axis)
        elif self.needs.scores:
            raise ambiguity.matrix_refusal(
                f"the truth and its scores both have shape {y_true.shape}", has_multilabel_form
            )
        elif self.ignore_index is None and not self.needs.binary and is_first():
            ambiguity.refuse_indicators(y_true, second, has_multilabel_form)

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
        if y_true.ndim != 1:
            return self._read_alike(schema, y_true, second, extras or (None, None, None))
        if not 0 < second.ndim <= 2 or len(y_true) != len(second):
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
            batch = self._dropper.drop(batch, () if mask is None else (as_flags(mask),))
        return self._checked(batch) if self.checks_class_scores else batch

    def _read_alike(self, schema: Schema, y_true: Column, second: Column, extras: tuple[Column, ...]) -> Batch | None:
        """The rest of `read_usual`: two arrays of one shape, of several axes, that can have only one meaning."""
        needs, (weights, mask, group) = self.needs, extras
        if not (type(y_true) is type(second) is np.ndarray and y_true.shape == second.shape and y_true.size):
            return None
        if self.is_ambiguous or (group is not None and group.ndim > 1):
            return None
        if needs.tokens and not needs.said_tokens and (needs.scores or not ambiguity.has_a_class_above_1(y_true)):
            return None
        layout = Layout.of(y_true.shape, needs)
        is_plain = self.keeps_all and weights is mask is group is None
        if is_plain and needs.numbers and layout.axis not in (None, y_true.ndim - 1):
            second = layout.by_output(second)
            return Batch(schema, layout.by_output(y_true), second, second)
        rows = layout.like_truth("y_true", y_true)
        second = rows if second is y_true else layout.like_truth("y_pred", second)
        batch = Batch(schema, rows, second, second)
        batch.sample_weight = None if weights is None else layout.by_row("sample_weight", weights)
        batch.group = None if group is None else (layout.by_row("group", group),)
        masks = () if mask is None else (as_flags(self._lined_up("mask", mask, layout)),)
        return self._checked(self._dropper.drop(batch, masks))


class _UsualConverters(dict[type, Any]):
    """The converter of each type that is a single column with no mask of its own."""

    def __missing__(self, kind: type) -> Any:
        if kind.__name__ not in ("ndarray", "Tensor", "list", "Series", "float", "int", "str"):
            raise KeyError(kind)
        return self.setdefault(kind, _even_list if kind is list else converter(kind))


def _even_list(values: list[Any]) -> Column:
    """Most ragged lists show it at their ends, which saves converting them in vain."""
    is_nested = values and type(values[0]) not in (float, int, str) and ragged.is_sequence(values[0])
    if is_nested and len(values[0]) != len(values[-1]):
        raise TypeError("it is ragged")
    return converter(list)(values)


_USUAL = _UsualConverters()


def _usual(values: Any) -> Column:
    return None if values is None else _USUAL[type(values)](values)


def _as_column(values: Column) -> Column:
    return values if values is None or values.ndim else values.reshape(1)


def _is_masked_array(values: Any) -> bool:
    return type(values).__name__.startswith("Masked")  # by name, since NumPy imports `ma` only on first use
