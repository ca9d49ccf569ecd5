"""How far one input has been counted, and how to know that input again."""

import os
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import DataError
from .formats import Dialect
from .streams import Decoded

_HEAD, _TAIL = 4096, 1024


@dataclass
class Cursor:
    """Plain values that go into a checkpoint. Positions are in decoded bytes, or for Parquet in rows."""

    path: str
    origin: str
    """The log's own name, which `path` leaves when the file is rotated."""
    inode: int = 0
    partition: dict[str, str | None] = field(default_factory=dict)
    dialect: Dialect = field(default_factory=Dialect)
    offset: int = 0
    lines: int = 0
    rows: int = 0
    size: int = -1
    """The file's size, and `modified` its time in nanoseconds, when it was last read to its end."""
    modified: int = 0
    drained: bool = False
    """Whether it had nothing left to read when it was last seen."""
    head: int = 0
    """The CRC-32 of the first bytes, since inodes are reused; `tail` has the length and CRC of the last."""
    tail: tuple[int, int] = (0, 0)
    checksum: int = 0
    """The CRC-32 of everything counted, and `rungs` of ever longer beginnings of it."""
    rungs: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The path as a message gives it."""
        return "<stdin>" if self.path == "-" else self.path.removeprefix(os.path.join(os.getcwd(), ""))

    @property
    def rotated(self) -> bool:
        return self.path != self.origin

    def advance(self, data: memoryview, newline: bytes, remember: bool) -> None:
        """Move past bytes that have been counted."""
        self.head = zlib.crc32(data[: max(0, _HEAD - self.offset)], self.head)
        self.tail = len(data[-_TAIL:]), zlib.crc32(data[-_TAIL:])
        self.lines += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(newline)))
        start = 0
        while remember and (stop := int(16 * 1.2 ** len(self.rungs)) - self.offset) <= len(data):
            self.checksum, start = zlib.crc32(data[start:stop], self.checksum), stop
            self.rungs.append(self.checksum)
        if remember:
            self.checksum = zlib.crc32(data[start:], self.checksum)
        self.offset += len(data)

    def is_start_of(self, file: Any, encoding: str | None) -> bool:
        """Whether an open file begins with what was counted."""
        if self.dialect.is_table:
            return parquet_print(file) == self.head
        try:
            stream, head = Decoded(file, encoding), b""
            while len(head) < min(_HEAD, self.offset) and (data := stream.read(_HEAD)):
                head += data
        except (OSError, DataError):
            return False
        if zlib.crc32(head[: min(_HEAD, self.offset)]) != self.head:
            return False
        if stream.is_plain:
            file.seek(self.offset - self.tail[0])
        return not stream.is_plain or zlib.crc32(file.read(self.tail[0])) == self.tail[1]


def parquet_print(file: Any) -> int:
    """The CRC-32 of a Parquet file's beginning and of its footer."""
    file.seek(0)
    head = file.read(_HEAD)
    file.seek(max(0, file.seek(0, os.SEEK_END) - 16 * _HEAD))
    return zlib.crc32(head + file.read())


def overlap(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether two saved cursors counted some of the same rows: in copies, or in one file as it grew."""
    if one["partition"] != other["partition"]:
        return False
    if (one["offset"], one["checksum"]) == (other["offset"], other["checksum"]):
        return True
    same_file = one["origin"] == other["origin"] != "-" or one["inode"] == other["inode"] != 0
    if "parquet" in (one["dialect"]["format"], other["dialect"]["format"]):
        return one["checksum"] == other["checksum"]
    shared = min(len(one["rungs"]), len(other["rungs"]))
    grew = one["offset"] != other["offset"] and shared > 0
    return same_file and grew and one["rungs"][:shared] == other["rungs"][:shared]
