"""Several states that all see the same rows."""

import functools
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ..batch import Batch, Schema, Segments
from ..kernel import IntArray
from ..storage import require
from .state import SlotMap, State, Summary

AnyState = State[Any, Any]


class Summaries(NamedTuple):
    count: Any
    parts: dict[str, Any]

    def slot(self, place: int) -> "Summaries":
        return Summaries(self.count.item(place), {name: part.slot(place) for name, part in self.parts.items()})


class CompositeState(State[Mapping[str, AnyState], list[Any]]):
    """States by name, of which equal ones are kept once. Each is staged before any is committed."""

    def __init__(self, templates: Mapping[str, AnyState], owners: Mapping[str, str] | None = None) -> None:
        super().__init__(templates)
        first: dict[Hashable, str] = {}
        self.owners = owners or {name: first.setdefault(state.key, name) for name, state in templates.items()}
        """For each name, the first that has an equal state."""
        self.parts = {name: templates[name].empty() for name, owner in self.owners.items() if name == owner}
        self._states = list(self.parts.values())

    @classmethod
    def holding(cls, states: Mapping[str, AnyState]) -> Self:
        """Over these very states, rather than empty ones like them, so only for reading."""
        composite = cls(states, {name: name for name in states})
        composite.parts, composite._states = dict(states), list(states.values())
        composite.size = composite._states[0].size
        return composite

    def __getitem__(self, name: str) -> AnyState:
        return self.parts[self.owners[name]]

    @property
    def key(self) -> Hashable:
        return CompositeState, *((name, state.key) for name, state in self.settings.items())

    def empty(self, slots: int = 0) -> Self:
        state = type(self)(self.settings, self.owners)
        state.grow(slots)
        return state

    def grow(self, slots: int) -> None:
        self.size = slots
        for state in self._states:
            state.grow(slots)

    def counts(self, slots: IntArray) -> IntArray:
        # Only windows that let rows go can make the parts differ.
        return functools.reduce(np.maximum, (state.counts(slots) for state in self._states))

    def stage(self, batch: Batch, segments: Segments | None) -> list[Any]:
        return [state.stage(batch, segments) for state in self._states]

    def commit(self, staged: list[Any], slots: IntArray | None) -> None:
        for place, state in enumerate(self._states):
            state.commit(staged[place], slots)

    def check_merge(self, other: Self) -> None:
        for name, state in self.parts.items():
            state.check_merge(other[name])

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        for name, state in self.parts.items():
            state.merge(other[name], slot_map)

    def summary(self, slots: IntArray) -> Summaries:
        own: dict[str, Summary] = {name: state.summary(slots) for name, state in self.parts.items()}
        counts = functools.reduce(np.maximum, (summary.count for summary in own.values()))
        return Summaries(counts, {name: own[owner] for name, owner in self.owners.items()})

    def room(self) -> int:
        return min(state.room() for state in self._states)

    def dump(self) -> dict[str, Any]:
        """As pairs, since a name is the user's, and could be one that the saved format reserves."""
        states = [[name, state.dump()] for name, state in self.parts.items()]
        return {"states": states, "owners": [[name, owner] for name, owner in self.owners.items() if name != owner]}

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        states, owners = dict(saved["states"]), dict(saved["owners"])
        for name, state in self.parts.items():
            state.restore(states[owners.get(name, name)], schema)
        first, *others = (state.counts(np.arange(self.size)) > 0 for state in self._states)
        require(all(np.array_equal(first, other) for other in others), "only some members of a collection have rows")
