"""Like states by key, for groups and windows."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from ..batch.keys import KeyedRows
from .state import Several, State


class Shelf(Mapping[Any, State]):
    """A state like `template` for each key, in order of arrival. Those that it hands out are only for reading."""

    def __init__(self, template: State, states: dict[Any, Any] | None = None) -> None:
        self.template, self._entries = template, {} if states is None else states

    def __getitem__(self, key: Any) -> State:
        return self._entries[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def count_with(self, keys: Any) -> int:
        """How many keys there would be with these too."""
        return len(self._entries) + len(keys) - sum(map(self._entries.__contains__, keys))

    @property
    def count(self) -> int:
        return sum(state.count for state in self._entries.values())

    def stage(self, rows: KeyedRows) -> Any:
        states = [self._entries.get(key) or self.template.empty() for key in rows.keys.names]
        staged = self.template.stage_each(rows, states) if len(states) > 1 else [states[0].stage(rows.batch)]
        return rows.keys.names, states, staged

    def commit(self, staged: Any) -> None:
        for key, state, part in zip(*staged, strict=True):
            self._entries.setdefault(key, state).commit(part)

    def merge(self, other: Self) -> None:
        for key, state in other._entries.items():
            if key in self._entries:
                self._entries[key].merge(state)
            else:
                self._entries[key] = state.copy()

    def total(self) -> State:
        return self.template.merged(self._entries.values())

    def dump(self) -> Any:
        """The states without their keys, as a tree for `storage.encode`."""
        return [state.dump() for state in self._entries.values()]

    def restore(self, keys: list[Any], saved: Any) -> None:
        for key, tree in zip(keys, saved, strict=True):
            state = self._entries[key] = self.template.empty()
            state.restore(tree)


class SeveralShelf(Shelf):
    """A shelf for each part. They all have the same keys, in the same order."""

    template: Several

    def __init__(self, template: Several, parts: list[Shelf]) -> None:
        super().__init__(template, parts[0]._entries)
        self.parts = parts

    def __getitem__(self, key: Any) -> State:
        return Several.holding([part[key] for part in self.parts])

    @property
    def count(self) -> int:
        return max(part.count for part in self.parts)

    def stage(self, rows: KeyedRows) -> Any:
        return [part.stage(rows) for part in self.parts]

    def commit(self, staged: Any) -> None:
        for part, own in zip(self.parts, staged, strict=True):
            part.commit(own)

    def merge(self, other: Self) -> None:
        for part, theirs in zip(self.parts, other.parts, strict=True):
            part.merge(theirs)

    def total(self) -> State:
        return Several.holding([part.total() for part in self.parts])

    def dump(self) -> Any:
        return [part.dump() for part in self.parts]

    def restore(self, keys: list[Any], saved: Any) -> None:
        for part, tree in zip(self.parts, saved, strict=True):
            part.restore(keys, tree)
