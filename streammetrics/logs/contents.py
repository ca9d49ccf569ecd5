"""Files as their contents, whatever their names, inodes and compression."""

import contextlib
import functools
import zlib
from collections.abc import Generator, Iterable
from typing import IO

import pyarrow as pa

from ..errors import DataError
from .cursor import Cursor
from .fingerprint import HEAD_BYTES, Fingerprint
from .formats import Dialect, choose_format
from .request import Options
from .source import Source
from .streams import Decoded

_CHUNK_BYTES = 1 << 20


class Contents:
    """What one file holds, in the bytes that a cursor's fingerprint is made of. It is opened for each reading,
    unless a `file` is given.
    """

    def __init__(self, source: Source, path: str, options: Options, file: IO[bytes] | None = None) -> None:
        self.source, self.path, self.options, self._file = source, path, options, file
        self.is_cut_short = False
        """Whether reading has met damage, or the end of an unfinished archive. What came before it is still given."""

    def _opened(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        if self._file is None:
            return self.source.open(self.path)
        self._file.seek(0)
        return contextlib.nullcontext(self._file)

    def _chunks(self, size: int) -> Generator[bytes, None, None]:
        try:
            with self._opened() as file:
                read = self._decoded(file).read
                while data := read(size):
                    yield data
        except (OSError, EOFError, DataError, pa.ArrowException):  # whoever reads its rows will say so
            self.is_cut_short = True

    def _decoded(self, file: IO[bytes]) -> Decoded:
        stream, dialect = Decoded(file, None), Dialect()
        if self.options.encoding:
            choose_format(dialect, self.options, self.path, stream.magic)
            file.seek(0)
            return Decoded(file, None if dialect.is_table else self.options.encoding)
        return stream

    @functools.cached_property
    def head(self) -> bytes:
        head = b""
        with contextlib.closing(self._chunks(HEAD_BYTES)) as chunks:
            while len(head) < HEAD_BYTES and (data := next(chunks, b"")):
                head += data
        return head[:HEAD_BYTES]

    def head_print(self, length: int = HEAD_BYTES) -> tuple[int, int]:
        return len(head := self.head[:length]), zlib.crc32(head)

    def fingerprint(self, limit: int | None = None) -> Fingerprint:
        """Of the whole, or of the first `limit` bytes."""
        taken = Fingerprint()
        with contextlib.closing(self._chunks(min(limit or _CHUNK_BYTES, _CHUNK_BYTES))) as chunks:
            while taken.length != limit and (data := next(chunks, b"")):
                taken.add(data if limit is None else data[: limit - taken.length])
        return taken

    def holds(self, cursor: Cursor, by_ends: bool = False) -> bool:
        """Whether they begin with what a cursor has counted. `by_ends` spares reading the middle."""
        counted = cursor.fingerprint
        if self.head_print(counted.head[0]) != counted.head:
            return False
        if cursor.dialect.is_table:
            return not cursor.offset or by_ends or self.fingerprint().checksum == counted.checksum
        if counted.length <= counted.head[0]:
            return True
        if not self._ends_as(counted):
            return False
        if by_ends:
            return True
        found = self.fingerprint(counted.length)
        return (found.length, found.checksum) == (counted.length, counted.checksum)

    def _ends_as(self, counted: Fingerprint) -> bool:
        """Whether the last bytes counted are where they were, or that cannot be told without decoding the rest."""
        with contextlib.suppress(OSError, DataError), self._opened() as file:
            return not self._decoded(file).is_plain or zlib.crc32(last_bytes(file, counted)) == counted.tail[1]
        return False

    def compare(self, other: "Contents") -> tuple[int, int | None]:
        """The order of two files' bytes, as -1, 0 or 1; and where one begins the other, the length of that one."""
        if self.head != other.head or len(self.head) < HEAD_BYTES:
            return _compare([self.head], [other.head])
        with (
            contextlib.closing(self._chunks(_CHUNK_BYTES)) as ours,
            contextlib.closing(other._chunks(_CHUNK_BYTES)) as theirs,
        ):
            return _compare(ours, theirs)


def last_bytes(file: IO[bytes], counted: Fingerprint) -> bytes:
    """What a plain file now has where the tail of a fingerprint was taken."""
    file.seek(counted.length - counted.tail[0])
    return file.read(counted.tail[0])


def _compare(ours: Iterable[bytes], theirs: Iterable[bytes]) -> tuple[int, int | None]:
    ours, theirs, left, right, shared = iter(ours), iter(theirs), b"", b"", 0
    while True:
        left, right = left or next(ours, b""), right or next(theirs, b"")
        if not (size := min(len(left), len(right))):
            return bool(left) - bool(right), shared
        if left[:size] != right[:size]:
            return -1 if left < right else 1, None
        left, right, shared = left[size:], right[size:], shared + size
