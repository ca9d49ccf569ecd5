"""The stages between a parsed block, or a table in memory, and a metric: type, filter, check, count."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from ..batch.columns import plain
from ..batch.keys import factorised
from ..errors import DataError
from ..messages import Message
from ..metric import Metric
from . import counting, keys
from .binary import TwoLabels
from .classes import check_order, classes_named_by
from .clock import clock_check
from .conversion import Converter
from .cursor import Cursor
from .labels import labels_without
from .needs import Needs, has_text_labels, merge_shard, negative_label, score_columns, with_labels
from .parsed import ParsedBlock
from .request import Columns, Options, no_such_column
from .scores import read_scores
from .tables import typed_table
from .typed import Fault, TypedRows, located

_MOST_FIELDS_LISTED = 1000


class Pipeline:
    """Counts blocks into `metric`, each whole or not at all. `skipped` counts the rows left out, by reason.

    Score columns that are named for their classes replace `metric`, at the first labelled row, by one that has them.
    """

    def __init__(self, metric: Metric, columns: Columns, options: Options) -> None:
        self.columns, self.options = columns, options
        self.skipped: Counter[str] = Counter()
        self.rows_read = 0
        self.seen: set[str] = set()
        """The named columns that some block has had; `existing` lists all that any has had."""
        self.existing: dict[str, None] = {}
        self.keys = keys.SeenKeys()
        self._start(metric)
        self.roles = self._converter.roles

    def _start(self, metric: Metric) -> None:
        """Set the stages up for a metric, which may have rows already."""
        self.metric, self._needs = metric, (needs := Needs.of(metric))
        self._converter = Converter(needs, self.columns, self.options)
        self._two_labels = TwoLabels(needs, negative_label(metric, next(iter(needs.positives), None)))
        self._clock = clock_check(metric)
        scores = self.columns.class_scores(needs)
        for labels in needs.class_lists or [tuple(range(len(scores)))] * bool(metric.count):
            if scores and len(labels) == len(scores):
                check_order(scores, labels)
        self._unnamed_scores = [] if needs.class_lists or metric.count else scores

    def resume(self, saved: Metric) -> None:
        """Take on the rows of an earlier run."""
        if self.options.task == "binary" and score_columns(saved) == 2:  # as the first release counted them
            raise DataError(
                "the checkpoint averages over both score columns, where --task binary reads the positive one alone; "
                "start again with another --checkpoint"
            )
        self._start(merge_shard(self.metric, saved))

    def add_sheet(self, block: ParsedBlock, cursor: Cursor) -> None:
        """Count a block of a file."""
        if refused := block.ambiguous or (None if self.options.skip_bad_rows else next(iter(block.broken), None)):
            raise located(Message(f"{cursor.name}:{cursor.lines + refused.line + 1}: the line ", refused.reason))
        before = dict(self.skipped)
        if block.rows:
            self._converter.add_partition(block, cursor)
            self.seen.update(block.columns)
            if len(self.existing) < _MOST_FIELDS_LISTED:
                self.existing.update(dict.fromkeys([*block.existing, *cursor.partition]))
            self._add(lambda: self._converter.typed(block, cursor, has_text_labels(self.metric)))
        self.rows_read += len(block.broken)
        self.skipped.update(f"the line {counting.cause(reason)}" for _, reason in block.broken)
        if dict(self.skipped) != before:
            cursor.skipped = dict(Counter(cursor.skipped) + (self.skipped - Counter(before)))

    def add_tables(self, tables: Iterable[Any]) -> None:
        """Count DataFrames, Arrow batches or dicts."""
        for table in tables:
            self._add(functools.partial(self._typed_table, table))

    def _typed_table(self, table: Any) -> TypedRows:
        rows = typed_table(table, self.columns, self.rows_read)
        if self.options.fold_keys:
            keys.fold_keys(rows)
        return rows

    def check_columns(self) -> None:
        """Refuse a name that no row so far has had, where there is no header to check it against."""
        for name in self.roles:
            if self.existing and name not in self.seen:
                raise no_such_column(name, self.existing)

    def _add(self, typed: Callable[[], TypedRows]) -> None:
        """Take a block through the stages."""
        rows = typed()
        if not len(rows.keep):
            return
        unlabelled = self._filter(rows)
        if self._name_classes(rows):
            self._add(typed)  # again, since labels are spelled as the classes are, which are known only now
            return
        self._check(rows)
        outcome = counting.count(self.metric, rows, self.options.skip_bad_rows)
        if isinstance(outcome, Fault):
            if rows.column_of(outcome) not in self.seen:
                self.check_columns()
            raise counting.refusal(rows, outcome, self._needs.cells and not self.options.skip_unlabelled)
        self.rows_read += len(rows.keep)
        self.skipped += outcome + Counter({counting.UNLABELLED: unlabelled})
        self.keys.add(rows)

    def _filter(self, rows: TypedRows) -> int:
        """Choose and rewrite rows as the options ask; joins belong here too. Returns how many had no label."""
        if markers := self.options.na_values:
            for argument in rows.arguments.keys() & self._needs.truth_like:
                rows.arguments[argument] = labels_without(rows.arguments[argument], markers)
        if not self.options.skip_unlabelled:
            return 0
        rows.keep &= ~(unlabelled := rows.unlabelled())
        if self._needs.cells and (gaps := rows.missing_truths()).ndim == 2 and gaps[rows.keep].any():
            rows.labelled_cells = ~gaps
        return int(unlabelled.sum())

    def _name_classes(self, rows: TypedRows) -> bool:
        """Whether these rows show that the score columns are named for classes, which the metric now has."""
        if not self._unnamed_scores or (truth := rows.labels) is None:
            return False
        found = [plain(name) for name in factorised(truth[rows.in_play(self._needs.ignored)]).names]
        if not found:
            return False
        labels, self._unnamed_scores = classes_named_by(self._unnamed_scores, found), []
        if labels:
            self._start(with_labels(self.metric, labels))
        return bool(labels)

    def _check(self, rows: TypedRows) -> None:
        """Find the faults that a metric cannot see, or would blame on the wrong rows."""
        needs = self._needs
        has_one_score = needs.scores and rows.arguments[rows.scores_argument].ndim == 1
        is_binary = self.options.task == "binary" if self.options.task else needs.two_labels or has_one_score
        if needs.classes and is_binary:
            self._two_labels.check(rows)
        if self.options.task and needs.compares:
            read_scores(rows, needs, self.options)
        if self._clock:
            self._clock.check(rows, needs.ignored)
