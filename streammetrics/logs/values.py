"""From the cells of a log to numbers."""

import contextlib
import functools
import heapq
import itertools
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..batch.columns import Categorical, column
from ..batch.keys import factorised
from ..errors import DataError
from ..kernel import Array
from ..messages import Message, Setting
from .parsed import NOT_UTF8

NULLS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "\\N"])
"""Spellings of a missing number or time. As a key or a text label, only the empty one is missing."""

BOOLEANS = {"true": 1, "false": 0}
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
# The minus sign, and the full-width forms that East Asian keyboards type.
_TO_ASCII = {0x2212: "-"} | {ord(sign) + 0xFEE0: sign for sign in "+-.,%0123456789"}
_CELLS_AT_ONCE = 1 << 13
_BAD, _OTHERWISE_MARKED = "bad", "otherwise marked"


class TypedColumn(NamedTuple):
    """A column ready for `update`, and the rows whose cell could not be read, which are null in it."""

    values: Any
    bad: Array | None = None
    reason: str = ""
    skippable: bool = True
    """False where the bad cells contradict how earlier ones were read, which may then be wrong."""


def is_text(values: Any) -> bool:
    kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def holds_lists(values: Any) -> bool:
    return hasattr(values.type, "value_field")


def as_text(value: Any) -> str | None:
    """One spelling for a value, whichever format or type brought it."""
    if type(value) is str:
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise DataError(NOT_UTF8)
        return value
    if value is None or value != value:
        return None
    if isinstance(value, float | Decimal):
        return str(int(value)) if math.isfinite(value) and value == int(value) else repr(float(value))
    return json.dumps(value) if isinstance(value, bool | list | dict) else str(value)


def distinct(values: Any) -> list[str]:
    """The names in a column of dictionaries, some perhaps more than once."""
    return [name for chunk in values.chunks for name in chunk.dictionary.to_pylist()]


def by_name(values: Any, read: Callable[[str], Any]) -> Categorical:
    """`read` of each distinct cell, trimmed. Cells that it reads alike share a code."""
    return factorised(column(values, "the column")).renamed(functools.partial(read_trimmed, read))


def read_trimmed(read: Callable[[str], Any], cell: Any) -> Any:
    text = (
        unicodedata.normalize("NFC", as_text(cell) or "").strip().rstrip("\0")
    )  # fixed-width fields are padded with NULs
    return read(text) if text else None


def has_fraction(values: Any) -> bool:
    """Whether a column of floats has one that is not whole. Most show it in their first rows."""
    parts = (column(part, "the column") for part in (values[:100], values))
    return pa.types.is_floating(values.type) and any((part > np.floor(part)).any() for part in parts)


def decimal_mark(columns: list[Any], semicolons: bool) -> str | None:
    """The mark of the first fraction among these cells, or None if they have no need of one.

    Only the first counts, so that the answer is the same however many rows follow it in the block. One like 1.234
    is a fraction if it has the mark that is usual with the file's separator; if not, later cells must decide.
    """
    if any(map(has_fraction, columns)):
        return "."
    usual, unclear = "," if semicolons else ".", None
    for _, row in itertools.groupby(heapq.merge(*map(_marked_cells, columns)), key=lambda cell: cell[0]):
        marks = {text: _possible_marks(text) for _, text in row}
        if shown := [possible for possible in marks.values() if len(possible) == 1]:
            return shown[0]
        for text in filter(marks.get, marks):
            if usual in text and not unclear:
                return usual
            unclear = unclear or text
    if unclear:
        advice = Message("name the decimal mark with ", Setting("decimal"))
        raise DataError(Message(f"{unclear!r} could be a fraction or a thousand; ", advice))
    return None


def _marked_cells(values: Any) -> Iterator[tuple[int, str]]:
    """The row and text of each cell that has a point or a comma, and is not a list."""
    if not is_text(values):
        return
    text = values.cast(pa.string())
    for start in range(0, len(text), _CELLS_AT_ONCE):
        part = text[start : start + _CELLS_AT_ONCE]
        part = pa.concat_arrays(getattr(part, "chunks", [part]))
        characters = bytes(part.buffers()[2] or b"")
        if b"." in characters or b"," in characters:
            rows = pc.indices_nonzero(pc.match_substring_regex(part, r"^[^\[]*[.,]"))
            for row, cell in zip(rows.to_pylist(), part.take(rows).to_pylist(), strict=True):
                yield start + row, cell.strip()


def _possible_marks(text: str) -> str:
    """The decimal marks under which a cell is a number: both for 1,234, but one for 0,234, 1,23 or 1.234,5."""
    marks = "".join(mark for mark in ".," if _number(text, mark) != _BAD)
    return "." if len(marks) > 1 and re.search(r"[$£¥]\d+,", text) else marks


def numbers(values: Any, mark: str | None, mark_is_given: bool = True) -> TypedColumn:
    """One number a row, or a list of them. Unless the user gave the mark, a cell with the other one is in doubt."""
    if not is_text(values):
        return _lists(values, None) if holds_lists(values) else TypedColumn(column(values, "the column"))
    text, mark = values.cast(pa.string()), mark or "."
    if mark == ".":
        with contextlib.suppress(pa.ArrowInvalid):
            return TypedColumn(column(text.cast(pa.float64()), "the column"))
    text = pc.utf8_trim_whitespace(text)
    if 2 * _count(pc.starts_with(text, "[")) > _count(pc.binary_length(text).cast(pa.bool_())):
        return _lists(pc.split_pattern_regex(pc.utf8_trim(text, "[]'\" "), r"""['"]?[,\s]+['"]?"""), text)
    pointed = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".") if mark == "," else text
    plain = pc.fill_null(pc.match_substring_regex(pointed, _PLAIN), False)
    result, is_plain = np.empty(len(text)), column(plain, "the column").astype(bool, copy=False)
    result[is_plain] = column(pointed.filter(plain).cast(pa.float64()), "the column")
    if is_plain.all():
        return TypedColumn(result)

    def read(cell: str) -> float | str | None:
        number = _number(cell, mark)
        if number == _BAD and not mark_is_given and _number(cell, _OTHER_MARK[mark]) != _BAD:
            return _OTHERWISE_MARKED
        return number

    others, bad = by_name(text.filter(pc.invert(plain)), read), np.zeros(len(text), bool)
    result[~is_plain] = others.map(lambda name: None if isinstance(name, str) else name, np.float64)
    if _OTHERWISE_MARKED in others.names:
        bad[~is_plain] = others.map(lambda name: name == _OTHERWISE_MARKED, bool)
        reason = f"does not fit the decimal {_MARK_NAMES[mark]} taken for this file; name the decimal mark with "
        return TypedColumn(result, bad, Message(reason, Setting("decimal")), skippable=False)
    bad[~is_plain] = others.map(lambda name: name == _BAD, bool)
    return TypedColumn(result, bad, f"is not a number{' with a decimal comma' * (mark == ',')}")


def _count(rows: Any) -> int:
    return pc.sum(rows).as_py() or 0


def _number(text: str, mark: str) -> float | str | None:
    """A number as a spreadsheet formats it: `1 234,5`, `45%`, `$12`, `(3)`, `TRUE`."""
    word = text.lower()
    if text in NULLS or word in BOOLEANS or word in ("nan", "+nan", "-nan"):
        return BOOLEANS.get(word)
    if re.fullmatch(r"[+-]?inf(inity)?", word):
        return float(word)
    text = re.sub(r"^\((.*)\)$", r"-\1", text.translate(_TO_ASCII))
    text = re.sub(r"^([+-]?)[$€£¥]\s?|\s?[$€£¥]$", r"\1", text)
    between = rf"[{_OTHER_MARK[mark]}'\u2019\s]"
    thousands = rf"[1-9]\d{{0,2}}(?:{between}\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:{between}\d\d)+{between}\d{{3}}"
    parts = re.fullmatch(rf"([+-]?)(\d*|{thousands}|{lakhs})(?:[{mark}](\d*))?(?:([eE][+-]?\d+)|(\s?%))?", text)
    if not parts:
        return _BAD
    sign, whole, fraction, exponent, percent = parts.groups("")
    if not (whole or fraction) or (exponent and re.search(between, whole)):
        return _BAD
    return float(f"{sign}{re.sub(between, '', whole)}.{fraction}{'e-2' if percent else exponent}")


def _lists(lists: Any, text: Any) -> TypedColumn:
    """A matrix from lists of the usual length, with NaN in the other rows."""
    lengths = np.nan_to_num(column(pc.list_value_length(lists).cast(pa.float64()), "the column")).astype(np.int64)
    if text is not None:
        lengths *= column(pc.fill_null(pc.starts_with(text, "["), False), "the column")
    width = max(1, int(np.bincount(lengths[lengths > 0], minlength=1).argmax()))
    whole = lengths == width
    flat = numbers(pc.list_flatten(lists if whole.all() else lists.filter(pa.array(whole))), ".")
    cells = flat.values.map(lambda name: name, float) if isinstance(flat.values, Categorical) else flat.values
    if whole.all() and flat.bad is None:
        return TypedColumn(cells.reshape(-1, width))
    matrix, bad = np.full((len(whole), width), np.nan), ~whole & (lengths > 0)
    matrix[whole] = cells.reshape(-1, width)
    if flat.bad is not None:
        bad[whole] = flat.bad.reshape(-1, width).any(axis=1)
    return TypedColumn(matrix, bad, f"is not a list of {width} numbers")
