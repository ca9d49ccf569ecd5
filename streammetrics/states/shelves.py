"""Like states by key. Moments share one table, so that a key costs them next to no Python."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from ..batch.keys import KeyedRows
from ..kernel import Array, in_parallel, spans
from . import moment_tables
from .moments import PIECE_ROWS, Moments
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
        return rows.keys.names, states, [state.stage(part) for state, part in zip(states, rows.parts, strict=True)]

    def commit(self, staged: Any) -> None:
        for key, state, part in zip(*staged, strict=True):
            self._entries.setdefault(key, state).commit(part)

    def put(self, key: Any, state: Any) -> None:
        """Take over a state, under a new key."""
        self._entries[key] = state

    def merge(self, other: Self) -> None:
        for key, state in other._entries.items():
            if key in self._entries:
                self._entries[key].merge(state)
            else:
                self._entries[key] = state.copy()

    def total(self) -> State:
        return self.template.merged(self._entries.values())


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

    def put(self, key: Any, state: Several) -> None:
        for part, own in zip(self.parts, state.parts, strict=True):
            part.put(key, own)

    def merge(self, other: Self) -> None:
        for part, theirs in zip(self.parts, other.parts, strict=True):
            part.merge(theirs)

    def total(self) -> State:
        return Several.holding([part.total() for part in self.parts])


class MomentShelf(Shelf):
    """Each key's entry is its place in `tables` and `counts`, which may have room to spare."""

    template: Moments
    tables, counts = np.zeros((0, 0, moment_tables.FIELDS)), np.zeros(0, np.int64)

    def _holding(self, count: Any, table: Array) -> Moments:
        state = self.template.empty()
        state.commit((count, table))
        return state

    def __getitem__(self, key: Any) -> State:
        place = self._entries[key]
        return self._holding(self.counts.item(place), self.tables[place])

    def side_by_side(self) -> Moments | None:
        """One state whose outputs are the keys, if each has a single output."""
        size = len(self._entries)
        return self._holding(self.counts[:size], self.tables[:size, 0]) if self.tables.shape[1] == 1 else None

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    def stage(self, rows: KeyedRows) -> Any:
        batch, codes, keys = rows.batch, rows.keys.codes, rows.keys.names

        def of(span: slice) -> tuple[Array, Array]:
            part = batch if span.stop - span.start == batch.size else batch.take(span)
            first, second = self.template.series(part)
            return moment_tables.by_code(
                codes[span], len(keys), first, second, part.sample_weight, self.template.subtract
            )

        def joined(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
            moment_tables.merge_at(*one, np.arange(len(keys)), *other)
            return one

        longest = max(PIECE_ROWS, 64 * len(keys))  # each piece has a table of every key
        pieces = spans(batch.size, longest) if batch.size > longest and batch.is_on_host else [slice(0, batch.size)]
        return keys, *functools.reduce(joined, in_parallel(of, pieces))

    def commit(self, staged: Any) -> None:
        keys, counts, tables = staged
        entries = self._entries
        if not entries:
            entries.update(zip(keys, itertools.count()))
            self.counts, self.tables = counts, tables
            return
        places = np.fromiter(map(entries.get, keys, itertools.repeat(-1)), np.int64, len(keys))
        if places.min() < 0:
            new = places < 0
            places[new] = np.arange(len(entries), len(entries) + new.sum())
            entries.update(zip(itertools.compress(keys, new.tolist()), places[new].tolist(), strict=True))
            if len(entries) > len(self.counts):
                self.counts, self.tables = (_padded(part, len(entries) * 3 // 2) for part in (self.counts, self.tables))
        moment_tables.merge_at(self.counts, self.tables, places, counts, tables)

    def put(self, key: Any, state: Moments) -> None:
        self.commit(([key], np.array([state.count]), state.table[None].copy()))

    def merge(self, other: Self) -> None:
        if size := len(other._entries):
            self.commit((other._entries, other.counts[:size].copy(), other.tables[:size].copy()))

    def total(self) -> State:
        counts, tables, size = np.zeros(1, np.int64), np.zeros((1, *self.tables.shape[1:])), len(self._entries)
        moment_tables.merge_at(counts, tables, np.zeros(size, np.int64), self.counts[:size], self.tables[:size])
        return self._holding(counts.item(), tables[0])


def _padded(values: Array, length: int) -> Array:
    longer = np.zeros((length, *values.shape[1:]), values.dtype)
    longer[: len(values)] = values
    return longer


def shelf_for(template: State) -> Shelf:
    """The quickest shelf that can hold such states."""
    if isinstance(template, Several):
        return SeveralShelf(template, [shelf_for(part) for part in template.parts])
    return MomentShelf(template) if isinstance(template, Moments) else Shelf(template)
