"""CSV and its relatives."""

import contextlib
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..errors import DataError
from ..kernel import Array
from ..messages import Message, Setting
from .doubts import Doubts
from .header import Header, find_header
from .parsed import NOT_UTF8, BrokenLine, Parse, ParsedBlock, Role
from .records import COPIED, STRAY_QUOTES, UNCLOSED, Records, has_row_names, tidy
from .values import NULLS, distinct, has_fraction

_TEXT = pa.dictionary(pa.int32(), pa.string())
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
        self._may_be_whole = True
        """False once a block has had other numbers than integers. It saves a reading, and changes no value."""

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
            kinds = {"number": numbers, "time": pa.string()}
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

        # Until the decimal mark is known, a number keeps its spelling unless it shows a point to be that mark:
        # among semicolons 1.234 may be a thousand, and anywhere 2.000 must not pass for a plain 2.
        raw = np.frombuffer(data, np.uint8)
        may_hide_point = decimal is None and bool(self.numbers) and ord(".") in raw
        block_size = len(data) + 1 if quoted else _ARROW_BLOCK
        try:
            if not may_hide_point:
                return read(pa.float64(), block_size)
            if self._may_be_whole and not _may_hold_hexadecimal(raw):
                with contextlib.suppress(pa.ArrowInvalid):
                    return read(pa.int64(), block_size)
                self._may_be_whole = False
            block = read(pa.string() if separator == ";" else pa.float64(), block_size)
            if separator == ";" or any(has_fraction(block.columns[name]) for name in self.numbers):
                return block
        except pa.ArrowInvalid:  # a cell that is no plain number, or a line longer than Arrow's block
            pass
        return read(pa.string(), len(data) + 1)


def _may_hold_hexadecimal(raw: Array) -> bool:
    """Arrow reads 0x10 as an integer, though not as a float."""
    return bool(((raw[:-1] == ord("0")) & ((raw[1:] == ord("x")) | (raw[1:] == ord("X")))).any())


def _has_blanks(values: Any) -> bool:
    if values.type == _TEXT:
        return any(not name.strip() for name in distinct(values))
    return values.null_count > 0 or values.type == pa.string()
