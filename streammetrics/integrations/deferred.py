"""`Deferred`: a metric whose `update` never makes the host wait for an accelerator."""

import collections
import functools
import itertools
import threading
from collections.abc import Mapping
from typing import Any, Generic, Self, TypeVar

from ..batch.tracing import untraced
from ..batch.transfer import Arguments, Parcel, Shipment, holds_device_tensors
from ..errors import DataError
from ..metric import Metric, packed

M = TypeVar("M", bound=Metric)

MOST_STEPS, MOST_BYTES = 64, 1 << 24
"""The queue sets off for the host when it holds either."""
_MOST_STEPS_NAMED = 10


class Deferred(Generic[M]):
    """Queues what `metric` needs of each batch on its device, and counts the batches later, in order.

    Read it as you would the metric, which first counts whatever waits. A bad batch raises `DataError` from a later
    call, naming its step, from 0 since the last `reset`. Every good batch counts, that call's own included.
    """

    def __init__(self, metric: M) -> None:
        if not isinstance(metric, Metric):
            raise TypeError(f"Deferred takes a metric, such as Accuracy(), not {metric!r}")
        self._metric, self._lock = metric, threading.RLock()
        self._forget()

    def _forget(self) -> None:
        self._queue: list[Parcel] = []
        self._shipments: collections.deque[Shipment] = collections.deque()
        self._arrived: collections.deque[Arguments] = collections.deque()
        self._steps: collections.deque[int] = collections.deque()
        """The number of each batch that is not yet counted, oldest first."""
        self._new_step = itertools.count().__next__

    @untraced
    def update(self, y_true: Any = None, y_pred: Any = None, **arguments: Any) -> Self:
        """Like `Metric.update`. The caller may overwrite its tensors as soon as this returns."""
        arguments |= {"y_true": y_true, "y_pred": y_pred}
        with self._lock:
            step = self._new_step()
            if self._queue or self._shipments or holds_device_tensors(arguments):
                self._queue.append(packed(self._metric, arguments))
                if len(self._queue) >= MOST_STEPS or sum(parcel.size for parcel in self._queue) >= MOST_BYTES:
                    self._ship()
            else:
                self._arrived.append(arguments)
            self._steps.append(step)
            self._count(waits=False)
        return self

    def _ship(self) -> None:
        self._shipments.append(Shipment(self._queue))
        self._queue = []

    def _count(self, waits: bool) -> None:
        """Count the batches that have reached the host; or all that have set off, if it `waits`."""
        while self._shipments and (waits or self._shipments[0].has_arrived()):
            self._arrived.extend(self._shipments[0].opened())
            self._shipments.popleft()
        refused: dict[int, DataError] = {}
        while self._arrived:
            step = self._steps.popleft()
            try:
                self._metric.update(**self._arrived.popleft())
            except DataError as error:
                refused[step] = error
        if refused:
            first, *others = refused
            listed = ", ".join(map(str, others[:_MOST_STEPS_NAMED])) + ", ..." * (len(others) > _MOST_STEPS_NAMED)
            also = f" (other steps that were refused: {listed})" if others else ""
            refused[first].args = (f"step {first}: {refused[first]}{also}",)
            raise refused[first]

    @property
    def metric(self) -> M:
        """The metric, with every batch so far counted. Reading this waits for the device."""
        with self._lock:
            if self._queue:
                self._ship()
            self._count(waits=True)
        return self._metric

    @untraced
    def step(self, y_true: Any = None, y_pred: Any = None, **arguments: Any) -> Any:
        """Like `Metric.step`. It returns a value, so it has to wait."""
        with self._lock:
            self._new_step()
            return self.metric.step(y_true, y_pred, **arguments)

    def merge(self, other: "M | Deferred[M]") -> Self:
        """Add another metric's rows, in place."""
        self.metric.merge(other.metric if isinstance(other, Deferred) else other)
        return self

    def reset(self) -> Self:
        """Forget every row, those that wait included."""
        with self._lock:
            self._metric.reset()
            self._forget()
        return self

    def load_state_dict(self, state_dict: Mapping[str, bytes]) -> Self:
        """Replace the rows, those that wait included, with saved ones."""
        with self._lock:
            self._metric.load_state_dict(state_dict)
            self._forget()
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in dir(self._metric):
            raise AttributeError(f"neither Deferred nor its metric has an attribute {name!r}")
        if not callable(method := getattr(type(self._metric), name, None)):
            return getattr(self.metric, name)
        # A method may be kept and called later, so it is the call that counts what waits.
        return functools.wraps(method)(lambda *args, **kwargs: getattr(self.metric, name)(*args, **kwargs))

    def __getitem__(self, key: Any) -> Any:
        return self.metric[key]  # type: ignore[index]

    def __iter__(self) -> Any:
        return iter(self.metric)  # type: ignore[call-overload]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.metric,)

    def __repr__(self) -> str:
        return f"Deferred({type(self._metric).__name__})"
