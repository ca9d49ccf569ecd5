"""From the cells of a log to labels and keys."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..batch.columns import column
from ..batch.keys import factorised
from .values import BOOLEANS, NULLS, Cells, by_name, is_text, read_trimmed

_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,18})(\.0+|,00?)?", re.ASCII)


def key_reader() -> Callable[[Any], Cells]:
    """Reads columns of keys, and remembers their spellings, since block after block brings the same ones."""

    @functools.lru_cache(1 << 18, typed=True)
    def key(cell: Any) -> Any:
        return read_trimmed(lambda text: text.lower() if text.lower() in BOOLEANS else text, cell)

    return lambda values: Cells(factorised(column(values, "the column")).renamed(key))


def label(text: str) -> int | str:
    """The label that a cell spells: `1`, `1.0` and `TRUE` are all 1, and `007` is text."""
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1]) * (-1 if text[0] == "-" else 1)
    if re.fullmatch(r"[+-]?\d(\.\d+)?[eE]\+0\d", text) and float(text).is_integer():  # as numpy.savetxt writes
        return int(float(text))
    return BOOLEANS.get(text.lower(), text)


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
