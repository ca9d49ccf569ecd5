"""Giving a log's rows to a metric, and accounting for those that it cannot take."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..batch.columns import column, missing, to_host
from ..batch.rows import MISSING
from ..errors import DataError
from ..kernel import Array
from ..messages import Message
from ..metric import Metric
from . import values
from .cursor import Cursor
from .labels import key_reader, kinds_of_label, labels
from .request import Columns, Options, find, joined, no_such_column
from .sheet import Role, Sheet
from .times import times

UNLABELLED = "no label"


class Fault(NamedTuple):
    rows: Array
    column: str
    reason: str
    value: Any = None


class Tally:
    """Updates `metric` in place. `skipped` counts the rows left out, by reason."""

    def __init__(self, metric: Metric, columns: Columns, options: Options) -> None:
        self.metric, self.columns, self.options = metric, columns, options
        self.skipped: Counter[str] = Counter()
        self.seen: set[str] = set()
        self.existing: dict[str, None] = {}
        needs, leaves = metric._reading.needs, list(metric._leaves())
        named = [[getattr(leaf, "pos_label", None), *(getattr(leaf, "labels", None) or ())] for leaf in leaves]
        self._known = list(dict.fromkeys(label for own in named for label in own if label is not None))
        self._free_labels = "scores" not in needs and not any(getattr(leaf, "_binary", False) for leaf in leaves)
        self._keys = key_reader()
        self._numeric_time = "numeric time" in needs
        roles: dict[str, Role] = {
            "y_true": "label" if "tokens" in needs else "number",
            "y_pred": "label" if {"labels", "tokens"} <= needs else "number",
            "group": "key",
            "time": "time",
        }
        self._roles: dict[str, Role] = {
            argument: roles.get(argument, "number") if len(names) == 1 or argument == "group" else "number"
            for argument, names in columns.arguments.items()
        }
        self.roles: dict[str, Role] = {}
        for argument, names in columns.arguments.items():
            for name in names:  # a column with two roles is read as text, which serves any
                self.roles[name] = (
                    self._roles[argument] if self.roles.get(name) in (None, self._roles[argument]) else "key"
                )

    def add_sheet(self, sheet: Sheet, cursor: Cursor) -> None:
        """Count a block of a file, whole or not at all."""

        def place(row: int) -> str:
            if sheet.lines is None:
                return f"{cursor.name}, row {cursor.rows + row + 1}"
            return f"{cursor.name}:{cursor.lines + sheet.lines()[row] + 1}"

        def cell(row: int, name: str) -> Any:
            return sheet.columns[name][row].as_py()

        if sheet.broken and not self.options.skip_bad_rows:
            line, reason = sheet.broken[0]
            raise located(f"{cursor.name}:{cursor.lines + line + 1}: the line {reason}")
        if sheet.rows:
            self._complete(sheet, cursor)
            arguments, faults = self._converted(sheet, cursor)
            self.add(arguments, faults, place, cell)
        self.skipped.update(f"the line {reason}" for _, reason in sheet.broken)

    def add_tables(self, tables: Iterable[Any]) -> None:
        """Count DataFrames, Arrow batches or dicts, whose columns have types already."""
        start = 0
        for table in tables:
            arguments = self.columns.select(table)
            self.add(arguments, [], lambda row, start=start: f"row {start + row}")  # type: ignore[misc]
            start += len(arguments["y_true"])

    def _complete(self, sheet: Sheet, cursor: Cursor) -> None:
        """Fill in the columns that the file's path gives, and those that no row of this block has."""
        for name in self.roles.keys() - sheet.columns.keys():
            if (key := find(name, cursor.partition)) is not None:
                sheet.columns[name] = pa.repeat(pa.scalar(cursor.partition[key], pa.string()), sheet.rows)
        self.seen.update(sheet.columns)
        if len(self.existing) < 1000:
            self.existing.update(dict.fromkeys([*sheet.existing, *cursor.partition]))
        for name in self.roles.keys() - sheet.columns.keys():
            sheet.columns[name] = pa.nulls(sheet.rows, pa.string())

    def check_columns(self) -> None:
        """Refuse a name that no row so far has had, where there is no header to check it against."""
        for name in self.roles:
            if self.existing and name not in self.seen:
                raise no_such_column(name, self.existing)

    def _converted(self, sheet: Sheet, cursor: Cursor) -> tuple[dict[str, Any], list[Fault]]:
        by_role = {
            role: [
                name
                for argument, names in self.columns.arguments.items()
                for name in names
                if self._roles[argument] == role
            ]
            for role in ("number", "label")
        }
        if cursor.dialect.decimal is None:
            cursor.dialect.decimal = values.decimal_mark(
                [sheet.columns[name] for name in by_role["number"]], sheet.semicolons
            )
        as_words = bool(by_role["label"]) and self._as_words([sheet.columns[name] for name in by_role["label"]])
        read: dict[Role, Callable[[Any], values.Cells]] = {
            "number": lambda cells: values.numbers(cells, cursor.dialect.decimal),
            "label": lambda cells: labels(cells, as_words, self._known),
            "key": self._keys,
            "time": lambda cells: times(cells, self._numeric_time, self.options.time_format, cursor.dialect.decimal),
        }
        arguments, faults = {}, []
        for argument, names in self.columns.arguments.items():
            role = self._roles[argument]
            parts = [
                read["number" if role == "label" and values.holds_lists(sheet.columns[n]) else role](sheet.columns[n])
                for n in names
            ]
            arguments[argument] = joined(argument, [part.values for part in parts])
            for name, part in zip(names, parts, strict=True):
                if part.bad is not None and part.bad.any():
                    faults.append(Fault(np.flatnonzero(part.bad), name, part.reason))
        return arguments, faults

    def _as_words(self, columns: list[Any]) -> bool:
        """Whether labels are text. It is settled by the options, or else by the first block that has any."""
        if self.options.text_labels or self._known:
            return self.options.text_labels or isinstance(self._known[0], str)
        if kind := self.metric._facts.get("kind of label"):
            return bool(kind == "text")
        kinds = set().union(*map(kinds_of_label, columns))
        return str in kinds and (self._free_labels or int not in kinds)

    def add(
        self,
        arguments: dict[str, Any],
        faults: list[Fault],
        place: Callable[[int], str],
        cell: Callable[[int, str], Any] | None = None,
    ) -> None:
        """Update the metric, less the rows that may be skipped; or raise, naming the first bad one."""
        skipped: Counter[str] = Counter()
        keep: Any = np.ones(len(arguments["y_true"]), bool)
        if self.options.skip_unlabelled and len(keep):
            keep = ~missing(to_host(column(arguments["y_true"], "y_true"))).reshape(len(keep), -1).all(axis=1)
            for fault in faults:
                keep[fault.rows] |= fault.column in self.columns.arguments["y_true"]  # unreadable is not absent
            skipped[UNLABELLED] = int((~keep).sum())
        metric, first = self.metric, None
        while found := faults.pop() if faults else self._attempt(metric, arguments, keep):
            if not len(rows := found.rows[keep[found.rows]]):
                continue
            if self.options.skip_bad_rows:
                skipped[f"{found.column} {found.reason.partition(';')[0]}"] += len(rows)
                keep[rows] = False
            else:  # go on through the rows before it, uncounted, in case one of them is bad in another way
                metric, first = metric._over(metric._live.empty()), found._replace(rows=rows)
                keep[rows[0] :] = False
        if first:
            raise self._refusal(first, place, cell)
        self.skipped += skipped

    def _attempt(self, metric: Metric, arguments: dict[str, Any], keep: Array) -> Fault | None:
        try:
            metric.update(**arguments, mask=None if keep.all() else keep)
        except DataError as error:
            if not error.rows:
                raise
            given = self.columns.arguments
            names = given.get(error.argument or "") or given.get("y_score") or given["y_pred"]
            return Fault(np.array(error.rows), ", ".join(names), error.reason, error.value)
        return None

    def _refusal(self, fault: Fault, place: Callable[[int], str], cell: Callable[[int, str], Any] | None) -> DataError:
        row, name = int(fault.rows[0]), fault.column
        if name not in self.seen:
            self.check_columns()
        if fault.reason == MISSING:
            option = "skip_unlabelled" if name == ", ".join(self.columns.arguments["y_true"]) else "skip_bad_rows"
            return located(f"{place(row)}: column {name!r} has no value; leave such rows out with {option}=True")
        value = cell(row, name) if cell and name in self.roles else fault.value
        return located(Message(f"{place(row)}: column {name!r} holds {value!r:.80}, which ", fault.reason))


def located(message: str) -> DataError:
    """An error that says where it is, and so needs no file name put before it."""
    error = DataError(message)
    error.reason = message
    return error
