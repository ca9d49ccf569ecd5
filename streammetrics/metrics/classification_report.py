"""Precision, recall and F1 for each class, as one table."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..errors import NoIntervalError
from ..messages import Message, Setting
from ..states.state import Several, State, Summaries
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


class ClassificationReport(LabelMetric):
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
    _defined_when_empty: ClassVar[bool] = True

    def _check(self) -> None:
        super()._check()
        self._limit("digits", 0, 17, int)
        shared = {name: value for name, value in self.settings.items() if name not in ("target_names", "digits")}
        averages: list[Any] = [None, "micro", "macro", "weighted", *["samples"] * bool(self.multilabel)]
        self._formulas = {
            average: [cls(average=average, **shared) for cls in _COLUMNS.values()] for average in averages
        }

    def _new_state(self) -> State:
        rows = [formula._live for formula in self._formulas.get("samples", ())]
        return Several(super()._new_state(), *rows) if rows else super()._new_state()

    def _classes(self, summary: Any) -> Any:
        return self._formulas[None][0]._classes(summary.parts[0] if self.multilabel else summary)

    def _report(self, summary: Any, read: Callable[[OutcomeMetric, Any], Any]) -> Report:
        report, labels = Report(), self._classes(summary)
        report.digits = self.digits
        if not summary.count:
            return report
        counts, *by_row = summary.parts if isinstance(summary, Summaries) else [summary]
        if self.target_names and len(self.target_names) != len(labels):
            mend = ", less any that is ignored" if self.labels else " too"
            found = f"there are {len(labels)} classes but {len(self.target_names)} target_names"
            raise ValueError(Message(found, "; name each of " if self.labels else "; give ", Setting("labels"), mend))
        outcomes = counts.outcomes_of(labels)
        for average, formulas in self._formulas.items():
            states = by_row if average == "samples" else [counts] * 3
            columns = [*map(read, formulas, states), outcomes.tp + outcomes.fn]
            if average is None:
                for name, row in zip(
                    self.target_names or map(str, labels), np.transpose(columns).tolist(), strict=True
                ):
                    report[name] = dict(zip((*_COLUMNS, "support"), row, strict=True))
            elif average == "micro" and not self.multilabel and set(labels) >= set(counts.labels):
                report["accuracy"] = columns[0]
            else:
                report[f"{average} avg"] = dict(zip(_COLUMNS, columns, strict=False), support=float(columns[3].sum()))
        return report

    def _compute(self, summary: Any) -> Report:
        return self._report(summary, lambda formula, state: formula._compute(state))

    def _interval(self, summary: Any, confidence: float) -> tuple[Report, Report]:
        def end(which: int, formula: OutcomeMetric, state: Any) -> Any:
            try:
                return formula._interval(state, confidence)[which]
            except NoIntervalError:
                return np.nan

        return self._report(summary, partial(end, 0)), self._report(summary, partial(end, 1))

    def _parts(self, summary: Any, report: Report) -> Iterable[tuple[str, Any, Any]]:
        for name, row in report.items():
            if isinstance(row, dict):
                yield from ((f".{title.replace('-', '_')}", name, value) for title, value in row.items())
            else:
                yield ".accuracy", None, row
