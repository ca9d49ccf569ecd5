"""From the cells of a log to labels, and which of them mark a row as having none."""

import contextlib
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..batch import Label
from ..batch.columns import Categorical, Column, column, to_host
from ..batch.keys import factorised
from ..messages import Message, Setting
from .typed import holding
from .values import BOOLEANS, NULLS, TypedColumn, by_name, is_text

_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,18})(\.0+|,00?)?", re.ASCII)
_LABEL_LIMIT = 2**63
_TEXT_AMONG_NUMBERS = Message(
    "is text among numeric labels; if it is a label, pass ",
    Setting("text_labels", True),
    ", and if it marks a missing one, name it with ",
    Setting("na_values"),
    " and pass ",
    Setting("skip_unlabelled", True),
)
KINDS_DIFFER = Message(
    "of the true and the predicted labels, one column holds only numbers and the other only text, so no row could be "
    "right; name columns that spell the classes alike, or any scores with ",
    Setting("y_score"),
    "; if both columns are as they should be, pass ",
    Setting("text_labels", True),
)


def trimmed(text: str) -> str:
    """Text that names a label, spelled as a cell is once it has been read."""
    return unicodedata.normalize("NFC", text).strip()


def label(text: str) -> int | str:
    """The label that a cell spells: `1`, `1.0` and `TRUE` are all 1, and `007` is text, as is a number past 64 bits."""
    if (whole := _WHOLE.fullmatch(text)) and int(whole[1]) < _LABEL_LIMIT:
        return int(whole[1]) * (-1 if text[0] == "-" else 1)
    if re.fullmatch(r"[+-]?\d(\.\d+)?[eE]\+0\d", text) and float(text).is_integer():  # as numpy.savetxt writes
        return int(float(text))
    return BOOLEANS.get(text.lower(), text)


def kinds_of_label(values: Any, nulls: Collection[str]) -> set[type]:
    """Whether these cells hold numbers, text or both, leaving aside the `nulls`."""
    if not is_text(values):
        return {int} if values.null_count < len(values) else set()
    names = by_name(values, label).names
    return {int if _is_fraction(name) else type(name) for name in names if name is not None and name not in nulls}


def _is_fraction(name: Any) -> bool:
    return isinstance(name, str) and re.fullmatch(r"[+-]?(\d*[.,]\d+([eE][+-]?\d+)?|\d[eE]-\d+)", name) is not None


def numeric_labels(values: Any) -> TypedColumn:
    if not is_text(values):
        return TypedColumn(column(values, "the column"))

    def read(text: str) -> Any:
        if _is_fraction(name := label(text)):
            return float(text.replace(",", "."))  # the metric says what to do about a score among labels
        return None if name in NULLS else int(text) if text.isdecimal() and len(text) < 19 else name

    cells = by_name(values, read)
    if all(type(name) is int for name in cells.names):
        return TypedColumn(cells.map(int, np.uint8 if set(cells.names) <= {0, 1} else np.int64))
    return TypedColumn(cells, cells.map(lambda name: isinstance(name, str), bool), _TEXT_AMONG_NUMBERS)


def text_labels(values: Any, known: Iterable[Label]) -> Categorical:
    """Labels as text, matched to the `known` ones whatever their case and the spaces around them."""
    exact = {trimmed(str(name)): str(name) for name in known}
    loose = {spelling.casefold(): name for spelling, name in exact.items()}
    return by_name(values, lambda text: exact.get(text) or loose.get(text.casefold()) or str(label(text)))


def doubt_about(markers: list[str], argument: str) -> Message:
    """Why text such as `NA`, which may be a class or may stand for none, stops a run."""
    skip = Setting("skip_unlabelled" if argument == "y_true" else "skip_bad_rows", True)
    return Message(
        "may be a class or may mark a missing label; to leave such rows out, pass ",
        Setting("na_values", markers),
        " and ",
        skip,
        ", and to count it as a class, pass ",
        Setting("na_values", []),
    )


def cells_without(values: Any, markers: Collection[str]) -> Any:
    """A column of a file, with nulls for the text that spells a marker."""
    if not is_text(values):
        return values
    text = values.cast(pa.string())
    marked = pc.is_in(pc.utf8_trim_whitespace(text), pa.array(markers, pa.string()))
    return pc.if_else(marked, pa.scalar(None, pa.string()), text)


def labels_without(values: Column, markers: Collection[str]) -> Column:
    """A typed column, with nulls for the values that equal a marker, as -1.0 equals `-1`."""
    marks: set[Any] = set(markers)
    for marker in markers:
        marks |= {name := label(marker), str(name)}
        if isinstance(name, str):
            with contextlib.suppress(ValueError):
                marks.add(float(marker))
    values = to_host(values)
    if not isinstance(values, Categorical) and values.dtype.kind == "f":
        return np.where(holding(values, marks), np.nan, values)
    if not holding(values, marks).any():
        return values
    names = factorised(values.reshape(-1)).reshape(values.shape)  # as floats, large whole numbers would merge
    return names.renamed(lambda name: None if name in marks else name)
