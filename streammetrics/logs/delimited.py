"""CSV and its relatives."""

import contextlib
import csv
import io
import re
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ..errors import DataError
from ..kernel import Array
from ..messages import Message, Setting
from .header import Header, find_header, split
from .parsed import NOT_UTF8, BrokenLine, Parse, ParsedBlock, Role
from .records import COPIED, STRAY_QUOTES, UNCLOSED, Records, tidy
from .values import NULLS, has_fraction

_TEXT = pa.dictionary(pa.int32(), pa.string())
_ARROW_BLOCK = 1 << 18  # small enough to stay in the cache
_SAMPLE_BYTES = 1 << 14
_WHOLE = re.compile(r"[+-]?\d+")
_DECIMALS = re.compile(r"\d+([eE][+-]?\d+| ?%)?")

_PLAIN_QUOTES = Message("if quotes are plain text, pass ", Setting("quotes", "none"))
_UNCLOSED = Message("opens a quote that is never closed; ", _PLAIN_QUOTES)
_STRAY_QUOTES = Message(
    "opens a quote that closes on a later line, though each of those lines looks like a row; ",
    _PLAIN_QUOTES,
    ", and if this is one cell, ",
    Setting("quotes", "doubled"),
)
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
        self._may_be_whole = True
        """False once a block has had other numbers than integers. It saves a reading, and changes no value."""

    def tidy(self, data: bytes, final: bool) -> Records:
        return tidy(data, self.header, self.places.values(), self.quotes, final)

    def parse(self, data: bytes, used: int, records: Records | None, decimal: str | None) -> ParsedBlock:
        """The first `used` bytes, whose `records` are given if they had to be found to cut the block."""
        block = None if records else self._parse_clean(data, used, decimal)
        if block is None:
            block = self._parse_records(data, records or self.tidy(data[:used], True), decimal)
        block.ambiguous = (
            block.ambiguous
            or self._bare_decimal_comma(data[: min(used, _SAMPLE_BYTES)], decimal)
            or self._reordered_header(block)
        )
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
            block.ambiguous = self._backslash_escape(data, block) or stray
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

    def _backslash_escape(self, data: bytes, block: ParsedBlock) -> BrokenLine | None:
        """A line that is broken, or has a garbled label or key, unless backslashes escape quotes."""
        if b"\\" not in data:
            return None
        for values in block.columns.values():
            if values.type == _TEXT and any('\\"' in name for name in _distinct(values)):
                return _first_row(block, pc.match_substring(values.cast(pa.string()), '\\"'), _BACKSLASHES)
        lines = data.split(self.header.newline) if block.broken else []
        read = partial(csv.reader, delimiter=self.header.separator, escapechar="\\", strict=True)
        for number, _ in block.broken:
            if b'\\"' in lines[number]:
                try:
                    if len(next(read([lines[number].decode(errors="replace")]))) == len(self.header.names):
                        return BrokenLine(number, _BACKSLASHES)
                except csv.Error:
                    continue
        return None

    def _bare_decimal_comma(self, sample: bytes, decimal: str | None) -> BrokenLine | None:
        """A row like `1,0,9,` under `y,p,note`, among rows that show no other way of writing a fraction."""
        if self.header.separator != "," or decimal == "." or not self.numbers:
            return None
        header, numbers = self.header, [self.places[name] for name in self.numbers]
        last, first_suspect = max(self.places.values()), None
        lines = io.StringIO(text := sample.decode(errors="replace"), newline="")
        for fields in split(lines, ","):
            if any("." in fields[place] or "," in fields[place] for place in numbers if place < len(fields)):
                return None
            if first_suspect or len(fields) <= max(header.named, last + 1) or any(fields[len(header.names) :]):
                continue
            is_split = any(_WHOLE.fullmatch(fields[at]) and _DECIMALS.fullmatch(fields[at + 1]) for at in numbers)
            # Joining two fields moves the later ones left, which must leave a value in the last column read.
            if is_split and (_DECIMALS.search(fields[last + 1]) if last in numbers else fields[last + 1]):
                first_suspect = BrokenLine(text.count(header.newline.decode(), 0, lines.tell() - 1), _BARE_COMMAS)
        return first_suspect

    def _reordered_header(self, block: ParsedBlock) -> BrokenLine | None:
        """A row with one column's name under another's, as where files of different layouts were joined."""
        for name in self.numbers:
            values = block.columns.get(name)
            if values is not None and values.type == pa.string() and (pc.max(values).as_py() or "") >= "A":
                words = pc.unique(values.filter(pc.match_substring_regex(values, r"^\pL"))).to_pylist()
                for word in set(self.header.names).intersection(words) - NULLS:
                    if word != self.header.names[self.places[name]]:
                        return _first_row(block, pc.equal(values, word), _REORDERED)
        return None


def _may_hold_hexadecimal(raw: Array) -> bool:
    """Arrow reads 0x10 as an integer, though not as a float."""
    return bool(((raw[:-1] == ord("0")) & ((raw[1:] == ord("x")) | (raw[1:] == ord("X")))).any())


def _first_row(block: ParsedBlock, rows: Any, reason: str) -> BrokenLine | None:
    if not (block.lines and pc.any(rows).as_py()):
        return None
    return BrokenLine(block.lines()[pc.indices_nonzero(rows)[0].as_py()], reason)


def _distinct(values: Any) -> list[str]:
    return [name for chunk in values.chunks for name in chunk.dictionary.to_pylist()]


def _has_blanks(values: Any) -> bool:
    if values.type == _TEXT:
        return any(not name.strip() for name in _distinct(values))
    return values.null_count > 0 or values.type == pa.string()
