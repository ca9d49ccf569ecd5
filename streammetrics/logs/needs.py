"""What the pipeline must know of a metric, and the one way in which it changes one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from ..batch import Label, schema
from ..compose import views
from ..compose.collection import MetricCollection
from ..compose.keyed import KeyedMetric
from ..metric import Metric
from ..metrics.classifier import ClassifierMetric

M = TypeVar("M", bound=Metric)


@dataclass(frozen=True)
class Needs:
    """How a metric reads a batch, over all its members."""

    compares: bool
    """Whether it takes predictions of any kind."""
    classes: bool
    """Whether the truth is one label a row."""
    tokens: bool
    """Whether each entry of a wider truth counts as a row of its own."""
    cells: bool
    """Whether a row of several outputs or labels may lack some."""
    predicted_labels: bool
    predicted_numbers: bool
    scores: bool
    keys: tuple[str, ...]
    """Which of "group" and "time" it takes."""
    numeric_time: bool
    two_labels: bool
    """Whether some member allows only two labels, whatever the shape of the predictions."""
    positives: tuple[Label, ...]
    """Each `pos_label` that was given."""
    has_default_positive: bool
    """Whether some member that reads scores was given none."""
    class_lists: tuple[tuple[Label, ...], ...]
    """Each `labels` that was given."""
    ignored: Label | None

    @classmethod
    def of(cls, metric: Metric) -> Self:
        needs = views.needs_of(metric)
        leaves = [leaf for _, leaf in views.formulas(metric) if isinstance(leaf, ClassifierMetric)]
        return cls(
            compares=needs.compares,
            classes=needs.tokens,
            tokens=needs.tokens and not needs.one_hot,
            cells=needs.columns and needs.cells,
            predicted_labels=needs.labels,
            predicted_numbers=needs.numbers,
            scores=needs.scores,
            keys=tuple(name for name in ("group", "time") if getattr(needs, name)),
            numeric_time=needs.numeric_time,
            two_labels=any(map(_takes_two_labels, leaves)),
            positives=tuple(dict.fromkeys(leaf.pos_label for leaf in leaves if leaf.pos_label is not None)),
            has_default_positive=any(leaf.pos_label is None and views.needs_of(leaf).scores for leaf in leaves),
            class_lists=tuple(dict.fromkeys(tuple(leaf.labels) for leaf in leaves if leaf.labels)),
            ignored=metric.ignore_index,
        )

    @property
    def truth_like(self) -> tuple[str, ...]:
        """The arguments that hold values of the truth's own kind, and not scores."""
        return ("y_true", "y_pred") if self.predicted_labels or self.predicted_numbers else ("y_true",)

    @property
    def known_labels(self) -> list[Label]:
        """Every label that a setting names."""
        return list(dict.fromkeys([*self.positives, *(label for labels in self.class_lists for label in labels)]))

    @property
    def pair(self) -> tuple[Label, ...] | None:
        """The two classes of a binary task, if they were named."""
        return next((labels for labels in self.class_lists if len(labels) == 2), None)


def _takes_two_labels(metric: Metric) -> bool:
    return getattr(metric, "average", None) == "binary" or getattr(metric, "threshold", None) is not None


def has_text_labels(metric: Metric) -> bool | None:
    """What the rows so far have shown; None before any."""
    kind = views.schema_of(metric).get(schema.LABEL_KIND)
    return None if kind is None else bool(kind == schema.TEXT)


def score_columns(metric: Metric) -> int | None:
    """How many scores each row so far has had."""
    return views.schema_of(metric).get(schema.SCORE_COLUMNS)


def negative_label(metric: Metric, positive: Label | None) -> Label | None:
    """The label beside the positive one, in the rows so far."""
    return views.schema_of(metric).get(schema.negative_label(positive))


def with_labels(metric: M, labels: Sequence[Label]) -> M:
    """A metric that has counted no rows, built again with these classes."""
    settings: dict[str, Any] = metric.settings
    if isinstance(metric, MetricCollection):
        settings["metrics"] = {name: with_labels(member, labels) for name, member in settings["metrics"].items()}
    elif isinstance(metric, KeyedMetric):
        settings["metric"] = with_labels(metric.metric, labels)
    elif isinstance(metric, ClassifierMetric):
        settings["labels"] = labels
    return views.with_omitted(type(metric)(**settings), metric.omitted)


def merge_shard(total: M, shard: M) -> M:
    """`total.merge(shard)`, where a side that saw no row has not taken its classes from the columns' names yet."""
    return _labelled_like(total, shard).merge(_labelled_like(shard, total))


def _labelled_like(metric: M, other: Metric) -> M:
    if metric.count or Needs.of(metric).class_lists or len(class_lists := Needs.of(other).class_lists) != 1:
        return metric
    return with_labels(metric, class_lists[0])
