"""What groups and windows have in common: one formula, over a slot for each key."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, TypeVar

import numpy as np

from ..batch import Categorical
from ..kernel import THREADS, IntArray, in_parallel
from ..metric import Metric, Question, Request, V
from ..results import NULL_GROUP, KeyField, Results
from ..settings import required
from ..states.composite import AnyState
from ..states.keyed import Keyed, KeyedSummary, Part
from ..states.state import ONLY_SLOT
from .collection import Composite

T = TypeVar("T")


class KeyedMetric(Composite[dict[Any, V]]):
    """Results are dicts by key. Only the settings of `metric` are used, never its rows."""

    metric: Metric[V] = required(kw_only=False)
    key_field: ClassVar[KeyField]
    """The field of a record that holds the key."""
    _argument: ClassVar[str]

    def _check(self) -> None:
        super()._check()
        [self.metric] = self._adopt([self.metric])
        if getattr(self.metric._reader.needs, self._argument):
            raise ValueError(f"{type(self).__name__} cannot hold another: there is one {self._argument}= argument")

    def _members(self) -> Iterable[Metric]:
        return [self.metric]

    @property
    def _keyed(self) -> Keyed[Any]:
        state = self._rows.state
        assert isinstance(state, Keyed)
        return state

    def __getitem__(self, key: Any) -> Metric[V]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Any]:
        with self._rows.lock:
            return iter(self._keyed.keys())

    def items(self) -> Iterator[tuple[Any, Metric[V]]]:
        """Each key, in order, with a snapshot of its metric."""
        return self._snapshots(self._keyed.parts(ONLY_SLOT))

    def _snapshots(self, parts: Iterable[Part]) -> Iterator[tuple[Any, Metric[V]]]:
        for part in parts:
            for key, slot in zip(part.keys.tolist(), part.slots[:, None], strict=True):
                yield key, self._snapshot(part.state, slot)

    def _snapshot(self, state: AnyState, slot: IntArray) -> Metric[V]:
        with self._rows.lock:
            return self.metric._over(state.take(slot), self._rows.schema, is_view=True)

    def total(self) -> Metric[V]:
        """A new inner metric, with the rows of every key."""
        with self._rows.lock:
            return self.metric._over(self._keyed.totals(), self._rows.schema, self.omitted)

    def _overall(self) -> Metric:
        return self.total()._overall()

    @property
    def _title(self) -> str:
        return self.metric._title

    def _objects(self, summary: KeyedSummary, question: Question) -> list[list[Any]]:
        @np.errstate(all="ignore")
        def read(part: Part) -> list[list[Any]]:
            return self.metric._objects(part.state.summary(part.slots), question)

        answers: list[list[Any]] = [[{} for _ in summary.slots] for _ in range(question.answers)]
        for part, found in _each_part(read, summary):
            keys, edges = part.keys.tolist(), [0, *(np.flatnonzero(np.diff(part.owners)) + 1).tolist(), len(part.slots)]
            for dicts, values in zip(answers, found, strict=True):
                for start, stop in itertools.pairwise(edges):
                    dicts[part.owners[start]].update(zip(keys[start:stop], values[start:stop], strict=True))
        return answers

    def _tabulate(self, summary: KeyedSummary, name: str, request: Request) -> Iterator[Results]:
        def read(part: Part) -> list[Results]:
            if (wanted := request.keys.get(self.key_field)) is not None:
                part = part.only(part.keys.trimmed().map(wanted.__contains__, bool))
            if not len(part.slots):
                return []
            keys = part.keys.trimmed()
            if keys.names[-1] is None:  # the null key sorts last
                keys = Categorical(keys.codes, [*keys.names[:-1], NULL_GROUP])
            found = list(self.metric._tabulate(part.state.summary(part.slots), name, request))
            for results in found:
                setattr(results, self.key_field, keys[results.slots])
                results.slots = part.owners[results.slots]
            return found

        for _, found in _each_part(read, summary):
            yield from found


def _each_part(read: Callable[[Part], T], summary: KeyedSummary) -> Iterator[tuple[Part, T]]:
    """In order, with one part for each thread under way at a time."""
    parts = summary.parts()
    while some := list(itertools.islice(parts, THREADS)):
        yield from zip(some, in_parallel(read, some), strict=True)
