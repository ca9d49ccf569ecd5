"""Rows sorted into groups and time panes, with no Python work for a row."""

import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ..errors import DataError
from ..kernel import IntArray
from ..messages import Message, Setting
from .batch import Batch
from .columns import NATIVE, Categorical, Column, missing, picked, plain
from .integers import ranked
from .rows import MISSING
from .schema import GROUP_COLUMNS
from .segments import Segments, segmented

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
UNITS = {"s": Fraction(10**6), "ms": Fraction(1000), "us": Fraction(1), "ns": Fraction(1, 1000)}
"""Microseconds in each unit of a numeric time."""

_PLAIN_KEYS = frozenset((str, int, bool, type(None)))
_SIGNED_INTEGERS = NATIVE - set(map(np.dtype, (bool, np.uint64, np.float32, np.float64)))
"""The integer types whose every value is an int64."""
_YEARS = (-31 * 10**15, 221 * 10**15)  # about the years 1000 to 9000, in microseconds


def factorised(values: Column) -> Categorical:
    """A column as its distinct values, which are all present."""
    if isinstance(values, Categorical):
        return values.trimmed()
    if values.dtype.kind in "iu":
        names, codes = ranked(values)
        return Categorical(codes, names.tolist())
    names, codes = np.unique(values, return_inverse=True)
    return Categorical(codes, [plain(name) for name in (names if values.dtype.kind == "M" else names.tolist())])


class BatchKeys(NamedTuple):
    """A batch's rows by key. Segment `j` has the key `keys[j]`, and no two have the same.

    In an array of keys, the first is the least.
    """

    segments: Segments
    keys: IntArray | list[Any]


def group_keys(batch: Batch, limit: int) -> BatchKeys:
    """Each row's key: a value, or for several columns a tuple of them."""
    batch.settle(GROUP_COLUMNS, len(batch.group))
    if len(batch.group) == 1:
        return _column_keys(batch.group[0], limit)
    first, *others = columns = [_column_keys(values, limit) for values in batch.group]
    segments = first.segments
    for other in others:
        segments = other.segments.within(segments)[0]
    _check_group_count(len(segments.sizes), limit)
    example = np.empty(len(segments.sizes), np.int64)
    example[segments.codes] = np.arange(batch.size)
    parts = (picked(column.keys, column.segments.codes[example]) for column in columns)
    return BatchKeys(segments, list(zip(*parts, strict=True)))


def _column_keys(values: Column, limit: int) -> BatchKeys:
    if type(values) is np.ndarray and values.dtype in _SIGNED_INTEGERS:
        return BatchKeys(*segmented(values))
    if not isinstance(values, Categorical):
        values = factorised(values)
        _check_group_count(len(values.names), limit)
    segments, used = segmented(values.codes)
    keys = picked(values.names, used)
    if not set(map(type, keys)) <= _PLAIN_KEYS:
        keys = list(map(as_key, keys))
    if len(set(keys)) < len(keys):  # two spellings of one key
        once = Categorical.of(keys)
        return BatchKeys(segmented(once.codes[segments.codes])[0], list(once.names))
    return BatchKeys(segments, keys)


def _check_group_count(count: int, limit: int) -> None:
    if count > limit:
        raise DataError(too_many_groups(count, limit))


def too_many_groups(count: int, limit: int) -> str:
    found = f"there are {count:,} groups or more, past the limit of {limit:,}"
    return Message(found, "; check that the key is not a row id or a score, or raise ", Setting("max_groups"))


def as_key(name: Any) -> Any:
    """One spelling for values that are one key, such as 1 and 1.0, in a type that can be saved."""
    if type(name) in _PLAIN_KEYS:
        return name
    if isinstance(name, tuple | list):
        return tuple(as_key(plain(part)) for part in name)
    if isinstance(name, float | Decimal):
        return int(name) if math.isfinite(name) and name == int(name) else float(name)
    if isinstance(name, datetime):
        return EPOCH + microseconds(name) * MICROSECOND
    return name if isinstance(name, date) else int(name) if isinstance(name, int) else str(name)


def microseconds(moment: date) -> int:
    """Since the epoch. A time with no offset is in UTC."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND


def panes(batch: Batch, length: Fraction, is_duration: bool, unit: str | None) -> BatchKeys:
    """Each row's `floor(time / length)`. A duration's length is in microseconds."""
    times = batch.time
    if isinstance(times, Categorical):
        times = times.trimmed()
        if any(isinstance(name, str | date) for name in times.names):
            moments = times.map(_moment, "M8[us]")
            batch.require(missing(times) | (moments == moments), "time", "is not a datetime or ISO 8601 text")
            times = moments
    if not isinstance(times, Categorical) and times.dtype.kind == "M":
        if not is_duration:
            raise DataError("the times are dates, so the window's size must be a duration, such as '1h'")
        batch.require(times == times, "time", MISSING)
        times, unit = times.astype("M8[us]", copy=False).view(np.int64), "us"
    elif is_duration and unit is None:
        raise DataError(
            Message("the times are numbers; say what they count with ", Setting("unit"), " (s, ms, us or ns)")
        )
    elif isinstance(times, Categorical) or times.dtype.kind != "i":
        times = batch.numbers("time")
    if is_duration:
        scale = UNITS[unit or "us"]
        low, high, length = float(_YEARS[0] / scale), float(_YEARS[1] / scale), length / scale
        batch.require(
            (times > low) & (times < high), "time", Message("is not in the years 1000 to 9000; check ", Setting("unit"))
        )
    if times.dtype.kind == "i" and length.denominator == 1 and length < 2**63:
        return BatchKeys(*segmented(times // np.int64(length.numerator)))
    index = np.floor(times * float(length.denominator) / float(length.numerator))
    batch.require(abs(index) < 2**53, "time", "is too large to place in a window")
    return BatchKeys(*segmented(index.astype(np.int64)))


def _moment(name: Any) -> int | None:
    try:
        return microseconds(datetime.fromisoformat(name) if isinstance(name, str) else name)
    except (ValueError, AttributeError):
        return None
