"""Cutting untidy CSV into records, and copying the wanted fields in a form that Arrow reads."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ..kernel import Array, Out, callee, kernel
from .header import Header, is_all_quoted
from .parsed import LONGEST_LINE

COPIED, UNCLOSED, STRAY_QUOTES = 0, -1, -2
"""Verdicts on a record. A positive one is its number of fields, which is wrong."""

_QUOTE, _BACKSLASH, _CR, _LF, _SPACE = b'"\\\r\n '
_NO_BYTE = -1
_SAMPLE_BYTES = 1 << 12
_FIRST_LINE = re.compile(rb"\A\s*([^\r\n]*)")
_BOM_START, _BOM_LENGTH = 0xEF, 3


@dataclass(frozen=True)
class Records:
    """The whole records in the first `used` bytes, less blank ones and repeats of the header."""

    used: int
    text: Array
    """The wanted fields of each copied record, in the file's order, with a separator after every one."""
    lines: Array
    verdicts: Array


def tidy(data: bytes, header: Header, places: Collection[int], quotes: str | None, final: bool) -> Records:
    """`quotes` is the option of that name, and `final` says that no more bytes will come."""
    raw = np.frombuffer(data, np.uint8)
    wanted = np.zeros(len(header.names), bool)
    wanted[list(places)] = True
    most = np.count_nonzero(raw <= _CR) + 1
    text = np.empty(len(raw) + 2 * most, np.uint8)  # a record gains at most a separator and a line end
    lines, verdicts = np.empty((2, most), np.int64)
    used, size, count = _copy_records(
        raw,
        np.frombuffer(header.line.rstrip("\r\n").encode(), np.uint8),
        wanted,
        max(header.named, max(places, default=0) + 1),
        ord(header.separator),
        ord(header.newline),
        _NO_BYTE if quotes == "none" else _QUOTE,
        _BACKSLASH if quotes == "backslash" else _NO_BYTE,
        quotes is None,
        final,
        text,
        lines,
        verdicts,
    )
    return Records(used, text[:size], lines[:count], verdicts[:count])


def has_row_names(data: bytes, header: Header, quotes: str | None, final: bool) -> bool | None:
    """Whether the first row has a quoted field before those of a quoted header, as R writes; None until it is whole."""
    separator, first_line = header.separator, _FIRST_LINE.findall(data[:_SAMPLE_BYTES])[0].decode(errors="replace")
    if quotes == "none" or not is_all_quoted(header.line, separator):
        return False
    if quotes is None and '\\"' in first_line:
        quotes = "backslash"  # which, read otherwise, might make a field too many

    def first_verdict(header: Header) -> int | None:
        sizes = (_SAMPLE_BYTES, len(data))
        verdicts = (tidy(data[:size], header, [0], quotes, final and size >= len(data)).verdicts for size in sizes)
        return next((int(found[0]) for found in verdicts if len(found)), None)

    if (verdict := first_verdict(header)) is None:
        return False if final else None
    if verdict != COPIED:
        return verdict == len(header.names) + 1 and first_line.startswith('"')
    # An empty field too many is a trailing separator, unless it is R's last value: R counts rows from "1", and
    # quotes no other number.
    is_numbered = first_line.startswith(f'"1"{separator}') and not is_all_quoted(
        first_line.rstrip(separator), separator
    )
    return is_numbered and first_verdict(replace(header, row_names=True)) == COPIED


@kernel
def _copy_records(
    data: Array,
    header: Array,
    wanted: Array,
    least: int,
    separator: int,
    newline: int,
    quote: int,
    escape: int,
    doubt_quotes: bool,
    final: bool,
    text: Out,
    lines: Out,
    verdicts: Out,
) -> tuple[int, int, int]:
    """Copy the records that have at least `least` fields, and none filled beyond the header's.

    A quote opens only at a field's start, so `5" disk` is plain text. Returns the bytes read, the bytes written
    and the number of verdicts. Indexes in the inner loops are unsigned, which spares a check for negative ones.
    """
    end, width = len(data), len(wanted)
    start = size = count = line = 0
    while start < end:
        at, written, fields, filled, breaks, unclosed = start, size, 0, 0, 0, False
        while True:
            copied = at
            while at < end and data[np.uint64(at)] <= _SPACE and not _ends_field(data[np.uint64(at)], separator):
                at += 1
            is_wanted = fields < width and wanted[fields]
            fields += 1
            if at < end and data[np.uint64(at)] == quote:
                limit = min(end, start + LONGEST_LINE)
                closing, inside = _closing_quote(data, at, limit, newline, escape)
                if closing + 1 >= end and limit == end and not final:
                    return start, size, count
                # A quote that spans lines and then closes in mid-field has met some other field's opening one.
                mid_field = closing + 1 < end and not _ends_field(data[closing + 1], separator)
                if closing >= limit or (inside > 0 and mid_field):
                    unclosed = True
                    while at < end and data[at] != newline:
                        at += 1
                    break
                if closing > at + 1:
                    filled = fields
                copied, at, breaks = at, closing + 1, breaks + inside
                while is_wanted and escape != _NO_BYTE and copied < closing:
                    if _is_escape(data[copied], data[copied + 1], escape):
                        copied += 1
                        if data[copied] == _QUOTE:
                            text[written], written = _QUOTE, written + 1
                    text[written], written, copied = data[copied], written + 1, copied + 1
            if at < end and not _ends_field(data[np.uint64(at)], separator):
                filled = fields
                while at < end and not _ends_field(data[np.uint64(at)], separator):
                    at += 1
            if is_wanted:
                while copied < at:
                    text[np.uint64(written)], written, copied = data[np.uint64(copied)], written + 1, copied + 1
                text[np.uint64(written)], written = separator, written + 1
            if at == end or data[np.uint64(at)] != separator:
                break
            at += 1
        if at == end and not final:
            break
        may_be_header = at - start == len(header) or data[start] == _BOM_START
        if unclosed or (filled and not (may_be_header and _is_header(data[start:at], header))):
            if unclosed:
                verdict = UNCLOSED
            elif breaks and doubt_quotes and _lines_are_rows(data[start:at], separator, newline, least, width):
                verdict = STRAY_QUOTES
            elif fields < least or filled > width:
                verdict = fields
            else:
                verdict, text[written], size = COPIED, _LF, written + 1
            lines[count], verdicts[count], count = line, verdict, count + 1
        line += breaks + (at < end and data[at] == newline)
        start = at + 1
    return min(start, end), size, count


@callee
def _ends_field(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _LF) | (byte == _CR)


@callee
def _is_escape(byte: int, following: int, escape: int) -> bool:
    return byte == escape and following in (_QUOTE, _BACKSLASH)


@callee
def _closing_quote(data: Array, opening: int, limit: int, newline: int, escape: int) -> tuple[int, int]:
    """Where the quote closes, or `limit` or more if it does not; and the line ends inside it."""
    at, breaks = opening + 1, 0
    while at < limit:
        byte = data[np.uint64(at)]
        if (byte == _QUOTE) | (byte == escape):
            following = data[np.uint64(at + 1)] if at + 1 < len(data) else _LF
            if byte == following == _QUOTE or _is_escape(byte, following, escape):
                at += 1
            elif byte == _QUOTE:
                break
        breaks += byte == newline
        at += 1
    return at, breaks


@callee
def _is_header(record: Array, header: Array) -> bool:
    """Joined files repeat the header, each perhaps after its own byte-order mark."""
    skip = _BOM_LENGTH if record[0] == _BOM_START and len(record) > len(header) else 0
    if len(record) - skip != len(header):
        return False
    same = 0
    while same < len(header) and record[skip + same] == header[same]:
        same += 1
    return same == len(header)


@callee
def _lines_are_rows(record: Array, separator: int, newline: int, least: int, width: int) -> bool:
    """Whether every line of a record would be a row or blank, if its quotes were plain text."""
    fields, is_blank = 1, True
    for byte in record:
        if byte == newline:
            if not (is_blank or least <= fields <= width):
                return False
            fields, is_blank = 1, True
        else:
            fields, is_blank = fields + (byte == separator), is_blank and byte <= _SPACE
    return least <= fields <= width
