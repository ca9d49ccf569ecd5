"""What groups and windows have in common: one state a key, under one formula."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

from ..batch import Batch, Categorical
from ..batch.keys import KeyedRows, as_key
from ..errors import DataError
from ..metric import Metric, Record, Request
from ..settings import required
from ..states.pools import shelf_for
from ..states.state import State
from .collection import Composite, unzipped


class Keyed(State):
    """A state for each key that has rows. The first setting is the state to imitate."""

    column: ClassVar[str]

    def __init__(self, template: State, *settings: Any) -> None:
        self.template = template.empty() if template.count else template
        self.settings = self.template, *settings
        self.children = shelf_for(self.template)

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.children.count

    @abstractmethod
    def keys(self, batch: Batch) -> Categorical: ...

    def stage(self, batch: Batch) -> Any:
        try:
            return self.children.stage(KeyedRows(batch, self.keys(batch), self.column))
        except DataError:
            # The same fault, met in the whole batch, is reported with the caller's row numbers.
            batch.learned.clear()
            self.template.stage(batch)
            raise

    def commit(self, staged: Any) -> None:
        self.children.commit(staged)

    def merge(self, other: Self) -> None:
        self.children.merge(other.children)

    def dump(self) -> dict[str, Any]:
        return {"keys": list(self.children), "states": self.children.dump()}

    def restore(self, saved: dict[str, Any]) -> None:
        keys = list(map(as_key, saved["keys"]))
        if len(set(keys)) < len(keys):
            raise ValueError("a key is repeated")
        self.children.restore(keys, saved["states"])


class KeyedMetric(Composite):
    """Results are dicts by key. Only the settings of `metric` are used, never its rows."""

    metric: Metric = required(kw_only=False)
    _column: ClassVar[str]
    _field: ClassVar[str]

    def _check(self) -> None:
        super()._check()
        [self.metric] = self._adopt([self.metric])
        if self._column in self.metric._reading.needs:
            raise ValueError(f"{type(self).__name__} cannot hold another: there is one {self._column}= argument")

    def _members(self) -> Iterable[Metric]:
        return [self.metric]

    def _needs(self) -> frozenset[str]:
        return super()._needs() | {self._column}

    def _items(self, state: Any) -> Iterable[tuple[Any, State]]:
        """Each key, in order, with its state."""
        raise NotImplementedError

    def items(self) -> Iterator[tuple[Any, Metric]]:
        """Each key, in order, with a copy of its metric."""
        return ((key, self._inner(state.copy())) for key, state in self._items(self._state))

    def total(self) -> Metric:
        """The inner metric over the rows of every key."""
        state = self._state
        assert isinstance(state, Keyed)
        return self._inner(state.children.total(), self._omitted)

    def _inner(self, state: State, omitted: int = 0) -> Metric:
        return self.metric._over(state, self._facts, omitted)

    def _compute(self, state: Keyed) -> dict[Any, Any]:
        return {key: self.metric._value_of(child.summary()) for key, child in self._items(state)}

    def _bounds(self, state: Keyed) -> tuple[Any, Any]:
        return unzipped({key: self.metric._bounds_of(child.summary()) for key, child in self._items(state)})

    def _interval(self, state: Keyed, confidence: float) -> tuple[Any, Any]:
        items = self._items(state)
        return unzipped({key: self.metric._interval_of(child.summary(), confidence) for key, child in items})

    def _records(self, state: Keyed, name: str, request: Request) -> Iterator[Record]:
        for key, child in () if name in request.left_out else self._items(state):
            for record in self.metric._records(child.summary(), name, request):
                record[self._field] = key
                yield record

    @property
    def _title(self) -> str:
        return self.metric._title


def overall(metric: Metric) -> Metric:
    """The metric with its groups and windows merged."""
    return overall(metric.total()) if isinstance(metric, KeyedMetric) else metric
