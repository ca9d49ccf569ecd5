"""One metric for each segment."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from ..batch import Batch, Categorical
from ..batch.columns import plain
from ..batch.keys import as_key, check_group_count, group_keys
from ..metric import Metric
from ..states.state import State
from .keyed import Keyed, KeyedMetric


class Groups(Keyed):
    column = "group"

    def keys(self, batch: Batch) -> Categorical:
        limit = self.settings[1]
        keys = group_keys(batch, limit)
        if len(self.children) + len(keys.names) > limit:
            check_group_count(self.children.count_with(keys.names), limit)
        return keys

    def check_room(self, batch: Batch, siblings: Iterable[Any], seen: set[Any]) -> None:
        """The limit holds over all windows together. `seen` remembers their keys, and perhaps some old ones."""
        limit = self.settings[1]
        seen.update(names := group_keys(batch, limit).names)
        if len(seen) > limit:
            seen.clear()
            seen.update(names, *(sibling.children for sibling in siblings))
            check_group_count(len(seen), limit)


class Grouped(KeyedMetric):
    """A metric for each value of `group=`, which is one column of keys or a tuple of columns.

    Null keys form the group `None`. A batch that would bring more than `max_groups` groups is refused.

    >>> from streammetrics import MeanAbsoluteError
    >>> by_country = Grouped(MeanAbsoluteError()).update([1, 2, 3], [2, 2, 7], group=["de", "de", "fr"])
    >>> by_country.compute(), by_country["fr"].count
    ({'de': 0.5, 'fr': 4.0}, 1)
    """

    max_groups: int = 250_000
    _column: ClassVar[str] = "group"
    _field: ClassVar[str] = "group"

    def _check(self) -> None:
        super()._check()
        self._limit("max_groups", 1, 2**31, int)

    def _new_state(self) -> State:
        return Groups(self.metric._live, self.max_groups)

    def _items(self, state: Groups) -> Iterable[tuple[Any, State]]:
        return ((key, state.children[key]) for key in _sorted(state.children))

    def _compute(self, state: Keyed) -> dict[Any, Any]:
        if (values := self.metric._values_at_once(state.children)) is None:
            return super()._compute(state)
        by_key, keys = dict(zip(state.children, values, strict=True)), _sorted(state.children)
        return by_key if keys == list(by_key) else {key: by_key[key] for key in keys}

    def __getitem__(self, key: Any) -> Metric:
        """A copy of one group's metric."""
        assert isinstance(self._live, Groups)
        return self._inner(self._live.children[as_key(plain(key))].copy())

    def __iter__(self) -> Iterator[Any]:
        assert isinstance(self._live, Groups)
        return iter(_sorted(self._live.children))


def _sorted(keys: Iterable[Any]) -> list[Any]:
    return sorted(keys) if set(map(type, keys)) == {int} else sorted(keys, key=_order)


def _order(key: Any) -> tuple[Any, ...]:
    """Numbers, then text that spells whole numbers, other text, dates, and nulls last."""
    if isinstance(key, tuple):
        return 4, tuple(map(_order, key))
    if isinstance(key, str):
        return (1, len(key.lstrip("0")), key.lstrip("0"), key) if key.isdecimal() else (2, key)
    return (0, key) if isinstance(key, int | float) else (5,) if key is None else (3, key.isoformat())
