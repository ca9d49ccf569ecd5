"""Lining the arguments of one update up with the rows of its truth."""

import contextlib
import math
from dataclasses import dataclass

import numpy as np

from ..errors import DataError
from ..kernel import IntArray
from .columns import Categorical, Column, column
from .needs import Needs

Shape = tuple[int, ...]


@dataclass(slots=True)
class Layout:
    """How the entries of `y_true` make rows. Its first axis of rows runs over samples, such as images or sentences."""

    shape: Shape
    rows: Shape
    axis: int | None = None
    """The axis of `shape` that holds a row's outputs, labels or one-hot classes."""
    lengths: IntArray | None = None
    """For ragged lists, which are already flat, the rows of each sample."""

    @classmethod
    def of(cls, shape: Shape, needs: Needs) -> "Layout":
        if needs.one_hot:
            layout = cls._along(shape, needs.class_axis, "class_axis", "classes") if len(shape) > 1 else None
            if layout is None or layout.axis is None:
                raise DataError(
                    f"one_hot=True needs a truth with an axis of two classes or more, but its shape is {shape}"
                )
            return layout
        if len(shape) < 2 or shape[1:] == (1,):
            return cls(shape, shape[:1])
        pools_cells = needs.numbers and len(shape) > 2 and needs.output_axis is None and not needs.each_output
        if pools_cells or not needs.columns:
            return cls(shape, shape)
        if needs.tokens:
            raise DataError(f"y_true has shape {shape}, and only some of these metrics read several columns a row")
        if needs.numbers:
            return cls._along(shape, needs.output_axis, "output_axis", "outputs")
        return cls._along(shape, needs.class_axis, "class_axis", "labels")

    @classmethod
    def _along(cls, shape: Shape, axis: int | None, setting: str, holds: str) -> "Layout":
        if axis is None and len(shape) > 2:
            raise DataError(f"y_true has shape {shape}; pass {setting}= to say which axis holds {holds}")
        axis = -1 if axis is None else axis
        if not -len(shape) <= axis < len(shape):
            raise DataError(f"y_true has shape {shape}, which has no axis for {setting}={axis}")
        return cls(shape, _without(shape, axis), None if shape[axis] == 1 else axis % len(shape))

    @property
    def size(self) -> int:
        return math.prod(self.rows)

    @property
    def samples(self) -> int:
        return math.prod(self.rows[:1]) if self.lengths is None else len(self.lengths)

    @property
    def sample_sizes(self) -> int | IntArray:
        return math.prod(self.rows[1:]) if self.lengths is None else self.lengths

    def like_truth(self, name: str, values: Column) -> Column:
        """An argument with an entry for each of the truth's: one a row, or a matrix with a row for each."""
        if not are_alike(tuple(values.shape), self.shape):
            raise DataError(f"{name} has shape {tuple(values.shape)}, but y_true has shape {self.shape}")
        if self.axis is None:
            return values.reshape(self.size)
        return _moved_last(values.reshape(self.shape), self.axis, self.size)

    def by_output(self, values: Column) -> Column:
        """`like_truth` for outputs on a middle axis, with each output's values together, which is a quicker copy."""
        assert self.axis is not None
        planes = values.reshape(math.prod(self.shape[: self.axis]), self.shape[self.axis], -1)
        return np.ascontiguousarray(planes.swapaxes(0, 1)).reshape(-1, self.size).T

    def predictions(self, name: str, values: Column, needs: Needs) -> Column:
        """Predictions like the truth; or where the truth is labels, one for each row, or a score for each class."""
        have = tuple(values.shape)
        if self.axis is not None and not needs.one_hot:
            return self.like_truth(name, values)
        if are_alike(have, self.rows):
            return values.reshape(self.size)
        if needs.tokens and len(have) > 1 - (not self.rows):
            axis = -1 if needs.class_axis is None or len(have) == 1 else needs.class_axis
            if self.lengths is not None and axis > 0:
                axis -= 1  # the axes of samples and of tokens are now one
            is_open = needs.class_axis is None and (len(have) > 2 or self.lengths is not None)
            if is_open and any(are_alike(_without(have, other), self.rows) for other in range(len(have))):
                raise DataError(f"{name} has shape {have}; pass class_axis= to say which axis holds classes")
            if not is_open and -len(have) <= axis < len(have) and are_alike(_without(have, axis), self.rows):
                return classes_last(values, axis, self.size)
        raise DataError(f"{name} has shape {have}, but y_true has shape {self.shape}; nothing is broadcast")

    def tells_columns_apart(self, shape: Shape) -> bool:
        """Whether an argument has all the truth's axes, and differs between the outputs or labels of a row."""
        return self.axis is not None and len(shape) == len(self.shape) and shape[self.axis] > 1

    def by_cell(self, name: str, flags: Column) -> Column:
        """`like_truth` for a mask, whose axes of length 1 stand for all of the truth's."""
        if isinstance(flags, np.ndarray) and flags.shape != self.shape:
            with contextlib.suppress(ValueError):  # `like_truth` then names the shapes
                flags = np.ascontiguousarray(np.broadcast_to(flags, self.shape))
        return self.like_truth(name, flags)

    def by_row(self, name: str, values: Column) -> Column:
        """A weight, flag, key or time for each row, from one for each row, for each sample or for the whole batch."""
        have = tuple(values.shape)
        if are_alike(have, self.rows) and not self.tells_columns_apart(have):
            return values.reshape(self.size)
        if isinstance(values, Categorical):
            return Categorical(self.by_row(name, values.codes), values.names)
        if not have:
            return np.full(self.size, values)
        if are_alike(have, (self.samples,)):
            return values.reshape(-1).repeat(self.sample_sizes)
        if self.tells_columns_apart(have):
            raise DataError(
                f"{name} has shape {have}, which varies between the outputs or labels on axis {self.axis}; "
                f"pass one for each row: {self.rows}"
            )
        if len(have) == len(self.shape) > 1:  # its axes of length 1 stand for all of the truth's
            with contextlib.suppress(ValueError):
                return np.broadcast_to(values if self.axis is None else values.squeeze(self.axis), self.rows).flatten()
        raise DataError(
            f"{name} has shape {have}, but y_true has shape {self.shape}; pass one for each row, one for each of "
            f"the {self.samples} samples on the first axis, or a scalar for them all"
        )

    def keys(self, parts: tuple[Column, ...]) -> tuple[Column, ...]:
        """The columns of a group's key."""
        if len(parts) == 1 and len(self.rows) == 1 and parts[0].ndim == 2:  # one tuple of keys a row
            parts = tuple(column(parts[0][:, j], "group") for j in range(parts[0].shape[1]))
        return tuple(self.by_row("group", part) for part in parts or (np.empty(0),))


def are_alike(one: Shape, other: Shape) -> bool:
    """Whether two shapes differ only by axes of length 1 after the first, as `(N, 1, H, W)` and `(N, H, W)` do."""
    return one == other or (math.prod(one[:1]) == math.prod(other[:1]) and _long_axes(one) == _long_axes(other))


def _long_axes(shape: Shape) -> list[int]:
    return [length for length in shape[1:] if length != 1]


def _without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis:][1:]


def _moved_last(values: Column, axis: int, rows: int) -> Column:
    if isinstance(values, Categorical):
        return Categorical(_moved_last(values.codes, axis, rows), values.names)
    if axis not in (-1, values.ndim - 1):
        values = np.ascontiguousarray(np.moveaxis(values, axis, -1))
    return values.reshape(rows, -1)


def classes_last(scores: Column, axis: int, rows: int) -> Column:
    """Class scores with a row for each of the truth's."""
    if isinstance(scores, np.ndarray | Categorical):
        return _moved_last(scores, axis, rows)
    return scores.movedim(axis, -1).reshape(rows, -1)
