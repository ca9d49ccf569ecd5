"""From the cells of a log to the keys of groups, and keys that may be one key spelled twice."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..batch.columns import Categorical, column
from ..batch.keys import factorised
from ..kernel import Array
from ..messages import Message, Setting
from .spellings import Spellings
from .typed import TypedRows
from .values import BOOLEANS, read_trimmed

_MOST_CODED = 1 << 20  # above the usual limit on groups, but a log that is followed may bring new keys for ever
_MOST_COMPARED = 1 << 18
_MOST_NAMED = 3
_NUMBER_WITH_ZEROS = re.compile(r"(-?\d+)(?:[.,]00?|\.0+|(\.\d*[1-9])0+)", re.ASCII)


class KeyReader:
    """Reads one column of keys, block after block, with Python work only for a spelling that is new.

    Every block gets the same list of distinct `names`, which only grows, until it is long enough to be started afresh.
    """

    def __init__(self, fold: bool) -> None:
        self._fold = fold
        self._forget()

    def _forget(self) -> None:
        self._names: list[str | None] = []
        self._codes: dict[str | None, int] = {}
        self._spellings: defaultdict[Any, Spellings] = defaultdict(Spellings)

    def read(self, cells: Any) -> Categorical:
        if max([len(self._names), *map(len, self._spellings.values())]) > _MOST_CODED:
            self._forget()
        parts = [self._coded(chunk) for chunk in getattr(cells, "chunks", [cells])]
        return Categorical(parts[0] if len(parts) == 1 else np.concatenate(parts), self._names)

    def _coded(self, cells: Any) -> Array:
        if not len(cells):
            return np.empty(0, np.int64)
        if cells.null_count and not pa.types.is_null(cells.type):
            codes = np.full(len(cells), self._code(None))
            codes[column(cells.is_valid(), "the column").astype(bool)] = self._coded(cells.drop_null())
            return codes
        if pa.types.is_dictionary(cells.type):
            if len(cells.dictionary) > len(cells):
                return self._coded(cells.dictionary_decode())
            return self._coded(cells.dictionary).take(column(cells.indices, "the column"))
        if cells.type == pa.string() or pa.types.is_integer(cells.type):
            return self._spellings[cells.type].codes(cells, self._code)
        return factorised(column(cells, "the column")).map(self._code, np.int64)

    def _code(self, cell: Any) -> int:
        key = read_trimmed(folded if self._fold else _plain_key, cell)
        if (code := self._codes.setdefault(key, len(self._names))) == len(self._names):
            self._names.append(key)
        return code


def _plain_key(text: str) -> str:
    return text.lower() if text.lower() in BOOLEANS else text


class SeenKeys:
    """The first text keys of each column of `group`, among which to look for two that are alike."""

    def __init__(self) -> None:
        self.columns: defaultdict[int, set[Any]] = defaultdict(set)
        self._last: dict[int, tuple[Sequence[Any], int]] = {}

    def add(self, rows: TypedRows) -> None:
        for place, keys in enumerate(key_columns(rows)):
            if isinstance(keys, Categorical) and len(self.columns[place]) < _MOST_COMPARED:
                names, known = self._last.get(place, ((), 0))
                start = known if names is keys.names else 0
                self.columns[place].update(keys.names[start : start + _MOST_COMPARED])
                self._last[place] = keys.names, len(keys.names)


def folded(key: Any) -> Any:
    """One spelling for text that differs only in case, width, spacing, or in the zeros that end a fraction.

    >>> folded("New  YORK"), folded("7.0"), folded("2.50"), folded("007")
    ('new york', '7', '2.5', '007')
    """
    if not isinstance(key, str):
        return key
    if key.endswith("0") and (number := _NUMBER_WITH_ZEROS.fullmatch(key)):
        return number[1] + (number[2] or "")
    return " ".join(unicodedata.normalize("NFKC", key).casefold().split())


def key_columns(rows: TypedRows) -> tuple[Any, ...]:
    group = rows.arguments.get("group", ())
    return group if isinstance(group, tuple) else (group,)


def fold_keys(rows: TypedRows) -> None:
    if parts := key_columns(rows):
        rows.arguments["group"] = tuple(
            part.renamed(folded) if isinstance(part, Categorical) else part for part in parts
        )


def describe_lookalikes(columns: Iterable[Iterable[Any]]) -> Message | None:
    """A notice, if any of these columns of keys holds two that would fold into one."""
    pairs = []
    for keys in columns:
        first: dict[str, str] = {}
        for key in {key for key in keys if isinstance(key, str)}:
            if (other := first.setdefault(folded(key), key)) != key:
                pairs.append(sorted((other, key)))
    if not pairs:
        return None
    named = ", ".join(f"{one!r:.60} and {other!r:.60}" for one, other in sorted(pairs)[:_MOST_NAMED])
    more = f", with {len(pairs) - _MOST_NAMED:,} more such pairs," if len(pairs) > _MOST_NAMED else ""
    advice = Message("to count them as one, evaluate with ", Setting("fold_keys", True))
    return Message(f"the keys {named}{more} are separate groups; ", advice)
