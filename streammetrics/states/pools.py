"""Shelves whose keys share one table, so that a batch costs next to no Python for each key in it."""

import functools
import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..batch.integers import ranked, sorting
from ..batch.keys import KeyedRows, factorised
from ..kernel import Array, Out, in_parallel, kernel, spans
from ..storage import checked
from . import moment_tables
from .cells import Cells, condensed
from .confusion import Confusion, codes_in
from .counts import Counts
from .moments import PIECE_ROWS, Moments
from .shelves import SeveralShelf, Shelf
from .state import Several, State

_MOST_PAIRS, _DENSE_CELLS = 1024, 1 << 17


def shelf_for(template: State) -> Shelf:
    """The quickest shelf that can hold such states."""
    if isinstance(template, Several):
        return SeveralShelf(template, [shelf_for(part) for part in template.parts])
    if isinstance(template, Moments):
        return MomentPool(template)
    return ConfusionPool(template) if isinstance(template, Confusion) else Shelf(template)


class Pool(Shelf):
    """Each key's entry is its place in `counts` and in arrays like it, which may have room to spare."""

    counts = np.zeros(0, np.int64)

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    def _places(self, keys: Collection[Any]) -> Array:
        """Where these distinct keys are, once the new ones have been added."""
        entries, size = self._entries, len(self._entries)
        if not size:
            entries.update(zip(keys, itertools.count()))
            places = np.arange(len(keys))
        else:
            places = np.fromiter(map(entries.get, keys, itertools.repeat(-1)), np.int64, len(keys))
            if added := np.count_nonzero(new := places < 0):
                places[new] = np.arange(size, size + added)
                entries.update(zip(itertools.compress(keys, new.tolist()), itertools.count(size)))
        if len(entries) > len(self.counts):
            self.counts = _padded(self.counts, max(len(entries), size * 3 // 2))
        return places


def _padded(values: Array, length: int) -> Array:
    if len(values) == length:
        return values
    longer = np.zeros((length, *values.shape[1:]), values.dtype)
    longer[: len(values)] = values
    return longer


class MomentPool(Pool):
    template: Moments
    tables = np.zeros((0, 0, moment_tables.FIELDS))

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
        places = self._places(keys)
        if not len(self.tables):
            self.counts, self.tables = counts, tables
        else:
            self.tables = _padded(self.tables, len(self.counts))
            moment_tables.merge_at(self.counts, self.tables, places, counts, tables)

    def dump(self) -> Any:
        return {"counts": self.counts[: len(self)], "moments": self.tables[: len(self)]}

    def restore(self, keys: list[Any], saved: Any) -> None:
        tables = checked(saved["moments"], np.float64, len(keys), None, moment_tables.FIELDS)
        self.commit((keys, checked(saved["counts"], np.int64, len(keys)), tables))

    def merge(self, other: Self) -> None:
        if size := len(other._entries):
            self.commit((other._entries, other.counts[:size].copy(), other.tables[:size].copy()))

    def total(self) -> State:
        counts, tables, size = np.zeros(1, np.int64), np.zeros((1, *self.tables.shape[1:])), len(self._entries)
        moment_tables.merge_at(counts, tables, np.zeros(size, np.int64), self.counts[:size], self.tables[:size])
        return self._holding(counts.item(), tables[0])


class ConfusionPool(Pool):
    """A cell is `(place << 32 | true, pred)`, where a label goes by its position in `labels`."""

    template: Confusion
    weighted = np.zeros(0, bool)
    negative = None
    columns = 0

    def __init__(self, template: Confusion) -> None:
        super().__init__(template)
        self.cells = Cells()
        self.labels: dict[Any, int] = {}

    def stage(self, rows: KeyedRows) -> Any:
        keys, weights = rows.keys, rows.batch.sample_weight
        true, pred, negative = self.template.pairs(rows.batch)
        true, pred = factorised(true), factorised(pred)
        bits = (len(true.names) - 1).bit_length()
        joint, counts = np.empty(len(keys), np.int64), np.zeros(len(keys.names), np.int64)
        _join(keys.codes, true.codes, bits, joint, counts)
        cells = bits, true.names, pred.names, condensed(joint, pred.codes, weights)
        return keys.names, counts, weights is not None, negative, cells, self.template.columns_of(rows.batch)

    def commit(self, staged: Any) -> None:
        keys, counts, weighted, negative, (bits, true_names, pred_names, parts), columns = staged
        self.columns = max(self.columns, columns)
        places = self._places(keys)
        self.weighted = _padded(self.weighted, len(self.counts))
        self.counts[places] += counts
        self.weighted[places] |= weighted
        self.negative = self.negative if negative is None else negative
        true, pred = codes_in(self.labels, true_names), codes_in(self.labels, pred_names)
        for joint, column, *sums in parts:
            self.cells.add(places[joint >> bits] << 32 | true[joint & (1 << bits) - 1], pred[column], *sums)
        vars(self).pop("_sorted", None)

    def merge(self, other: Self) -> None:
        size, cells = len(other._entries), (32, other.labels, other.labels, [other.cells.rows()])
        self.commit((other._entries, other.counts[:size], other.weighted[:size], other.negative, cells, other.columns))

    def dump(self) -> Any:
        counts, weighted = self.counts[: len(self)], self.weighted[: len(self)].astype(np.int64)
        labels = {"negative": self.negative, "labels": list(self.labels), "columns": self.columns}
        return {"counts": counts, "weighted": weighted, **labels, **self.cells.dump()}

    def restore(self, keys: list[Any], saved: Any) -> None:
        counts, weighted = (checked(saved[name], np.int64, len(keys)) for name in ("counts", "weighted"))
        cells = 32, saved["labels"], saved["labels"], [Cells.saved_rows(saved)]
        self.commit((keys, counts, weighted != 0, saved["negative"], cells, saved.get("columns", 0)))

    @functools.cached_property
    def _sorted(self) -> tuple[Array, Array, Array, list[str]]:
        """The pairs as a `Confusion` holds them and their sums, by place; where each place starts; any names."""
        order, edges = sorting(self.cells.pairs[:, 0] >> 32, len(self._entries))
        pairs, labels = self.cells.pairs.take(order, 0) & 2**32 - 1, list(self.labels)
        is_text = bool(labels) and isinstance(labels[0], str)
        pairs = pairs if is_text else np.array(labels, np.int64)[pairs]
        return pairs, self.cells.sums.take(order, 0), edges, labels if is_text else []

    def _holding(self, pairs: Array, sums: Array, count: int, weighted: bool) -> Confusion:
        state = self.template.empty()
        if names := self._sorted[3]:
            used, pairs = ranked(pairs)
            state.names = {names[code]: j for j, code in enumerate(used.tolist())}
        state.cells, state.count, state.weighted = Cells.showing(pairs, sums), count, weighted
        state.columns = self.columns
        if self.negative is not None and not pairs[:, 0].all():
            state.negative = self.negative
        return state

    def __getitem__(self, key: Any) -> State:
        place, (pairs, sums, edges, _) = self._entries[key], self._sorted
        own = slice(edges.item(place), edges.item(place + 1))
        return self._holding(pairs[own], sums[own], self.counts.item(place), self.weighted.item(place))

    def total(self) -> Confusion:
        return self._holding(*self._sorted[:2], self.count, bool(self.weighted.any())).copy()

    def side_by_side(self) -> Iterator[Counts] | None:
        """The counts of a few keys at a time, along a leading axis, unless there are too many classes for that."""
        if not 0 < len(self.labels) ** 2 <= _MOST_PAIRS:
            return None
        pairs, sums, edges, _ = self._sorted
        every = self._holding(pairs, sums, self.count, True).summary()
        used, columns = ranked(every.true * len(every.labels) + every.pred)
        true, pred = np.divmod(used, len(every.labels))

        def stacked(keys: slice) -> Counts:
            sizes, own = np.diff(edges[keys.start : keys.stop + 1]), slice(edges[keys.start], edges[keys.stop])
            weight = np.zeros((len(sizes), len(used)))
            weight[np.arange(len(sizes)).repeat(sizes), columns[own]] = every.weight[own]
            return replace(every, true=true, pred=pred, weight=weight, squared_weight=np.zeros(len(used)))

        return map(stacked, spans(len(self._entries), _DENSE_CELLS // len(used)))


@kernel
def _join(keys: Array, true: Array, bits: int, joint: Out, counts: Out) -> None:
    for i in range(len(keys)):
        joint[i] = keys[i] << bits | true[i]
        counts[np.uint64(keys[i])] += 1
