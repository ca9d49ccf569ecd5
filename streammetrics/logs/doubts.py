"""Lines of CSV that parse, but may not mean what they seem to. Each check returns the first that it finds."""

import contextlib
import csv
import io
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..messages import Message, Setting
from .header import Header, split
from .parsed import BrokenLine, ParsedBlock
from .values import NULLS, is_text, numbers

_SAMPLE_BYTES = 1 << 14
_WHOLE = re.compile(r"[+-]?\d+")
_DECIMALS = re.compile(r"\d+([eE][+-]?\d+| ?%)?")
_TOTAL = re.compile(rb'[\r\n][",;\t| ]*(grand )?(totals?|sum)\b[^\r\n]*[\s,;|]*\Z', re.IGNORECASE)
_LONGEST_TOTAL = 1 << 10
_ROUNDING = 0.005  # a spreadsheet adds its cells up before it rounds them for display

_BACKSLASHES = Message(
    'has \\" in a cell; if the backslash escapes the quote, as Spark writes, pass ',
    Setting("quotes", "backslash"),
    ", and if not, ",
    Setting("quotes", "doubled"),
)
_BARE_COMMAS = Message(
    "has more fields than the header names, so a number may be split at its decimal comma; if so, save the file "
    "with semicolons, and if its numbers are whole, pass ",
    Setting("decimal", "."),
)
_REORDERED = "is a header with the columns in another order; split the file there"
_TOTALS = "holds the totals of the rows above it; delete it"


@dataclass(frozen=True)
class Doubts:
    """The checks for one header. `places` says where the columns stand, and `numbers` names those of numbers."""

    header: Header
    places: dict[str, int]
    numbers: list[str]

    def backslash_escape(self, data: bytes, block: ParsedBlock) -> BrokenLine | None:
        """A line that is broken, or has a garbled label or key, unless backslashes escape quotes."""
        if b"\\" not in data:
            return None
        for name, values in block.columns.items():
            if name not in self.numbers and is_text(values):
                garbled = pc.match_substring(values.cast(pa.string()), '\\"')
                if pc.any(garbled).as_py():
                    return _first_row(block, garbled, _BACKSLASHES)
        lines = data.split(self.header.newline) if block.broken else []
        for number, _ in block.broken:
            line = lines[number].decode(errors="replace")
            reader = csv.reader([line], delimiter=self.header.separator, escapechar="\\", strict=True)
            with contextlib.suppress(csv.Error):
                if '\\"' in line and len(next(reader)) == len(self.header.names):
                    return BrokenLine(number, _BACKSLASHES)
        return None

    def bare_decimal_comma(self, data: memoryview) -> BrokenLine | None:
        """A row like `1,0,9,` under `y,p,note`, among rows that show no other way of writing a fraction."""
        header, places = self.header, [self.places[name] for name in self.numbers]
        if header.separator != "," or not places:
            return None
        last, first_suspect = max(self.places.values()), None
        text = str(data[:_SAMPLE_BYTES], errors="replace")
        lines = io.StringIO(text, newline="")
        for fields in split(lines, ","):
            if any("." in fields[place] or "," in fields[place] for place in places if place < len(fields)):
                return None
            if first_suspect or len(fields) <= max(header.named, last + 1) or any(fields[len(header.names) :]):
                continue
            is_split = any(_WHOLE.fullmatch(fields[at]) and _DECIMALS.fullmatch(fields[at + 1]) for at in places)
            # Joining two fields moves the later ones left, which must leave a value in the last column read.
            if is_split and (_DECIMALS.search(fields[last + 1]) if last in places else fields[last + 1]):
                first_suspect = BrokenLine(text.count(header.newline.decode(), 0, lines.tell() - 1), _BARE_COMMAS)
        return first_suspect

    def reordered_header(self, block: ParsedBlock) -> BrokenLine | None:
        """A row with one column's name under another's, as where files of different layouts were joined."""
        for name in self.numbers:
            values = block.columns[name]
            if values.type == pa.string() and (pc.max(values).as_py() or "") >= "A":
                words = pc.unique(values.filter(pc.match_substring_regex(values, r"^\pL"))).to_pylist()
                for word in set(self.header.names).intersection(words) - NULLS:
                    if word != self.header.names[self.places[name]]:
                        return _first_row(block, pc.equal(values, word), _REORDERED)
        return None

    def totals(self, data: memoryview, block: ParsedBlock) -> BrokenLine | None:
        """A spreadsheet's last row, which is called a total and has a number that is one."""
        if block.rows < 3 or not block.lines or not _TOTAL.search(data[-_LONGEST_TOTAL:]):
            return None
        for name in self.numbers:
            for mark in ".,":
                values = numbers(block.columns[name], mark).values
                if values.ndim == 1 and values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], _ROUNDING):
                    return BrokenLine(block.lines()[-1], _TOTALS)
        return None


def _first_row(block: ParsedBlock, rows: Any, reason: str) -> BrokenLine:
    assert block.lines is not None
    return BrokenLine(block.lines()[pc.indices_nonzero(rows)[0].as_py()], reason)
