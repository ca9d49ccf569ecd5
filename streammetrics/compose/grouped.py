"""One metric for each segment."""

from dataclasses import replace
from typing import Any, ClassVar

from ..batch import Needs
from ..batch.columns import plain
from ..batch.keys import as_key
from ..metric import Metric, V
from ..results import KeyField
from ..states.composite import AnyState
from ..states.keyed import Groups
from .keyed import KeyedMetric

MOST_GROUPS = 1_000_000


class Grouped(KeyedMetric[V]):
    """A metric for each value of `group=`, which is one column of keys or a tuple of columns.

    Null keys form the group `None`. A batch or a merge that would bring more than `max_groups` groups is refused.

    >>> from streammetrics import MeanAbsoluteError
    >>> by_country = Grouped(MeanAbsoluteError()).update([1, 2, 3], [2, 2, 7], group=["de", "de", "fr"])
    >>> by_country.compute(), by_country["fr"].count
    ({'de': 0.5, 'fr': 4.0}, 1)
    """

    max_groups: int = MOST_GROUPS
    key_field: ClassVar[KeyField] = "group"
    _argument: ClassVar[str] = "group"

    def _check(self) -> None:
        super()._check()
        self._limit("max_groups", 1, 2**31, int)

    def _meaning(self) -> dict[str, Any]:
        return super()._meaning() | {"max_groups": None}  # the receiver's limit holds, whatever the other's

    def _needs(self) -> Needs:
        return replace(super()._needs(), group=True)

    def _new_state(self) -> AnyState:
        return Groups(self.max_groups, self.metric._template)

    def __getitem__(self, key: Any) -> Metric[V]:
        """A snapshot of one group's metric. It refuses updates, which would not reach the group."""
        with self._rows.lock:
            groups = self._keyed
            assert isinstance(groups, Groups)
            return self._snapshot(groups.inner, groups.slot_of(as_key(plain(key))))
