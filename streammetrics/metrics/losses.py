"""Formulas over moments, and means of a quantity that each row has by itself."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ..batch import Batch, Needs, Segments
from ..kernel import FloatArray
from ..metric import Metric, V
from ..results import Scalars, Values
from ..states.composite import AnyState
from ..states.moment_kernels import SECOND
from ..states.moments import Moments, OfPresentCells, RowFunction, RowMoments, SampleMoments
from .intervals import OWN_FORMULA, of_mean, outruns_interval


class OutputsMetric(Metric[V]):
    """A formula with a value for each output. Define `_value`, and `_ends` for an interval."""

    def _value(self, summary: Any) -> FloatArray:
        raise NotImplementedError

    def _ends(self, summary: Any, confidence: float) -> tuple[FloatArray, FloatArray]:
        raise self._refusal()

    def _over_outputs(self, values: FloatArray, summary: Any) -> Values:
        """From a row of values for each slot."""
        return Scalars(values[:, 0] if values.shape[1] == 1 else values.mean(1))

    def _values(self, summary: Any) -> Values:
        return self._over_outputs(self._of_each_slot(self._value, summary), summary)

    def _intervals(self, summary: Any, confidence: float) -> tuple[Values, Values]:
        if not self._has_our_formula and outruns_interval(type(self), "_ends", "_row_moments", "_from_mean"):
            raise self._refusal(OWN_FORMULA)
        ends = self._of_each_slot(lambda own: np.stack(self._ends(own, confidence), -1), summary)
        low, high = (self._over_outputs(ends[..., side], summary) for side in (0, 1))
        if isinstance(low, Scalars) and ends.shape[1] > 1:
            raise self._refusal("how its outputs vary together is not kept; use multioutput='raw_values'")
        return low, high


class MomentMetric(OutputsMetric[V]):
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

    def _ends(self, moments: Any, confidence: float) -> tuple[FloatArray, FloatArray]:
        low, high = of_mean(*self._row_moments(moments), moments.effective_size, confidence)
        return self._from_mean(np.maximum(low, self._least), moments), self._from_mean(high, moments)


def row_moments(metric: Metric, function: Callable[[Batch], Any]) -> RowMoments:
    """The state of one of a metric's methods, which gives a value for each row.

    The method may depend on anything in its class. So two metrics share the state only if they are of one class,
    or if one's class itself names the other's as `_same_rows_as`.
    """
    return RowMoments(row_function(metric, function))


def sample_moments(metric: Metric, function: Callable[[Batch, Segments], Any]) -> SampleMoments:
    """Like `row_moments`, for a method that is also told each row's sample, and gives a value for each sample."""
    return SampleMoments(row_function(metric, function))


def row_function(metric: Metric, function: Callable[..., Any]) -> RowFunction:
    twin = vars(type(metric)).get("_same_rows_as")
    owner: Any = twin(**metric.settings) if twin else metric
    return RowFunction(function, (owner.__class__, repr(owner._compared)))


def ratio_moments(pair: Moments) -> tuple[FloatArray, FloatArray]:
    """The ratio of two series' means, and by the delta method the variance that one row adds to it."""
    ratio = pair.mean() / pair.mean(SECOND)
    variance = pair.variance() - 2 * ratio * pair.covariance + ratio**2 * pair.variance(SECOND)
    return ratio, variance / pair.mean(SECOND) ** 2


class RowMetric(MomentMetric[V]):
    """A formula over the moments of `_of_rows`, which checks a batch and returns a series or a pair of them."""

    def _new_state(self) -> AnyState:
        return row_moments(self, self._of_rows)

    def _of_rows(self, batch: Batch) -> Any:
        raise NotImplementedError


class MeanLoss(RowMetric[V]):
    """The mean of a loss. Define `_loss`, which checks a batch and returns one number a row."""

    greater_is_better: ClassVar[bool | None] = False

    def _of_rows(self, batch: Batch) -> Any:
        return self._loss(batch)

    def _loss(self, batch: Batch) -> Any:
        raise NotImplementedError

    def _row_moments(self, losses: Moments) -> tuple[FloatArray, FloatArray]:
        return losses.mean(), losses.variance()


class Mean(RowMetric[float]):
    """The mean of any values, such as a training loss: `update(values)`.

    In a collection with metrics of predictions, it reads `values=`, a number a row.

    >>> Mean().update(2.0, sample_weight=30).update(6.0, sample_weight=10).compute()
    3.0
    """

    def _needs(self) -> Needs:
        return Needs(values=True)

    def _of_rows(self, batch: Batch) -> Any:
        values = batch.finite("y_true" if batch.values is None else "values")
        return values if batch.present is None else OfPresentCells(values)

    def _row_moments(self, values: Moments) -> tuple[FloatArray, FloatArray]:
        return values.mean(), values.variance()
