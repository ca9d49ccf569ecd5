"""What a metric takes from a batch."""

import functools
from dataclasses import dataclass, fields

from .schema import Label


@dataclass(frozen=True)
class Needs:
    """The members of a collection read one batch, so their needs are joined with `|`."""

    numbers: bool = False
    """`y_pred`, as numbers."""
    labels: bool = False
    """`y_pred`, as labels, or as class scores whose largest wins."""
    scores: bool = False
    values: bool = False
    group: bool = False
    time: bool = False
    numeric_time: bool = False

    columns: bool = False
    """A second axis of `y_true` holds outputs, or the labels of a multilabel task."""
    cells: bool = False
    """It heeds `Batch.present`, so single cells of those columns may be left out."""
    output_axes: frozenset[int | None] = frozenset()
    """The `output_axis` of metrics of numbers, which must all have the same."""
    each_output: bool = False
    """It lists or weighs its outputs, so cells cannot stand for rows."""
    samples: bool = False
    """It reads the rows of each sample together."""
    tokens: bool = False
    """Each entry of `y_true`, whatever its shape, is a row's label."""
    class_axis: int | None = None
    one_hot: bool = False
    class_orders: frozenset[tuple[Label, ...]] = frozenset()
    """Each `labels=` that was given."""

    # What the settings say, or leave open, about batches that have two usual meanings.
    said_tokens: bool = False
    binary: bool = False
    single_label: bool = False
    """There is no multilabel form."""
    probabilities: bool = False
    """Class scores must be probabilities, since nothing says how to rank others."""
    not_two_columns: bool = False
    """Two columns of scores could be one class or both."""

    @functools.cached_property
    def compares(self) -> bool:
        """Whether there are predictions to read."""
        return self.numbers or self.labels or self.scores

    @property
    def output_axis(self) -> int | None:
        return next(iter(self.output_axes), None)

    def __or__(self, other: "Needs") -> "Needs":
        axes = {self.class_axis, other.class_axis} - {None}
        if len(axes) > 1:
            raise ValueError(f"class_axis differs between metrics that read the same scores: {axes}")
        joined = {name: getattr(self, name) | getattr(other, name) for name in _JOINED_BY_UNION}
        if len(joined["output_axes"]) > 1:
            raise ValueError(
                f"output_axis differs between metrics that read the same rows: {set(joined['output_axes'])}"
            )
        joined["cells"] = all(needs.cells or not needs.columns for needs in (self, other))
        return Needs(class_axis=axes.pop() if axes else None, **joined)


_JOINED_BY_UNION = [field.name for field in fields(Needs) if field.name != "class_axis"]
