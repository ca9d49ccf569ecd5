"""Reading every input once, or following them; with a checkpoint, each line exactly once across restarts."""

import contextlib
import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pyarrow as pa

from ..errors import DataError, MergeError
from ..kernel import THREADS
from ..messages import Message, message_of
from ..metric import Metric
from .arguments import changes_meaning, checkpoint_arguments
from .blocks import BlockReader, Truncated
from .cursor import Cursor
from .files import Files, is_pipe, listed
from .request import Columns, Options
from .result import RunResult, cursor_of
from .tally import Tally, located

_POLL = 0.1
_CHECKPOINT_EVERY = 0.5
_MOST_OPEN = 128


class Run:
    """Fills `metric` in place as `steps()` is iterated.

    `remember` keeps the checksums by which a saved result knows its inputs. `accept_gap` resumes from a
    checkpoint even though one of its files is lost. Unless the inputs are the `whole` log, a JSON field
    that none of them has is no error.
    """

    def __init__(
        self,
        metric: Metric,
        inputs: Sequence[str],
        columns: Columns,
        options: Options,
        *,
        notify: Callable[[str], None],
        follow: bool = False,
        checkpoint: str | None = None,
        remember: bool = False,
        accept_gap: bool = False,
        outputs: Sequence[str] = (),
        whole: bool = True,
    ) -> None:
        self.tally = Tally(metric, columns, options)
        self.follow, self.checkpoint, self.notify, self.accept_gap = follow, checkpoint, notify, accept_gap
        self.remember, self.watching = remember or bool(checkpoint), follow or bool(checkpoint)
        self.pipes = [Cursor(path, path) for path in dict.fromkeys(inputs) if is_pipe(path)]
        paths = [path for path in inputs if not is_pipe(path)]
        if self.pipes and (checkpoint or (follow and paths)):
            raise ValueError("a pipe cannot be read again, so it takes no checkpoint=, and is followed only alone")
        self.files = Files(paths, [*outputs, *filter(None, [checkpoint])], options.encoding, self.watching, notify)
        self.arguments = {"inputs": list(self.files.inputs), **checkpoint_arguments(columns, options)}
        self._feeds: dict[int, BlockReader] = {}
        self._done_bytes, self._save_due = 0, 0.0
        self._saved: object = None
        self.resumed = bool(checkpoint and os.path.exists(checkpoint))
        self.whole = whole and not self.resumed
        if self.resumed:
            self._resume(metric)
        rotated = {cursor.origin for cursor in self.files.cursors}
        for path in paths:
            if not os.path.exists(path) and os.path.abspath(path) not in rotated:
                raise FileNotFoundError(2, "No such file or directory", path)
        self.total_bytes = None if self.pipes or follow else sum(status.st_size for status in listed(paths).values())

    def _resume(self, metric: Metric) -> None:
        assert self.checkpoint
        saved = RunResult.load(self.checkpoint)
        advice = "give the same arguments, or start again with another checkpoint="
        if saved.arguments is None:
            raise DataError(f"{self.checkpoint} is a saved result, not a checkpoint")
        for name in self.arguments | saved.arguments:
            if changes_meaning(name, then := saved.arguments.get(name), now := self.arguments.get(name)):
                raise DataError(f"{self.checkpoint} was made with {name}={then!r}, not {now!r}; {advice}")
        try:
            metric.merge(saved.metric)
        except MergeError as error:
            raise DataError(f"{self.checkpoint} was made with other metric settings ({error}); {advice}") from None
        self.tally.skipped.update(saved.skipped)
        self.files.cursors = [cursor_of(entry) for entry in saved.inputs[saved.gone :]]
        self.files.gone = [cursor_of(entry) for entry in saved.inputs[: saved.gone]]

    @property
    def cursors(self) -> list[Cursor]:
        return self.files.gone + self.files.cursors + self.pipes

    @property
    def done_bytes(self) -> int:
        return self._done_bytes + sum(feed.progress for feed in self._feeds.values())

    def result(self) -> RunResult:
        """The result so far. It shares the metric with the run."""
        return RunResult(self.tally.metric, [asdict(cursor) for cursor in self.cursors], dict(self.tally.skipped))

    def steps(self) -> Generator[bool, None, None]:
        """Yields between blocks, when stopping is safe; true where the writer has been caught up with."""
        with ThreadPoolExecutor(THREADS, "streammetrics-reader") as pool:
            try:
                for caught_up in self._steps(pool):
                    if time.monotonic() > self._save_due:
                        self.save()
                    yield caught_up
            except (GeneratorExit, DataError):
                self.save()
                raise
            finally:
                for feed in self._feeds.values():
                    feed.close()
        self.save()

    def _steps(self, pool: ThreadPoolExecutor) -> Iterator[bool]:
        for cursor in self.pipes:
            with _naming(cursor):
                yield from BlockReader(cursor, self.tally, pool, self.remember).steps(finished=True)
        forgiving, warned = self.accept_gap, self.resumed
        while self.files.inputs:
            self.files.refresh(forgiving, self._is_orphan)
            current, again = set(map(id, self.files.cursors)), False
            for key, feed in list(self._feeds.items()):
                if key not in current or feed.inode != feed.cursor.inode:
                    self._feeds.pop(key).close()
            for cursor in list(self.files.cursors):
                try:
                    yield from self._drain(cursor, pool)
                except Truncated:
                    if not self.watching:
                        raise DataError(f"{cursor.name} was moved or cut short while it was being read") from None
                    again = True
            if not (self.follow or again):
                break
            if self.tally.existing and not warned:
                warned = True
                try:
                    self.tally.check_columns()
                except DataError as error:
                    self.notify(f"so far {error}")
            forgiving = True
            yield True
            time.sleep(_POLL)
        if self.whole:
            self.tally.check_columns()
        if not self.cursors:
            raise DataError(f"there are no files to read in {', '.join(self.files.inputs)}")

    def _is_orphan(self, cursor: Cursor) -> bool:
        feed = self._feeds.get(id(cursor))
        return feed is not None and feed.is_orphan()

    def _drain(self, cursor: Cursor, pool: ThreadPoolExecutor) -> Iterator[bool]:
        feed = self._feeds.get(id(cursor))
        try:
            status = os.fstat(feed.file.fileno()) if feed else os.stat(cursor.path)
            if (status.st_size, status.st_mtime_ns) == (cursor.size, cursor.modified):
                self._done_bytes += status.st_size
                return
            feed = self._feeds[id(cursor)] = feed or BlockReader(cursor, self.tally, pool, self.remember)
        except FileNotFoundError:
            raise Truncated from None
        keep = False
        try:
            with _naming(cursor):
                yield from feed.steps(finished=not self.watching)
            keep = self.follow and len(self._feeds) <= _MOST_OPEN
            if feed.buffer.strip() and (cursor.rotated or not self.follow):
                self.notify(f"{cursor.name}:{cursor.lines + 1} has no line end, so it is not counted until it gets one")
        except _Unreadable as error:
            if not self.follow:
                raise
            if cursor.size < 0:
                self.notify(f"{error}; waiting for it to be complete")
            cursor.size, cursor.modified = status.st_size, status.st_mtime_ns
        finally:
            if not keep:
                self._done_bytes += feed.progress
                self._feeds.pop(id(cursor)).close()

    def save(self) -> None:
        """Write the checkpoint, if there is one and it would differ: state and positions in one file."""
        if not (self.checkpoint and self.cursors):
            return
        start = time.monotonic()
        places = [(cursor.path, cursor.inode, cursor.offset, cursor.size) for cursor in self.files.cursors]
        if places != self._saved:
            outcome = self.result()
            outcome.arguments, outcome.gone = self.arguments, len(self.files.gone)
            outcome.save(self.checkpoint)
            self._saved = places
            self._save_due = start + max(_CHECKPOINT_EVERY, 10 * (time.monotonic() - start))


class _Unreadable(DataError):
    """A compressed or Parquet file that is damaged, or still being written."""


@contextlib.contextmanager
def _naming(cursor: Cursor) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise error if error.reason else located(Message(f"{cursor.name}: ", message_of(error))) from None
    except (pa.ArrowException, OSError) as error:
        raise _Unreadable(f"{cursor.name} cannot be read: {error}") from None
