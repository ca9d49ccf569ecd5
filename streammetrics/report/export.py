"""Results as JSON Lines and CSV. Each distinct key is spelled once, and Arrow puts the lines together."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..batch import Categorical
from ..compose import views
from ..kernel import Array, FloatArray, IntArray, in_parallel, spans
from ..metric import Metric, Request
from ..results import NULL_GROUP, Results, constant
from .text import printable

_LINES_AT_ONCE = 1 << 14
_LEAST_WITH_EXPONENT = 1e10  # as Arrow writes numbers
_JSON = json.JSONEncoder(allow_nan=False)


def all_results(metric: Metric, confidence: float | None, total: Metric) -> Iterator[Results]:
    """The overall results, then those of each group and window."""
    yield from views.result_parts(total, Request(confidence))
    if views.is_keyed(metric):
        yield from (part.of_keys() for part in views.result_parts(metric, Request(confidence)))


def window_results(inner: Metric, confidence: float | None, window: Any) -> Iterator[Results]:
    """The results of one window's metric."""
    return (
        replace(part, window=constant(window, len(part))) for part in views.result_parts(inner, Request(confidence))
    )


class _Spelling(NamedTuple):
    name: Callable[[Any], str]
    not_finite: tuple[str, str, str]
    """Of nan, infinity and minus infinity."""
    before: Callable[[int, str], str]
    """What stands before a column's value, given its place and name."""
    line_end: str


def _plain(name: Any) -> Any:
    """A key or a label in JSON's own types. A null group is `[null]`, since a bare null marks a total."""
    if isinstance(name, float):
        return name if math.isfinite(name) else None if math.isnan(name) else str(name)
    if isinstance(name, tuple):
        return list(map(_plain, name))
    return [None] if name is NULL_GROUP else name.isoformat() if isinstance(name, date) else name


def _json_name(name: Any) -> str:
    return str(name) if type(name) is int else _JSON.encode(name if type(name) is str else _plain(name))


def _csv_name(name: Any) -> str:
    if isinstance(name, str):  # a spreadsheet would run a cell that starts like a formula
        cell = "'" * name.lstrip().startswith(("=", "+", "-", "@")) + printable(name)
    elif isinstance(plain := _plain(name), list):
        cell = printable(json.dumps(plain, ensure_ascii=False))
    else:
        cell = "" if plain is None else str(plain)
    return '"' + cell.replace('"', '""') + '"' if '"' in cell or "," in cell else cell


_AS_JSON = _Spelling(
    _json_name, ("null", '"inf"', '"-inf"'), lambda at, name: f'{", " if at else "{"}"{name}": ', "}\n"
)
_AS_CSV = _Spelling(_csv_name, ("", "inf", "-inf"), lambda at, name: "," if at else "", "\n")


def write_json(parts: Iterable[Results], file: IO[str]) -> None:
    for results in parts:
        file.writelines(_text(results, _AS_JSON))


def write_csv(parts: Iterable[Results], file: IO[str], header: bool = True) -> bool:
    """Returns whether there were any results."""
    started = False
    for results in filter(len, parts):
        if header and not started:
            file.write(",".join(results.columns()) + "\n")
        file.writelines(_text(results, _AS_CSV))
        started = True
    return started


def _text(results: Results, spelling: _Spelling) -> Iterator[str]:
    columns = results.columns()
    befores = list(itertools.starmap(spelling.before, enumerate(columns)))
    afters = dict(zip(columns, [*befores[1:], spelling.line_end], strict=True))
    names = {
        title: _strings([("" if at else befores[0]) + spelling.name(name) + afters[title] for name in column.names])
        for at, (title, column) in enumerate(columns.items())
        if isinstance(column, Categorical)
    }

    def lines(rows: slice) -> str:
        pieces, digits = [], {}
        for title, column in columns.items():
            if isinstance(column, Categorical):
                pieces.append(names[title].take(_numbers(column.codes[rows])))
                continue
            if (key := column[rows].tobytes()) not in digits:  # the bounds are mostly the value itself
                digits[key] = _digits(column[rows])
            text, endings = digits[key]
            pieces += text, _strings([end + afters[title] for end in ("", ".0", *spelling.not_finite)]).take(endings)
        joined = pc.binary_join_element_wise(*pieces, _strings([""])[0], null_handling="replace")
        return str(joined.buffers()[2][: np.frombuffer(joined.buffers()[1], np.int32)[len(joined)]], "utf-8")

    blocks = (
        spans(len(results), _LINES_AT_ONCE) if len(results) > _LINES_AT_ONCE else [slice(None)] * bool(len(results))
    )
    for at in range(0, len(blocks), 8):
        yield from in_parallel(lines, blocks[at : at + 8])


def _digits(numbers: FloatArray | IntArray) -> tuple[Any, Any]:
    """The finite numbers as text; and what ends each: nothing, the ".0" of a whole float, or what is not finite."""
    is_finite, endings = np.isfinite(numbers), np.zeros(len(numbers), np.int64)
    if numbers.dtype.kind == "f":
        is_whole = (numbers == np.floor(numbers)) & (abs(numbers) < _LEAST_WITH_EXPONENT)
        endings = np.select([is_whole, np.isnan(numbers), numbers == np.inf, numbers == -np.inf], [1, 2, 3, 4])
    return _numbers(numbers, is_finite).cast(pa.string()), _numbers(endings)


# Arrays are built from their buffers, because `pyarrow.array` imports pandas, which takes longer than the writing.


def _numbers(values: Array, is_valid: Array | None = None) -> Any:
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    kind = pa.float64() if values.dtype.kind == "f" else pa.int64()
    return pa.Array.from_buffers(kind, len(values), [validity, pa.py_buffer(np.ascontiguousarray(values))])


def _strings(texts: list[str]) -> Any:
    encoded = list(map(str.encode, texts))
    offsets = np.fromiter(itertools.accumulate(map(len, encoded), initial=0), np.int32, len(encoded) + 1)
    return pa.Array.from_buffers(
        pa.string(), len(encoded), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    )
