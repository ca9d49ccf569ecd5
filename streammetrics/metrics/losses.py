"""Means of a quantity that each row has by itself."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ..batch import Batch, Facts
from ..kernel import FloatArray
from ..metric import Metric
from ..states.moment_tables import SECOND
from ..states.moments import LossSum, Moments
from ..states.pools import MomentPool
from ..states.shelves import Shelf
from ..states.state import State
from .intervals import of_mean


class MomentMetric(Metric):
    """A formula over `Moments`. Define `_value`, with one entry an output; or, to get an interval as well,
    `_row_moments`, and `_from_mean` if the value is some rising function of that mean."""

    _least: ClassVar[float] = -np.inf

    def _row_moments(self, moments: Moments) -> tuple[FloatArray, FloatArray]:
        """The mean and the variance of what each row contributes."""
        raise self._refusal()

    def _from_mean(self, mean: FloatArray, moments: Moments) -> FloatArray:
        return mean

    def _value(self, moments: Any) -> FloatArray:
        return self._from_mean(self._row_moments(moments)[0], moments)

    def _over_outputs(self, values: FloatArray, summary: Any) -> Any:
        return values.item() if len(values) == 1 else float(values.mean())

    def _compute(self, summary: Any) -> Any:
        return self._over_outputs(self._value(summary), summary)

    def _values_at_once(self, shelf: Shelf) -> list[Any] | None:
        if not (is_ours(self) and isinstance(shelf, MomentPool)) or getattr(self, "multioutput", "") == "raw_values":
            return None
        moments = shelf.side_by_side()
        return None if moments is None else self._value(moments).tolist()

    def _ends(self, moments: Any, confidence: float) -> tuple[FloatArray, FloatArray]:
        low, high = of_mean(*self._row_moments(moments), moments.effective_size, confidence)
        return self._from_mean(np.maximum(low, self._least), moments), self._from_mean(high, moments)

    def _interval(self, summary: Any, confidence: float) -> tuple[Any, Any]:
        ends = self._ends(summary, confidence)
        low, high = (self._over_outputs(end, summary) for end in ends)
        if np.size(low) < len(ends[0]):
            raise self._refusal("how its outputs vary together is not kept; use multioutput='raw_values'")
        return low, high


def is_ours(metric: Metric) -> bool:
    """Our own formulas are known to serve many keys at once. A subclass's might add them up."""
    return type(metric).__module__.startswith(__package__)


def loss_sum(
    metric: Metric, loss: Callable[[Batch], Any], admits: Callable[[Any, Any, Facts], bool] | None = None
) -> LossSum:
    """A loss may depend on anything in its class, so only a class that itself names another as `_same_loss_as`
    shares a state with it."""
    twin = vars(type(metric)).get("_same_loss_as")
    owner: Any = twin(**metric.settings) if twin else metric
    return LossSum(loss, (owner.__class__, repr(owner._meaning())), admits)


def ratio_moments(pair: Moments) -> tuple[FloatArray, FloatArray]:
    """The ratio of two series' means, and by the delta method the variance that one row adds to it."""
    ratio = pair.mean() / pair.mean(SECOND)
    variance = pair.variance() - 2 * ratio * pair.covariance + ratio**2 * pair.variance(SECOND)
    return ratio, variance / pair.mean(SECOND) ** 2


class MeanLoss(MomentMetric):
    """The mean of a loss. Define `_loss`, which checks a batch and returns one number a row."""

    greater_is_better: ClassVar[bool | None] = False

    def _new_state(self) -> State:
        # A user's loss may refuse any row, so it has to see each at the update that brings it.
        return loss_sum(self, self._loss, self._admits if is_ours(self) else None)

    def _loss(self, batch: Batch) -> Any:
        raise NotImplementedError

    def _admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        """See `State.admits`."""
        return False

    def _row_moments(self, losses: Moments) -> tuple[FloatArray, FloatArray]:
        return losses.mean(), losses.variance()


class Mean(MeanLoss):
    """The mean of any values, such as a training loss: `update(values)`.

    In a collection with metrics of predictions, it reads `values=`, a number a row.

    >>> Mean().update(2.0, sample_weight=30).update(6.0, sample_weight=10).compute()
    3.0
    """

    greater_is_better = None

    def _needs(self) -> frozenset[str]:
        return frozenset(("values",))

    def _loss(self, batch: Batch) -> FloatArray:
        return batch.finite("y_true" if batch.values is None else "values")
