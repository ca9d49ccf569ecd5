"""The least, the greatest and the sum of any values."""

from typing import ClassVar

from ..batch import Batch, Needs
from ..kernel import FloatArray
from ..metric import Metric
from ..results import Scalars, Values
from ..states.composite import AnyState
from ..states.extents import GREATEST, LEAST, TOTAL, Extents, SeriesExtents
from ..states.moments import RowFunction


def _given_values(batch: Batch) -> FloatArray:
    return batch.numbers("y_true" if batch.values is None else "values")


class Aggregate(Metric[float]):
    """Like `Mean`, it takes `update(values)`, or beside metrics of predictions reads `values=`."""

    _field: ClassVar[int]
    _no_interval: ClassVar[str] = "it describes the rows seen, and would change with their number"

    def _needs(self) -> Needs:
        return Needs(values=True)

    def _new_state(self) -> AnyState:
        return SeriesExtents(RowFunction(_given_values, "values"))

    def _values(self, extents: Extents) -> Values:
        return Scalars(extents.table[:, self._field])


class Min(Aggregate):
    """The least of any values: `update(values)`. Weights matter only where they are zero.

    >>> Min().update([3, 1, 4]).compute()
    1.0
    """

    _field = LEAST


class Max(Aggregate):
    """The greatest of any values: `update(values)`. Weights matter only where they are zero.

    >>> Max().update([3, 1, 4]).compute()
    4.0
    """

    _field = GREATEST


class Sum(Aggregate):
    """The sum of any values, each times its weight: `update(values)`.

    >>> Sum().update([3, 1, 4]).update(5, sample_weight=2).compute()
    18.0
    """

    _field = TOTAL
