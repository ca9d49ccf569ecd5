"""Reading every input once, or following them; with a checkpoint, each line exactly once across restarts."""

import contextlib
import copy
import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa

from ..errors import DataError, MergeError
from ..kernel import THREADS
from ..messages import Message, Setting, message_of
from ..metric import Metric
from .arguments import changes_meaning, checkpoint_arguments
from .blocks import BlockReader, Truncated, count_last_line
from .cursor import Cursor
from .ledger import Ledger
from .outputs import check_outputs
from .pipeline import Pipeline
from .request import Columns, Options
from .result import RunResult
from .source import FileSource, Source, is_pipe
from .tracker import Tracker
from .typed import located

_POLL = 0.1
_CHECKPOINT_EVERY = 0.5
_MOST_OPEN = 128
_MOST_RETRIES = 20
_CHECKPOINT = Setting("checkpoint")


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
        self.pipeline = Pipeline(metric, columns, options)
        self.follow, self.checkpoint, self.notify = follow, checkpoint, notify
        self.remember, self.watching = remember or follow or bool(checkpoint), follow or bool(checkpoint)
        self.pipes = [Cursor(path, path) for path in dict.fromkeys(inputs) if is_pipe(path)]
        paths = [path for path in inputs if not is_pipe(path)]
        if self.pipes and (checkpoint or (follow and paths)):
            raise ValueError(
                Message("a pipe cannot be read again, so it takes no ", _CHECKPOINT, ", and is followed only alone")
            )
        self.source: Source = FileSource()
        self.ledger = Ledger(self.source, map(os.path.abspath, paths), options)
        written = [os.path.abspath(path) for path in (*outputs, checkpoint) if path]
        self.tracker = Tracker(self.ledger, written, accept_gap, notify, self._has_rows, self._is_orphan)
        self.arguments = {"inputs": list(self.ledger.inputs), **checkpoint_arguments(columns, options)}
        self._readers: dict[int, BlockReader] = {}
        self._done_bytes, self._save_due = 0, 0.0
        self._saved: object = None
        self._final: RunResult | None = None
        listing = self.source.listed(self.ledger.inputs)
        check_outputs(self.source, written, listing)
        self.total_bytes = None if self.pipes or follow else sum(entry.size for entry in listing.values())
        self.resumed = bool(checkpoint and os.path.exists(checkpoint))
        self.whole = whole and not self.resumed
        if checkpoint and self.resumed:
            self._resume(checkpoint)
        rotated = {cursor.origin for cursor in self.ledger.cursors}
        for path in paths:
            if not os.path.exists(path) and os.path.abspath(path) not in rotated:
                raise FileNotFoundError(2, "No such file or directory", path)

    def _resume(self, checkpoint: str) -> None:
        saved = RunResult.load(checkpoint)
        advice = Message("; give the same arguments, or start again with another ", _CHECKPOINT)
        if saved.arguments is None:
            raise DataError(f"{checkpoint} is a saved result, not a checkpoint")
        for name in self.arguments | saved.arguments:
            if changes_meaning(name, then := saved.arguments.get(name), now := self.arguments.get(name)):
                setting = "inputs" if name == "inputs" else Setting(name)
                raise DataError(
                    Message(f"{checkpoint} was made with other ", setting, f" ({then!r}, not {now!r})", advice)
                )
        try:
            self.pipeline.resume(saved.metric)
        except MergeError as error:
            differs = Message(f"{checkpoint} was made with other metric settings (", message_of(error), ")")
            raise DataError(Message(differs, advice)) from None
        self.pipeline.skipped.update(saved.skipped)
        self.ledger.restore(saved.cursors, saved.gone)
        if saved.arguments == self.arguments:
            self._saved = self._places()

    def _places(self) -> object:
        return [(c.path, c.inode, c.offset, c.size, c.modified, c.settled) for c in self.ledger.cursors]

    @property
    def cursors(self) -> list[Cursor]:
        return self.ledger.gone + self.ledger.cursors + self.pipes

    @property
    def done_bytes(self) -> int:
        return self._done_bytes + sum(reader.progress for reader in self._readers.values())

    def result(self) -> RunResult:
        """The result so far, which shares the metric with the run; and once that has ended, the final one."""
        cursors, skipped = self.ledger.cursors + self.pipes, dict(self.pipeline.skipped)
        return self._final or RunResult(self.pipeline.metric, cursors, self.ledger.gone[:], skipped=skipped)

    def steps(self) -> Generator[bool, None, None]:
        """Yields between blocks, when stopping is safe; true where the writer has been caught up with."""
        with ThreadPoolExecutor(THREADS, "streammetrics-reader") as pool:
            try:
                for caught_up in self._steps(pool):
                    if time.monotonic() > self._save_due:
                        self.save()
                    yield caught_up
            except GeneratorExit:
                pass
            except DataError:
                self.save()
                raise
            finally:
                for reader in self._readers.values():
                    reader.close()
        self.save()
        self._final = self._with_last_lines()

    def _steps(self, pool: ThreadPoolExecutor) -> Iterator[bool]:
        for cursor in self.pipes:
            with _naming(cursor):
                yield from BlockReader(None, cursor, self.pipeline, pool, self.remember).steps(finished=True)
        warned, retries = self.resumed, 0
        while self.ledger.inputs:
            self._look()
            again = False
            for cursor in self.ledger.cursors:
                try:
                    yield from self._drain(cursor, pool)
                except Truncated:
                    if not self.watching or (retries == _MOST_RETRIES and not self.follow):
                        raise DataError(f"{cursor.name} was moved or cut short while it was being read") from None
                    again = True
            if not (self.follow or again):
                break
            retries += 1
            if self.pipeline.existing and not warned:
                warned = True
                try:
                    self.pipeline.check_columns()
                except DataError as error:
                    self.notify(Message("so far ", message_of(error)))
            yield True
            time.sleep(_POLL)
        if self.whole:
            self.pipeline.check_columns()
        self.check_has_inputs()

    def check_has_inputs(self) -> None:
        if not self.cursors:
            raise DataError(f"there are no files to read in {', '.join(self.ledger.inputs)}")

    def _look(self) -> None:
        """Find the files again, and close those that their cursors have left."""
        self.tracker.look()
        current = set(map(id, self.ledger.cursors))
        for key, reader in list(self._readers.items()):
            entry = self.tracker.entries.get(reader.cursor.path)
            if key not in current or not (key in self.tracker.orphans or (entry and reader.is_reading(entry))):
                self._readers.pop(key).close()

    def _is_orphan(self, cursor: Cursor) -> bool:
        reader = self._readers.get(id(cursor))
        return reader is not None and reader.is_orphan()

    def _has_rows(self, cursor: Cursor) -> bool:
        """Whether a file is more than a long header, or the schema of an empty table."""
        trial = Cursor(cursor.path, cursor.origin, cursor.inode, cursor.partition)
        pipeline = Pipeline(self.pipeline.metric.empty(), self.pipeline.columns, self.pipeline.options)
        with (
            contextlib.suppress(DataError, Truncated, pa.ArrowException, OSError),
            ThreadPoolExecutor(1) as pool,
            contextlib.closing(BlockReader(self.source, trial, pipeline, pool, remember=False)) as reader,
        ):
            return any(trial.rows for _ in reader.steps(finished=True))
        return True

    def _drain(self, cursor: Cursor, pool: ThreadPoolExecutor) -> Iterator[bool]:
        reader = self._readers.get(id(cursor))
        status = reader.status() if reader else self.tracker.entries.get(cursor.path)
        if status is None:
            raise Truncated
        if cursor.has_read(status):
            self._done_bytes += status.size
            return
        if reader is None:
            self.ledger.hand_on_dialect(cursor)
            try:
                reader = self._readers[id(cursor)] = BlockReader(
                    self.source, cursor, self.pipeline, pool, self.remember
                )
            except FileNotFoundError:
                raise Truncated from None
        keep = False
        try:
            with _naming(cursor):
                yield from reader.steps(finished=not self.watching)
            keep = self.follow and self.source.may_stay_open and len(self._readers) <= _MOST_OPEN
        except _Unreadable as error:
            if not self.follow:
                raise
            if cursor.size is None:
                self.notify(f"{error}; waiting for it to be complete")
            cursor.size, cursor.modified = status.stamp
        finally:
            self.ledger.keep_dialect(cursor)
            if not keep:
                self._done_bytes += reader.progress
                self._readers.pop(id(cursor)).close()

    def _with_last_lines(self) -> RunResult:
        """The result, with the last line of each finished file that has no line end. A checkpoint goes without
        these, since such a line may yet turn out to be half of one.
        """
        result, pipeline = self.result(), None
        for cursors in (result.gone, result.cursors):
            for place, cursor in enumerate(cursors):
                if not cursor.last_line:
                    continue
                if cursor.settled:
                    strictly = replace(self.pipeline.options, skip_bad_rows=False)
                    pipeline = pipeline or Pipeline(self.pipeline.metric.copy(), self.pipeline.columns, strictly)
                    with contextlib.suppress(DataError):
                        count_last_line(ended := copy.deepcopy(cursor), pipeline)
                        cursors[place] = ended
                        continue
                self.notify(f"{cursor.name}:{cursor.lines + 1} has no line end, so it is not counted until it gets one")
        if pipeline:
            result.metric, result.skipped = pipeline.metric, dict(self.pipeline.skipped + pipeline.skipped)
        return result

    def save(self) -> None:
        """Write the checkpoint, if there is one and it would differ: state and positions in one file."""
        if not (self.checkpoint and self.cursors):
            return
        start = time.monotonic()
        if (places := self._places()) != self._saved:
            replace(self.result(), arguments=self.arguments).save(self.checkpoint)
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
