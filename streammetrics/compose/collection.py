"""Several metrics fed as one."""

import functools
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from ..batch import Needs, Schema
from ..batch.integers import sorting
from ..batch.schema import agree
from ..errors import NoIntervalError
from ..metric import Metric, Question, Request, V
from ..results import Results
from ..settings import required
from ..states.composite import AnyState, CompositeState, Summaries
from ..states.state import ONLY_SLOT


class Composite(Metric[V]):
    """A metric over other metrics. They all read one batch, so they share its rules for dropping rows."""

    _reads_one_batch: ClassVar[bool] = True

    def _members(self) -> Iterable[Metric]:
        raise NotImplementedError

    def _checked_members(self, members: Iterable[Any]) -> list[Metric]:
        members, own = list(members), type(self).__name__
        for member in members:
            if not isinstance(member, Metric):
                raise TypeError(f"{own} takes metrics, such as Accuracy(), not {member!r}")
            if isinstance(member, Composite) and not member._reads_one_batch:
                mend = f"put a {own} around each head instead" if self._reads_one_batch else "list all the heads in one"
                raise TypeError(f"{own} cannot hold a {type(member).__name__}, whose heads have their own rows; {mend}")
        return members

    @staticmethod
    def _view_of(member: Metric, rules: dict[str, Any]) -> Metric:
        copy = type(member)(**member.settings | rules)
        copy._rows.is_view = True
        return copy

    def _adopt(self, members: Iterable[Any]) -> list[Metric]:
        """Empty, unchangeable copies of the members, with one `ignore_index` and one `nan_policy`."""
        members = self._checked_members(members)
        for name in ("ignore_index", "nan_policy"):
            default, own = getattr(Metric, name), getattr(self, name)
            values = {getattr(member, name) for member in members}
            if own != default:
                values = values - {default} | {own}
            if len(values) > 1:
                raise ValueError(
                    f"{name} differs between metrics that read the same rows ({values}); "
                    f"set it once, on the {type(self).__name__}"
                )
            setattr(self, name, values.pop())
        rules = {"ignore_index": self.ignore_index, "nan_policy": self.nan_policy}
        return [self._view_of(member, rules) for member in members]

    def _leaves(self) -> Iterator[Metric]:
        for member in self._members():
            yield from member._leaves()

    def _needs(self) -> Needs:
        return functools.reduce(operator.or_, (member._reader.needs for member in self._members()))

    def _schema_of_settings(self) -> Schema:
        schema: Schema = {}
        for member in self._members():
            for name, value in member._given_schema.items():
                agree(schema, name, value, ValueError)
                schema[name] = value
        return schema


class MetricCollection(Composite[dict[str, Any]]):
    """Metrics by name, from a dict, or from a list under their class names in snake case.

    A batch is converted once, and members whose states have equal settings share one. The collection takes
    its members' settings, so they must have no rows yet. `collection[name]` is that member, for reading.

    >>> from streammetrics import MaxError, MeanAbsoluteError
    >>> MetricCollection([MeanAbsoluteError(), MaxError()]).update([3, 5], [1, 9]).compute()
    {'mean_absolute_error': 3.0, 'max_error': 4.0}
    """

    metrics: Mapping[str, Metric] | Iterable[Metric] = required(kw_only=False)

    def _check(self) -> None:
        super()._check()
        if isinstance(self.metrics, Metric):
            raise TypeError("MetricCollection takes a list or a dict of metrics")
        given = self.metrics.values() if isinstance(self.metrics, Mapping) else self.metrics
        if not given:
            raise ValueError(f"a {type(self).__name__} needs at least one metric")
        members = self._adopt(given)
        if filled := [member for member in given if member.count]:
            raise ValueError(f"{filled[0]!r} already has rows, which would be lost; pass its empty()")
        names = list(self.metrics) if isinstance(self.metrics, Mapping) else [member.name for member in members]
        if len(set(names)) < len(names) or not all(isinstance(name, str) for name in names):
            raise ValueError(f"each metric needs a name of its own, not {names}; pass a dict")
        self.metrics = self._named = dict(zip(names, members, strict=True))

    def _members(self) -> Iterable[Metric]:
        return self._named.values()

    def _new_state(self) -> AnyState:
        # In the order of the names, so that the order of the members matters to nothing that is saved.
        return CompositeState({name: self._named[name]._template for name in sorted(self._named)})

    def __getitem__(self, name: str) -> Metric:
        """A snapshot of one member. It refuses updates, which would not reach the collection."""
        with self._rows.lock:
            return self._member(name, is_shared=False)

    def _member(self, name: str, is_shared: bool) -> Metric:
        """A shared one must be read before the collection changes."""
        rows, state = self._rows, self._rows.state
        assert isinstance(state, CompositeState)
        own = state[name] if is_shared else state[name].take(ONLY_SLOT)
        return self._named[name]._over(own, rows.schema, rows.omitted, is_view=True)

    def keys(self) -> list[str]:
        """The members' names."""
        return list(self._named)

    def __iter__(self) -> Iterator[str]:
        return iter(self._named)

    @property
    def _title(self) -> str:
        return ""

    def _overall(self) -> Metric:
        if not (self._reader.needs.group or self._reader.needs.time):
            return self
        return self._of_totals({name: self._member(name, is_shared=True)._overall() for name in self._named})

    def _of_totals(self, totals: dict[str, Metric]) -> Metric:
        whole = MetricCollection({name: total.empty() for name, total in totals.items()})
        state = CompositeState.holding({name: total._rows.state for name, total in totals.items()})
        return whole._over(state, self._rows.schema, self.omitted, is_view=True)

    def _objects(self, summary: Summaries, question: Question) -> list[list[Any]]:
        by_member = []
        for name, member in self._named.items():
            try:
                by_member.append(member._objects(summary.parts[name], question))
            except NoIntervalError:
                by_member.append([[np.nan] * len(summary.count)] * question.answers)
        return [
            [dict(zip(self._named, values, strict=True)) for values in zip(*answer, strict=True)]
            for answer in zip(*by_member, strict=True)
        ]

    def _tabulate(self, summary: Summaries, name: str, request: Request) -> Iterator[Results]:
        parts = (
            part
            for key, member in self._named.items()
            for part in member._tabulate(summary.parts[key], member_title(name, key), request)
        )
        if len(summary.count) == 1:
            yield from parts
        elif found := list(parts):
            results = Results.joined(found)
            yield results[sorting(results.slots, len(summary.count))[0]]


def member_title(collection: str, member: str) -> str:
    """What records call a member of a collection."""
    return f"{collection}.{member}" if collection else member
