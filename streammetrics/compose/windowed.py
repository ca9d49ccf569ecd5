"""One metric for each stretch of time."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from fractions import Fraction
from typing import Any, ClassVar, Literal

import numpy as np

from ..batch import Label, Needs
from ..batch.columns import plain
from ..batch.keys import MICROSECOND, UNITS, microseconds
from ..kernel import Array
from ..messages import Message, Setting
from ..metric import Metric, V
from ..results import KeyField
from ..states.composite import AnyState
from ..states.panes import Panes, WindowLayout, Windows
from ..states.state import ONLY_SLOT
from .keyed import KeyedMetric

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


class Windowed(KeyedMetric[V]):
    """A metric for each window of `time=`, keyed by its start. Rows may come in any order.

    Windows are half-open and aligned to the epoch, in UTC. A duration `size` ("90s", "1h30m", "7d", or a
    `timedelta`) takes datetimes, or numbers in `unit`; a numeric `size` takes plain numbers, such as steps.
    With `step`, windows overlap and one starts every step. `keep` retains only that many of the newest
    windows that have rows, and `dropped` counts the rows let go.

    >>> from streammetrics import Mean
    >>> Windowed(Mean(), size=100).update([4, 2, 1], time=[0, 99, 100]).compute()
    {0: 3.0, 100: 1.0}
    """

    key_field: ClassVar[KeyField] = "window"
    _argument: ClassVar[str] = "time"

    # Written out, because `step` as an attribute would hide the method of that name.
    def __init__(
        self,
        metric: Metric[V],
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
            raise ValueError(
                Message(
                    Setting("step"),
                    " must be no longer than ",
                    Setting("size"),
                    f", and of its kind: {step!r}, {size!r}",
                )
            )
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
        self._layout = WindowLayout(length / width, is_duration, unit, width, pace, keep)
        super().__init__(metric, ignore_index=ignore_index, nan_policy=nan_policy)

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"size": self.size, "step": self._step, "keep": self.keep, "unit": self.unit}

    def _needs(self) -> Needs:
        is_numeric = bool(self.unit) or not self._layout.is_duration
        return replace(super()._needs(), time=True, numeric_time=is_numeric)

    def _new_state(self) -> AnyState:
        return Panes(self._layout, self.metric._template)

    @property
    def _panes(self) -> Panes:
        panes = self._keyed
        assert isinstance(panes, Panes)
        return panes

    @property
    def dropped(self) -> int:
        """Rows that `keep` has let go. They are not in `count`."""
        with self._rows.lock:
            return self._panes.dropped.item(0)

    def __getitem__(self, start: Any) -> Metric[V]:
        """A snapshot of the window that starts then. It refuses updates, which would not reach the window."""
        start = plain(start)
        at = Fraction(microseconds(start) if isinstance(start, date) else str(start))
        number = at / self._layout.length / self._layout.stride
        with self._rows.lock:
            windows = self._panes.windows(ONLY_SLOT)
            for _, metric in self._some(windows, (windows.numbers == number.numerator) & (number.denominator == 1)):
                return metric
        raise KeyError(start)

    def changes(self, seen: dict[int, int]) -> Iterator[tuple[Any, Metric[V]]]:
        """The `items()` whose rows differ from those at the last call with this dict, which starts empty."""
        with self._rows.lock:
            counts, windows = self._panes.rows_by_pane(), self._panes.windows(ONLY_SLOT)
        touched = np.array(sorted(pane for pane, rows in counts.items() if rows != seen.get(pane)), np.int64)
        seen.clear()
        seen.update(counts)
        starts = windows.numbers * self._layout.stride
        return self._some(windows, touched.searchsorted(starts + self._layout.width) > touched.searchsorted(starts))

    def _some(self, windows: Windows, chosen: Array) -> Iterator[tuple[Any, Metric[V]]]:
        return self._snapshots(
            self._panes.parts_of(Windows(ONLY_SLOT, windows.owners[chosen], windows.numbers[chosen]))
        )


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
        mend = f" must be a positive number, or a duration such as '30s', '5m', '1h' or '7d', not {value!r}"
        raise ValueError(Message(Setting(name), mend))
    unit = next(unit for unit, span in _SPANS.items() if length % span == 0)
    return length, f"{length // _SPANS[unit]}{unit}"
