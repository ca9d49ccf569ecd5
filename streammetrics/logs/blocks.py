"""One input as a series of blocks, parsed ahead on other threads."""

import os
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from typing import Any

from ..errors import DataError
from ..kernel import THREADS
from ..messages import Message, Setting
from .contents import Contents, last_bytes
from .cursor import Cursor
from .fingerprint import TAIL_BYTES
from .formats import Dialect, TextFormat, choose_format, table_blocks
from .layout import unnumbered
from .parsed import LONGEST_LINE, Parse, ParsedBlock
from .pipeline import Pipeline
from .request import find
from .source import Entry, Source
from .streams import Decoded, Pipe
from .typed import located

# A block costs a little for each group in it, so grouped runs take the larger size.
BLOCK_BYTES = 3 << 20, 9 << 20
_WORTH_A_THREAD = 1 << 15  # a smaller block is parsed in less time than it takes to hand it over
_SHORTEST_MAGIC = 4
# No text starts so, in any encoding. A writer that does not append leaves a hole when its log is truncated.
_HOLE = bytes(4)
_LINE_ENDS = b"\r\n"
_HALF_LINE = Message(
    "may be the rest of one that rotation cut in two, since the file before it has no last line end; "
    "leave it out with ",
    Setting("skip_bad_rows", True),
    ", or mend both files and start again",
)
Block = tuple[memoryview, Parse | None]


class BlockReader:
    """Reads from a cursor on. It holds its file open, so it can be drained after a rename or a deletion.

    A pipe has no `source`. `remember` keeps the cursor's fingerprint.
    """

    def __init__(
        self, source: Source | None, cursor: Cursor, pipeline: Pipeline, pool: ThreadPoolExecutor, remember: bool
    ) -> None:
        self.source, self.cursor, self.pipeline, self.pool, self.remember = source, cursor, pipeline, pool, remember
        self.path = cursor.path
        self.optional = _partition_columns(cursor, pipeline)
        self.block = BLOCK_BYTES[bool(pipeline.columns.group)]
        self.buffer = b""
        self.progress = 0
        """Bytes of the file behind us, for a progress bar."""
        self.stream: Any = None
        self.text = TextFormat(cursor.dialect, pipeline.roles, self.optional, pipeline.options, cursor.offset == 0)
        self._last = b""
        self.file: Any = source.open(cursor.path) if source else _open_pipe(cursor.path)

    def close(self) -> None:
        if self.source:  # a pipe is its own thread's to close
            self.file.close()

    def status(self) -> Entry | None:
        return self.source.status(self.file, self.path) if self.source else None

    def is_reading(self, entry: Entry) -> bool:
        """Whether the open file can be the one that a look has just found."""
        own = self.status()
        if not own or (own.path, own.inode) != (entry.path, entry.inode):
            return False
        return own.stamp == entry.stamp or bool(own.inode and own.size > entry.size)

    def is_orphan(self) -> bool:
        """Whether the file has left its folder with bytes still unread, and is otherwise as it was."""
        own, named = self.status(), self.source and self.source.entry(self.path)
        if not own or (named and self.is_reading(named)):
            return False
        return own.size > (self.cursor.size or 0) and self._is_intact(self.file.tell())

    def _is_intact(self, end: int) -> bool:
        """Whether the last bytes read, which ended there, are still in the file."""
        if not self._last:
            return True
        position = self.file.tell()
        self.file.seek(0, os.SEEK_END)  # which drops what the file has buffered
        self.file.seek(end - len(self._last))
        found = self.file.read(len(self._last))
        self.file.seek(position)
        return bool(found == self._last)

    def steps(self, finished: bool) -> Iterator[bool]:
        """Count what is there, yielding after each block whether the writer is the slower of us.

        Unless the file is `finished`, a last line with no line end may be half written, and is held back.
        """
        cursor, status = self.cursor, self.status()
        is_settled = bool(status and status.is_settled)
        cursor.drained, cursor.settled, cursor.last_line = False, False, ""
        if status and status.size < _SHORTEST_MAGIC and not finished and not (status.size and is_settled):
            cursor.drained = True
            return
        if self.stream is None:
            self._open()
        if cursor.dialect.is_table:
            yield from self._table(status)
        else:
            yield from self._text(self._blocks(status, finished or bool(status and self.stream.compression)))
        if status:
            cursor.size, cursor.modified = status.stamp
            cursor.drained, cursor.settled, self.progress = True, is_settled, status.size
            cursor.last_line = self.buffer.decode("latin-1") if self.buffer.strip(b"\0 \t\r\n") else ""
            cursor.ends_mid_line |= bool(cursor.last_line)

    def _contents(self) -> Contents:
        assert self.source
        return Contents(self.source, self.path, self.pipeline.options, self.file)

    def _open(self) -> None:
        cursor, options, status = self.cursor, self.pipeline.options, self.status()
        if not status:
            self.stream = Pipe(self.file, options.encoding)
            choose_format(cursor.dialect, options)
            return
        if status.inode != cursor.inode or not self._contents().holds(cursor, by_ends=True):
            raise Truncated
        self.file.seek(0)
        self.stream = Decoded(self.file, options.encoding)
        choose_format(cursor.dialect, options, unnumbered(cursor.origin), self.stream.magic)
        if cursor.offset and not cursor.dialect.is_table:
            if self.stream.is_plain:
                self._last = last_bytes(self.file, cursor.fingerprint)
            self.buffer = self.stream.skip(cursor.offset)

    def _chunks(self, status: Entry | None) -> Iterator[bytes | None]:
        """The bytes up to the size that the file had, so that one that grows fast cannot starve the rest."""
        while not status or self.stream.compression or self.file.tell() < status.size:
            start = self.file.tell() if status else 0
            chunk = self.stream.read(self.block)
            if status and not self.stream.compression:
                # A file that was truncated and has grown again would hand us the middle of some other line.
                if not self._is_intact(start) or (not chunk and self.file.tell() < status.size):
                    raise Truncated
                self._last = (self._last + chunk[-TAIL_BYTES:])[-TAIL_BYTES:] if self.stream.is_plain else b""
            if chunk == b"":
                return
            yield chunk

    def _blocks(self, status: Entry | None, finished: bool) -> Iterator[Block | None]:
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
            if self.buffer.startswith(_HOLE) and not self.cursor.rows:
                text = self.buffer.lstrip(b"\0")
                # While nothing follows it, enough of the hole is kept to know it by, or to refuse it at the end.
                if used := len(self.buffer) - len(text or _HOLE):
                    yield self._take(used), None
                    continue
                if not final:
                    return
            is_long = len(self.buffer) > LONGEST_LINE
            if is_long and all(self.buffer.find(end, 0, LONGEST_LINE) < 0 for end in (b"\n", b"\r")):
                raise _LongLine
            used, parse = self.text.cut(self.buffer, final)
            if not used:
                return
            yield self._take(used), parse

    def _take(self, size: int) -> memoryview:
        data, self.buffer = memoryview(self.buffer)[:size], self.buffer[size:]
        return data

    def _text(self, blocks: Iterator[Block | None]) -> Iterator[bool]:
        waiting: deque[tuple[Block, Future[ParsedBlock] | None, Dialect]] = deque()
        problem = None
        try:
            for block in blocks:
                if block:
                    data, parse = block
                    ahead = self.pool.submit(parse) if parse and len(data) > _WORTH_A_THREAD else None
                    waiting.append((block, ahead, copy(self.cursor.dialect)))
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

    def _commit(self, block: Block, parsed: Future[ParsedBlock] | None, before: Dialect) -> None:
        (data, parse), cursor = block, self.cursor
        if parse:
            sheet = parse() if not parsed or self.text.must_parse_again(before) else parsed.result()
            if cursor.dialect.follows_half_line and not cursor.offset and cursor.dialect.format == "csv":
                sheet.break_first_line(_HALF_LINE)  # in CSV, unlike JSON, half a line can pass for a row
            self.pipeline.add_sheet(sheet, cursor)
            cursor.rows += sheet.rows + len(sheet.broken)
            cursor.ends_mid_line = data[-1] not in _LINE_ENDS
        if parse or data[0]:  # a hole is none of the parser's
            self.text.counted()
        cursor.advance(data, self.text.newline, self.remember)
        self.progress = 0 if not self.source else cursor.offset if self.stream.is_plain else self.file.tell()

    def _table(self, status: Entry | None) -> Iterator[bool]:
        cursor = self.cursor
        if not status:
            raise DataError("a table cannot be read from a pipe; give the file's path")
        if self.remember and not cursor.offset:
            cursor.fingerprint = self._contents().fingerprint()
        sheets = table_blocks(
            self.file,
            cursor.dialect,
            self.pipeline.roles,
            self.optional,
            self.pipeline.options,
            cursor.offset,
            self.block // 20,
        )
        ahead = self.pool.submit(next, sheets, None)
        try:
            while item := ahead.result():
                ahead = self.pool.submit(next, sheets, None)
                self.pipeline.add_sheet(item[0], cursor)
                cursor.offset = cursor.rows = cursor.rows + item[0].rows
                self.progress += int(item[1] * status.size)
                yield False
        finally:
            ahead.exception()  # the file must outlive the thread that is reading it


def count_last_line(cursor: Cursor, pipeline: Pipeline) -> None:
    """Count what a cursor held back for want of a line end, and move past it; or raise a `DataError`."""
    data = cursor.last_line.encode("latin-1")
    text = TextFormat(
        cursor.dialect, pipeline.roles, _partition_columns(cursor, pipeline), pipeline.options, not cursor.offset
    )
    while data and (cut := text.cut(data, True))[0]:
        used, parse = cut
        if parse:
            pipeline.add_sheet(sheet := parse(), cursor)
            cursor.rows += sheet.rows
        cursor.advance(memoryview(data)[:used], text.newline, remember=True)
        data = data[used:]


def _partition_columns(cursor: Cursor, pipeline: Pipeline) -> set[str]:
    """The columns that a file need not have, since its path gives them."""
    return {name for name in pipeline.roles if find(name, cursor.partition) is not None}


def _open_pipe(path: str) -> Any:
    return open(sys.stdin.fileno() if path == "-" else path, "rb", buffering=0, closefd=path != "-")


class Truncated(Exception):
    """The file was cut short or rewritten while it was being read."""


class _LongLine(Exception):
    pass
