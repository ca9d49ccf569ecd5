"""Results as columns, made once for all slots. Records, tables, JSON, CSV, gates and the report all read them."""

import enum
import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, Literal

import numpy as np

from ..batch import Categorical
from ..kernel import Array, FloatArray, IntArray

Record = dict[str, Any]
KeyField = Literal["group", "window"]


class _Group(enum.Enum):
    NULL = enum.auto()


NULL_GROUP = _Group.NULL
"""The group of the rows that have no key. In a `group` column, None marks a result that is not of one group."""


@dataclass
class Results:
    """A row for each number. `low` and `high` are its bounds; the interval is there only if it was asked for."""

    slots: IntArray
    """The slot of the summary that each row came from."""
    window: Categorical
    group: Categorical
    metric: Categorical
    label: Categorical
    value: FloatArray
    low: FloatArray
    high: FloatArray
    count: IntArray
    interval_low: FloatArray | None = None
    interval_high: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, rows: slice | Array) -> "Results":
        size = len(self.slots[rows])

        def some(column: Any) -> Any:
            return constant(column.names[0], size) if _is_constant(column) else column[rows]

        return _by_column(some, [self])

    @classmethod
    def none(cls, with_intervals: bool) -> "Results":
        nothing, names = np.zeros(0), constant(None, 0)
        ends = [nothing if with_intervals else None] * 2
        return cls(names.codes, names, names, names, names, nothing, nothing, nothing, names.codes, *ends)

    @classmethod
    def joined(cls, parts: Sequence["Results"]) -> "Results":
        """One or more, one after another."""
        if len(parts) == 1:
            return parts[0]
        return _by_column(_joined, parts)

    def of_keys(self) -> "Results":
        """The rows that are of a group or a window."""
        has_key = [column.map(lambda name: name is not None, bool) for column in (self.window, self.group)]
        return self if (kept := has_key[0] | has_key[1]).all() else self[kept]

    def firsts(self) -> "Results":
        """Of one formula's results, each value without what accompanies it, such as its threshold."""
        first = self.metric.names[self.metric.codes[0]] if len(self) else None
        return self[self.metric.map(first.__eq__, bool)] if first else self

    def columns(self) -> dict[str, Any]:
        """By the names that a record has."""
        return {name: column for name, column in vars(self).items() if name != "slots" and column is not None}

    def records(self) -> list[Record]:
        columns = self._plain_columns()
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return list(map(dict, map(zip, itertools.repeat(list(columns)), rows)))

    @staticmethod
    def to_arrow(parts: Sequence["Results"]) -> Any:
        """One or more as a table with a chunk for each, which saves joining them."""
        import pyarrow as pa

        table = {}
        for name, first in parts[0].columns().items():
            chunks = [getattr(part, name) for part in parts]
            table[name] = pa.chunked_array(_arrow_chunks(pa, chunks) if isinstance(first, Categorical) else chunks)
        return pa.table(table)

    def scalars(self, prefix: str) -> dict[str, float]:
        """Each value under its metric's name, followed by `/window/group/label` for the parts that it has."""
        names = self.metric.map(lambda name: prefix + name, object)
        for column in (self.window, self.group, self.label):
            names = names + column.map(lambda name: "" if name is None else "/" + _path(name), object)
        return dict(zip(names.tolist(), self.value.tolist(), strict=True))

    def _plain_columns(self) -> dict[str, Any]:
        return self.columns() | {"group": Categorical(self.group.codes, _plain_names(self.group.names))}


def constant(name: Any, rows: int) -> Categorical:
    """A column that takes no memory for each row."""
    return Categorical(np.broadcast_to(np.int64(0), rows), [name])


def _is_constant(column: Any) -> bool:
    return isinstance(column, Categorical) and len(column.names) == 1


def _by_column(function: Callable[..., Any], parts: Sequence[Results]) -> Results:
    """From a function of each column of the parts. Exact results keep `low` and `high` the very array `value`."""
    made: dict[tuple[int, ...], Any] = {}
    columns = []
    for field in fields(Results):
        sources = [getattr(part, field.name) for part in parts]
        if (key := tuple(map(id, sources))) not in made:
            made[key] = None if sources[0] is None else function(*sources)
        columns.append(made[key])
    return Results(*columns)


def _plain_names(names: Sequence[Any]) -> Sequence[Any]:
    return [None if name is NULL_GROUP else name for name in names] if NULL_GROUP in names else names


def _joined(*columns: Any) -> Any:
    if not isinstance(columns[0], Categorical):
        return np.concatenate(columns)
    if all(_is_constant(column) and column.names[0] is None for column in columns):
        return constant(None, sum(map(len, columns)))
    starts = itertools.accumulate((len(column.names) for column in columns), initial=0)
    codes = np.concatenate([column.codes + start for column, start in zip(columns, starts, strict=False)])
    return Categorical(codes, list(itertools.chain.from_iterable(column.names for column in columns)))


def _path(name: Any) -> str:
    if isinstance(name, tuple):
        return "/".join(map(_path, name))
    if name == "None":  # which must not take the place of the null key
        return repr(name)
    return name.isoformat() if isinstance(name, date) else str(None if name is NULL_GROUP else name)


def _arrow_chunks(pa: Any, columns: Sequence[Categorical]) -> list[Any]:
    names = _arrow_names(pa, list(itertools.chain.from_iterable(column.names for column in columns)))
    if pa.types.is_null(names.type):
        return [pa.nulls(len(column)) for column in columns]
    starts = itertools.accumulate((len(column.names) for column in columns), initial=0)
    return [names[start:].take(column.codes) for column, start in zip(columns, starts, strict=False)]


def _arrow_names(pa: Any, names: Sequence[Any]) -> Any:
    """In their own type if they share one, and otherwise as text, with a tuple in JSON."""
    try:
        return pa.array(names)
    except (pa.ArrowException, OverflowError):
        if NULL_GROUP in names:  # looked for only now, to spare most results a pass over their keys
            return _arrow_names(pa, _plain_names(names))
        return pa.array([name if name is None or isinstance(name, str) else _as_json(name) for name in names])


def _as_json(name: Any) -> str:
    return name.isoformat() if isinstance(name, date) else json.dumps(name, ensure_ascii=False, default=str)
