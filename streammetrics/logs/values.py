"""From the cells of a log to numbers."""

import functools
import json
import re
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..batch.columns import Coded, column
from ..batch.keys import factorised
from ..errors import DataError
from ..kernel import Array
from .sheet import NOT_UTF8

NULLS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "\\N"])
"""Spellings of a missing number or time. As a key or a text label, only the empty one is missing."""

BOOLEANS = {"true": 1, "false": 0}
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# Either mark could be the decimal one in 1,234 or 1.234, but not in 0,234, 1,23 or 1.234,5.
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_MARKED = {
    mark: rf"^[+-]?[\d{other}' \x{{a0}}\x{{202f}}]*[{mark}]\d+([eE][+-]?\d+| ?%)?$" for mark, other in (".,", ",.")
}


class Cells(NamedTuple):
    """A column ready for `update`, and the rows whose cell could not be read, which are null in it."""

    values: Any
    bad: Array | None = None
    reason: str = ""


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
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(value)
    return json.dumps(value) if isinstance(value, bool | list | dict) else str(value)


def by_name(values: Any, read: Callable[[str], Any]) -> Coded:
    """`read` of each distinct cell, trimmed. Cells that it reads alike share a code."""
    return factorised(column(values, "the column")).renamed(functools.partial(read_trimmed, read))


def read_trimmed(read: Callable[[str], Any], cell: Any) -> Any:
    text = unicodedata.normalize("NFC", as_text(cell) or "").strip()
    return read(text) if text else None


def decimal_mark(columns: list[Any], semicolons: bool) -> str | None:
    """The decimal mark that these cells show, or None if they have no need of one."""
    votes, unclear = dict.fromkeys(".,", 0), []
    for values in columns:
        if pa.types.is_floating(values.type):
            votes["."] += int(np.any(column(values, "the column") % 1 > 0))
        elif is_text(values):
            text = pc.utf8_trim_whitespace(values.cast(pa.string()))
            either = pc.match_substring_regex(text, _EITHER)
            unclear += pc.unique(text.filter(either)).to_pylist()
            clear = text.filter(pc.invert(either))
            for mark in votes:
                votes[mark] += pc.sum(pc.match_substring_regex(clear, _MARKED[mark])).as_py() or 0
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    usual = "," if semicolons else "."
    for text in unclear:
        if usual not in text:
            raise DataError(f"{text!r} could be a fraction or a thousand; name the decimal mark with decimal=")
    return usual if unclear else None


def numbers(values: Any, mark: str | None) -> Cells:
    """One number a row, or a list of them."""
    if not is_text(values):
        return _lists(values, None) if holds_lists(values) else Cells(column(values, "the column"))
    text = values.cast(pa.string())
    if mark != ",":
        try:
            return Cells(column(text.cast(pa.float64()), "the column"))
        except pa.ArrowInvalid:
            pass
    text = pc.utf8_trim_whitespace(text)
    if 2 * (pc.sum(pc.starts_with(text, "[")).as_py() or 0) > pc.sum(pc.binary_length(text).cast(pa.bool_())).as_py():
        return _lists(pc.split_pattern_regex(pc.utf8_trim(text, "[] "), r"[,\s]+"), text)
    pointed = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".") if mark == "," else text
    plain = pc.fill_null(pc.match_substring_regex(pointed, _PLAIN), False)
    result, simple = np.empty(len(text)), column(plain, "the column")
    result[simple] = column(pointed.filter(plain).cast(pa.float64()), "the column")
    bad = np.zeros(len(text), bool)
    if not simple.all():
        others = by_name(text.filter(pc.invert(plain)), lambda cell: _number(cell, mark or "."))
        result[~simple] = others.map(lambda name: None if name == "bad" else name, np.float64)
        bad[~simple] = others.map(lambda name: name == "bad", bool)
    return Cells(result, bad, f"is not a number{' with a decimal comma' * (mark == ',')}")


def _number(text: str, mark: str) -> Any:
    """A number as a spreadsheet formats it: `1 234,5`, `45%`, `$12`, `(3)`, `TRUE`."""
    if text in NULLS or text.lower() in BOOLEANS:
        return BOOLEANS.get(text.lower())
    text = re.sub(r"^\((.*)\)$", r"-\1", text.replace("\u2212", "-"))
    text = re.sub(r"^([+-]?)[$€£¥]\s?|\s?[$€£¥]$", r"\1", text)
    between = rf"[{',' if mark == '.' else '.'}'\u2019\s]"
    parts = re.fullmatch(rf"([+-]?)(\d*|[1-9]\d{{0,2}}(?:{between}\d{{3}})+)(?:[{mark}](\d*))?(\s?%)?", text)
    if not parts or not (parts[2] or parts[3]):
        return float(text) if text.lower().lstrip("+-") in ("inf", "infinity") else "bad"
    return float(f"{parts[1]}{re.sub(between, '', parts[2])}.{parts[3] or 0}e{-2 if parts[4] else 0}")


def _lists(lists: Any, text: Any) -> Cells:
    """A matrix from lists of the usual length, with NaN in the other rows."""
    lengths = np.nan_to_num(column(pc.list_value_length(lists).cast(pa.float64()), "the column")).astype(np.int64)
    if text is not None:
        lengths *= column(pc.fill_null(pc.starts_with(text, "["), False), "the column")
    width = max(1, int(np.bincount(lengths[lengths > 0], minlength=1).argmax()))
    whole = lengths == width
    flat = numbers(pc.list_flatten(lists if whole.all() else lists.filter(pa.array(whole))), ".")
    cells = flat.values.map(lambda name: name, float) if isinstance(flat.values, Coded) else flat.values
    if whole.all() and flat.bad is None:
        return Cells(cells.reshape(-1, width))
    matrix, bad = np.full((len(whole), width), np.nan), ~whole & (lengths > 0)
    matrix[whole] = cells.reshape(-1, width)
    if flat.bad is not None:
        bad[whole] = flat.bad.reshape(-1, width).any(axis=1)
    return Cells(matrix, bad, f"is not a list of {width} numbers")
