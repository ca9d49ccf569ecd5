"""Several metrics fed as one."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from ..batch import Facts, Label, agree
from ..errors import NoIntervalError
from ..metric import Metric, Record, Request
from ..settings import required
from ..states.shelves import SeveralShelf, Shelf
from ..states.state import Several, State, Summaries


class Composite(Metric):
    """A metric over other metrics. They all read one batch, so they share its rules for dropping rows."""

    _defined_when_empty: ClassVar[bool] = True

    def _members(self) -> Iterable[Metric]:
        raise NotImplementedError

    def _adopt(self, members: Iterable[Any]) -> list[Metric]:
        """Empty copies of the members, with one `ignore_index` and one `nan_policy`."""
        members = list(members)
        for member in members:
            if not isinstance(member, Metric):
                raise TypeError(f"{type(self).__name__} takes metrics, such as Accuracy(), not {member!r}")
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
        return [type(member)(**member.settings | rules) for member in members]

    def _leaves(self) -> Iterator[Metric]:
        for member in self._members():
            yield from member._leaves()

    def _needs(self) -> frozenset[str]:
        return frozenset().union(*(member._reading.needs for member in self._members()))

    def _class_axis(self) -> int | None:
        axes = {member._reading.class_axis for member in self._members()} - {None}
        if len(axes) > 1:
            raise ValueError(f"class_axis differs between metrics that read the same scores: {axes}")
        return axes.pop() if axes else None

    def _one_hot_labels(self) -> tuple[Label, ...] | None:
        orders = {member._one_hot_labels() for member in self._members()} - {None}
        if len(orders) > 1 and "one-hot" in self._needs():
            raise ValueError(f"labels differs between metrics that read the same one-hot truth: {orders}")
        return orders.pop() if orders else None

    def _given_facts(self) -> Facts:
        facts: Facts = {}
        for member in self._members():
            for name, value in member._facts.items():
                agree(facts, name, value, ValueError)
                facts[name] = value
        return facts


class MetricCollection(Composite):
    """Metrics by name, from a dict, or from a list under their class names in snake case.

    A batch is converted once, and members whose states have equal settings share one. The collection takes
    its members' settings, so they must have no rows yet. `collection[name]` is a copy of that member.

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
            raise ValueError("a MetricCollection needs at least one metric")
        members = self._adopt(given)
        if filled := [member for member in given if member.count]:
            raise ValueError(f"{filled[0]!r} already has rows, which would be lost; pass its empty()")
        names = list(self.metrics) if isinstance(self.metrics, Mapping) else [member.name for member in members]
        if len(set(names)) < len(names) or not all(isinstance(name, str) for name in names):
            raise ValueError(f"each metric needs a name of its own, not {names}; pass a dict")
        self.metrics = self._named = dict(zip(names, members, strict=True))
        # States go in the order of the names, so that the order of the members matters to no merge.
        self._states = {self._named[name]._live.key: self._named[name]._live for name in sorted(names)}
        self._places = {key: place for place, key in enumerate(self._states)}
        self._plan = [(name, member, self._places[member._live.key]) for name, member in self._named.items()]

    def _members(self) -> Iterable[Metric]:
        return self._named.values()

    def _new_state(self) -> State:
        return Several(*self._states.values())

    def __getitem__(self, name: str) -> Metric:
        member, state = self._named[name], self._state
        assert isinstance(state, Several)
        return member._over(state.parts[self._places[member._live.key]].copy(), self._facts, self._omitted)

    def keys(self) -> list[str]:
        """The members' names."""
        return list(self._named)

    def __iter__(self) -> Iterator[str]:
        return iter(self._named)

    def _compute(self, summary: Summaries) -> dict[str, Any]:
        return {name: member._value_of(summary.parts[place]) for name, member, place in self._plan}

    def _values_at_once(self, shelf: Shelf) -> list[Any] | None:
        assert isinstance(shelf, SeveralShelf)
        columns: list[Any] = [member._values_at_once(shelf.parts[place]) for _, member, place in self._plan]
        if None in columns:
            return None
        return [dict(zip(self._named, values, strict=True)) for values in zip(*columns, strict=True)]

    def _bounds(self, summary: Summaries) -> tuple[Any, Any]:
        return unzipped({name: member._bounds_of(summary.parts[place]) for name, member, place in self._plan})

    def _interval(self, summary: Summaries, confidence: float) -> tuple[Any, Any]:
        ends = {}
        for name, member, place in self._plan:
            try:
                ends[name] = member._interval_of(summary.parts[place], confidence)
            except NoIntervalError:
                ends[name] = np.nan, np.nan
        return unzipped(ends)

    def _records(self, summary: Summaries, name: str, request: Request) -> Iterator[Record]:
        for key, member, place in self._plan:
            yield from member._records(summary.parts[place], f"{name}.{key}" if name else key, request)

    @property
    def _title(self) -> str:
        return ""


def unzipped(pairs: dict[Any, tuple[Any, Any]]) -> tuple[dict[Any, Any], dict[Any, Any]]:
    return {key: pair[0] for key, pair in pairs.items()}, {key: pair[1] for key, pair in pairs.items()}
