"""CSV and its relatives."""

import codecs
import csv
import itertools
import re
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..errors import DataError
from ..kernel import Array, Out, kernel
from .request import find, no_such_column
from .sheet import LONGEST_LINE, NOT_UTF8, Parse, Role, Sheet
from .values import NULLS

SEPARATORS = ",\t;|"
HEADER_LINES = 200
_QUOTE, _CR, _LF, _SPACE = b'"\r\n '
_UNCLOSED = -1
_TEXT = pa.dictionary(pa.int32(), pa.string())


class Delimited:
    """Cuts a stream into whole records and parses them. `header` is the header line and its separator."""

    def __init__(self, roles: dict[str, Role], optional: Collection[str], header: Any, at_start: bool) -> None:
        self.roles, self.required = roles, [name for name in roles if name not in optional]
        self.header, self.searching = header, at_start or not header
        self.decimal: str | None = None

    @property
    def newline(self) -> bytes:
        return b"\r" if self.header and self.header[0].endswith("\r") else b"\n"

    def cut(self, data: bytes, final: bool) -> tuple[int, Parse | None]:
        """How many bytes hold whole records, and how to parse them. `final` says that no more will come."""
        if self.searching and (used := self._find_header(data, final)) is not None:
            return used, None
        if b'"' in data:
            used, *tidied = self._tidy(data, final)
            return used, partial(self._parse_tidied, *tidied)
        used = len(data) if final else data.rfind(self.newline) + 1
        return used, partial(self._parse, data, used)

    def _find_header(self, data: bytes, final: bool) -> int | None:
        """The end of the first line that splits into the named columns; 0 to wait; None to keep the last header."""
        found = itertools.islice(re.finditer(rb"[^\r\n]*(\r{0,2}\n|\r|\Z)", data), HEADER_LINES)
        ends = [line.end() for line in found if line[0] and (final or line.end() < len(data) or b"\n" in line[1])]
        lines = [data[a:b].decode(errors="replace").lstrip("\ufeff") for a, b in zip([0, *ends], ends, strict=False)]
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise DataError("this is a spreadsheet or a zip archive; save it as CSV, or unpack it")
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:4]:
            raise DataError(NOT_UTF8)
        closest: tuple[int, int, list[str]] = (0, 0, [])
        for i in range(len(lines)):
            for separator in SEPARATORS:
                reader = csv.reader(lines[i : i + 5], delimiter=separator, skipinitialspace=True)
                try:
                    fields = next(reader)
                except csv.Error:
                    continue
                present = sum(find(name, set(fields)) is not None for name in self.required)
                if present == len(self.required) and (len(fields) > 1 or separator == SEPARATORS[-1]):
                    self.header, self.searching = ["".join(lines[i : i + reader.line_num]), separator], False
                    self._places()
                    return ends[i + reader.line_num - 1]
                closest = max(closest, (present, sum(map(bool, fields)), fields), key=lambda c: c[:2])
        if self.header and lines and not closest[0]:  # a rotated log goes on without repeating its header
            self.searching = False
            return None
        if not data.strip(codecs.BOM_UTF8 + b" \t\r\n") or not (
            final or len(lines) == HEADER_LINES or (closest[0] and closest[1] > 1)
        ):
            return len(data) if final else 0
        if "\ufffd" in "".join(closest[2]):
            raise DataError(NOT_UTF8)
        raise no_such_column(next(name for name in self.required if find(name, set(closest[2])) is None), closest[2])

    def _places(self) -> tuple[int, dict[str, int]]:
        """The number of fields, and where the named ones stand."""
        line, separator = self.header
        fields = next(csv.reader(line.splitlines(True), delimiter=separator, skipinitialspace=True))
        matches = {name: find(name, fields) for name in self.roles}
        return len(fields), {name: fields.index(match) for name, match in matches.items() if match is not None}

    def _tidy(self, data: bytes, final: bool) -> tuple[Any, ...]:
        line, separator = self.header
        width, places = self._places()
        named = len(next(csv.reader(line.rstrip(f"\r\n {separator}").splitlines(True), delimiter=separator)))
        raw = np.frombuffer(data, np.uint8)
        most = np.count_nonzero(raw <= _CR) + 1
        out, records = (np.empty(len(raw) + most * (width - named + 1), np.uint8), np.empty((most, 2), np.int64))
        header = np.frombuffer(line.rstrip("\r\n").encode(), np.uint8)
        least = max(named, *(place + 1 for place in places.values()))
        used, size, count = _records(raw, ord(separator), ord(self.newline), header, least, width, final, out, records)
        return used, out[:size], records[:count]

    def _parse(self, data: bytes, used: int) -> Sheet:
        """Most blocks are clean, and go straight to Arrow."""

        def tidied() -> tuple[Any, ...]:
            return self._tidy(data[:used], True)[1:]

        if data.find(self.header[0].strip().encode(), 0, used) < 0:
            try:
                sheet = self._read(memoryview(data)[:used], quoted=False)
            except pa.ArrowInvalid:
                pass
            else:
                if not all(map(_has_blanks, sheet.columns.values())):
                    sheet.lines = lambda: tidied()[1][:, 0]
                    return sheet
        return self._parse_tidied(*tidied())

    def _parse_tidied(self, data: Array, records: Array) -> Sheet:
        try:
            sheet = self._read(data, quoted=True) if len(data) else Sheet(0, {})
        except pa.ArrowInvalid as error:
            raise DataError(NOT_UTF8 if "UTF8" in str(error) else f"the text is not CSV: {error}") from None
        width, good = self._places()[0], records[:, 1] == 0
        sheet.lines = lambda: records[good, 0].tolist()
        for line, fields in records[~good].tolist():
            wrong = f"has {fields} field{'s' * (fields > 1)}, where the header has {width}"
            sheet.broken.append((line, "opens a quote that is never closed" if fields == _UNCLOSED else wrong))
        return sheet

    def _read(self, data: Any, quoted: bool) -> Sheet:
        (width, places), separator, decimal = self._places(), self.header[1], self.decimal

        def read(numbers: Any, block: int) -> Any:
            kinds = {"number": numbers, "time": pa.string()}
            types = {str(place): kinds.get(self.roles[name], _TEXT) for name, place in places.items()}
            return arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                arrow_csv.ReadOptions(use_threads=False, block_size=block, column_names=[*map(str, range(width))]),
                arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
                arrow_csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=sorted(NULLS),
                    decimal_point=decimal or ".",
                ),
            )

        whole = len(data) + 1
        try:  # with semicolons, 1.234 may be a thousand, until some value shows the decimal mark
            table = read(pa.float64() if decimal or separator != ";" else pa.string(), whole if quoted else 1 << 18)
        except pa.ArrowInvalid:  # a cell that is no plain number, or a line longer than Arrow's block
            table = read(pa.string(), whole)
        return Sheet(
            len(table), {name: table[str(place)] for name, place in places.items()}, semicolons=separator == ";"
        )


def _has_blanks(values: Any) -> bool:
    if pa.types.is_dictionary(values.type):
        return any(not name.strip() for chunk in values.chunks for name in chunk.dictionary.to_pylist())
    return values.null_count > 0 or values.type == pa.string()


@kernel
def _records(
    data: Array,
    separator: int,
    newline: int,
    header: Array,
    least: int,
    width: int,
    final: bool,
    out: Out,
    records: Out,
) -> tuple[int, int, int]:
    """Copy the whole records of `least` to `width` filled fields to `out`, each with `width` fields exactly.

    Blank records and repeats of the header are passed over. `records` gets the line of each other one, then
    0 if it was copied, or else its number of fields or `_UNCLOSED`. A quote opens only at a field's start, so
    `5" disk` is plain text. Returns the bytes read, the bytes written and the number of records.
    """
    start = size = count = line = 0
    while start < len(data):
        at, fields, filled, breaks, kept, fresh, unclosed = start, 1, 0, 0, -1, True, False
        while at < len(data) and data[at] != _LF and data[at] != _CR:
            if data[at] == separator:
                kept = at if fields == width else kept
                fields, fresh = fields + 1, True
            elif data[at] == _QUOTE and fresh:
                opened, inside = at, 0
                at += 1
                while at < len(data) and (data[at] != _QUOTE or (at + 1 < len(data) and data[at + 1] == _QUOTE)):
                    inside += data[at] == newline
                    at += 1 + (data[at] == _QUOTE)
                if at + 1 >= len(data) and not final and at - start <= LONGEST_LINE:
                    return start, size, count
                # A quote that spans lines and then closes in mid-field has met some other field's opening one.
                after = data[at + 1] if at + 1 < len(data) else _LF
                unclosed = at >= len(data) or (inside > 0 and after != separator and after != _LF and after != _CR)
                if unclosed:
                    at = opened
                    while at < len(data) and data[at] != newline:
                        at += 1
                    break
                breaks, filled, fresh = breaks + inside, fields if at > opened + 1 else filled, False
            else:
                filled, fresh = fields if data[at] > _SPACE else filled, False
            at += 1
        if at == len(data) and not final:
            break
        repeated = 0 <= at - start - len(header) <= 3 and (at - start == len(header) or data[start] == 0xEF)
        for i in range(len(header) if repeated else 0):
            repeated &= data[at - len(header) + i] == header[i]
        if unclosed or (filled and not repeated):
            fits = least <= fields and filled <= width and not unclosed
            records[count, 0], records[count, 1] = line, 0 if fits else _UNCLOSED if unclosed else fields
            count += 1
            if fits:
                length = (at if kept < 0 else kept) - start
                for i in range(length):
                    out[np.uint64(size + i)] = data[np.uint64(start + i)]
                size += length
                for _ in range(fields, width):
                    out[size], size = separator, size + 1
                out[size], size = _LF, size + 1
        line += breaks + (at < len(data) and data[at] == newline)
        start = at + 1
    return min(start, len(data)), size, count
