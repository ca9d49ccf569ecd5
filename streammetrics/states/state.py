"""What every state can do. A state is a table of slots: one for a plain metric, or one for each group or window."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from ..batch import Batch, Schema, Segments
from ..batch.index import Index
from ..kernel import Array, IntArray, kernel

SettingsT = TypeVar("SettingsT")
StagedT = TypeVar("StagedT")

ONLY_SLOT = np.zeros(1, np.int64)
"""The slots of a plain metric."""


class Summary(Protocol):
    """Some slots of a state, as formulas read them. It lives for one reading, so it may cache what they share."""

    @property
    def count(self) -> Any:
        """The rows in each slot."""

    def slot(self, place: int) -> Any:
        """One of the slots by itself, with no axis of slots."""


class SlotMap(NamedTuple):
    """In a merge, the other state's slot `sources[i]` is added to the slot `targets[i]`, in this order."""

    sources: IntArray
    targets: IntArray

    def of_entries(self, index: Index, slots: int) -> "SlotMap":
        """From each entry of an index that a source owns, to its owner's target."""
        order, edges = index.by_owner(slots)
        return SlotMap(*_owned(order, edges, self.sources, self.targets))


@kernel
def _owned(order: Array, edges: Array, sources: Array, targets: Array) -> tuple[Array, Array]:
    count = 0
    for source in sources:
        count += edges[source + 1] - edges[source]
    entries, owners, count = np.empty(count, np.int64), np.empty(count, np.int64), 0
    for i in range(len(sources)):
        for place in range(edges[sources[i]], edges[sources[i] + 1]):
            entries[count], owners[count], count = order[place], targets[i], count + 1
    return entries, owners


SLOT_TO_SLOT = SlotMap(ONLY_SLOT, ONLY_SLOT)


class State(ABC, Generic[SettingsT, StagedT]):
    """An accumulator. `stage` changes nothing and may refuse a batch; `commit` and `merge` never refuse.

    What a slot holds depends on its own rows alone, to the last digit.
    """

    def __init__(self, settings: SettingsT) -> None:
        self.settings = settings
        self.size = 0
        """The number of slots."""

    @property
    def key(self) -> Hashable:
        """Equal for two states exactly when the same rows leave them the same."""
        return type(self), self.settings

    def empty(self, slots: int = 0) -> Self:
        state = type(self)(self.settings)
        state.grow(slots)
        return state

    def take(self, slots: IntArray) -> Self:
        """A new state with a copy of these slots, in this order."""
        taken = self.empty(len(slots))
        taken.merge(self, SlotMap(slots, np.arange(len(slots))))
        return taken

    def grow(self, slots: int) -> None:
        """Add empty slots, until there are this many."""
        self.size = slots

    @abstractmethod
    def counts(self, slots: IntArray) -> IntArray:
        """The rows in each of these slots."""

    @abstractmethod
    def stage(self, batch: Batch, segments: Segments | None) -> StagedT:
        """Check a batch of one row or more, and return what `commit` needs. A plain metric has no segments."""

    @abstractmethod
    def commit(self, staged: StagedT, slots: IntArray | None) -> None:
        """Count segment `j` in `slots[j]`, or with None the whole batch in the only slot. `staged` is not changed."""

    def check_merge(self, other: Self) -> None:
        """Refuse a merge that would pass a limit."""

    @abstractmethod
    def merge(self, other: Self, slot_map: SlotMap) -> None:
        """Add slots of another state, whose settings and schema are known to agree."""

    @abstractmethod
    def summary(self, slots: IntArray) -> Summary: ...

    def room(self) -> int:
        """How many rows a plain metric may leave waiting, with no effect on the result."""
        return sys.maxsize

    @abstractmethod
    def dump(self) -> Any:
        """Every slot, as a tree for `storage.encode`."""

    @abstractmethod
    def restore(self, saved: Any, schema: Schema) -> None:
        """Fill empty slots from `dump`, raising `ValueError` for whatever a kernel or a formula could not rely on."""


def with_room(table: Array, slots: int) -> Array:
    """A table with a row for each of these slots. It grows by half at least, so that growing stays cheap."""
    if slots <= len(table):
        return table
    grown = np.zeros((max(slots, len(table) * 3 // 2), *table.shape[1:]), table.dtype)
    grown[: len(table)] = table
    return grown
