"""The settings that every classification metric has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ..batch import Batch, Categorical, Label, Needs, Schema
from ..batch.schema import LABEL_KIND, NUMBERS, TEXT
from ..errors import DataError
from ..kernel import Array
from ..messages import Message, Setting
from ..metric import Metric, V
from ..states.counts import Classes
from ..states.totals import check_columns

MOST_CLASS_NAMES = 1_000_000


class ClassifierMetric(Metric[V]):
    """A metric whose `y_true` holds labels.

    Column `j` of `(n, K)` scores means `labels[j]`, or `j`. One score a row belongs to `pos_label`, which
    defaults to 1. Scores with more than two axes need `class_axis`. With `multilabel`, `y_true` is a matrix of 0
    and 1, and `labels` either names all its columns or numbers those to use; `ignore_index` then marks unknown
    cells, and above two axes `class_axis` holds the labels.
    With `one_hot`, each row of `y_true` marks one class. `class_names[j]` is what results and plots call the label `j`.

    `from_logits` and `multilabel` are None until they are said. A batch that either value would suit is then refused.
    """

    labels: Sequence[Label] | None = None
    pos_label: Label | None = None
    from_logits: bool | None = None
    class_axis: int | None = None
    multilabel: bool | None = None
    one_hot: bool = False
    class_names: Sequence[str] | Mapping[int, str] | None = None
    _takes_multilabel: ClassVar[bool] = False

    def _check(self) -> None:
        super()._check()
        self._limit("class_axis", -8, 8, int)
        if self.multilabel and not self._takes_multilabel:
            raise ValueError(f"{type(self).__name__} has no multilabel form")
        if self.multilabel and self.pos_label not in (None, 1):
            raise ValueError("a multilabel task's positive label is always 1")
        if self.multilabel and self.ignore_index in (0, 1):
            raise ValueError("a multilabel task's cells are 0 and 1, so ignore_index must be another value, such as -1")
        if self.multilabel and self.one_hot:
            raise ValueError("a row marks one class or any number of labels: give one_hot or multilabel, not both")
        if self.pos_label is not None:
            self.pos_label = _label(self.pos_label, "pos_label")
        if self.labels is not None:
            self.labels = _label_list(self.labels, "labels")
        self._names: dict[Any, str] = {}
        if self.class_names is not None:
            self.class_names = _name_list(self.class_names)
            self._names = dict(enumerate(self.class_names))
            if any(isinstance(label, str) for label in (*(self.labels or ()), self.pos_label)):
                raise ValueError("class_names is for labels that are numbers, so labels and pos_label must be numbers")

    def _schema_of_settings(self) -> Schema:
        return {LABEL_KIND: NUMBERS} if self.class_names else {}

    def _named(self, labels: Sequence[Any]) -> Sequence[Any]:
        """Labels as results call them. Beside names, a label that has none is text too, so that they sort."""
        if not self._names:
            return labels
        taken = set(self._names.values())
        return [self._names.get(x, f"{x} ({x})" if str(x) in taken else str(x)) for x in labels]

    def _named_classes(self, classes: Classes) -> Classes:
        return Classes(Categorical(classes.labels.codes, self._named(classes.labels.names)), classes.runs)

    def _needs(self) -> Needs:
        return Needs(
            scores=True,
            columns=bool(self.multilabel),
            cells=bool(self.multilabel),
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

    def _chosen_columns(self, width: int) -> list[int] | None:
        """The columns of a multilabel task that count, unless all do."""
        numbers = [label for label in self.labels or () if isinstance(label, int)]
        return numbers if self.multilabel and numbers else None

    def _scored_labels(self, batch: Batch) -> tuple[Array, Array, Any]:
        """A multilabel truth and its scores in the chosen columns, and how many of those each row has a cell in.

        A cell that is left out is false, and scores below all others.
        """
        flags, scores = batch.indicators("y_true"), batch.scores()
        check_columns(self._labels, flags.shape[1])
        if batch.present is not None:
            flags, scores = flags & batch.present, np.where(batch.present, scores, -np.inf)
        if columns := self._chosen_columns(flags.shape[1]):
            flags, scores = flags.take(columns, axis=1), scores.take(columns, axis=1)
        return flags, scores, batch.cells_in(columns)

    @property
    def _ignored(self) -> tuple[Label, ...]:
        """The class that `ignore_index` drops. In a multilabel task it is a cell's value, and never a class."""
        return () if self.ignore_index is None or self.multilabel else (self.ignore_index,)

    @property
    def _positive(self) -> Label:
        return 1 if self.pos_label is None else self.pos_label


class AveragingMetric(ClassifierMetric[V]):
    """A metric that averages over classes.

    The rows of a class in `exclude`, such as a background, count for and against the others, but it enters no average.
    """

    exclude: Sequence[Label] | None = None

    def _check(self) -> None:
        super()._check()
        self._excluded: tuple[Label, ...] = ()
        if self.exclude is None or self.exclude == ():
            self.exclude = None
            return
        numbers: dict[Label, Label] = {name: label for label, name in self._names.items()}
        given = (self.exclude,) if isinstance(self.exclude, int | str) else self.exclude
        self.exclude = self._excluded = tuple(numbers.get(x, x) for x in _label_list(given, "exclude"))
        known = self.labels or ((0,) if self.multilabel or self.class_names else self.exclude)
        if strays := [label for label in self.exclude if type(label) is not type(known[0])]:
            raise ValueError(f"exclude holds {strays[0]!r}, but the classes are like {known[0]!r}")
        if isinstance(known[0], str) and self.multilabel and not set(self.exclude) <= set(known):
            raise ValueError(f"exclude must name some of the labels, not {self.exclude!r:.200}")
        if self.labels and set(self.labels) <= set(self.exclude):
            raise ValueError("exclude leaves none of the labels to average")

    def _schema_of_settings(self) -> Schema:
        if not self.exclude or self.multilabel:
            return super()._schema_of_settings()
        return kind_of_label(self.exclude[0])  # or `exclude=[0]` would pass over the text "0" in silence

    def _chosen_columns(self, width: int) -> list[int] | None:
        if not self.exclude:
            return super()._chosen_columns(width)
        chosen = super()._chosen_columns(width)
        labels = zip(chosen or range(width), self.labels or range(width), strict=True)
        if columns := [column for column, label in labels if label not in self.exclude]:
            return columns
        raise DataError(Message(Setting("exclude"), f" leaves none of the truth's {width} labels"))


def kind_of_label(label: Label) -> Schema:
    return {LABEL_KIND: TEXT if isinstance(label, str) else NUMBERS}


def _label_list(given: Any, setting: str) -> tuple[Label, ...]:
    if not isinstance(given, tuple) or not given:
        raise ValueError(f"{setting} must be a list of one label or more, not {given!r}")
    labels = tuple(_label(label, setting) for label in given)
    if len(set(labels)) < len(labels) or len(set(map(type, labels))) > 1:
        raise ValueError(f"{setting} must be distinct, and all text or all numbers: {labels!r:.200}")
    return labels


def _name_list(given: Any) -> tuple[str, ...]:
    """From a list, or from a dict by label, such as a model's `id2label`."""
    if isinstance(given, Mapping):
        if not all(isinstance(label, int | np.integer) and 0 <= label < MOST_CLASS_NAMES for label in given):
            raise ValueError(f"the keys of class_names must be whole numbers from 0 to {MOST_CLASS_NAMES - 1:,}")
        given = tuple(given.get(label, str(label)) for label in range(max(given, default=-1) + 1))
    if not (isinstance(given, tuple) and given and all(isinstance(name, str) for name in given)):
        raise ValueError(f"class_names must be a list of text, with a name for each label from 0, not {given!r:.200}")
    # Results are keyed by name, and real lists repeat some: ImageNet has two classes called "crane".
    uses = Counter(given)
    return tuple(name if uses[name] == 1 else f"{name} ({label})" for label, name in enumerate(given))


def _label(value: Any, setting: str) -> Label:
    if isinstance(value, str):
        return value
    if isinstance(value, int | float) and abs(value) < 2**63 and value == int(value):
        return int(value)
    raise ValueError(f"{setting} holds {value!r}, which is not text, a boolean or a whole number")
