"""Results laid out as tables of text, for a terminal or a page."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..compose.flat import members, records_except, total_records, totals
from ..metric import Metric, Record
from ..metrics.confusion_matrix import ConfusionMatrix
from ..metrics.outcomes import F1Score, Precision, Recall
from ..states.counts import Counts
from . import text

MOST_ROWS = 200
MOST_MATRIX_LABELS = 15
MOST_CLASSES = 40


class Table(NamedTuple):
    """The first `keys` columns name a row, and the others hold numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    keys: int = 1
    note: str = ""
    exported: bool = True
    """Whether `records()` has every number, those left out here too."""


def overall_records(total: Metric, confidence: float | None) -> list[Record]:
    """The numbers of the headline table: all but those that get a table of their own."""
    return list(total_records(total, confidence, _less_matrices))


def _less_matrices(metric: Metric, confidence: float | None) -> Iterator[Record]:
    matrices = {name for name, member in members(metric.empty()) if isinstance(member, ConfusionMatrix)}
    return records_except(metric, matrices, confidence)


def overall_tables(total: Metric, confidence: float | None, records: list[Record] | None = None) -> list[Table]:
    found = [headline(overall_records(total, confidence) if records is None else records, total.count, confidence)]
    for _, member in totals(total):
        if isinstance(member, ConfusionMatrix) and member.count:
            found += [class_table(member)] if member.one_vs_rest else [confusion_table(member), class_table(member)]
    return found


def headline(records: list[Record], count: int, confidence: float | None) -> Table:
    shown, note = first(records, "values")
    columns: dict[str, Any] = {"metric": title_of, "value": text.value_of}
    if confidence:
        columns[f"{confidence:.0%} interval"] = text.interval_of
    if any(record["low"] < record["high"] for record in shown):
        columns["exact value within"] = lambda r: (
            f"±{max(r['high'] - r['value'], r['value'] - r['low']):.1e}" * (r["low"] < r["high"])
        )
    rows = [[cell(record) for cell in columns.values()] for record in shown]
    return Table(f"Overall, {count:,} row{'s' * (count != 1)}", list(columns), rows, note=note)


def title_of(record: Record) -> str:
    return text.name(record["metric"]) + ("" if record["label"] is None else f" [{text.name(record['label'], 30)}]")


def first(rows: list[Any], what: str, most: int = MOST_ROWS) -> tuple[list[Any], str]:
    return rows[:most], f"{len(rows) - most:,} more {what} not shown" if len(rows) > most else ""


def confusion_table(matrix: ConfusionMatrix) -> Table:
    counts: Counts = matrix._state.summary()
    cells, values = matrix._cells(counts)
    names = [text.name(label, 20 if len(cells.labels) <= MOST_MATRIX_LABELS else 40) for label in cells.labels]
    if len(names) <= MOST_MATRIX_LABELS:
        rows = [[name, *map(text.amount, row)] for name, row in zip(names, matrix.compute().tolist(), strict=True)]
        return Table("Confusion matrix", ["true \\ predicted", *names], rows)
    wrong = np.flatnonzero(cells.true != cells.pred)
    wrong = wrong[np.argsort(-cells.weight[wrong], kind="stable")[:MOST_MATRIX_LABELS]]
    rows = [[names[cells.true[i]], names[cells.pred[i]], text.amount(values[i])] for i in wrong]
    return Table(f"Commonest confusions among {len(names):,} classes", ["true", "predicted", "rows"], rows, keys=2)


def class_table(matrix: ConfusionMatrix) -> Table:
    counts: Counts = matrix._state.summary()
    formulas = [
        cls(average=None, labels=matrix.labels, ignore_index=matrix.ignore_index)
        for cls in (Precision, Recall, F1Score)
    ]
    with np.errstate(all="ignore"):
        scores = [formula._value(counts) for formula in formulas]
    labels = formulas[0]._classes(counts)
    outcomes = counts.outcomes_of(labels)
    order = np.arange(len(labels)) if len(labels) <= MOST_CLASSES else np.argsort(scores[-1], kind="stable")
    shown, note = first(order.tolist(), "classes, with higher F1,", MOST_CLASSES)
    rows = [
        [text.name(labels[j], 40), *(text.number(s[j]) for s in scores), text.amount(outcomes.tp[j] + outcomes.fn[j])]
        for j in shown
    ]
    return Table("By class", ["class", "precision", "recall", "f1_score", "support"], rows, note=note, exported=False)
