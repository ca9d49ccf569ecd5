"""Means of a quantity that each row has by itself."""

from typing import Any

from ..batch import Batch, Facts
from ..kernel import FloatArray
from ..metric import Metric
from ..states.moments import LossSum, Moments
from ..states.state import State


class MeanLoss(Metric):
    """A formula over `LossSum`. Define `_loss`, which checks a batch and returns one number a row."""

    def _new_state(self) -> State:
        # Metrics share a state only if they compute the loss with the same code and the same settings.
        hooks = (getattr(type(self), name, None) for name in ("_loss", "_error", "_check_domain"))
        return LossSum(self._loss, (*hooks, repr(sorted(self.settings.items()))), self._admits)

    def _loss(self, batch: Batch) -> Any:
        raise NotImplementedError

    def _admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        """See `State.admits`."""
        return False

    def _value(self, losses: Moments) -> FloatArray:
        return losses.mean()

    def _compute(self, summary: Any) -> Any:
        return self._over_outputs(self._value(summary), summary)

    def _over_outputs(self, values: FloatArray, summary: Any) -> Any:
        return float(values.mean())


class Mean(MeanLoss):
    """The mean of any values, such as a training loss: `update(values)`.

    >>> Mean().update(2.0, sample_weight=30).update(6.0, sample_weight=10).compute()
    3.0
    """

    def _needs(self) -> frozenset[str]:
        return frozenset()

    def _loss(self, batch: Batch) -> FloatArray:
        return batch.numbers("y_true")
