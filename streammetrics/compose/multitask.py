"""Metrics for a model with several heads."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from ..batch import Batch, Needs, Schema
from ..batch.reader import ARGUMENTS
from ..batch.reducing import are_ready
from ..batch.transfer import Arguments, holds_device_tensors
from ..errors import DataError
from ..metric import Metric
from ..states.composite import AnyState
from ..states.heads import HeadBatches, HeadStates, InHead
from ..states.state import ONLY_SLOT
from .collection import MetricCollection

_ONLY_WHERE_NEEDED = ("group", "time", "values")


class MultiTask(MetricCollection):
    """A metric for each head of a model, by name. Each head has its own shapes, `ignore_index` and `nan_policy`.

    `y_true` and `y_pred` are dicts by head. A head whose truth is None has no rows in that batch. Any other argument,
    such as `mask`, is a dict for some of the heads, or one value for them all. A batch counts in all heads or in none.

    Groups and windows go inside: `MultiTask({"cls": Grouped(Accuracy())})`. `count` is that of the fullest head.

    >>> from streammetrics import Accuracy, MeanAbsoluteError
    >>> heads = MultiTask({"cls": Accuracy(), "reg": MeanAbsoluteError()})
    >>> heads.update({"cls": [0, 1], "reg": [2.0, 3.0, 4.0]}, {"cls": [0, 0], "reg": [2.0, 3.0, 7.0]}).compute()
    {'cls': 0.5, 'reg': 1.0}
    """

    _reads_one_batch: ClassVar[bool] = False

    def _check(self) -> None:
        if not isinstance(self.metrics, Mapping):
            raise TypeError("MultiTask takes a dict with a metric for each head, such as {'cls': Accuracy()}")
        super()._check()

    def _adopt(self, members: Iterable[Any]) -> list[Metric]:
        """Its own rules for dropping rows go to the heads that have none."""
        heads = []
        for member in self._checked_members(members):
            unsaid = (name for name in ("ignore_index", "nan_policy") if getattr(member, name) == getattr(Metric, name))
            heads.append(self._view_of(member, {name: getattr(self, name) for name in unsaid}))
        return heads

    def _needs(self) -> Needs:
        needs = [head._reader.needs for head in self._members()]
        return Needs(group=any(own.group for own in needs), time=any(own.time for own in needs))

    def _schema_of_settings(self) -> Schema:
        return {}

    def _new_state(self) -> AnyState:
        return HeadStates({name: self._named[name]._template for name in sorted(self._named)})

    def _member(self, name: str, is_shared: bool) -> Metric:
        states, head = self._rows.state, self._named[name]
        assert isinstance(states, HeadStates)
        own = states[name] if is_shared else states[name].take(ONLY_SLOT)
        return head._over(own, head._given_schema | states.schemas[name], states.omitted[name], is_view=True)

    def _of_totals(self, totals: dict[str, Metric]) -> Metric:
        states = HeadStates.holding({name: total._rows.state for name, total in totals.items()})
        states.schemas = {name: total._rows.schema for name, total in totals.items()}
        states.omitted = {name: total.omitted for name, total in totals.items()}
        whole = MultiTask({name: total.empty() for name, total in totals.items()})
        return whole._over(states, {}, self.omitted, is_view=True)

    def _read(self, *positional: Any, **named: Any) -> Batch:
        arguments = {name: value for name, value in zip(ARGUMENTS, positional, strict=False) if value is not None}
        arguments |= named
        by_head, batches = self._by_head(arguments), {}
        if not all(are_ready(own.values()) for _, own in by_head) and holds_device_tensors(arguments):
            by_head = self._by_head(self._on_host(arguments))
        for name, own in by_head:
            with InHead(name):
                batches[name] = self._member(name, is_shared=True)._read(**own)
        return HeadBatches(batches)

    def _reduced(self, arguments: Arguments) -> Arguments:
        """Each as a dict by head, so that one transfer serves all the heads and carries nothing that none reads."""
        reduced: Arguments = {"y_true": dict.fromkeys(self._named)}
        for name, own in self._by_head(arguments):
            with InHead(name):
                for argument, value in self._named[name]._reduced(own).items():
                    reduced.setdefault(argument, {})[name] = value
        return reduced

    def _by_head(self, arguments: Arguments) -> Iterable[tuple[str, Arguments]]:
        """The arguments of each head that has a truth in this batch."""
        given = self._unpacked({argument: value for argument, value in arguments.items() if value is not None})
        truths = given.get("y_true")
        if not isinstance(truths, Mapping) or not all(name in truths for name in self._named):
            found = f"has {list(truths)!r:.200}" if isinstance(truths, Mapping) else "is no dict"
            raise DataError(f"y_true {found}, but needs each of {self.keys()}; give None for a head with no labels")
        by_head: dict[str, Arguments] = {name: {} for name in self._named if truths[name] is not None}
        for argument, value in given.items():
            for name, own in self._dealt(argument, value).items():
                if name in by_head:
                    by_head[name][argument] = own
        return by_head.items()

    def _unpacked(self, given: Arguments) -> Arguments:
        """With a batch that came as one object taken apart."""
        whole = given.get("y_true")
        if "y_pred" in given or "y_score" in given:
            return given
        if isinstance(whole, tuple) and len(whole) == 2:
            return given | {"y_true": whole[0], "y_pred": whole[1]}
        if isinstance(whole, Mapping) and "y_true" in whole and "y_true" not in self._named:
            columns = {name: whole[name] for name in ARGUMENTS if whole.get(name) is not None}
            return columns | given | {"y_true": whole["y_true"]}
        return given

    def _dealt(self, argument: str, value: Any) -> Mapping[str, Any]:
        """One argument, for each head that gets it."""
        is_output = argument.startswith("y_")  # whose dicts may hold more, such as a model's features
        if isinstance(value, Mapping):
            if not is_output and (strays := [name for name in value if name not in self._named]):
                raise DataError(f"{argument} has {strays[0]!r:.80}, which is none of the heads {self.keys()}")
            return value
        if is_output:
            raise DataError(f"{argument} must be a dict by head, with the keys {self.keys()}")
        takers = [
            name
            for name, head in self._named.items()
            if argument not in _ONLY_WHERE_NEEDED or getattr(head._reader.needs, argument)
        ]
        return dict.fromkeys(takers or self._named, value)  # if none takes it, the first will say so
