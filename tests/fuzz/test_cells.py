"""Our numbers and times against Python's, and against themselves among other cells."""

import math
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
from fuzzing import fuzzed

from streammetrics import DataError
from streammetrics.batch.columns import Categorical
from streammetrics.logs.formats import Dialect
from streammetrics.logs.times import times
from streammetrics.logs.values import decimal_mark, numbers

NUMBER_PIECES = [*"0123456789" * 2, *"..,,-+eE %$()'x", "000", "inf", "nan", "NA", "true", "\u2212", "\u0663", "\u00b2"]
TIME_PIECES = [*"0123456789-/:.T +Z", "2026", "13", "PM", "Jan", "UTC", "\u0663"]
TIME_FORMATS = [
    "%Y-%m-%dT%H:%M:%S.%f%z",
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%d",
    "%Y/%m/%d %H:%M",
    "%d.%m.%Y %H:%M:%S",
    "%d/%m/%Y %H:%M",
    "%m-%d-%Y %I:%M:%S %p",
    "%b %d, %Y %I:%M %p",
    "%a, %d %b %Y %H:%M:%S %z",
    "%d/%b/%Y:%H:%M:%S %z",
]


def read(typed):
    """Each cell's value, None if it is missing, or "bad"."""
    values = typed.values.map(lambda name: name, float) if isinstance(typed.values, Categorical) else typed.values
    values = values.astype("M8[us]") if values.dtype.kind == "M" else values
    bad = np.zeros(len(values), bool) if typed.bad is None else typed.bad
    return ["bad" if is_bad else None if v != v else v for v, is_bad in zip(values.tolist(), bad, strict=True)]


@fuzzed(count=100)
def test_a_number_is_pythons_whatever_stands_beside_it(rng):
    mark = rng.choice(".,")
    cells = ["".join(rng.choices(NUMBER_PIECES, k=rng.randint(1, 5))) for _ in range(5)]
    values = read(numbers(pa.array(cells), mark))
    for cell, value in zip(cells, values, strict=True):
        assert read(numbers(pa.array([cell]), mark)) == [value], cell
        try:
            expected = float(cell.translate(str.maketrans(".,", "?." if mark == "," else ".,")))
        except ValueError:
            continue
        assert value == (None if math.isnan(expected) else expected), cell


def formatted(number, rng, mark):
    text = format(number, rng.choice(["", ",.3f", ",.0f", ".3f", ".2e"]))
    return text.translate(str.maketrans(".,", ",." if mark == "," else ".,")), float(text.replace(",", ""))


@fuzzed(count=100)
def test_formatted_numbers_are_read_back_and_show_one_mark_however_they_are_cut(rng):
    mark, semicolons = rng.choice(".,"), rng.random() < 0.5
    cells, expected = zip(
        *(formatted(rng.uniform(-1, 1) * 10 ** rng.randint(0, 7), rng, mark) for _ in range(4)), strict=True
    )
    assert read(numbers(pa.array(cells), mark)) == list(expected)
    shown = set()
    for rows in range(1, 5):
        try:
            shown.add(decimal_mark([pa.array(cells[:rows])], semicolons))
        except DataError:
            continue
    assert len(shown - {None}) <= 1


@fuzzed(count=100)
def test_a_time_is_pythons_whatever_stands_beside_it(rng):
    form, zone = rng.choice(TIME_FORMATS), timezone(timedelta(minutes=15 * rng.randint(-48, 56)))
    start = datetime(1900, 1, 13, tzinfo=zone)  # whose day cannot be a month
    cells = [(start + timedelta(days=rng.uniform(0, 150_000) * i)).strftime(form) for i in (0, 1, 1, 1)]
    moments = [datetime.strptime(cell, form) for cell in cells]
    expected = [moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment for moment in moments]
    assert read(times(pa.array(cells), False, None, Dialect())) == expected
    assert read(times(pa.array([*cells, "never"]), False, rng.choice([None, form]), Dialect())) == [*expected, "bad"]


@fuzzed(count=200)
def test_a_damaged_time_is_read_alike_alone_and_beside_a_bad_one(rng):
    cell = list(datetime(2026, 1, 13, 10, 30, tzinfo=UTC).strftime(rng.choice(TIME_FORMATS)))
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(cell))
        cell[at : at + rng.randint(0, 2)] = rng.choice(TIME_PIECES)
    try:
        beside, _ = read(times(pa.array(["".join(cell), "never"]), False, None, Dialect()))
    except DataError:
        return
    assert read(times(pa.array(["".join(cell)]), False, None, Dialect())) == [beside], "".join(cell)
