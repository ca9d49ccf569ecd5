"""Results laid out as tables of text, for a terminal or a page."""

from typing import Any, NamedTuple

import numpy as np

from ..compose import views
from ..metric import Metric, Request
from ..metrics.confusion_matrix import ConfusionMatrix
from ..metrics.outcomes import F1Score, OutcomeMetric, Precision, Recall
from ..results import Record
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
    request = Request(confidence, lambda _, formula: not isinstance(formula, ConfusionMatrix))
    return views.results(total, request).records()


def overall_tables(total: Metric, confidence: float | None, records: list[Record] | None = None) -> list[Table]:
    found = [headline(overall_records(total, confidence) if records is None else records, total.count, confidence)]
    for _, member in views.members(total):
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
    cells = matrix.cells()
    names = [text.name(label, 20 if len(cells.labels) <= MOST_MATRIX_LABELS else 40) for label in cells.labels]
    if len(names) <= MOST_MATRIX_LABELS:
        rows = [[name, *map(text.amount, row)] for name, row in zip(names, matrix.compute().tolist(), strict=True)]
        return Table("Confusion matrix", ["true \\ predicted", *names], rows)
    wrong = np.flatnonzero(cells.true != cells.pred)
    wrong = wrong[np.argsort(-cells.weight[wrong], kind="stable")[:MOST_MATRIX_LABELS]]
    rows = [[names[cells.true[i]], names[cells.pred[i]], text.amount(cells.value[i])] for i in wrong]
    return Table(f"Commonest confusions among {len(names):,} classes", ["true", "predicted", "rows"], rows, keys=2)


def by_class(cls: type[OutcomeMetric], matrix: ConfusionMatrix) -> OutcomeMetric:
    """A value for each class, from a matrix's counts."""
    return views.under(cls(average=None, **_reading_settings(matrix)), matrix)


def _reading_settings(matrix: ConfusionMatrix) -> dict[str, Any]:
    names = Precision.parameters()
    return {name: value for name, value in matrix.settings.items() if name in names}


def class_table(matrix: ConfusionMatrix) -> Table:
    formulas = [by_class(cls, matrix) for cls in (Precision, Recall, F1Score)]
    scores, labels = [np.asarray(formula.compute()) for formula in formulas], formulas[0].classes
    each = views.under(ConfusionMatrix(one_vs_rest=True, **_reading_settings(matrix)), matrix)
    support = dict(zip(each.classes, each.compute()[:, 1].sum(1).tolist(), strict=True))
    order = np.arange(len(labels)) if len(labels) <= MOST_CLASSES else np.argsort(scores[-1], kind="stable")
    shown, note = first(order.tolist(), "classes, with higher F1,", MOST_CLASSES)
    rows = [
        [text.name(labels[j], 40), *(text.number(s[j]) for s in scores), text.amount(support[labels[j]])] for j in shown
    ]
    return Table("By class", ["class", "precision", "recall", "f1_score", "support"], rows, note=note, exported=False)
