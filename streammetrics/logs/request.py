"""Which columns of a log to read, and how."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..batch.columns import Categorical, column, to_host
from ..errors import DataError
from ..messages import Message, Setting
from ..metric import Metric
from .needs import Needs

Names = str | Sequence[str] | None
Task = Literal["regression", "binary", "multiclass", "multilabel"]
ScoreKind = Literal["probabilities", "logits", "raw"]
FORMATS = ("csv", "jsonl", "parquet")
QUOTES = ("doubled", "backslash", "none")


@dataclass(frozen=True)
class Columns:
    """The names of the columns that feed each argument of `update`. Several make a matrix or a joint key."""

    y_true: Names = "y_true"
    y_pred: Names = None
    y_score: Names = None
    sample_weight: str | None = None
    group: Names = None
    time: str | None = None
    values: str | None = None

    @property
    def arguments(self) -> dict[str, list[str]]:
        return {key: [names] if isinstance(names, str) else list(names) for key, names in vars(self).items() if names}

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.arguments.values() for name in names))

    def suiting(self, metric: Metric) -> "Columns":
        """With the columns that the metric needs, and that were not named, under the names of `update`."""
        needs = Needs.of(metric)
        if self.values and not needs.compares:
            return replace(self, y_true=self.values, values=None).suiting(metric)
        usual = [name for name in needs.keys if not getattr(self, name)]
        if needs.compares and not (self.y_pred or self.y_score):
            usual.append("y_pred" if "y_pred" in needs.truth_like else "y_score")
        return replace(self, **{name: name for name in usual})

    def class_scores(self, needs: Needs) -> list[str]:
        """The columns that each hold one class's score, if the metric reads any such."""
        arguments = self.arguments
        scores, predictions = arguments.get("y_score", []), arguments.get("y_pred", [])
        names = scores if scores and (needs.scores or not predictions) else predictions
        return names if needs.classes and len(names) > 1 else []

    def roots(self, existing: list[str]) -> list[str]:
        """The columns of a table that hold the named ones, which may be fields inside them."""
        for name in self.names:
            if name not in existing and name.partition(".")[0] not in existing:
                raise no_such_column(name, existing)
        return list(dict.fromkeys(name if name in existing else name.partition(".")[0] for name in self.names))


@dataclass(frozen=True)
class Options:
    """How to read what a file cannot say for itself, and which rows may be skipped."""

    format: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    time_format: str | None = None
    text_labels: bool = False
    skip_unlabelled: bool = False
    skip_bad_rows: bool = False
    allow_copies: bool = False
    quotes: str | None = None
    na_values: tuple[str, ...] | None = None
    """What marks a missing label. Empty says that `NA` and its like are classes, and None that nobody has said."""
    fold_keys: bool = False
    task: Task | None = None
    """What the command line was told. In Python the metric's own settings say it."""
    scores: ScoreKind | None = None
    """What the task takes the scores to be, where that matters."""

    def __post_init__(self) -> None:
        for name, choices in (("format", FORMATS), ("decimal", (".", ",")), ("quotes", QUOTES)):
            if (value := getattr(self, name)) not in (None, *choices):
                listed = ", ".join(map(repr, choices))
                raise ValueError(Message(Setting(name), f" must be one of {listed}, not {value!r}"))
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(Message(Setting("encoding"), f" names no text encoding: {self.encoding!r}")) from None


def joined(argument: str, parts: list[Any]) -> Any:
    if len(parts) == 1 or argument == "group":
        return parts[0] if len(parts) == 1 else tuple(parts)
    parts = [to_host(column(part, argument)) for part in parts]
    return np.column_stack([p.map(lambda name: name, object) if isinstance(p, Categorical) else p for p in parts])


def find(name: str, existing: Iterable[Any]) -> Any:
    """The existing name that the user means, whatever its case and spaces; None if there is none."""
    existing = list(existing)
    for spelling in (str, _loose):
        matches = [other for other in existing if spelling(other) == spelling(name)]
        if len(matches) > 1:
            raise DataError(f"more than one column is called {name!r}: {matches}")
        if matches:
            return matches[0]
    return None


def _loose(name: Any) -> str:
    return re.sub(r"[\s_-]+", " ", str(name).replace("\ufeff", "")).strip().casefold()


def no_such_column(name: str, existing: Iterable[Any]) -> DataError:
    names = [f"{other!r:.60}" for other in existing]
    listed = ", ".join(names[:100]) + (f" and {len(names) - 100:,} more" if len(names) > 100 else "")
    return DataError(f"there is no column {name!r}; the columns are {listed or 'none'}")
