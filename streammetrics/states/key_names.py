"""Keys of any type as 64-bit ids, so that one integer index serves groups and windows."""

import itertools
from typing import Any, Self

import numpy as np

from ..batch import Categorical
from ..batch.columns import picked
from ..batch.integers import ranked
from ..batch.keys import as_key
from ..kernel import IntArray
from ..storage import require

_FIRST_NAMED, _LEAST_PLAIN, _MOST_PLAIN = -(2**63), -(2**62), 2**63 - 1
UNKNOWN = _LEAST_PLAIN - 1
"""The id of a key that has none yet."""


class KeyNames:
    """Most integers are their own ids. Any other key is given one, far below those, by its order of arrival."""

    def __init__(self) -> None:
        self.names: list[Any] = []
        self._ids: dict[Any, int] = {}
        self.has_booleans = False
        """Whether 0 and 1 came as False and True."""

    def ids(self, keys: IntArray | list[Any], add: bool) -> IntArray:
        """The ids of distinct keys. Those that have none get one, or unless told to `add` are `UNKNOWN`."""
        if isinstance(keys, np.ndarray):
            if keys.item(0) >= _LEAST_PLAIN:  # the first is the least
                return keys
            keys = keys.tolist()
        ids = np.fromiter(map(self._ids.get, keys, itertools.repeat(UNKNOWN)), np.int64, len(keys))
        if len(missing := np.flatnonzero(ids == UNKNOWN)):
            ids[missing] = [self._id(key, add) for key in picked(keys, missing)]
        return ids

    def _id(self, key: Any, add: bool) -> int:
        if isinstance(key, int) and _LEAST_PLAIN <= key <= _MOST_PLAIN:
            self.has_booleans |= add and type(key) is bool
            return key
        if not add:
            return UNKNOWN
        self.names.append(key)
        return self._ids.setdefault(key, _FIRST_NAMED + len(self._ids))

    def translated(self, other: Self, ids: IntArray, add: bool) -> IntArray:
        """Our ids for the keys that have these among the other's."""
        self.has_booleans |= add and other.has_booleans
        is_named = ids < _LEAST_PLAIN
        if not is_named.any():
            return ids
        used, codes = ranked(ids[is_named] - _FIRST_NAMED)
        ids = ids.copy()
        ids[is_named] = self.ids(picked(other.names, used), add)[codes]
        return ids

    def keys(self, ids: IntArray) -> Categorical:
        """The keys that have these ids, under sorted names."""
        is_named = ids < _LEAST_PLAIN
        integers, integer_codes = ranked(ids[~is_named])
        used, named_codes = ranked(ids[is_named] - _FIRST_NAMED)
        names = integers.tolist()
        if self.has_booleans:
            names = [bool(name) if name in (0, 1) else name for name in names]
        if not len(used):
            return Categorical(integer_codes, names)
        codes = np.empty(len(ids), np.int64)
        codes[~is_named], codes[is_named] = integer_codes, len(names) + named_codes
        names += picked(self.names, used)
        order = _sorted_places(names)
        return Categorical(np.argsort(order)[codes], picked(names, order))

    def dump(self) -> dict[str, Any]:
        return {"names": self.names, "has_booleans": self.has_booleans}

    def restore(self, saved: dict[str, Any], ids: IntArray) -> None:
        names = saved["names"] if set(map(type, saved["names"])) <= {str} else list(map(as_key, saved["names"]))
        self.ids(list(dict.fromkeys(names)), add=True)
        require(len(self.names) == len(names) and all(name == name for name in names), "a key is repeated")
        require(not ((ids >= _FIRST_NAMED + len(names)) & (ids < _LEAST_PLAIN)).any(), "a key is lost")
        self.has_booleans = saved["has_booleans"] is True


def _sorted_places(keys: list[Any]) -> IntArray:
    is_plain_text = set(map(type, keys)) == {str} and not any(map(str.isdecimal, keys))
    ranks = keys if is_plain_text else list(map(_order, keys))
    return np.array(sorted(range(len(keys)), key=ranks.__getitem__), np.int64)


def _order(key: Any) -> tuple[Any, ...]:
    """Numbers, then text that spells whole numbers, other text, dates, tuples, and nulls last."""
    if isinstance(key, str):
        return (1, len(key.lstrip("0")), key.lstrip("0"), key) if key.isdecimal() else (2, key)
    if isinstance(key, tuple):
        return 4, tuple(map(_order, key))
    return (0, key) if isinstance(key, int | float) else (5,) if key is None else (3, key.isoformat())
