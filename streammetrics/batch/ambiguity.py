"""Batches with two usual meanings. Each is refused, naming the setting that chooses, and none is ever guessed."""

from typing import Any

import numpy as np

from ..errors import DataError
from ..kernel import Array
from ..messages import Advice, Message, Setting
from .batch import Batch
from .columns import Categorical, Column, to_host

_AS_TOKENS = Setting("multilabel", False)
_ONE_HOT = Setting("one_hot", True)


def matrix_refusal(holds: str, has_multilabel_form: bool) -> DataError:
    """For a `y_true` of two axes, with predictions of its shape."""
    python = Message(
        f"{Setting('multilabel', True)} if each column is a label of its own, " * has_multilabel_form,
        f"{_ONE_HOT} if each row marks one class, or {_AS_TOKENS} if each cell is a token or a pixel",
    )
    command_line = "--task multilabel if each entry is a label of its own, or else a column with one label a row"
    return DataError(Message(f"{holds}, which may mean several things; pass ", Advice(python, command_line)))


def refuse_indicators(y_true: Column, y_pred: Column, has_multilabel_form: bool) -> None:
    if _is_indicator(y_true) and _is_indicator(y_pred):
        raise matrix_refusal("the labels are a matrix of 0 and 1", has_multilabel_form)


def has_a_class_above_1(y_true: Array) -> bool:
    """A quick sign that the truth is not an indicator matrix. Its first sample usually shows it."""
    return y_true.dtype.kind in "iu" and (y_true.item(0) > 1 or bool(y_true[0].max() > 1))


def _is_indicator(values: Column) -> bool:
    """Whether there is nothing but 0, 1 and missing values."""
    if isinstance(values, Categorical):
        return all(name in (0, 1, None) for name in values.trimmed().names)
    values = to_host(values)
    return values.dtype.kind != "M" and bool(((values == 0) | (values == 1) | (values != values)).all())


def refuse_one_hot(y_true: Column, predictions: Column, axes: tuple[int, ...]) -> None:
    """Masks that mark one class along an axis would otherwise count each cell as a row, most of them easy zeros."""
    if isinstance(y_true, Categorical) or isinstance(predictions, Categorical) or not _is_indicator(y_true):
        return
    y_true, predictions = to_host(y_true), to_host(predictions)
    are_scores = predictions.dtype.kind == "f" and (predictions != np.round(predictions)).any()
    for axis in axes:
        if _marks_one(y_true, axis) and (are_scores or (_is_indicator(predictions) and _marks_one(predictions, axis))):
            raise DataError(
                f"y_true has shape {y_true.shape} and is one-hot along axis {axis}; pass {_ONE_HOT} with "
                f"class_axis={axis} if that axis holds classes, or {_AS_TOKENS} if each cell is a token or a pixel"
            )


def refuse_channels(y_true: Column, axis: int) -> None:
    """Masks with a channel for each label would otherwise be pooled, and averaged over the classes 0 and 1."""
    if -y_true.ndim <= axis < y_true.ndim and y_true.shape[axis] > 1 and _is_indicator(y_true):
        raise DataError(
            f"y_true and its predictions have shape {y_true.shape}, and it holds only 0 and 1; pass "
            f"{Setting('multilabel', True)} if axis {axis} holds labels, or {_AS_TOKENS} if each cell is a pixel"
        )


def _marks_one(flags: Array, axis: int) -> bool:
    """Whether no place marks two classes, and most mark one: void pixels and padding mark none."""
    if not -flags.ndim <= axis < flags.ndim or flags.shape[axis] < 2:
        return False
    marks: Any = (flags == 1).sum(axis)
    return bool(marks.max() == 1 and marks.mean() > 0.5)


def require_probabilities(batch: Batch) -> None:
    """Softmax ranks the rows of a class differently from its own column of logits, so the two must be told apart."""
    mend = Message(
        "for logits pass ",
        Setting("from_logits", True),
        ", or to rank each column as it is, ",
        Setting("from_logits", False),
    )
    batch.probabilities(mend)


def refuse_two_columns(batch: Batch) -> None:
    if batch.y_score.shape[1] == 2:
        raise DataError(
            Message(
                "two columns of scores may be a binary task or two classes, whose values differ; pass ",
                Advice(f"{Setting('pos_label')} for the positive class alone", "--task binary for the positive class"),
                ", or ",
                Setting("average", "macro"),
                " for the mean of both",
            )
        )
