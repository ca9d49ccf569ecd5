"""Checksums by which some bytes, and the beginnings of them, are known again."""

import itertools
import re
import zlib
from dataclasses import dataclass, field

HEAD_BYTES, TAIL_BYTES = 4096, 1024
FIRST_LINES = 16
# Each rung is a fifth further on than the last. Saved results depend on these very positions.
RUNG_POSITIONS = [int(16 * 1.2**rung) for rung in range(210)]


@dataclass
class Fingerprint:
    """Every checksum is a CRC-32, and none depends on how the bytes were cut into blocks, other than `tail`."""

    length: int = 0
    head: tuple[int, int] = (0, 0)
    """The length and checksum of the first bytes. They are taken on first sight, so they may go beyond `length`."""
    tail: tuple[int, int] = (0, 0)
    checksum: int = 0
    rungs: list[int] = field(default_factory=list)
    """The checksum of the bytes before each of `RUNG_POSITIONS`."""
    line_ends: list[tuple[int, int]] | None = field(default_factory=list)
    """The position of each of the first line ends, and the checksum of the bytes before it. Format 1 has none."""

    def __post_init__(self) -> None:
        if not (0 <= self.head[0] <= HEAD_BYTES and 0 <= self.tail[0] <= self.length < RUNG_POSITIONS[-2]):
            raise ValueError("a fingerprint has impossible lengths")
        if self.rungs and RUNG_POSITIONS[len(self.rungs) - 1] > self.length:
            raise ValueError("a fingerprint has too many checksums")

    @property
    def is_large(self) -> bool:
        """Whether another file could hardly have these bytes by chance."""
        return self.length > HEAD_BYTES

    def add(self, data: bytes | memoryview) -> None:
        """Take in the bytes that come next."""
        data, (known, checksum) = memoryview(data), self.head
        if self.length <= known:
            more = data[known - self.length : HEAD_BYTES - self.length]
            self.head = known + len(more), zlib.crc32(more, checksum)
        self.tail = len(data[-TAIL_BYTES:]), zlib.crc32(data[-TAIL_BYTES:])
        if self.line_ends is not None:
            start, checksum = 0, self.checksum
            for end in itertools.islice(re.finditer(b"\n", data), max(0, FIRST_LINES - len(self.line_ends))):
                start, checksum = end.start(), zlib.crc32(data[start : end.start()], checksum)
                self.line_ends.append((self.length + start, checksum))
        start = 0
        while (stop := RUNG_POSITIONS[len(self.rungs)] - self.length) <= len(data):
            start, self.checksum = stop, zlib.crc32(data[start:stop], self.checksum)
            self.rungs.append(self.checksum)
        self.checksum = zlib.crc32(data[start:], self.checksum)
        self.length += len(data)

    def marks(self, beyond: int) -> list[int]:
        """The checksums of the whole, and of those beginnings that are longer than `beyond`, the header's length."""
        beginnings = [*zip(RUNG_POSITIONS, self.rungs, strict=False), *(self.line_ends or ())]
        return [self.checksum, *(checksum for position, checksum in beginnings if position > beyond)]

    def agrees_with(self, other: "Fingerprint") -> bool:
        """Whether the checksums that both have are equal."""
        lines = zip(self.line_ends or (), other.line_ends or (), strict=False)
        return all(a == b for a, b in itertools.chain(lines, zip(self.rungs, other.rungs, strict=False)))

    def begins(self, other: "Fingerprint", header_length: int) -> bool:
        """Whether these bytes are the other's, or a beginning of them that goes beyond the header."""
        if self.length >= other.length:
            return (self.length, self.checksum) == (other.length, other.checksum)
        return self.agrees_with(other) and not set(self.marks(header_length)).isdisjoint(other.marks(header_length))

    def shares_first_lines(self, other: "Fingerprint") -> bool:
        """Whether both start with so many equal lines that one must have been made from the other."""
        return len(self.line_ends or ()) == FIRST_LINES and self.line_ends == other.line_ends
