"""Leaving out the samples that a loader repeats so that every rank takes as many steps."""

from collections.abc import Callable, Mapping, Sized
from typing import Any, NamedTuple

from ..errors import DataError

Arguments = dict[str, Any]
"""Those of `Metric.update`, by name."""


class Padding(NamedTuple):
    """A batch of `size` samples, and the places in it of those that another rank or step has too."""

    size: int
    repeats: range = range(0)

    def removed_from(self, arguments: Arguments) -> Arguments | None:
        """The arguments with only the real samples, or None if there are none."""
        if not self.repeats:
            return arguments
        return None if len(self.repeats) == self.size else with_each_column(arguments, self._real)

    def _real(self, argument: str, column: Any) -> Any:
        if len(column) != self.size:
            raise DataError(
                f"this batch of {self.size} samples holds padding, but an argument has {len(column)} rows; "
                "pass this rank's own samples along the first axis, and leave rows out with mask="
            )
        if self.repeats.stop == self.size:
            return column[: self.repeats.start]
        kept = [place for place in range(self.size) if place not in self.repeats]
        return [column[place] for place in kept] if isinstance(column, list | tuple) else column[kept]


def named(y_true: Any, y_pred: Any, columns: Arguments) -> Arguments:
    """The arguments of a call of `update`. A `(y_true, y_pred)` pair is parted, lest it pass for two samples."""
    is_alone = y_pred is None and columns.get("y_score") is None
    if is_alone and isinstance(y_true, tuple) and len(y_true) == 2 and all(map(has_samples, y_true)):
        y_true, y_pred = y_true
    return {"y_true": y_true, "y_pred": y_pred, **columns}


def with_each_column(arguments: Arguments, change: Callable[[str, Any], Any]) -> Arguments:
    """Changes each column, given its argument's name. One value for the whole batch, such as a mean loss, stays."""

    def changed(argument: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: changed(argument, part) for name, part in value.items()}
        if argument == "group" and isinstance(value, tuple) and any(map(has_samples, value)):
            return tuple(changed(argument, part) for part in value)
        return change(argument, value) if has_samples(value) else value

    return {argument: changed(argument, value) for argument, value in arguments.items()}


def has_samples(column: Any) -> bool:
    """Whether it has a first axis, rather than being one value for the whole batch."""
    return isinstance(column, Sized) and not isinstance(column, str | bytes) and getattr(column, "ndim", 1) > 0


def sample_count(column: Any) -> int | None:
    """The length of the first axis of a column, or of the first in a dict that has one."""
    if isinstance(column, Mapping):
        return next((count for count in map(sample_count, column.values()) if count is not None), None)
    return len(column) if has_samples(column) else None
