"""Which format a file is in, and the parser for it."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import IO

from . import signatures
from .delimited import Delimited
from .header import Header
from .jsonlines import JsonLines
from .parsed import LONGEST_LINE, Parse, ParsedBlock, Role
from .request import Options

COMPRESSION_SUFFIXES = (".gz", ".zst", ".bz2", ".xz", ".lz4", ".br")
_TEXT_FORMATS, _TABLE_FORMATS = ("csv", "jsonl"), ("parquet", "arrow", "orc")
_EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".orc": "orc",
}


@dataclass
class Dialect:
    """What has been learned about how one file is written.

    It is saved in checkpoints, so a field holds plain values and has a default. Loading checks each field against its
    annotation, and then `__post_init__` refuses, with a `ValueError`, whatever else a parser could not work with.
    """

    format: str | None = None
    header: list[str] | None = None
    """The header line of a CSV file, and its separator."""
    decimal: str | None = None
    row_names: bool = False
    """Whether each row of a CSV file begins with a field that the header leaves out."""
    day_first: bool | None = None
    """Whether 01/02/2026 is in February, once some date has shown it."""
    follows_half_line: bool = False
    """Whether the generation of the log before this one had no last line end."""

    def __post_init__(self) -> None:
        if self.format not in (None, *_TEXT_FORMATS, *_TABLE_FORMATS) or self.decimal not in (None, ".", ","):
            raise ValueError(f"there is no format {self.format!r} with the decimal mark {self.decimal!r}")
        self.csv_header()

    def csv_header(self) -> Header | None:
        if self.header is None:
            return None
        line, separator = self.header
        return Header(line, separator, self.row_names)

    @property
    def is_table(self) -> bool:
        """Whether the file is read by rows, through `table_blocks`, and is never appended to."""
        return self.format in _TABLE_FORMATS

    def handed_on(self, ends_mid_line: bool) -> "Dialect":
        """What holds for the next file of a rotated log, which may not repeat the header."""
        return replace(self, format=None, follows_half_line=ends_mid_line)


def choose_format(dialect: Dialect, options: Options, name: str = "", magic: bytes = b"") -> None:
    """Settle the format by the options, a file's first bytes or its name. Failing those, its text will show."""
    name = name.lower()
    stem, extension = os.path.splitext(name)
    if extension in COMPRESSION_SUFFIXES:
        extension = os.path.splitext(stem)[1]
    evident = signatures.table_format(magic) or _EXTENSIONS.get(extension)
    if evident in _TABLE_FORMATS and signatures.compression(magic):
        evident = None  # it is refused by name once it is decompressed
    dialect.format = dialect.format or options.format or evident


class TextFormat:
    """Cuts one file's text into whole records, and keeps its `dialect` current.

    Blocks are cut and parsed ahead of the one being counted.
    """

    def __init__(
        self, dialect: Dialect, roles: dict[str, Role], optional: Collection[str], options: Options, at_start: bool
    ) -> None:
        self.dialect, self._roles, self._optional = dialect, roles, optional
        self._options, self._at_start = options, at_start
        self._parser: Delimited | JsonLines | None = None

    @property
    def newline(self) -> bytes:
        return self._parser.newline if self._parser else b"\n"

    def cut(self, data: bytes, final: bool) -> tuple[int, Parse | None]:
        """How many bytes hold whole records, and how to parse them. `final` says that no more will come."""
        if self._parser is None:
            head = data.lstrip(b"\xef\xbb\xbf \t\r\n")[:2]
            if not (head or final or len(data) > LONGEST_LINE):
                return 0, None
            if self._at_start:
                signatures.check_is_text(data[: signatures.SIGNATURE_BYTES])
            self._parser = self._parser_for(head)
        return self._parser.cut(data, final)

    def _parser_for(self, head: bytes) -> Delimited | JsonLines:
        dialect = self.dialect
        dialect.format = dialect.format or ("jsonl" if head[:1] == b"{" or head in (b"[{", b"[\n", b"[\r") else "csv")
        dialect.decimal = self._options.decimal or (dialect.decimal if dialect.format == "csv" else ".")
        parser = (
            Delimited(self._roles, self._optional, dialect.csv_header(), self._options.quotes, self._at_start)
            if dialect.format == "csv"
            else JsonLines(self._roles)
        )
        parser.decimal = dialect.decimal
        return parser

    def must_parse_again(self, before: Dialect) -> bool:
        """Whether a block that was cut when only `before` was known may have been misread, as 1.234 may."""
        return self.dialect.decimal == "," != before.decimal

    def counted(self) -> None:
        """After each block is counted: the parser and the dialect each take what the other has learned."""
        assert self._parser is not None
        self._parser.decimal = self.dialect.decimal
        if header := self._parser.header:
            self.dialect.header, self.dialect.row_names = [header.line, header.separator], header.row_names


def table_blocks(
    file: IO[bytes],
    dialect: Dialect,
    roles: dict[str, Role],
    optional: Collection[str],
    options: Options,
    skip: int,
    rows: int,
) -> Iterator[tuple[ParsedBlock, float]]:
    """A table from row `skip` on, at most `rows` at a time, each with the share of the file that it is."""
    from . import columnar  # Arrow's readers of tables are slow to import

    dialect.decimal = options.decimal or "."
    return columnar.blocks(file, str(dialect.format), roles, optional, skip, rows)
