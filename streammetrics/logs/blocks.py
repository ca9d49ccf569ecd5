"""One input as a series of blocks, parsed ahead on other threads."""

import contextlib
import os
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from typing import Any

from ..errors import DataError
from ..kernel import THREADS
from .cursor import Cursor, parquet_print
from .files import identity
from .formats import Dialect, TextFormat, choose_format, table_sheets
from .request import find
from .sheet import LONGEST_LINE, Parse, Sheet
from .streams import Decoded, Pipe
from .tally import Tally, located

# A block costs a little for each group in it, so grouped runs take the larger size.
BLOCK_BYTES = 3 << 20, 9 << 20
Block = tuple[memoryview, Parse | None]


class BlockReader:
    """Reads from a cursor on. It holds its file open, so it can be drained after a rename or a deletion."""

    def __init__(self, cursor: Cursor, tally: Tally, pool: ThreadPoolExecutor, remember: bool) -> None:
        self.cursor, self.tally, self.pool, self.remember = cursor, tally, pool, remember
        self.optional = {name for name in tally.roles if find(name, cursor.partition) is not None}
        self.block = BLOCK_BYTES[bool(tally.columns.group)]
        self.buffer = b""
        self.progress = 0
        """Bytes of the file behind us, for a progress bar."""
        self.stream: Any = None
        self.text = TextFormat(cursor.dialect, tally.roles, self.optional, tally.options, not cursor.offset)
        self._last = b""
        self.is_pipe = not cursor.inode
        path = sys.stdin.fileno() if cursor.path == "-" else cursor.path
        self.file: Any = open(path, "rb", buffering=0 if self.is_pipe else -1, closefd=cursor.path != "-")  # noqa: SIM115
        self.inode = 0 if self.is_pipe else identity(os.fstat(self.file.fileno()))

    def close(self) -> None:
        if not self.is_pipe:
            self.file.close()

    def is_orphan(self) -> bool:
        """Whether the file has left its folder with bytes still unread, and is otherwise as it was."""
        status = os.fstat(self.file.fileno())
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(status, os.stat(self.cursor.path)):
                return False
        return status.st_size > self.cursor.size and self._is_intact(self.file.tell())

    def _is_intact(self, end: int) -> bool:
        """Whether the last bytes read, which ended there, are still in the file."""
        return os.pread(self.file.fileno(), len(self._last), end - len(self._last)) == self._last

    def steps(self, finished: bool) -> Iterator[bool]:
        """Count what is there, yielding after each block whether the writer is the slower of us.

        Unless the file is `finished`, a last line with no line end may be half written, and is held back.
        """
        cursor = self.cursor
        status = None if self.is_pipe else os.fstat(self.file.fileno())
        if status and status.st_size < 4 and not finished:
            cursor.size, cursor.modified, cursor.drained = status.st_size, status.st_mtime_ns, True
            return
        cursor.drained = False
        if self.stream is None:
            self._open()
        if cursor.dialect.is_table:
            yield from self._parquet()
        else:
            yield from self._text(self._blocks(status, finished or bool(status and self.stream.compression)))
        if status:
            cursor.size, cursor.modified, self.progress = status.st_size, status.st_mtime_ns, status.st_size
            cursor.drained = True

    def _open(self) -> None:
        cursor, options = self.cursor, self.tally.options
        if self.is_pipe:
            self.stream = Pipe(self.file, options.encoding)
            choose_format(cursor.dialect, options)
            return
        if self.inode != cursor.inode or (cursor.offset and not cursor.is_start_of(self.file, options.encoding)):
            raise Truncated
        self.file.seek(0)
        self.stream = Decoded(self.file, options.encoding)
        choose_format(cursor.dialect, options, cursor.origin, self.stream.magic)
        if cursor.offset and not cursor.dialect.is_table:
            self.buffer = self.stream.skip(cursor.offset)
            if self.stream.is_plain:
                self._last = os.pread(self.file.fileno(), cursor.tail[0], cursor.offset - cursor.tail[0])

    def _chunks(self, status: os.stat_result | None) -> Iterator[bytes | None]:
        """The bytes up to the size that the file had, so that one that grows fast cannot starve the rest."""
        while not status or self.stream.compression or self.file.tell() < status.st_size:
            start = self.file.tell() if status else 0
            chunk = self.stream.read(self.block)
            if status and not self.stream.compression:
                # A file that was truncated and has grown again would hand us the middle of some other line.
                if not self._is_intact(start) or (not chunk and self.file.tell() < status.st_size):
                    raise Truncated
                self._last = (self._last + chunk[-1024:])[-1024:] if self.stream.is_plain else b""
            if chunk == b"":
                return
            yield chunk

    def _blocks(self, status: os.stat_result | None, finished: bool) -> Iterator[Block | None]:
        """Runs of whole records, and None wherever the writer has been caught up with."""
        for chunk in self._chunks(status):
            if chunk:
                self.buffer += chunk
                yield from self._cut(False)
            if not status and (not chunk or len(chunk) < self.block):
                yield None
        yield from self._cut(finished)

    def _cut(self, final: bool) -> Iterator[Block]:
        while self.buffer:
            is_long = len(self.buffer) > LONGEST_LINE
            if is_long and all(self.buffer.find(end, 0, LONGEST_LINE) < 0 for end in (b"\n", b"\r")):
                raise _LongLine
            used, parse = self.text.cut(self.buffer, final)
            if not used:
                return
            data, self.buffer = memoryview(self.buffer)[:used], self.buffer[used:]
            yield data, parse

    def _text(self, blocks: Iterator[Block | None]) -> Iterator[bool]:
        waiting: deque[tuple[Block, Future[Sheet] | None, Dialect]] = deque()
        problem = None
        try:
            for block in blocks:
                if block:
                    waiting.append((block, block[1] and self.pool.submit(block[1]), copy(self.cursor.dialect)))
                while len(waiting) > (min(THREADS, 4) if block else 0):
                    self._commit(*waiting.popleft())
                    yield False
                if not block:
                    yield True
        except (Truncated, _LongLine) as error:
            problem = error
        while waiting:
            self._commit(*waiting.popleft())
            yield False
        if isinstance(problem, _LongLine):
            place = f"{self.cursor.name}:{self.cursor.lines + 1}"
            raise located(f"{place}: the line is longer than the limit of {LONGEST_LINE >> 20} MB")
        if problem:
            raise problem

    def _commit(self, block: Block, parsed: Future[Sheet] | None, before: Dialect) -> None:
        (data, parse), cursor = block, self.cursor
        if parse and parsed:
            sheet = parse() if self.text.must_parse_again(before) else parsed.result()
            self.tally.add_sheet(sheet, cursor)
            cursor.rows += sheet.rows + len(sheet.broken)
        self.text.counted()
        cursor.advance(data, self.text.newline, self.remember)
        self.progress = 0 if self.is_pipe else cursor.offset if self.stream.is_plain else self.file.tell()

    def _parquet(self) -> Iterator[bool]:
        cursor, size = self.cursor, os.fstat(self.file.fileno()).st_size
        if self.is_pipe:
            raise DataError("Parquet cannot be read from a pipe; give the file's path")
        cursor.head = parquet_print(self.file)
        if self.remember and not cursor.offset:
            cursor.checksum = self.file.seek(0)
            while data := self.file.read(1 << 20):
                cursor.checksum = zlib.crc32(data, cursor.checksum)
        sheets = table_sheets(
            self.file,
            cursor.dialect,
            self.tally.roles,
            self.optional,
            self.tally.options,
            cursor.offset,
            self.block // 20,
        )
        ahead = self.pool.submit(next, sheets, None)
        try:
            while item := ahead.result():
                ahead = self.pool.submit(next, sheets, None)
                self.tally.add_sheet(item[0], cursor)
                cursor.offset = cursor.rows = cursor.rows + item[0].rows
                self.progress += int(item[1] * size)
                yield False
        finally:
            ahead.exception()  # the file must outlive the thread that is reading it


class Truncated(Exception):
    """The file was cut short or rewritten while it was being read."""


class _LongLine(Exception):
    pass
