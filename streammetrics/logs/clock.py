"""Rows dated so far ahead that keeping only the newest windows would keep nothing else."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from ..batch.columns import Categorical, Column
from ..batch.keys import UNITS, microseconds
from ..compose.keyed import KeyedMetric
from ..compose.windowed import Windowed
from ..errors import DataError
from ..kernel import Array
from ..messages import Message, Setting
from ..metric import Metric
from ..metrics.losses import Mean
from .typed import TypedRows, as_floats

GRACE = timedelta(days=1)
"""More than any time zone or drifting clock accounts for."""


def clock_check(metric: Metric) -> "ClockCheck | None":
    """The check for a metric that keeps only its newest windows of time, starting from the windows that it has."""
    while isinstance(metric, KeyedMetric) and not isinstance(metric, Windowed):
        if not isinstance(metric.metric, Windowed):
            return None
        metric = metric.total()
    return ClockCheck(metric) if isinstance(metric, Windowed) and metric.keep and isinstance(metric.size, str) else None


class ClockCheck:
    def __init__(self, metric: Windowed) -> None:
        self._settings = {name: metric.settings[name] for name in ("size", "step", "keep", "unit")}
        now, starts = datetime.now(UTC), list(metric)
        self._has_present = any(start <= now for start in starts)
        self._ahead = {start for start in starts if start > now} if starts and starts[-1] > now + GRACE else set()
        """The starts of the windows that rows from the future have opened."""

    def check(self, rows: TypedRows, ignored: Any = None) -> None:
        now, times = datetime.now(UTC), rows.arguments["time"]
        moments = _moments(times, self._settings["unit"])
        if moments is None or moments.shape != rows.keep.shape:
            return  # the metric says what is wrong with these
        in_play = rows.in_play(ignored)
        future, present = in_play & (moments > microseconds(now + GRACE)), in_play & (moments <= microseconds(now))
        self._has_present |= bool(present.any())
        earlier = {start for start in self._ahead if start > now}
        ahead = earlier | {start for start in self._starts(times[future]) if start > now}
        keep = self._settings["keep"]
        if len(ahead) < keep or not self._has_present:
            self._ahead = set(sorted(ahead)[-keep:])
        elif len(earlier) < keep:
            reason = Message(
                "is over a day ahead of the clock; under ",
                Setting("keep", keep),
                " such rows would evict every window up to now, so mend them, or leave them out with ",
                Setting("skip_bad_rows", True),
            )
            rows.blame(future, "time", reason)
        else:
            reason = Message(
                f"would be evicted by earlier rows from {max(earlier):%Y-%m-%d}, over a day ahead of the clock; under ",
                Setting("keep", keep),
                " they fill every window, so mend them and count the log afresh",
            )
            rows.blame(present, "time", reason, skippable=False)

    def _starts(self, times: Column) -> list[datetime]:
        """The newest windows that hold these times."""
        if not len(times):
            return []
        try:
            return list(Windowed(Mean(), **self._settings).update(np.zeros(len(times)), time=times))
        except DataError:  # past the year 9000, which the metric refuses in its own words
            return []


def _moments(times: Column, unit: str | None) -> Array | None:
    """Microseconds since the epoch, with NaN where there is no time."""
    if isinstance(times, Categorical) and any(isinstance(name, str | date) for name in times.names):
        return times.map(_moment, np.float64)
    if isinstance(times, np.ndarray) and times.dtype.kind == "M":
        return np.where(np.isnat(times), np.nan, times.astype("M8[us]", copy=False).view(np.int64))
    with np.errstate(over="ignore"):
        return as_floats(times, "time") * float(UNITS[unit]) if unit else None


def _moment(name: Any) -> int | None:
    try:
        return microseconds(datetime.fromisoformat(name) if isinstance(name, str) else name)
    except (ValueError, AttributeError):
        return None
