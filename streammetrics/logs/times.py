"""From the cells of a log to times."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import pyarrow as pa

from ..batch.columns import column
from ..batch.keys import microseconds
from ..errors import DataError
from ..messages import Message, Setting
from .formats import Dialect
from .values import NULLS, TypedColumn, by_name, is_text, numbers

_ISO_TYPES = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in ("UTC", None)]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAY = r"(?:[a-z]+, |(?:mon|tue|wed|thu|fri|sat|sun) )?"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",  # nobody who writes dots puts the month first
        _WEEKDAY + r"(?P<day>\d\d?)[-/ ](?P<month>[a-z]{3})[a-z]*\.?[-/ ](?P<year>\d{4})",
        _WEEKDAY + r"(?P<month>[a-z]{3})[a-z]*\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_EITHER_ORDER = re.compile(r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d(?!\d))")
_CLOCK = re.compile(
    r"(?:[T:, ]+(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:([AP])M)?)?\s*(?:Z|UTC|GMT)?([-+][\d:]+)?", re.IGNORECASE
)
_BAD, _OTHER_ORDER = "bad", "other order"
_GIVE_FORMAT = Message("give ", Setting("time_format"))


def times(values: Any, numeric: bool, time_format: str | None, dialect: Dialect) -> TypedColumn:
    """Datetimes; or, if `numeric`, counts of steps or of some unit since the epoch.

    The first date that can have only the day first, or only the month, settles that in the file's `dialect`.
    """
    if pa.types.is_temporal(values.type) or not (time_format or is_text(values)):
        return TypedColumn(column(values, "the column"))
    if not time_format:
        for kind in [pa.int64()] * numeric + _ISO_TYPES:
            if (cast := _cast(values, kind)) is not None:
                return TypedColumn(cast)
        if numeric:
            return _counts_or_times(values, dialect)
    return _written_times(values, time_format, dialect)


def _cast(values: Any, kind: Any) -> Any:
    try:
        values[:1].cast(kind)  # a cast that fails still costs its whole length
        return column(values.cast(kind), "the column")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _counts_or_times(values: Any, dialect: Dialect) -> TypedColumn:
    """A unit says what numbers count, and does not forbid a file whose times are written out."""
    counts = numbers(values, dialect.decimal)
    if counts.bad is None or not counts.bad.any() or (counts.values == counts.values).any():
        return counts
    written = times(values, False, None, dialect)
    return written if written.bad is None or (written.values == written.values).any() else counts


def _written_times(values: Any, time_format: str | None, dialect: Dialect) -> TypedColumn:
    texts = by_name(values, lambda text: None if text in NULLS else text)
    if not time_format and dialect.day_first is None:
        dialect.day_first = _shows_day_first(filter(None, texts.names))
    cells = texts.renamed(lambda text: text and _read(text, time_format, dialect.day_first))
    moments = cells.map(lambda name: None if isinstance(name, str) else name, "M8[us]")
    if _OTHER_ORDER in cells.names:
        own, earlier = ("month", "day") if dialect.day_first else ("day", "month")
        reason = Message(f"has the {own} first, where an earlier date has the {earlier} first; ", _GIVE_FORMAT)
        return TypedColumn(moments, cells.map(lambda name: name == _OTHER_ORDER, bool), reason, skippable=False)
    unknown = Message("is not an ISO 8601 time; ", _GIVE_FORMAT)
    bad = cells.map(lambda name: name == _BAD, bool)
    return TypedColumn(moments, bad, f"does not match {time_format!r}" if time_format else unknown)


def _shows_day_first(texts: Iterable[str]) -> bool | None:
    for date in filter(None, map(_EITHER_ORDER.match, texts)):
        day_first, month_first = _in_order(date, True), _in_order(date, False)
        if (day_first == _BAD) != (month_first == _BAD):
            return month_first == _BAD
    return None


def _read(text: str, time_format: str | None, day_first: bool | None) -> int | str:
    """Microseconds since the epoch, or what is wrong."""
    if time_format:
        return _formatted(text, time_format)
    if re.fullmatch(r"[\d.]+", text) and text.count(".") < 2:
        advice = Message("say what it counts with ", Setting("unit"), ", or ", _GIVE_FORMAT)
        raise DataError(Message(f"the time {text!r:.80} is a number; ", advice))
    if not (date := _EITHER_ORDER.match(text)):
        return _unambiguous(text)
    if len(date[3]) < 4:
        example = ", such as '%d/%m/%y %H:%M'"
        raise DataError(
            Message(f"the time {text!r:.80} may have the day, month or year first; ", _GIVE_FORMAT, example)
        )
    moment = _in_order(date, bool(day_first))
    if day_first is None and moment != _in_order(date, True):
        example = ", such as '%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'"
        raise DataError(Message(f"the time {text!r:.80} may have the day or the month first; ", _GIVE_FORMAT, example))
    return _OTHER_ORDER if moment == _BAD and _in_order(date, not day_first) != _BAD else moment


def _formatted(text: str, time_format: str) -> int | str:
    # For %Z, strptime takes the name of this machine's zone too, and then forgets it.
    if "%Z" in time_format and "%z" not in time_format and not re.search("UTC|GMT", text, re.IGNORECASE):
        return _BAD
    try:
        return microseconds(datetime.strptime(text, time_format))
    except (ValueError, re.error):
        return _BAD


def _in_order(date: re.Match[str], day_first: bool) -> int | str:
    day, month = date.group(1, 2) if day_first else date.group(2, 1)
    return _moment(date[3], month, day, date.string[date.end() :])


def _unambiguous(text: str) -> int | str:
    try:
        return microseconds(datetime.fromisoformat(text))
    except ValueError:
        date = next(filter(None, (spelling.match(text) for spelling in _DATES)), None)
        return _moment(date["year"], date["month"], date["day"], text[date.end() :]) if date else _BAD


def _moment(year: str, month: str, day: str, rest: str) -> int | str:
    """A date, whose month is a number or a name, and the text that follows it."""
    if not (clock := _CLOCK.fullmatch(rest)):
        return _BAD
    hour, minutes, half, offset = clock.groups("")
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month.lower()) + 1
        hours = int(hour) % 12 + 12 * (half.upper() == "P") if half and int(hour) <= 12 else int(hour or 0)
        return microseconds(datetime.fromisoformat(f"{year}-{number:02}-{day:0>2}T{hours:02}{minutes}{offset}"))
    except ValueError:
        return _BAD
