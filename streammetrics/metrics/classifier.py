"""The settings that every classification metric has."""

from collections.abc import Sequence
from typing import Any, ClassVar

from ..batch import Label, Needs
from ..metric import Metric, V


class ClassifierMetric(Metric[V]):
    """A metric whose `y_true` holds labels.

    Column `j` of `(n, K)` scores means `labels[j]`, or `j`. One score a row belongs to `pos_label`, which
    defaults to 1. Scores with more than two axes need `class_axis`. With `multilabel`, `y_true` is a matrix of 0
    and 1, and `labels` either names all its columns or numbers those to use.
    With `one_hot`, each row of `y_true` marks one class.

    `from_logits` and `multilabel` are None until they are said. A batch that either value would suit is then refused.
    """

    labels: Sequence[Label] | None = None
    pos_label: Label | None = None
    from_logits: bool | None = None
    class_axis: int | None = None
    multilabel: bool | None = None
    one_hot: bool = False
    _takes_multilabel: ClassVar[bool] = False

    def _check(self) -> None:
        super()._check()
        self._limit("class_axis", -8, 8, int)
        if self.multilabel and not self._takes_multilabel:
            raise ValueError(f"{type(self).__name__} has no multilabel form")
        if self.multilabel and (self.ignore_index is not None or self.pos_label not in (None, 1)):
            raise ValueError("a multilabel task has no label to ignore, and its positive label is always 1")
        if self.multilabel and self.one_hot:
            raise ValueError("a row marks one class or any number of labels: give one_hot or multilabel, not both")
        if self.pos_label is not None:
            self.pos_label = _label(self.pos_label, "pos_label")
        if self.labels is not None:
            if not isinstance(self.labels, tuple) or not self.labels:
                raise ValueError(f"labels must be a list of one label or more, not {self.labels!r}")
            self.labels = tuple(_label(label, "labels") for label in self.labels)
            if len(set(self.labels)) < len(self.labels) or len(set(map(type, self.labels))) > 1:
                raise ValueError(f"labels must be distinct, and all text or all numbers: {self.labels!r:.200}")

    def _needs(self) -> Needs:
        return Needs(
            scores=True,
            columns=bool(self.multilabel),
            tokens=not self.multilabel,
            class_axis=self.class_axis,
            one_hot=self.one_hot,
            class_orders=frozenset([self._labels] if self._labels else []),
            said_tokens=self.multilabel is False,
            single_label=not self._takes_multilabel,
        )

    def _meaning(self) -> dict[str, Any]:
        return super()._meaning() | {"from_logits": self._logits, "multilabel": bool(self.multilabel)}

    @property
    def _logits(self) -> bool:
        return bool(self.from_logits)

    @property
    def _labels(self) -> tuple[Label, ...] | None:
        return None if self.labels is None else tuple(self.labels)

    @property
    def _chosen_columns(self) -> tuple[int, ...] | None:
        """The columns of a multilabel task that `labels` numbers, if it does."""
        numbers = tuple(label for label in self.labels or () if isinstance(label, int))
        return numbers if self.multilabel and numbers else None

    @property
    def _positive(self) -> Label:
        return 1 if self.pos_label is None else self.pos_label


def _label(value: Any, setting: str) -> Label:
    if isinstance(value, str):
        return value
    if isinstance(value, int | float) and abs(value) < 2**63 and value == int(value):
        return int(value)
    raise ValueError(f"{setting} holds {value!r}, which is not text, a boolean or a whole number")
