"""CSV and its relatives."""

import contextlib
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..errors import DataError
from ..messages import Message, Setting
from .doubts import Doubts
from .header import Header, find_header, split
from .parsed import NOT_UTF8, BrokenLine, Parse, ParsedBlock, Role
from .records import COPIED, STRAY_QUOTES, UNCLOSED, Records, has_row_names, tidy
from .values import NULLS, distinct, has_fraction

_TEXT = pa.dictionary(pa.int32(), pa.string())
_HEXADECIMAL = np.frombuffer(b"0x0X", np.uint16)
_SAMPLE_BYTES = 1 << 11
_ARROW_BLOCK = 1 << 18  # small enough to stay in the cache

_PLAIN_QUOTES = Message("if quotes are plain text, pass ", Setting("quotes", "none"))
_UNCLOSED = Message("opens a quote that is never closed; ", _PLAIN_QUOTES)
_STRAY_QUOTES = Message(
    "opens a quote that closes on a later line, though each of those lines looks like a row; ",
    _PLAIN_QUOTES,
    ", and if this is one cell, ",
    Setting("quotes", "doubled"),
)


class Delimited:
    """Cuts a stream into whole records and parses them. `header` is the last one known, if there is any."""

    def __init__(
        self,
        roles: dict[str, Role],
        optional: Collection[str],
        header: Header | None,
        quotes: str | None,
        at_start: bool,
    ) -> None:
        self.header = header
        self.decimal: str | None = None
        self._roles, self._quotes = roles, quotes
        self._required = [name for name in roles if name not in optional]
        self._layout = _Layout(header, roles, quotes) if header and not at_start else None

    @property
    def newline(self) -> bytes:
        return self.header.newline if self.header else b"\n"

    def cut(self, data: bytes, final: bool) -> tuple[int, Parse | None]:
        """How many bytes hold whole records, and how to parse them. `final` says that no more will come."""
        if self._layout is None:
            used, header = find_header(data, self._required, final, self.header)
            if header and used:
                if (row_names := has_row_names(data[used:], header, self._quotes, final)) is None:
                    return 0, None
                header = replace(header, row_names=row_names)
            if header:
                self.header, self._layout = header, _Layout(header, self._roles, self._quotes)
            if used or self._layout is None:
                return used, None
        layout, records = self._layout, None
        if self._quotes != "none" and b'"' in data:
            records = layout.tidy(data, final)
            used = records.used
        else:
            used = len(data) if final else data.rfind(self.newline) + 1
        return used, lambda: layout.parse(data, used, records, self.decimal)


class _Layout:
    """Parses the records under one header."""

    def __init__(self, header: Header, roles: dict[str, Role], quotes: str | None) -> None:
        self.header, self.roles, self.quotes = header, roles, quotes
        self.places = header.places(roles)
        self.numbers = [name for name in self.places if roles[name] == "number"]
        self._doubts = Doubts(header, self.places, self.numbers)

    def tidy(self, data: bytes, final: bool) -> Records:
        return tidy(data, self.header, self.places.values(), self.quotes, final)

    def parse(self, data: bytes, used: int, records: Records | None, decimal: str | None) -> ParsedBlock:
        """The first `used` bytes, whose `records` are given if they had to be found to cut the block."""
        block = None if records else self._parse_clean(data, used, decimal)
        if block is None:
            block = self._parse_records(data, records or self.tidy(data[:used], True), decimal)
        if block.rows and not block.ambiguous:
            text, doubts = memoryview(data)[:used], self._doubts
            split_number = None if decimal == "." else doubts.bare_decimal_comma(text)
            block.ambiguous = split_number or doubts.reordered_header(block) or doubts.totals(text, block)
        return block

    def _parse_clean(self, data: bytes, used: int, decimal: str | None) -> ParsedBlock | None:
        """Most blocks have no blank, ragged or repeated lines, and go straight to Arrow."""
        if data.find(self.header.line.strip().encode(), 0, used) >= 0:
            return None
        try:
            block = self._read(memoryview(data)[:used], len(self.header.names), self.places, False, decimal)
        except pa.ArrowInvalid:
            return None
        block.lines = lambda: self.tidy(data[:used], True).lines.tolist()
        return None if all(map(_has_blanks, block.columns.values())) else block

    def _parse_records(self, data: bytes, records: Records, decimal: str | None) -> ParsedBlock:
        kept = sorted(set(self.places.values()))
        places = {name: kept.index(place) for name, place in self.places.items()}
        block = ParsedBlock(0, {})
        try:
            if len(records.text):
                block = self._read(records.text.data, len(kept) + 1, places, self.quotes != "none", decimal)
        except pa.ArrowInvalid as error:
            raise DataError(NOT_UTF8 if "UTF8" in str(error) else f"the text is not CSV: {error}") from None
        copied = records.verdicts == COPIED
        block.lines = lambda: records.lines[copied].tolist()
        for line, verdict in zip(records.lines[~copied].tolist(), records.verdicts[~copied].tolist(), strict=True):
            block.broken.append(BrokenLine(line, self._reason(verdict)))
        if self.quotes is None:
            stray = next((line for line in block.broken if line.reason is _STRAY_QUOTES), None)
            block.ambiguous = self._doubts.backslash_escape(data, block) or stray
        return block

    def _reason(self, verdict: int) -> str:
        if verdict in (UNCLOSED, STRAY_QUOTES):
            return _UNCLOSED if verdict == UNCLOSED else _STRAY_QUOTES
        return f"has {verdict} field{'s' * (verdict > 1)}, where the header has {len(self.header.names)}"

    def _read(
        self, data: memoryview, width: int, places: dict[str, int], quoted: bool, decimal: str | None
    ) -> ParsedBlock:
        separator = self.header.separator

        def read(numbers: Any, block_size: int) -> ParsedBlock:
            kinds = {"number": numbers, "time": pa.string(), "key": pa.string()}
            types: dict[str, Any] = {}
            for name, place in places.items():  # text serves a column that has two roles
                kind = kinds.get(self.roles[name], _TEXT)
                types[str(place)] = kind if types.get(str(place), kind) == kind else _TEXT
            table = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                arrow_csv.ReadOptions(use_threads=False, block_size=block_size, column_names=[*map(str, range(width))]),
                arrow_csv.ParseOptions(delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted),
                arrow_csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=sorted(NULLS),
                    decimal_point=decimal or ".",
                ),
            )
            columns = {name: table[str(place)] for name, place in places.items()}
            for name in self.numbers if numbers == pa.int64() else ():
                if columns[name].type == numbers:
                    columns[name] = columns[name].cast(pa.float64(), safe=False)
            return ParsedBlock(len(table), columns, semicolons=separator == ";")

        block_size = len(data) + 1 if quoted else _ARROW_BLOCK
        # Arrow refuses a cell that is no plain number, and a line that is longer than its block.
        with contextlib.suppress(pa.ArrowInvalid):
            if decimal or not self.numbers:
                return read(pa.float64(), block_size)
            # Until the decimal mark is known, a number keeps its spelling unless it is whole or shows the mark to
            # be a point: among semicolons 1.234 may be a thousand, and anywhere 2.000 must not pass for a plain 2.
            if _looks_whole(data, separator, [places[name] for name in self.numbers]):
                return read(pa.int64(), block_size)
            block = read(pa.string() if separator == ";" else pa.float64(), block_size)
            if separator == ";" or any(has_fraction(block.columns[name]) for name in self.numbers):
                return block
        return read(pa.string(), len(data) + 1)


def _looks_whole(data: memoryview, separator: str, places: list[int]) -> bool:
    """Whether the first rows have no fractions, and none has 0x10, which Arrow takes for an integer."""
    rows = split(str(data[:_SAMPLE_BYTES], errors="replace").splitlines(), separator)
    if any("." in row[place] for row in rows for place in places if place < len(row)):
        return False
    pairs = [np.frombuffer(data[start : start + (len(data) - start) // 2 * 2], np.uint16) for start in (0, 1)]
    return not any(prefix in part for part in pairs for prefix in _HEXADECIMAL)


def _has_blanks(values: Any) -> bool:
    if values.type == _TEXT:
        return any(not name.strip() for name in distinct(values))
    return values.null_count > 0 or values.type == pa.string()
