"""From the cells of a log to times."""

import re
from datetime import datetime
from typing import Any

import pyarrow as pa

from ..batch.columns import column
from ..batch.keys import microseconds
from ..errors import DataError
from .values import NULLS, Cells, by_name, is_text, numbers

_ISO_TYPES = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in ("UTC", None)]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",  # nobody who writes dots puts the month first
        r"(?:[a-z]+, )?(?P<day>\d\d?)[-/ ](?P<month>[a-z]{3})[a-z]*\.?[-/ ](?P<year>\d{4})",
        r"(?:[a-z]+, )?(?P<month>[a-z]{3})[a-z]*\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_CLOCK = re.compile(
    r"(?:[T:, ]+(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:([AP])M)?)?\s*(?:Z|UTC|GMT)?([-+][\d:]+)?", re.IGNORECASE
)


def times(values: Any, numeric: bool, time_format: str | None, mark: str | None) -> Cells:
    """Datetimes; or, if `numeric`, counts of steps or of some unit since the epoch."""
    if time_format is None:
        if not is_text(values):
            return Cells(column(values, "the column"))
        for kind in [pa.int64(), pa.float64()] * numeric + _ISO_TYPES:
            try:
                values[:1].cast(kind)  # a cast that fails still costs its whole length
                return Cells(column(values.cast(kind), "the column"))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                continue
        if numeric:
            return numbers(values, mark)
    elif pa.types.is_temporal(values.type):
        return Cells(column(values, "the column"))
    cells = by_name(values, lambda text: None if text in NULLS else _read(text, time_format))
    reason = f"does not match {time_format!r}" if time_format else "is not an ISO 8601 time; see time_format="
    moments = cells.map(lambda name: None if name == "bad" else name, "M8[us]")
    return Cells(moments, cells.map(lambda name: name == "bad", bool), reason)


def _read(text: str, time_format: str | None) -> int | str:
    if not time_format:
        if re.fullmatch(r"[\d.]+", text) and text.count(".") < 2:
            raise DataError(f"the time {text!r} is a number; say what it counts with unit=, or give time_format=")
        if re.match(r"\d\d?[-/]\d\d?[-/]\d\d", text):
            example = "such as '%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'"
            raise DataError(f"the time {text!r} may have the day or the month first; give time_format=, {example}")
    try:
        return microseconds(datetime.strptime(text, time_format) if time_format else _unambiguous(text))
    except (ValueError, re.error):
        return "bad"


def _unambiguous(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        for spelling in _DATES:
            if (day := spelling.match(text)) and (clock := _CLOCK.fullmatch(text, day.end())):
                break
        else:
            raise
    month = int(day["month"]) if day["month"].isdigit() else _MONTHS.index(day["month"].lower()) + 1
    hour, rest, half, offset = int(clock[1] or 0), clock[2] or "", clock[3], clock[4] or ""
    if half:
        hour = hour % 12 + 12 * (half.upper() == "P")
    return datetime.fromisoformat(f"{day['year']}-{month:02}-{day['day']:0>2}T{hour:02}{rest}{offset}")
