"""Class scores reduced where they lie, on a device or across a middle axis, before the rest of the batch is read.

Every row is reduced, even one that will be dropped or refused: to know which would mean waiting for the device.
"""

import math
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import DataError
from ..kernel import Array, in_parallel
from . import scores as reductions
from .columns import Categorical, column
from .rows import FLOATS
from .schema import Label
from .scores import HOST_BLOCK, ReducedScores, Reduction
from .tensors import Tensor, dense, is_on_device, is_tensor, sent_to
from .transfer import Arguments, holds_device_tensors

DEVICE_BLOCK = 1 << 22
"""Scores at a time, so that each 64-bit temporary takes 32 MB."""
_SCALARS = frozenset((int, float, str))
_FEWEST_CLASSES = 3  # two columns are no larger than what they would be reduced to, and binary tasks read them whole
_FEWEST_ON_HOST = 1 << 14  # scores, below which a transposed copy costs less than reducing first


def are_ready(arguments: Iterable[Any]) -> bool:
    """A quick look that spares small batches in main memory the search for anything to reduce or fetch."""
    for value in arguments:
        if value is None or (kind := type(value)) in _SCALARS:
            continue
        if kind is np.ndarray:
            is_ready = value.ndim < 3 or value.size < _FEWEST_ON_HOST
        else:
            is_ready = kind.__name__ == "Tensor" and is_tensor(value) and _is_ready_tensor(value)
        if not is_ready:
            return False
    return True


def _is_ready_tensor(tensor: Tensor) -> bool:
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return tensor.is_cpu and not (tensor.is_nested or is_narrow) and tensor.numel() < _FEWEST_ON_HOST


class Plan(NamedTuple):
    """What the formulas of one metric need of each row's class scores."""

    wanted: frozenset[Reduction]
    labels: tuple[Label, ...] | None
    axis: int

    def applied(self, arguments: Arguments) -> Arguments:
        """The arguments of `update`, with a stand-in for class scores that gain by one."""
        truth = arguments.get("y_true")
        given = [name for name in ("y_pred", "y_score") if arguments.get(name) is not None]
        if not given and isinstance(truth, tuple) and len(truth) == 2 and truth[1] is not None:
            return self.applied(arguments | {"y_true": truth[0], "y_pred": truth[1]})
        return arguments | {name: self._reduced(arguments[name], truth) for name in given}

    def _reduced(self, given: Any, truth: Any) -> Any:
        scores = self._reducible(given)
        if scores is None:
            return given
        if is_on_device(truth) and is_on_device(scores):
            truth = dense(truth)
        elif holds_device_tensors(truth):  # to read it here would be a second wait
            return given
        else:
            try:
                truth = column(truth, "y_true")
            except DataError:  # the reader may know what to make of it, or else says why not
                return given
        classes = scores.shape[self.axis]
        if math.prod(truth.shape) * classes != math.prod(scores.shape):
            return given
        truth = truth.reshape(-1)
        found = self._of_tensor(scores, truth) if is_tensor(scores) else self._of_array(scores, truth)
        return ReducedScores(found, tuple(scores.shape), self.axis)

    def _reducible(self, scores: Any) -> Any:
        """The scores as an array or a tensor, or None if they are better read whole."""
        if type(scores) is not np.ndarray and not is_tensor(scores):
            return None
        if scores.ndim < 2 or not -scores.ndim <= self.axis < scores.ndim:
            return None
        if is_tensor(scores):
            scores = dense(scores)
            if not scores.is_floating_point():
                return None
            if scores.is_cpu and scores.element_size() >= 4:
                scores = scores.numpy(force=True)
        if scores.shape[self.axis] < _FEWEST_CLASSES or 0 in scores.shape:
            return None
        if is_tensor(scores):
            lacks_float64 = scores.is_mps and not all(reduction.is_exact for reduction in self.wanted)
            return None if lacks_float64 else scores
        is_across = math.prod(scores.shape[self.axis :][1:]) > 1 and scores.flags.carray
        return scores if is_across and scores.dtype in FLOATS and scores.size >= _FEWEST_ON_HOST else None

    def _of_array(self, scores: Array, truth: Any) -> dict[Reduction, Array]:
        classes = scores.shape[self.axis]
        scores = scores.reshape(math.prod(scores.shape[: self.axis]), classes, -1)
        found = reductions.best_across(scores)
        if rest := self.wanted - found.keys():
            codes = {False: self._codes(truth, classes), True: found[reductions.best_classes]}

            def of_block(block: _Block) -> dict[Reduction, Array]:
                matrix = np.ascontiguousarray(block.scores).reshape(-1, classes)
                with np.errstate(all="ignore"):
                    return {reduction: reduction(matrix, codes[reduction.is_of_best][block.rows]) for reduction in rest}

            parts = in_parallel(of_block, list(_blocks(scores.swapaxes(1, 2), HOST_BLOCK)))
            found |= {reduction: np.concatenate([part[reduction] for part in parts]) for reduction in rest}
        return found

    def _of_tensor(self, scores: Tensor, truth: Any) -> dict[Reduction, Tensor]:
        torch, classes = sys.modules["torch"], scores.shape[self.axis]
        codes = self._codes(truth, classes)
        codes = codes.to(scores.device, non_blocking=True) if is_tensor(codes) else sent_to(scores.device, codes)
        parts: dict[Reduction, list[Tensor]] = {reduction: [] for reduction in self.wanted | reductions.ALWAYS}
        for block in _blocks(scores.movedim(self.axis, -1), DEVICE_BLOCK):
            matrix = block.scores.reshape(-1, classes)
            matrix = matrix.float() if matrix.element_size() == 1 else matrix  # float8 has no arithmetic
            wide = None if all(reduction.is_exact for reduction in parts) else matrix.double()
            for reduction, found in parts.items():
                found.append(reduction.formula(torch, matrix if reduction.is_exact else wide, codes[block.rows]))
        return {reduction: torch.cat(found) if found[1:] else found[0] for reduction, found in parts.items()}

    def _codes(self, truth: Any, classes: int) -> Any:
        """The column of each true label; any column for one that has none, since that row will never be read."""
        if isinstance(truth, Categorical):
            places = dict(zip(self.labels or range(classes), range(classes), strict=False))
            return truth.map(lambda name: places.get(name, 0), np.int64)
        with np.errstate(invalid="ignore"):
            codes = truth.long() if is_tensor(truth) else truth.astype(np.int64)
        if self.labels and isinstance(self.labels[0], int):
            library, table = np, np.array([np.sort(self.labels), np.argsort(self.labels)])
            if is_tensor(codes):
                library, table, codes = sys.modules["torch"], sent_to(codes.device, table), codes.contiguous()
            codes = table[1][library.searchsorted(table[0], codes).clip(0, len(self.labels) - 1)]
        return codes.clip(0, classes - 1)


class _Block(NamedTuple):
    rows: slice
    scores: Any


def _blocks(scores: Any, size: int, first_row: int = 0) -> Iterator[_Block]:
    """Views of about `size` scores, whose classes are on the last axis. Flattening them first might copy them all."""
    rows_each = math.prod(scores.shape[1:-1])
    step = size // (rows_each * scores.shape[-1])
    for start in range(0, len(scores), step or 1):
        row = first_row + start * rows_each
        if step or scores.ndim == 2:
            part = scores[start : start + (step or 1)]
            yield _Block(slice(row, row + len(part) * rows_each), part)
        else:
            yield from _blocks(scores[start], size, row)
