"""One metric for each stretch of time."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from fractions import Fraction
from typing import Any, ClassVar, Literal, Self

from sortedcontainers import SortedDict

from ..batch import Batch, Categorical, Label
from ..batch.columns import plain
from ..batch.keys import EPOCH, MICROSECOND, UNITS, microseconds, panes
from ..errors import DataError
from ..messages import Message, Setting
from ..metric import Metric
from ..states.shelves import Shelf
from ..states.state import State
from .grouped import Groups
from .keyed import Keyed, KeyedMetric

MOST_PANES = 1_000_000
MOST_PANES_A_WINDOW = 10_000

_SPANS = {
    "w": 604_800 * 10**6,
    "d": 86_400 * 10**6,
    "h": 3600 * 10**6,
    "m": 60 * 10**6,
    "s": 10**6,
    "ms": 1000,
    "us": 1,
}
_TERM = r"(\d+(?:\.\d+)?) ?(ms|us|min|[wdhms]) ?"


class Panes(Keyed):
    """Time cut into panes, numbered from the epoch. A window is `width` panes, and one starts every `stride`."""

    column = "time"

    def __init__(self, template: State, *settings: Any) -> None:
        super().__init__(template, *settings)
        self.length, self.is_duration, self.unit, self.width, self.stride, self.keep = settings
        self.panes = SortedDict()
        self.children = Shelf(self.template, self.panes)
        self.dropped = 0
        self._groups: set[Any] = set()

    def keys(self, batch: Batch) -> Categorical:
        if isinstance(self.template, Groups):
            self.template.check_room(batch, self.panes.values(), self._groups)
        keys = panes(batch, self.length, self.is_duration, self.unit)
        if self.children.count_with(keys.names) > MOST_PANES:
            raise DataError(
                Message(
                    f"the times fall in more than {MOST_PANES:,} windows; choose longer ones, or pass ", Setting("keep")
                )
            )
        return keys

    def starts_over(self, pane: int) -> range:
        """The first panes of the windows that hold a pane, newest first."""
        return range(pane // self.stride * self.stride, pane - self.width, -self.stride)

    def _occupied(self) -> Iterator[int]:
        previous = math.inf
        for pane in reversed(self.panes):
            for start in self.starts_over(int(min(pane, previous - 1))):
                if start <= pane - self.width:
                    break
                yield (previous := start)

    def starts(self) -> list[int]:
        """The first panes of the windows that have rows and are kept, oldest first."""
        return list(itertools.islice(self._occupied(), self.keep))[::-1]

    def window(self, start: int) -> State:
        parts = [self.panes[pane] for pane in self.panes.irange(start, start + self.width - 1)]
        return parts[0] if len(parts) == 1 else self.template.merged(parts)

    def windows(self) -> Iterator[tuple[int, State]]:
        """Every window. Each joins the end of one block of `width` panes to the start of the next, so the
        merges number about three a window, however many panes it spans."""
        if self.width <= 4:
            yield from ((start, self.window(start)) for start in self.starts())
            return
        for block, starts in itertools.groupby(self.starts(), lambda start: start // self.width):
            yield from self._block(list(starts), (block + 1) * self.width)

    def _block(self, starts: list[int], edge: int) -> Iterator[tuple[int, State]]:
        def absorb(state: State, first: int, stop: int) -> State:
            for pane in self.panes.irange(first, stop - 1):
                state.merge(self.panes[pane])
            return state

        # Keeping the tail for every start could take `width` full states, so they are built a few at a time.
        batch = max(8, math.isqrt(len(starts)))
        head, reached = self.template.empty(), edge
        for at in range(0, len(starts), batch):
            tails, stop = [self.template.empty()], edge
            for start in reversed(starts[at : at + batch]):
                tails.append(absorb(tails[-1].copy(), start, stop))
                stop = start
            for start in starts[at : at + batch]:
                absorb(head, reached, start + self.width)
                reached, tail = start + self.width, tails.pop()
                tail.merge(head)
                yield start, tail

    def _let_go(self) -> None:
        # The cut-off only ever moves forward, and depends on no order, so any sharding drops the same rows.
        if self.keep and self.panes and (self.width > 1 or len(self.panes) > self.keep):
            for pane in list(self.panes.irange(maximum=self.starts()[0] - 1)):
                self.dropped += self.panes.pop(pane).count

    def commit(self, staged: Any) -> None:
        super().commit(staged)
        self._let_go()

    def merge(self, other: Self) -> None:
        super().merge(other)
        self.dropped += other.dropped
        self._let_go()

    def dump(self) -> dict[str, Any]:
        return super().dump() | {"dropped": self.dropped}

    def restore(self, saved: dict[str, Any]) -> None:
        super().restore(saved)
        self.dropped = int(saved["dropped"])


class Windowed(KeyedMetric):
    """A metric for each window of `time=`, keyed by its start. Rows may come in any order.

    Windows are half-open and aligned to the epoch, in UTC. A duration `size` ("90s", "1h30m", "7d", or a
    `timedelta`) takes datetimes, or numbers in `unit`; a numeric `size` takes plain numbers, such as steps.
    With `step`, windows overlap and one starts every step. `keep` retains only that many of the newest
    windows that have rows, and `dropped` counts the rows let go.

    >>> from streammetrics import Mean
    >>> Windowed(Mean(), size=100).update([4, 2, 1], time=[0, 99, 100]).compute()
    {0: 3.0, 100: 1.0}
    """

    _column: ClassVar[str] = "time"
    _field: ClassVar[str] = "window"

    # Written out, because `step` as an attribute would hide the method of that name.
    def __init__(
        self,
        metric: Metric,
        size: str | timedelta | float,
        *,
        step: str | timedelta | float | None = None,
        keep: int | None = None,
        unit: Literal["s", "ms", "us", "ns"] | None = None,
        ignore_index: Label | None = None,
        nan_policy: Literal["raise", "omit"] = "raise",
    ) -> None:
        length, self.size = _length(plain(size), "size")
        stride, spelled = _length(plain(size if step is None else step), "step")
        is_duration = isinstance(self.size, str)
        if isinstance(spelled, str) != is_duration or stride > length:
            raise ValueError(f"step must be no longer than size, and of its kind: {step!r}, {size!r}")
        if unit not in (None, *UNITS) or (unit and not is_duration):
            raise ValueError(
                Message(Setting("unit"), f" must be one of {', '.join(UNITS)}, and needs a duration as the size")
            )
        if keep is not None and not (isinstance(keep := plain(keep), int) and keep > 0):
            raise ValueError(Message(Setting("keep"), f" must be a whole number of windows, 1 or more, not {keep!r}"))
        width, pace = (length / stride).as_integer_ratio()
        if width > MOST_PANES_A_WINDOW:
            raise ValueError(f"a window may span at most {MOST_PANES_A_WINDOW:,} steps; choose a longer step")
        self.keep, self.unit, self._step = keep, unit, None if stride == length else spelled
        self._layout = length / width, is_duration, unit, width, pace, keep
        super().__init__(metric, ignore_index=ignore_index, nan_policy=nan_policy)

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"size": self.size, "step": self._step, "keep": self.keep, "unit": self.unit}

    def _needs(self) -> frozenset[str]:
        return super()._needs() | ({"numeric time"} if self.unit or not isinstance(self.size, str) else set())

    def _new_state(self) -> State:
        return Panes(self.metric._live, *self._layout)

    @property
    def _panes(self) -> Panes:
        assert isinstance(self._live, Panes)
        return self._live

    @property
    def dropped(self) -> int:
        """Rows that `keep` has let go. They are not in `count`."""
        return self._panes.dropped

    def _key(self, start: int) -> Any:
        at = start * self._panes.length
        if self._panes.is_duration:
            return EPOCH + int(at) * MICROSECOND
        return int(at) if at.denominator == 1 else float(at)

    def _items(self, state: Panes) -> Iterable[tuple[Any, State]]:
        return ((self._key(start), window) for start, window in state.windows())

    def __getitem__(self, start: Any) -> Metric:
        """A copy of the metric of the window that starts then."""
        start = plain(start)
        pane = Fraction(microseconds(start) if isinstance(start, date) else str(start)) / self._panes.length
        if pane not in self._panes.starts():
            raise KeyError(start)
        return self._inner(self._panes.window(int(pane)).copy())

    def __iter__(self) -> Iterator[Any]:
        return map(self._key, self._panes.starts())

    def changes(self, seen: dict[int, int]) -> Iterator[tuple[Any, Metric]]:
        """The `items()` whose rows differ from those at the last call with this dict, which starts empty."""
        state = self._panes
        counts = {pane: child.count for pane, child in state.panes.items()}
        touched = {at for pane in counts if counts[pane] != seen.get(pane) for at in state.starts_over(pane)}
        seen.clear()
        seen.update(counts)
        starts = sorted(touched.intersection(state.starts()) if state.keep else touched)
        return ((self._key(start), self._inner(state.window(start).copy())) for start in starts)


def _length(value: Any, name: str) -> tuple[Fraction, str | float]:
    """A size or step as an exact length, and in the one spelling under which it is compared and saved."""
    if isinstance(value, int | float) and 0 < value < math.inf:
        return Fraction(str(value)), value
    length = Fraction(0)
    if isinstance(value, timedelta):
        length += value // MICROSECOND
    elif isinstance(value, str) and re.fullmatch(f"({_TERM})+", value := value.replace("H", "h").replace("D", "d")):
        length += sum(Fraction(number) * _SPANS[unit.removesuffix("in")] for number, unit in re.findall(_TERM, value))
    if not 0 < length < 3 * 10**16 or length.denominator > 1:
        raise ValueError(
            f"{name} must be a positive number, or a duration such as '30s', '5m', '1h' or '7d', not {value!r}"
        )
    unit = next(unit for unit, span in _SPANS.items() if length % span == 0)
    return length, f"{length // _SPANS[unit]}{unit}"
