"""Groups and windows: an inner state, with a slot for each key that has rows."""

import itertools
from abc import abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..batch import Batch, Categorical, Schema, Segments
from ..batch.index import ABSENT, FIRST, OWNER, Index
from ..batch.integers import sorting
from ..batch.keys import BatchKeys, group_keys, too_many_groups
from ..errors import DataError, MergeError
from ..kernel import Array, IntArray
from ..storage import checked, require
from .composite import AnyState
from .key_names import KeyNames
from .state import SettingsT, SlotMap, State

# Formulas read this much at a time, so that their temporary arrays stay small.
_ROWS_A_PART, _SLOTS_A_PART = 1 << 19, 1 << 14


class Part(NamedTuple):
    """Some keys, in order. Key `i` belongs to the summary's slot `owners[i]`, and is `slots[i]` of `state`."""

    owners: IntArray
    keys: Categorical
    state: AnyState
    slots: IntArray

    def only(self, kept: Array) -> "Part":
        return Part(self.owners[kept], self.keys[kept], self.state, self.slots[kept])


@dataclass
class KeyedSummary:
    state: "Keyed[Any]"
    slots: IntArray

    @cached_property
    def count(self) -> Any:
        return self.state.counts(self.slots)

    def slot(self, place: int) -> "KeyedSummary":
        return KeyedSummary(self.state, self.slots[place : place + 1])

    def parts(self) -> Iterator[Part]:
        return self.state.parts(self.slots)


@dataclass(slots=True)
class _Staged:
    keys: IntArray | list[Any]
    inner: Any
    outer_segments: IntArray | None = None
    key_places: IntArray | None = None
    """Where keys nest, each of the inner state's segments has an outer segment and a place among the keys."""


class Keyed(State[SettingsT, _Staged]):
    """The index maps one of our slots and a key to a slot of the inner state, so keyed states nest in any order."""

    def __init__(self, settings: SettingsT, template: AnyState) -> None:
        super().__init__(settings)
        self.inner = template.empty()
        self.index, self.names = Index(), KeyNames()
        self._distinct, self._distinct_upto = Index(), 0

    @property
    def key(self) -> Hashable:
        return type(self), self.settings, self.inner.key

    def empty(self, slots: int = 0) -> Self:
        state = type(self)(self.settings, self.inner)
        state.grow(slots)
        return state

    @property
    @abstractmethod
    def limit(self) -> int:
        """The most distinct keys that there may be."""

    @abstractmethod
    def _refusal(self, count: int) -> str: ...

    @abstractmethod
    def _keys(self, batch: Batch) -> BatchKeys: ...

    def tidy(self) -> None:
        """Let go of what is no longer kept. It changes no result."""

    def entries(self, slots: IntArray) -> SlotMap:
        """From the inner slots that these own, to their owner's place among them."""
        self.tidy()
        return SlotMap(slots, np.arange(len(slots))).of_entries(self.index, self.size)

    def counts(self, slots: IntArray) -> IntArray:
        inner, owners = self.entries(slots)
        return np.bincount(owners, self.inner.counts(inner), len(slots)).astype(np.int64)

    def _distinct_ids(self) -> Index:
        """Every key, whatever its owners. It is brought up to date only when the limit is near."""
        self._distinct.number(None, self.index.table[self._distinct_upto : self.index.size, FIRST].copy())
        self._distinct_upto = self.index.size
        return self._distinct

    def _check_room(self, ids: IntArray, error: type[ValueError]) -> None:
        """Refuse distinct keys, if the new ones among them would pass the limit."""
        known = self._distinct_ids()
        if (new := int((known.find(None, ids) == ABSENT).sum())) and known.size + new > self.limit:
            raise error(self._refusal(known.size + new))

    def stage(self, batch: Batch, segments: Segments | None) -> _Staged:
        own, keys = self._keys(batch)
        if self.index.size + len(keys) > self.limit:
            self._check_room(self.names.ids(keys, add=False), DataError)
        if segments is None:
            return _Staged(keys, self.inner.stage(batch, own))
        joint, outer_segments, key_places = own.within(segments)
        return _Staged(keys, self.inner.stage(batch, joint), outer_segments, key_places)

    def commit(self, staged: _Staged, slots: IntArray | None) -> None:
        ids = self.names.ids(staged.keys, add=True)
        if slots is None:
            inner_slots = self._inner_slots(None, ids)
        else:
            inner_slots = self._inner_slots(slots[staged.outer_segments], ids[staged.key_places])
        self.inner.commit(staged.inner, inner_slots)

    def _inner_slots(self, owners: IntArray | None, ids: IntArray) -> IntArray:
        slots = self.index.number(owners, ids)
        if self.index.size > self.inner.size:
            self.inner.grow(self.index.size)
        return slots

    def check_merge(self, other: Self) -> None:
        if self.index.size + other.index.size > self.limit:
            self._check_room(self.names.translated(other.names, other._distinct_ids().column(FIRST), False), MergeError)
        self.inner.check_merge(other.inner)

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        sources, owners = slot_map.of_entries(other.index, other.size)
        self._take_in(other, sources, owners)

    def _take_in(self, other: Self, sources: IntArray, owners: IntArray) -> None:
        """Add some of the other's inner slots, each under its own key and the owner given."""
        ids = self.names.translated(other.names, other.index.table[sources, FIRST], add=True)
        targets = self._inner_slots(owners, ids)
        self.inner.merge(other.inner, SlotMap(sources, targets))

    def _keep(self, is_kept: Array) -> None:
        """Drop the other inner slots."""
        kept, sources = self.empty(self.size), np.flatnonzero(is_kept)
        kept._take_in(self, sources, self.index.table[sources, OWNER])
        self.inner, self.index, self.names = kept.inner, kept.index, kept.names
        self._distinct, self._distinct_upto = Index(), 0

    def totals(self) -> AnyState:
        """The inner state with each of our slots' keys merged, in a slot of the same number."""
        entries, totals = self.entries(np.arange(self.size)), self.inner.empty(self.size)
        totals.merge(self.inner, entries)
        return totals

    def around(self, inner: AnyState) -> Self:
        """The same keys over another inner state with the same slots. It shares them, so it is only for reading."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), inner=inner)
        return twin

    def summary(self, slots: IntArray) -> KeyedSummary:
        return KeyedSummary(self, slots)

    @abstractmethod
    def keys(self) -> list[Any]:
        """The keys of a state of one slot, in order."""

    @abstractmethod
    def parts(self, slots: IntArray) -> Iterator[Part]:
        """The keys of these slots, by owner and then in order."""

    def dump(self) -> dict[str, Any]:
        self.tidy()
        index = {"owners": self.index.column(OWNER), "ids": self.index.column(FIRST)}
        return index | {"keys": self.names.dump(), "inner": self.inner.dump()}

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        owners = checked(saved["owners"], np.int64, None)
        ids = checked(saved["ids"], np.int64, len(owners))
        require(((owners >= 0) & (owners < self.size)).all(), "a key has no owner")
        self.names.restore(saved["keys"], ids)
        slots = self._inner_slots(owners, ids)
        require(self.index.size == len(ids), "a key is repeated")
        self.inner.restore(saved["inner"], schema)
        require(self.inner.counts(slots).all(), "a key has no rows")


def part_spans(rows: IntArray) -> Iterator[slice]:
    """Cut slots, each with this many rows, into parts that are read together."""
    part = (rows.cumsum() - rows) // _ROWS_A_PART + np.arange(len(rows)) // _SLOTS_A_PART
    edges = [0, *(np.flatnonzero(np.diff(part)) + 1).tolist(), len(rows)]
    return (slice(start, stop) for start, stop in itertools.pairwise(edges) if start < stop)


class Groups(Keyed[int]):
    """Its setting is the limit."""

    @property
    def limit(self) -> int:
        return self.settings

    def _refusal(self, count: int) -> str:
        return too_many_groups(count, self.limit)

    def _keys(self, batch: Batch) -> BatchKeys:
        return group_keys(batch, self.limit)

    def keys(self) -> list[Any]:
        return list(self.names.keys(self.index.column(FIRST)).names)

    def slot_of(self, key: Any) -> IntArray:
        """The inner slot of a key of our first slot."""
        slots = self.index.find(None, self.names.ids([key], add=False))
        if slots[0] == ABSENT:
            raise KeyError(key)
        return slots

    def parts(self, slots: IntArray) -> Iterator[Part]:
        inner, owners = self.entries(slots)
        keys = self.names.keys(self.index.table[inner, FIRST])
        order = sorting(keys.codes, len(keys.names))[0]
        order = order[sorting(owners[order], len(slots))[0]]
        inner, owners, keys = inner[order], owners[order], keys[order]
        for span in part_spans(self.inner.counts(inner)):
            yield Part(owners[span], keys[span], self.inner, inner[span])
