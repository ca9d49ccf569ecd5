"""Finding the header of a CSV file, and the separator with it."""

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..errors import DataError
from .parsed import NOT_UTF8
from .request import find, no_such_column

SEPARATORS = ",\t;| "
HEADER_LINES = 200
_LINES_IN_A_RECORD = 5  # a spreadsheet's heading may be wrapped inside its cell
_NUMBER = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")
_LINE = re.compile(rb"[^\r\n]*(\r{0,2}\n|\r|\Z)")


@dataclass(frozen=True)
class Header:
    """The header as it is written, with its line end."""

    line: str
    separator: str
    row_names: bool = False
    """Whether each row begins with a field that the header leaves out, as R writes."""

    def __post_init__(self) -> None:
        if self.separator not in list(SEPARATORS) or not self.names:
            raise ValueError(f"{self.line!r:.80} and {self.separator!r} are not a header line and a separator")

    @cached_property
    def names(self) -> list[str]:
        """The name of each field of a row."""
        return [""] * self.row_names + next(split(io.StringIO(self.line, newline=""), self.separator), [])

    @cached_property
    def named(self) -> int:
        """The number of fields, less those that are only trailing separators."""
        return max((place + 1 for place, name in enumerate(self.names) if name.strip()), default=1)

    @property
    def newline(self) -> bytes:
        return b"\r" if self.line.endswith("\r") else b"\n"

    def places(self, names: Iterable[str]) -> dict[str, int]:
        """Where each of the user's names stands, if it is there."""
        matches = {name: find(name, self.names) for name in names}
        return {name: self.names.index(match) for name, match in matches.items() if match is not None}


class Search(NamedTuple):
    """How a search for the header ended: past `used` bytes, or with none used until more of them come."""

    used: int
    header: Header | None = None


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The fields of each record, up to the first that Python's reader cannot take. For a few lines only."""
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    except csv.Error:
        return


def find_header(data: bytes, required: Sequence[str], final: bool, inherited: Header | None) -> Search:
    """The first line that splits into the required columns. A rotated log may go on under the `inherited` one."""
    with contextlib.suppress(DataError):  # it is nearly always the first line, and a log may be many small files
        found = _search(data, required, final, None, _LINES_IN_A_RECORD + 1, candidates=1)
        if found.header:
            return found
    return _search(data, required, final, inherited, HEADER_LINES, HEADER_LINES)


def _search(
    data: bytes, required: Sequence[str], final: bool, inherited: Header | None, most_lines: int, candidates: int
) -> Search:
    ends = _line_ends(data, final, most_lines)
    lines = [data[a:b].decode(errors="replace").lstrip("\ufeff") for a, b in itertools.pairwise([0, *ends])]
    most_present, closest = 0, list[str]()
    for first in range(min(candidates, len(lines))):
        for separator in _separators(lines[first]):
            record = iter(lines[first : first + _LINES_IN_A_RECORD])
            fields = next(split(record, separator), [])
            present = sum(find(name, set(fields)) is not None for name in required)
            # A lone column is taken to be split at bars, so that it may hold decimal commas.
            if present == len(required) and len(fields) > (separator != "|"):
                after = min(first + _LINES_IN_A_RECORD, len(lines)) - len(list(record))
                header = Header("".join(lines[first:after]), separator)
                if not _are_rows(lines[:first], lines[after : after + 1], header):
                    return Search(ends[after - 1], header)
                if inherited:
                    return Search(0, inherited)
                raise DataError(f"the header is on line {first + 1}, below some of the rows; move it to the top")
            if (present, _filled(fields)) > (most_present, _filled(closest)):
                most_present, closest = present, fields
    if inherited and lines and not most_present:
        return Search(0, inherited)
    is_blank = not data.strip(codecs.BOM_UTF8 + b" \t\r\n")
    if is_blank or not (final or len(lines) == HEADER_LINES or (most_present and _filled(closest) > 1)):
        return Search(len(data) if final else 0)
    if "\ufffd" in "".join(closest):
        raise DataError(NOT_UTF8)
    raise no_such_column(next((name for name in required if find(name, set(closest)) is None), ""), closest)


def _line_ends(data: bytes, final: bool, most: int) -> list[int]:
    """Where the first lines end. A CR at the very end may yet be followed by its LF."""
    lines = itertools.islice(_LINE.finditer(data), most)
    return [line.end() for line in lines if line[0] and (final or line.end() < len(data) or b"\n" in line[1])]


def _are_rows(above: list[str], below: list[str], header: Header) -> bool:
    """Whether the lines above a header are rows, as in a sorted file, rather than a title.

    A row has numbers where the row below has them. One line like `Exported,2026` is not enough to tell.
    """

    def numeric_fields(lines: list[str]) -> list[list[bool]]:
        return [[bool(_NUMBER.fullmatch(field)) for field in row] for row in split(lines, header.separator)]

    nearest = numeric_fields(above[-2:])
    if not nearest or len(last := nearest[-1]) != len(header.names) or numeric_fields(below) not in ([], [last]):
        return False
    return sum(last) > 1 or (any(last) and nearest == [last, last])


def _filled(fields: list[str]) -> int:
    return sum(map(bool, fields))


def _separators(line: str) -> str:
    """Spaces separate only quoted names, as R writes by default; in any other line they belong to the names."""
    return " " if '" "' in line and is_all_quoted(line, " ") else SEPARATORS.replace(" ", "")


def is_all_quoted(line: str, separator: str) -> bool:
    return re.fullmatch(rf'"[^"]*+"(?:[{separator}]"[^"]*+")*+\s*', line) is not None
