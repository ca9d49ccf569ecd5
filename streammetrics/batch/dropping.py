"""Leaving out what does not count: whole rows, or single cells where a row has several outputs or labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import DataError
from ..kernel import Array, Out, kernel
from .batch import Batch
from .columns import Categorical, Column, missing
from .needs import Needs
from .rows import WHOLE_ROWS_ONLY
from .schema import Label


class Dropper:
    """Applies masks, then `ignore_index`, then `nan_policy`, and then drops the rows that weigh nothing."""

    def __init__(self, needs: Needs, ignore_index: Label | None, nan_policy: str) -> None:
        self.needs, self.ignore_index, self.nan_policy = needs, ignore_index, nan_policy

    def drop(self, batch: Batch, masks: Sequence[Array]) -> Batch:
        """`masks` have a flag for each row, or for each cell."""
        if self.needs.columns and batch.y_true.ndim > 1:
            batch = self._drop_cells(batch, masks)
        else:
            for mask in masks:
                batch = batch.only(mask[batch.origin()])
            if self.ignore_index is not None:
                batch = batch.only(~self._ignored(batch))
        if self.nan_policy != "raise" and batch.size:
            columns = (batch.y_true, batch.y_pred, batch.y_score, batch.sample_weight, batch.time, batch.values)
            gaps = np.any([any_by_row(missing(c), batch.size) for c in columns if c is not None], axis=0)
            batch = batch.only(~gaps)
            batch.omitted += int(gaps.sum())
        batch = batch if batch.sample_weight is None else batch.weighed()
        if batch.present is not None and not self.needs.cells:
            raise DataError(WHOLE_ROWS_ONLY)
        return batch

    def _drop_cells(self, batch: Batch, masks: Sequence[Array]) -> Batch:
        """Rows keep whichever cells are present, and go only if none is."""
        present = None
        for mask in masks:
            present = _both(present, mask if mask.ndim > 1 else mask[:, None].repeat(batch.y_true.shape[1], 1))
        if self.ignore_index is not None:
            present = _both(present, ~self._ignored(batch))
        wanted = present
        if self.nan_policy == "omit_cells":
            present = _both(present, ~(missing(batch.y_true) | missing(batch.y_pred)))
            if batch.y_score is not batch.y_pred:
                present &= ~missing(batch.y_score)
        if present is None or np.count_nonzero(present) == present.size:
            return batch
        batch.present, kept = present, any_by_row(present, batch.size)
        if wanted is not present:
            batch.omitted = int((~kept if wanted is None else ~kept & any_by_row(wanted, batch.size)).sum())
        batch = batch.only(kept)
        assert batch.present is not None
        if np.count_nonzero(batch.present) == batch.present.size:
            batch.present = None
            return batch
        # What stands in for an absent cell is in every loss's domain, or for labels is no positive.
        present, stand_in = batch.present, int(self.needs.numbers)
        y_pred = _filled(batch.y_pred, present, stand_in)
        batch.y_score = y_pred if batch.y_score is batch.y_pred else _filled(batch.y_score, present, stand_in)
        batch.y_true, batch.y_pred = _filled(batch.y_true, present, stand_in), y_pred
        return batch

    def _ignored(self, batch: Batch) -> Any:
        truth, ignored = batch.y_true, self.ignore_index
        if self.needs.one_hot:
            labels = next(iter(self.needs.class_orders), range(truth.shape[1]))
            return batch.floats("y_true")[:, [label == ignored for label in labels]].any(1)
        return truth.map(lambda name: name == ignored, bool) if isinstance(truth, Categorical) else truth == ignored


def _both(flags: Array | None, others: Array) -> Array:
    return others if flags is None else flags & others


def any_by_row(entries: Array, rows: int) -> Array:
    if entries.size == rows:
        return entries.reshape(rows)
    found = np.empty(rows, bool)
    _any_by_row(np.ascontiguousarray(entries).reshape(rows, -1), found)
    return found


def as_flags(mask: Column) -> Array:
    """Booleans, or the zeros and ones of an attention mask."""
    if isinstance(mask, Categorical):
        mask = mask.map(lambda name: name if name in (0, 1) else 2, np.uint8)
    flags = mask.astype(bool, copy=False)
    if flags is not mask and (flags != mask).any():
        raise DataError(f"mask is neither true nor false at row {np.argmax(any_by_row(flags != mask, len(mask)))}")
    return flags


def _filled(values: Column, present: Array, stand_in: int) -> Column:
    if isinstance(values, Categorical):
        return Categorical(_filled(values.codes, present, len(values.names)), [*values.names, stand_in])
    if values.dtype.kind == "M":  # which is refused when it is read
        return values
    filled = np.empty(values.shape, values.dtype)
    _fill(values.ravel(), present.ravel(), values.dtype.type(stand_in), filled.ravel())
    return filled


@kernel
def _fill(values: Array, present: Array, stand_in: Any, filled: Out) -> None:
    for i in range(len(values)):
        value = values[i]  # read whether or not it is wanted, so that the loop vectorises
        filled[i] = value if present[i] else stand_in


@kernel
def _any_by_row(flags: Array, found: Out) -> None:
    """NumPy's `any` is slow along a short axis."""
    for i in range(len(flags)):
        row = False
        for j in range(flags.shape[1]):
            row |= flags[i, j]
        found[i] = row
