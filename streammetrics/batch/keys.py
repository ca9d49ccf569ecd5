"""Rows sorted into groups and time panes, with no Python work for a row."""

import math
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from ..errors import DataError
from ..kernel import Array, Out, kernel
from .batch import MISSING, Batch
from .columns import Coded, Column, missing, plain

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
UNITS = {"s": Fraction(10**6), "ms": Fraction(1000), "us": Fraction(1), "ns": Fraction(1, 1000)}
"""Microseconds in each unit of a numeric time."""

_YEARS = (-31 * 10**15, 221 * 10**15)  # about the years 1000 to 9000, in microseconds


def factorised(values: Column) -> Coded:
    """A column as its distinct values, which are all present."""
    if isinstance(values, Coded):
        return values.trimmed()
    if values.dtype.kind in "iu" and (span := int(values.max()) - (low := int(values.min()))) < len(values) + 256:
        return Coded(np.subtract(values, values.dtype.type(low), dtype=np.int64), range(low, low + span + 1)).trimmed()
    names, codes = np.unique(values, return_inverse=True)
    return Coded(codes, [plain(name) for name in (names if values.dtype.kind == "M" else names.tolist())])


def group_keys(batch: Batch, limit: int) -> Coded:
    """Each row's key: a value, or for several columns a tuple of them."""
    batch.settle("number of group columns", len(batch.group))
    first, *others = columns = [factorised(values) for values in batch.group]
    joint = first
    for other in others:
        joint = factorised(joint.codes * len(other.names) + other.codes)
    check_group_count(len(joint.names), limit)
    if not others:
        return Coded(first.codes, [as_key(name) for name in first.names])
    example = np.empty(len(joint.names), np.int64)
    example[joint.codes] = np.arange(batch.size)
    parts = ([as_key(column.names[code]) for code in column.codes[example].tolist()] for column in columns)
    return Coded(joint.codes, list(zip(*parts, strict=True)))


def check_group_count(count: int, limit: int) -> None:
    if count > limit:
        raise DataError(
            f"there are {count:,} groups or more, past the limit of {limit:,}; check that the key is not a "
            "row id or a score, or raise max_groups="
        )


def as_key(name: Any) -> Any:
    """One spelling for values that are one key, such as 1 and 1.0, in a type that can be saved."""
    if name is None or type(name) is str or type(name) is int or type(name) is bool:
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


def panes(batch: Batch, length: Fraction, is_duration: bool, unit: str | None) -> Coded:
    """Each row's `floor(time / length)`. A duration's length is in microseconds."""
    times = batch.time
    if isinstance(times, Coded):
        times = times.trimmed()
        if any(isinstance(name, str | date) for name in times.names):
            moments = times.map(_moment, "M8[us]")
            batch.require(missing(times) | (moments == moments), "time", "is not a datetime or ISO 8601 text")
            times = moments
    if not isinstance(times, Coded) and times.dtype.kind == "M":
        if not is_duration:
            raise DataError("time holds datetimes, so the window's size must be a duration, such as '1h'")
        batch.require(times == times, "time", MISSING)
        times, unit = times.astype("M8[us]", copy=False).view(np.int64), "us"
    elif is_duration and unit is None:
        raise DataError("time holds numbers; say what they count with unit= ('s', 'ms', 'us' or 'ns')")
    elif isinstance(times, Coded) or times.dtype.kind != "i":
        times = batch.numbers("time")
    if is_duration:
        scale = UNITS[unit or "us"]
        low, high, length = float(_YEARS[0] / scale), float(_YEARS[1] / scale), length / scale
        batch.require((times > low) & (times < high), "time", "is not in the years 1000 to 9000; check unit=")
    if times.dtype.kind == "i" and length.denominator == 1 and length < 2**63:
        return factorised(times // np.int64(length.numerator))
    index = np.floor(times * float(length.denominator) / float(length.numerator))
    batch.require(abs(index) < 2**53, "time", "is too large to place in a window")
    return factorised(index.astype(np.int64))


def _moment(name: Any) -> int | None:
    try:
        return microseconds(datetime.fromisoformat(name) if isinstance(name, str) else name)
    except (ValueError, AttributeError):
        return None


def split(batch: Batch, keys: Coded, spent: str) -> Iterator[tuple[Any, Batch]]:
    """Each key with its rows, in their order. The `spent` column, which gave the keys, is not copied."""
    if len(keys.names) == 1:
        yield keys.names[0], batch
        return
    order, starts = np.empty(batch.size, np.int64), np.zeros(len(keys.names) + 1, np.int64)
    _counting_sort(keys.codes, order, starts)
    batch, edges = batch.replacing(spent, None).take(order), starts.tolist()
    for j, key in enumerate(keys.names):
        yield key, batch.take(slice(edges[j], edges[j + 1]))


@kernel
def _counting_sort(codes: Array, order: Out, starts: Out) -> None:
    for code in codes:
        starts[code] += 1
    for code in range(1, len(starts)):
        starts[code] += starts[code - 1]
    for row in range(len(codes) - 1, -1, -1):
        starts[codes[row]] -= 1
        order[starts[codes[row]]] = row
