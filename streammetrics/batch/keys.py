"""Rows sorted into groups and time panes, with no Python work for a row."""

import functools
import itertools
import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from ..errors import DataError
from ..kernel import Array
from ..messages import Message, Setting
from .batch import Batch
from .columns import Categorical, Column, missing, plain
from .integers import ranked, sorting
from .rows import MISSING

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
UNITS = {"s": Fraction(10**6), "ms": Fraction(1000), "us": Fraction(1), "ns": Fraction(1, 1000)}
"""Microseconds in each unit of a numeric time."""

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


def group_keys(batch: Batch, limit: int) -> Categorical:
    """Each row's key: a value, or for several columns a tuple of them. No key has two codes."""
    batch.settle("number of group columns", len(batch.group))
    first, *others = columns = [_spelled_once(values, limit) for values in batch.group]
    if not others:
        return first
    joint = first.codes
    for other in others:
        distinct, joint = ranked(joint * len(other.names) + other.codes)
    check_group_count(len(distinct), limit)
    example = np.empty(len(distinct), np.int64)
    example[joint] = np.arange(batch.size)
    parts = ([column.names[code] for code in column.codes[example].tolist()] for column in columns)
    return Categorical(joint, list(zip(*parts, strict=True)))


def _spelled_once(values: Column, limit: int) -> Categorical:
    keys = factorised(values)
    if type(values) is Categorical:
        keys = keys.renamed(as_key)
    check_group_count(len(keys.names), limit)
    return keys if type(values) is Categorical or values.dtype.kind in "iub" else keys.renamed(as_key)


def check_group_count(count: int, limit: int) -> None:
    if count > limit:
        found = f"there are {count:,} groups or more, past the limit of {limit:,}"
        raise DataError(
            Message(found, "; check that the key is not a row id or a score, or raise ", Setting("max_groups"))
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


def panes(batch: Batch, length: Fraction, is_duration: bool, unit: str | None) -> Categorical:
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
        return factorised(times // np.int64(length.numerator))
    index = np.floor(times * float(length.denominator) / float(length.numerator))
    batch.require(abs(index) < 2**53, "time", "is too large to place in a window")
    return factorised(index.astype(np.int64))


def _moment(name: Any) -> int | None:
    try:
        return microseconds(datetime.fromisoformat(name) if isinstance(name, str) else name)
    except (ValueError, AttributeError):
        return None


@dataclass
class KeyedRows:
    """A batch with each row's key. The `spent` column is the one that gave the keys."""

    batch: Batch
    keys: Categorical
    spent: str

    @functools.cached_property
    def numbers(self) -> list[Array]:
        """Which rows each key has, in their order."""
        order, edges = sorting(self.keys.codes, len(self.keys.names))
        return [order[start:stop] for start, stop in itertools.pairwise(edges.tolist())]
