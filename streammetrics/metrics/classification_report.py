"""Precision, recall and F1 for each class, as one table."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..errors import NoIntervalError
from ..messages import Message, Setting
from ..results import Objects, Values
from ..results.values import Part
from ..states.composite import AnyState, CompositeState
from ..states.counts import ByClass
from .classifier import AveragingMetric
from .labels import LabelMetric
from .outcomes import F1Score, OutcomeMetric, Precision, Recall

_COLUMNS: dict[str, type[OutcomeMetric]] = {"precision": Precision, "recall": Recall, "f1-score": F1Score}


class Report(dict[str, Any]):
    """A dict laid out like scikit-learn's, which prints as a table."""

    digits = 2

    def to_dict(self) -> dict[str, Any]:
        return dict(self)

    def __str__(self) -> str:
        names = [name if name.isprintable() else repr(name) for name in self]
        left, width = max(map(len, names), default=0), max(11, self.digits + 4)
        lines = [" " * left + "".join(f"{title:>{width}}" for title in (*_COLUMNS, "support"))]
        for name, row in zip(names, self.values(), strict=True):
            row = row if isinstance(row, dict) else {"f1-score": row, "support": self["macro avg"]["support"]}
            cells = [f"{row[title]:.{self.digits}f}" if title in row else "" for title in _COLUMNS]
            lines.append(f"{name:>{left}}" + "".join(f"{cell:>{width}}" for cell in (*cells, f"{row['support']:.10g}")))
        return "\n".join(lines)


class ClassificationReport(LabelMetric[Report], AveragingMetric[Report]):
    """Each class's precision, recall, F1 and support, then their averages. `target_names` renames the classes.

    >>> print(ClassificationReport().update(["a", "b", "b"], ["a", "a", "b"]).compute())
                   precision     recall   f1-score    support
               a        0.50       1.00       0.67          1
               b        1.00       0.50       0.67          2
        accuracy                              0.67          3
       macro avg        0.75       0.75       0.67          3
    weighted avg        0.83       0.67       0.67          3
    """

    target_names: Sequence[str] | None = None
    digits: int = 2
    zero_division: float = 0.0
    greater_is_better = True
    _takes_multilabel: ClassVar[bool] = True

    def _check(self) -> None:
        super()._check()
        self._limit("digits", 0, 17, int)
        if not isinstance(self.target_names, tuple | None):
            raise ValueError(f"target_names must be a list with a name for each class, not {self.target_names!r}")
        shared = {name: value for name, value in self.settings.items() if name not in ("target_names", "digits")}
        averages: list[Any] = [None, "micro", "macro", "weighted", *["samples"] * bool(self.multilabel)]
        self._formulas = {
            average: [cls(average=average, **shared) for cls in _COLUMNS.values()] for average in averages
        }

    def _new_state(self) -> AnyState:
        if not self.multilabel:
            return super()._new_state()
        by_row = {title: formula._template for title, formula in zip(_COLUMNS, self._formulas["samples"], strict=True)}
        return CompositeState({"labels": super()._new_state(), **by_row})

    def _by_class(self, summary: Any) -> ByClass:
        return self._formulas[None][0]._by_class(self._counts(summary))

    def _counts(self, summary: Any) -> Any:
        return summary.parts["labels"] if self.multilabel else summary

    def _reports(self, summary: Any, read: Callable[[OutcomeMetric, Any], list[Any]]) -> Values:
        """`read` gives one formula's value in each slot."""
        counts, (classes, outcomes) = self._counts(summary), self._by_class(summary)
        columns = {
            average: [
                read(formula, summary.parts[title] if average == "samples" else counts)
                for title, formula in zip(_COLUMNS, formulas, strict=True)
            ]
            for average, formulas in self._formulas.items()
        }
        reports = []
        for slot in range(len(summary.count)):
            own, report = classes.runs.span(slot), self._new_report()
            labels, support = classes.labels[own].tolist(), outcomes.tp[own] + outcomes.fn[own]
            rows = np.transpose([*(column[slot] for column in columns[None]), support]).tolist()
            for name, row in zip(self._class_names(labels), rows, strict=True):
                report[name] = dict(zip((*_COLUMNS, "support"), row, strict=True))
            is_averaged = np.array([label not in self._excluded for label in labels], bool)
            has_every_class = not (self.multilabel or self.exclude) and set(labels) >= set(counts.slot(slot).labels)
            total = float(support[is_averaged].sum())
            for average in filter(None, columns):
                values = [column[slot] for column in columns[average]]
                if average == "micro" and has_every_class:
                    report["accuracy"] = values[0]
                else:
                    report[f"{average} avg"] = dict(zip(_COLUMNS, values, strict=True), support=total)
            reports.append(report)
        return Objects(reports, map(_parts, reports))

    def _new_report(self) -> Report:
        report = Report()
        report.digits = self.digits
        return report

    def _class_names(self, labels: list[Any]) -> Iterable[str]:
        if self.target_names and len(self.target_names) != len(labels):
            mend = ", less any that is ignored" if self.labels else " too"
            found = f"there are {len(labels)} classes but {len(self.target_names)} target_names"
            raise ValueError(Message(found, "; name each of " if self.labels else "; give ", Setting("labels"), mend))
        return self.target_names or map(str, self._named(labels))

    def _values(self, summary: Any) -> Values:
        return self._reports(summary, lambda formula, counts: formula._values(counts).objects())

    def _values_when_empty(self, summary: Any) -> Values:
        return Objects([self._new_report()], [[]])

    def _intervals(self, summary: Any, confidence: float) -> tuple[Values, Values]:
        found: dict[OutcomeMetric, list[list[Any]]] = {}

        def end(side: int, formula: OutcomeMetric, counts: Any) -> list[Any]:
            if formula not in found:
                found[formula] = [[np.nan] * len(summary.count)] * 2
                with contextlib.suppress(NoIntervalError):
                    found[formula] = [values.objects() for values in formula._intervals(counts, confidence)]
            return found[formula][side]

        return self._reports(summary, partial(end, 0)), self._reports(summary, partial(end, 1))


def _parts(report: Report) -> Iterable[Part]:
    for name, row in report.items():
        if isinstance(row, dict):
            yield from ((f".{title.replace('-', '_')}", name, value) for title, value in row.items())
        else:
            yield ".accuracy", None, row
