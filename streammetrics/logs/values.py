"""From the cells of a log to numbers, labels, keys and times."""

import functools
import json
import re
import unicodedata
from collections.abc import Callable, Iterable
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

_BOOLEANS = {"true": 1, "false": 0}
_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,18})(\.0+|,00?)?", re.ASCII)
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
    return factorised(column(values, "the column")).renamed(functools.partial(_read_trimmed, read))


def _read_trimmed(read: Callable[[str], Any], cell: Any) -> Any:
    text = unicodedata.normalize("NFC", as_text(cell) or "").strip()
    return read(text) if text else None


def key_reader() -> Callable[[Any], Cells]:
    """Reads columns of keys, and remembers their spellings, since block after block brings the same ones."""

    @functools.lru_cache(1 << 18, typed=True)
    def key(cell: Any) -> Any:
        return _read_trimmed(lambda text: text.lower() if text.lower() in _BOOLEANS else text, cell)

    return lambda values: Cells(factorised(column(values, "the column")).renamed(key))


def label(text: str) -> int | str:
    """The label that a cell spells: `1`, `1.0` and `TRUE` are all 1, and `007` is text."""
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1]) * (-1 if text[0] == "-" else 1)
    if re.fullmatch(r"[+-]?\d(\.\d+)?[eE]\+0\d", text) and float(text).is_integer():  # as numpy.savetxt writes
        return int(float(text))
    return _BOOLEANS.get(text.lower(), text)


def kinds_of_label(values: Any) -> set[type]:
    if not is_text(values):
        return {int}
    names = by_name(values, label).names
    return {int if _is_fraction(name) else type(name) for name in names if name is not None and name not in NULLS}


def _is_fraction(name: Any) -> bool:
    return isinstance(name, str) and re.fullmatch(r"[+-]?(\d*[.,]\d+([eE][+-]?\d+)?|\d[eE]-\d+)", name) is not None


def labels(values: Any, as_words: bool, known: Iterable[Any]) -> Cells:
    """Text labels, matched to `known` ones in any case; or numbers."""
    if as_words:
        spelling = {str(name).casefold(): str(name) for name in known}
        exact = set(map(str, known))
        return Cells(
            by_name(values, lambda text: text if text in exact else spelling.get(text.casefold(), str(label(text))))
        )
    if not is_text(values):
        return Cells(column(values, "the column"))

    def read(text: str) -> Any:
        if _is_fraction(name := label(text)):
            return float(text.replace(",", "."))  # the metric says what to do about a score among labels
        return None if name in NULLS else int(text) if text.isdecimal() and len(text) < 19 else name

    cells = by_name(values, read)
    if all(type(name) is int and abs(name) < 2**63 for name in cells.names):
        return Cells(cells.map(int, np.uint8 if set(cells.names) <= {0, 1} else np.int64))
    reason = "is text among numeric labels; if it is a label, pass text_labels=True"
    return Cells(cells, cells.map(lambda name: isinstance(name, str), bool), reason)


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
    if text in NULLS or text.lower() in _BOOLEANS:
        return _BOOLEANS.get(text.lower())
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
