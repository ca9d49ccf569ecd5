"""The first stage for a file: giving types to the cells of a parsed block."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..batch.columns import Categorical
from ..errors import DataError
from . import labels, values
from .cursor import Cursor
from .formats import Dialect
from .keys import KeyReader
from .needs import Needs
from .parsed import ParsedBlock, Role
from .request import Columns, Options, find, joined
from .times import times
from .typed import Fault, TypedRows, holding
from .values import NULLS


class Converter:
    """Types blocks for a metric with these `needs`. `roles` tells a parser how each column will be read."""

    def __init__(self, needs: Needs, columns: Columns, options: Options) -> None:
        self._needs, self._columns, self._options = needs, columns.arguments, options
        self._keys = {name: KeyReader(options.fold_keys) for name in self._columns.get("group", ())}
        self.roles: dict[str, Role] = {}
        for argument, names in self._columns.items():
            role = self._role(argument)
            for name in names:  # a column with two roles is read as text, which serves any
                self.roles[name] = role if self.roles.get(name, role) == role else "key"

    def _role(self, argument: str) -> Role:
        if argument in ("group", "time"):
            return "key" if argument == "group" else "time"
        is_label = argument in self._needs.truth_like and len(self._columns[argument]) == 1
        return "label" if self._needs.classes and is_label else "number"

    def add_partition(self, block: ParsedBlock, cursor: Cursor) -> None:
        """Fill in the columns that the file's path gives."""
        for name in self.roles.keys() - block.columns.keys():
            if (key := find(name, cursor.partition)) is not None:
                block.columns[name] = pa.repeat(pa.scalar(cursor.partition[key], pa.string()), block.rows)

    def typed(self, block: ParsedBlock, cursor: Cursor, had_text_labels: bool | None) -> TypedRows:
        """The block's rows. `had_text_labels` is what the rows before them have shown."""
        cells = {argument: self._cells(block, argument) for argument in self._columns}

        def of_role(role: Role) -> list[Any]:
            return [part for argument, parts in cells.items() if self._role(argument) == role for part in parts]

        dialect = cursor.dialect
        if dialect.decimal is None:
            dialect.decimal = values.decimal_mark(of_role("number"), block.semicolons)
        elif dialect.format != "csv" and not self._options.decimal:
            # Typed numbers show nothing of how text is written, so "1,234" beside them is refused unless text does.
            values.decimal_mark(list(filter(values.is_text, of_role("number"))), semicolons=False)
        as_text = self._are_text(of_role("label"), had_text_labels)
        arguments, faults = {}, []
        for argument, names in self._columns.items():
            parts = []
            for name, part in zip(names, cells[argument], strict=True):
                if argument == "group":
                    parts.append(self._keys[name].read(part))
                    continue
                typed, fault = self._read(argument, part, dialect, as_text)
                parts.append(typed)
                if fault and len(fault.rows):
                    faults.append(fault._replace(column=name))
            arguments[argument] = joined(argument, parts)

        def place(row: int) -> str:
            if block.lines is None:
                return f"{cursor.name}, row {cursor.rows + row + 1}"
            return f"{cursor.name}:{cursor.lines + block.lines()[row] + 1}"

        return TypedRows(arguments, self._columns, place, lambda row, name: block.columns[name][row].as_py(), faults)

    def _cells(self, block: ParsedBlock, argument: str) -> list[Any]:
        """An argument's columns. A field that no row of the block has is null."""
        parts = [
            block.columns[name] if name in block.columns else pa.nulls(block.rows, pa.string())
            for name in self._columns[argument]
        ]
        if (markers := self._options.na_values) and argument in self._needs.truth_like:
            return [labels.cells_without(part, markers) for part in parts]
        return parts

    def _are_text(self, columns: list[Any], had_text_labels: bool | None) -> bool:
        """Whether labels are text. It is settled by the settings, or else by the first block that has any."""
        needs, options = self._needs, self._options
        if options.text_labels or needs.known_labels:
            return options.text_labels or isinstance(needs.known_labels[0], str)
        if had_text_labels is not None:
            return had_text_labels
        nulls = () if options.na_values == () else NULLS
        by_column = [labels.kinds_of_label(column, nulls) for column in columns]
        if {int} in by_column and {str} in by_column:
            raise DataError(labels.KINDS_DIFFER)
        kinds = set().union(*by_column)
        takes_any_labels = not (needs.scores or needs.two_labels)
        return str in kinds and (takes_any_labels or int not in kinds)

    def _read(self, argument: str, cells: Any, dialect: Dialect, as_text: bool) -> tuple[Any, Fault | None]:
        role = self._role(argument)
        if role == "time":
            typed = times(cells, self._needs.numeric_time, self._options.time_format, dialect)
        elif role == "number" or values.holds_lists(cells):
            typed = values.numbers(cells, dialect.decimal, mark_is_given=self._options.decimal is not None)
        elif as_text:
            return self._without_doubt(argument, labels.text_labels(cells, self._needs.known_labels))
        else:
            typed = labels.numeric_labels(cells)
        if typed.bad is None:
            return typed.values, None
        return typed.values, Fault(np.flatnonzero(typed.bad), argument, typed.reason, skippable=typed.skippable)

    def _without_doubt(self, argument: str, names: Categorical) -> tuple[Categorical, Fault | None]:
        """Text such as `NA` is missing or a class as the settings say, and a fault if they do not."""
        doubtful = NULLS.intersection(names.names).difference(self._needs.known_labels, [self._needs.ignored])
        said = self._options.na_values
        if not doubtful or said == ():
            return names, None
        if self._needs.class_lists:
            return names.renamed(lambda name: None if name in doubtful else name), None
        if said:
            return names, None
        reason = labels.doubt_about(sorted(doubtful), argument)
        return names, Fault(np.flatnonzero(holding(names, doubtful)), argument, reason, skippable=False)
