"""The distribution of absolute errors: one digest an output."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..batch import Batch
from ..batch.columns import take
from ..batch.keys import KeyedRows
from ..kernel import Array, Out, kernel
from .digest import Centroids, Digest, each_digest
from .moments import admits_numbers
from .state import State

_NO_FENCES = np.zeros(0)


class Errors(NamedTuple):
    count: int  # type: ignore[assignment]
    outputs: list[Centroids]


class ErrorDigests(State):
    admits = staticmethod(admits_numbers)

    def __init__(self, capacity: int) -> None:
        self.settings = (capacity,)
        self.digests: list[Digest] = []

    def room(self, itemsize: int) -> int:
        return min((digest.room(8) for digest in self.digests), default=0)

    def stage(self, batch: Batch) -> tuple[Array, Array | None]:
        y_true, y_pred = batch.floats("y_true"), batch.floats("y_pred")
        errors = np.empty(y_true.shape)
        if not _absolute_errors(y_true.ravel(), y_pred.ravel(), errors.ravel()):
            batch.finite("y_true")
            batch.finite("y_pred")
            batch.require(np.isfinite(errors), "y_pred", "is too far from y_true for a 64-bit float")
        batch.settle("number of outputs", errors.size // batch.size)
        return errors, None if batch.sample_weight is None else batch.sample_weight.astype(np.float64)

    def stage_each(self, rows: KeyedRows, states: list[Self]) -> list[Any]:
        errors, weights = self.stage(rows.batch)
        return [(take(errors, at), take(weights, at)) for at in rows.numbers]

    def commit(self, staged: tuple[Array, Array | None]) -> None:
        errors, weights = staged
        self.count += len(errors)
        columns = [errors] if errors.ndim == 1 else [column.copy() for column in errors.T]
        pairs = zip(self._digests(len(columns)), columns, strict=True)
        if full := [(digest, _NO_FENCES) for digest, column in pairs if digest.add(column, weights)]:
            each_digest(Digest.fold, full)

    def _digests(self, outputs: int) -> list[Digest]:
        self.digests = self.digests or [Digest(*self.settings) for _ in range(outputs)]
        return self.digests

    def merge(self, other: Self) -> None:
        if other.count:
            self.count += other.count
            pairs = zip(self._digests(len(other.digests)), other.digests, strict=True)
            each_digest(Digest.fold, [(digest, _NO_FENCES) for digest, theirs in pairs if digest.merge(theirs)])

    def summary(self) -> Errors:
        return Errors(self.count, [digest.centroids() for digest in self.digests])

    def dump(self) -> dict[str, Any]:
        return {"count": self.count, "digests": [digest.dump() for digest in self.digests]}

    def restore(self, saved: dict[str, Any]) -> None:
        self.count = int(saved["count"])
        for digest, tree in zip(self._digests(len(saved["digests"])), saved["digests"], strict=True):
            digest.restore(tree)


@kernel
def _absolute_errors(y_true: Array, y_pred: Array, errors: Out) -> bool:
    finite = 0
    for i in range(len(errors)):
        errors[i] = abs(np.float64(y_true[i]) - np.float64(y_pred[i]))
        finite += errors[i] < np.inf
    return finite == len(errors)
