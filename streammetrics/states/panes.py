"""Time cut into panes, numbered from the epoch. A window is a merge of the panes that it covers."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from ..batch import Batch, Categorical, Schema
from ..batch.index import ABSENT, FIRST, OWNER, Index
from ..batch.integers import ranked
from ..batch.keys import EPOCH, MICROSECOND, BatchKeys, panes
from ..kernel import IntArray
from ..messages import Message, Setting
from ..storage import checked, checked_counts, require
from .composite import AnyState
from .keyed import Keyed, Part, part_spans
from .runs import Runs
from .state import ONLY_SLOT, SlotMap, with_room

MOST_PANES = 1_000_000
_UNTIDY_SHARE = 8  # nested windows are let go once their slots have grown by this part, not at every batch


class WindowLayout(NamedTuple):
    """A window is `width` panes of `length`, and window `k` starts at pane `k * stride`."""

    length: Fraction
    """In microseconds, for a duration."""
    is_duration: bool
    unit: str | None
    width: int
    stride: int
    keep: int | None

    def start_of(self, window: int) -> Any:
        at = window * self.stride * self.length
        if self.is_duration:
            return EPOCH + int(at) * MICROSECOND
        return int(at) if at.denominator == 1 else float(at)

    def windows_over(self, pane: Any) -> tuple[Any, Any]:
        """The first and the last window that hold a pane."""
        return (pane - self.width) // self.stride + 1, pane // self.stride


class Windows(NamedTuple):
    """Window `numbers[i]` of the slot `slots[owners[i]]`, by owner and then oldest first."""

    slots: IntArray
    owners: IntArray
    numbers: IntArray


class Panes(Keyed[WindowLayout]):
    """A key is a pane's number."""

    dropped = np.zeros(0, np.int64)
    """For each slot, the rows that `keep` has let go."""
    _tidy_size = 0

    def grow(self, slots: int) -> None:
        self.size, self.dropped = slots, with_room(self.dropped, slots)

    @property
    def limit(self) -> int:
        return MOST_PANES

    def _refusal(self, count: int) -> str:
        found = f"the times fall in more than {MOST_PANES:,} windows; choose longer ones, or pass "
        return Message(found, Setting("keep"))

    def _keys(self, batch: Batch) -> BatchKeys:
        return panes(batch, self.settings.length, self.settings.is_duration, self.settings.unit)

    def commit(self, staged: Any, slots: IntArray | None) -> None:
        super().commit(staged, slots)
        self._tidy_if_due()

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        super().merge(other, slot_map)
        np.add.at(self.dropped, slot_map.targets, other.dropped[slot_map.sources])
        self._tidy_if_due()

    def _tidy_if_due(self) -> None:
        if self.size == 1 or self.index.size > self._tidy_size + self._tidy_size // _UNTIDY_SHARE:
            self.tidy()

    def tidy(self) -> None:
        # The cut-off only ever moves forward, and depends on no order, so any sharding drops the same rows.
        if not self.settings.keep or self.index.size == self._tidy_size:
            return
        self._tidy_size, every = self.index.size, np.arange(self.size)
        owners, firsts, lengths = self._window_ranges(every)
        oldest = np.full(self.size, np.iinfo(np.int64).max)
        np.minimum.at(oldest, owners[lengths > 0], firsts[lengths > 0] * self.settings.stride)
        owners = self.index.column(OWNER)
        is_kept = self.index.column(FIRST) >= oldest[owners]
        if len(old := np.flatnonzero(~is_kept)):
            np.add.at(self.dropped, owners[old], self.inner.counts(old))
            self._keep(is_kept)
            self._tidy_size = self.index.size

    def _window_ranges(self, slots: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        """For each pane, in order: its owner, and the first and the number of the kept windows that it opens."""
        inner, owners = self.entries(slots)
        numbers = self.index.table[inner, FIRST]
        order = np.lexsort((numbers, owners))
        owners, (firsts, lasts) = owners[order], self.settings.windows_over(numbers[order])
        follows = np.flatnonzero(owners[1:] == owners[:-1]) + 1
        firsts[follows] = np.maximum(firsts[follows], lasts[follows - 1] + 1)
        lengths = lasts - firsts + 1
        if self.settings.keep:
            newer = Runs.of_owners(owners, len(slots)).after(lengths.astype(np.float64))
            lengths = np.clip(min(self.settings.keep, 2**62) - newer.astype(np.int64), 0, lengths)
        return owners, lasts - lengths + 1, lengths

    def windows(self, slots: IntArray) -> Windows:
        """Those that have rows and are kept."""
        owners, firsts, lengths = self._window_ranges(slots)
        runs = Runs.of_lengths(lengths)
        return Windows(slots, runs.spread(owners), runs.spread(firsts) + runs.places)

    def rows_by_pane(self) -> dict[int, int]:
        """Of a state of one slot."""
        inner = self.entries(ONLY_SLOT).sources
        return dict(zip(self.index.table[inner, FIRST].tolist(), self.inner.counts(inner).tolist(), strict=True))

    def keys(self) -> list[Any]:
        return list(map(self.settings.start_of, self.windows(ONLY_SLOT).numbers.tolist()))

    def parts(self, slots: IntArray) -> Iterator[Part]:
        return self.parts_of(self.windows(slots))

    def parts_of(self, windows: Windows) -> Iterator[Part]:
        if not len(windows.numbers):
            return
        distinct, codes = ranked(windows.numbers)
        keys = Categorical(codes, list(map(self.settings.start_of, distinct.tolist())))
        if self.settings.width == 1:
            inner = self.index.find(windows.slots[windows.owners], windows.numbers)
            for span in part_spans(self.inner.counts(inner)):
                yield Part(windows.owners[span], keys[span], self.inner, inner[span])
            return
        blocks, rows = list(self._blocks(windows)), np.zeros(len(codes), np.int64)
        for state, (sources, targets) in blocks:
            np.add.at(rows, targets, state.counts(sources))
        for span in part_spans(rows):
            merged = self.inner.empty(span.stop - span.start)
            for state, (sources, targets) in blocks:
                own = slice(*targets.searchsorted([span.start, span.stop]))
                merged.merge(state, SlotMap(sources[own], targets[own] - span.start))
            yield Part(windows.owners[span], keys[span], merged, np.arange(merged.size))

    def _blocks(self, windows: Windows) -> Iterator[tuple[AnyState, SlotMap]]:
        """States, and maps from their slots to the windows that they add up to.

        Panes are merged in pairs, those in pairs, and so on, so a window takes at most two blocks of each size.
        """
        owners, starts = windows.slots[windows.owners], windows.numbers * self.settings.stride
        stops, state, index = starts + self.settings.width, self.inner, self.index
        wanted = self.entries(windows.slots).sources
        numbers = index.table[wanted, FIRST]
        wanted = wanted[(numbers >= starts.min()) & (numbers < stops.max())]
        while True:
            for ends, block in ((starts, starts), (stops, stops - 1)):
                odd = np.flatnonzero((ends & 1 == 1) & (starts < stops))
                found = index.find(owners[odd], block[odd])
                yield state, SlotMap(found[found != ABSENT], odd[found != ABSENT])
            starts, stops = starts + 1 >> 1, stops >> 1
            if (starts >= stops).all():
                return
            pairs = Index()
            targets = pairs.number(index.table[wanted, OWNER], index.table[wanted, FIRST] >> 1)
            larger = state.empty(pairs.size)
            larger.merge(state, SlotMap(wanted, targets))
            state, index, wanted = larger, pairs, np.arange(pairs.size)

    def dump(self) -> dict[str, Any]:
        return super().dump() | {"dropped": self.dropped[: self.size]}

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        super().restore(saved, schema)
        self.dropped = checked_counts(checked(saved["dropped"], np.int64, self.size))
        require(not self.names.names, "a pane has no number")
        for pane in (saved["ids"].min(initial=0), saved["ids"].max(initial=0)):
            for window in self.settings.windows_over(int(pane)):
                self.settings.start_of(window)  # which overflows if it is no time
