"""The rows that a metric holds, and the rule that each change to them happens whole or not at all."""

import threading
from typing import Any

import numpy as np

from .batch import Batch, BatchReader, Schema
from .batch.rows import MOST_BATCH_ROWS
from .batch.schema import agree
from .errors import DataError, MergeError, StateError
from .states.backlog import MOST_ROWS, SCALARS, Backlog, is_small_and_plain
from .states.composite import AnyState
from .states.state import ONLY_SLOT, SLOT_TO_SLOT

_BATCHES_BEFORE_WAITING = 3
_INTERRUPTED = (
    "an update or merge of this metric was interrupted, so it holds only part of those rows; "
    "call reset(), or load_state_dict() with a saved state"
)
_VIEW = (
    "this metric was read from a collection, a group or a window, which would never see the rows; "
    "update that instead, or take a copy()"
)


class Accumulator:
    """A state of one slot, with its schema and its backlog. Hold `lock` around any use of it."""

    def __init__(self, reader: BatchReader, state: AnyState, schema: Schema, omitted: int) -> None:
        self.reader, self._state, self.schema, self.omitted = reader, state, schema, omitted
        self.lock = threading.RLock()
        self.is_view = False
        self.backlog: Backlog | None = None
        self.is_torn = False
        self._unread_batches = 0

    @property
    def state(self) -> AnyState:
        """With every row in it, for reading."""
        self._unread_batches = 0
        self._settle()
        return self._state

    def has_no_rows(self) -> bool:
        return not self.state.counts(ONLY_SLOT)[0]

    def _settle(self) -> None:
        """Count the backlog."""
        if self.is_torn:
            raise StateError(_INTERRUPTED)
        if backlog := self.backlog:
            backlog.room = 0
            if not backlog.is_empty():
                self.is_torn = True
                for batch in (
                    self.reader.read_usual(self.schema, *backlog.drain_rows()),
                    backlog.drain_batches(self.schema),
                ):
                    if batch is not None and batch.size:
                        self._state.commit(self._state.stage(batch, None), None)
                self.is_torn = False

    def stage(self, batch: Batch) -> Any:
        if self.is_view:
            raise StateError(_VIEW)
        if batch.size > MOST_BATCH_ROWS:
            raise DataError(f"a batch may have at most {MOST_BATCH_ROWS:,} rows; pass these in several")
        if self.is_torn or (self.backlog and not self.backlog.is_empty()):
            self._settle()
        return self._state.stage(batch, None) if batch.size else None

    def commit(self, batch: Batch, staged: Any) -> None:
        self.is_torn = True  # which stays so if Ctrl-C, or a lack of memory, stops us halfway
        if self.backlog:
            self.backlog.room = 0  # which was worked out for the state as it was
        if batch.size:
            self._state.commit(staged, None)
            if batch.learned:
                self.schema.update(batch.learned)
        if batch.omitted:
            self.omitted += batch.omitted
        self.is_torn = False

    def merge(self, other: "Accumulator") -> None:
        self.check_changeable()
        if other.schema != self.schema:
            for name, value in other.schema.items():
                agree(self.schema, name, value, MergeError)
        state, theirs = self.state, other.state
        state.check_merge(theirs)
        self.is_torn = True
        state.merge(theirs, SLOT_TO_SLOT)
        self.schema.update(other.schema)
        self.omitted += other.omitted
        self.is_torn = False

    def check_changeable(self) -> None:
        if self.is_view:
            raise StateError(_VIEW)

    def takes_batch(self, batch: Batch) -> bool:
        """Let a batch wait, if the backlog is open to its like."""
        is_plain = not batch.omitted and batch.y_pred is batch.y_score
        return (
            is_plain
            and self.backlog is not None
            and self.backlog.takes_columns(batch.y_true, batch.y_pred, batch.sample_weight)
        )

    def expect_more(self, batch: Batch, y_true: Any, y_pred: Any) -> None:
        """After a batch was counted, let those like it wait; once enough have come in a row to repay the trials."""
        self._unread_batches += 1
        if self._unread_batches <= _BATCHES_BEFORE_WAITING:
            return
        if type(y_true) in SCALARS and type(y_pred) in SCALARS and batch.size and batch.y_score is batch.y_pred:
            self._opened_backlog().expect_row(y_true, y_pred, self.schema, self._passes)
        elif is_small_and_plain(batch):
            self._opened_backlog().expect_batch(batch, self.schema, self._passes)

    def _opened_backlog(self) -> Backlog:
        backlog = self.backlog = self.backlog or Backlog(self.reader.needs, self.reader.ignore_index)
        backlog.room = min(MOST_ROWS, self._state.room())
        return backlog

    @np.errstate(all="ignore")
    def _passes(self, y_true: Any, second: Any) -> bool:
        try:
            batch = self.reader.read_usual(self.schema, y_true, second)
            if batch is None or not batch.size:
                return False
            self._state.stage(batch, None)
        except DataError:
            return False
        return not batch.learned
