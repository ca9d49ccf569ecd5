"""How far one input has been counted, and how to know that input again."""

import os
from dataclasses import dataclass, field

import numpy as np

from .fingerprint import RUNG_POSITIONS, Fingerprint
from .formats import Dialect
from .layout import shown
from .source import Entry


@dataclass
class Cursor:
    """Plain values that go into a checkpoint."""

    path: str
    origin: str
    """The log's own name, which `path` leaves when the file is rotated."""
    inode: int = 0
    partition: dict[str, str | None] = field(default_factory=dict)
    dialect: Dialect = field(default_factory=Dialect)
    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    """Of the text that has been counted, once it is decompressed and in UTF-8; or of a table's whole file."""
    offset: int = 0
    """In those bytes of text, or in a table's rows."""
    header_length: int = 0
    """The bytes that come before the first row, which other files may well share."""
    lines: int = 0
    rows: int = 0
    size: int | None = None
    """The file's size, and `modified` its time in nanoseconds, when it was last read to its end."""
    modified: int = 0
    drained: bool = False
    """Whether it had nothing left to read when it was last seen."""
    settled: bool = False
    """Whether it had by then been left alone for some seconds. If not, it may change and keep its size and time."""
    last_line: str = ""
    """What was held back for want of a line end, with a character for each byte."""
    ends_mid_line: bool = False
    """Whether the text had no last line end, be that line counted or held back."""
    skipped: dict[str, int] = field(default_factory=dict)
    """How many of its `rows` were left out, by reason."""

    def __post_init__(self) -> None:
        if not self.path or b"\0" in os.fsencode(self.path + self.origin):
            raise ValueError(f"{self.path!r:.80} is not a path")
        if not all(0 <= number < RUNG_POSITIONS[-2] for number in (self.offset, self.lines, self.rows)):
            raise ValueError("a position is out of range")
        if not self.dialect.is_table and self.fingerprint.length not in (0, self.offset):
            raise ValueError("a position is not where its fingerprint ends")
        self.last_line.encode("latin-1")  # which refuses what cannot have been bytes

    @property
    def name(self) -> str:
        return shown(self.path)

    @property
    def rotated(self) -> bool:
        return self.path != self.origin

    @property
    def has_own_dialect(self) -> bool:
        """Whether its rows or its header have been read. Until then it has only what the file before it showed."""
        return bool(self.rows or (self.dialect.header and self.offset))

    def has_read(self, entry: Entry) -> bool:
        """Whether the file has the size and time that it had when it was last read to its end."""
        return (self.size, self.modified) == entry.stamp

    def move_to(self, entry: Entry) -> None:
        """Go on in a file that begins with what was counted."""
        if not self.has_read(entry):
            self.size, self.drained, self.settled = None, False, False
        self.path, self.inode = entry.path, entry.inode

    def advance(self, data: memoryview, newline: bytes, remember: bool) -> None:
        """Move past bytes that have been counted."""
        self.lines += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(newline)))
        self.offset += len(data)
        if not self.rows:
            self.header_length = self.offset
        if remember:
            self.fingerprint.add(data)
