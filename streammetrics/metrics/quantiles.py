"""Quantiles of the absolute error, from digests."""

import numpy as np

from ..kernel import FloatArray
from ..results import Values
from ..settings import required
from ..states.centroids import Centroids
from ..states.composite import AnyState
from ..states.digests import CAPACITY
from ..states.error_digests import ErrorDigests, Errors
from ..states.folding import HIGH, LOW
from .intervals import normal_quantile
from .regression import NumberMetric


class ErrorQuantile(NumberMetric):
    """A quantile of `|y_pred - y_true|`: exact up to `capacity` distinct errors, then within `bounds()`."""

    capacity: int = CAPACITY
    greater_is_better = False
    _skips_cells = True

    def _check(self) -> None:
        super()._check()
        self._limit("capacity", 16, 2**30, int)

    def _new_state(self) -> AnyState:
        return ErrorDigests(self.capacity)

    def _quantile(self) -> float:
        return 0.5

    def distributions(self) -> list[Centroids]:
        """The absolute errors of each output."""
        with self._summary() as errors:
            return list(map(errors.every_output.run, range(len(errors.every_output.runs)))) if errors.count[0] else []

    def _value(self, errors: Errors) -> FloatArray:
        return errors.by_output(errors.outputs.quantile(self._quantile()))

    def _bounds(self, errors: Errors) -> tuple[Values, Values] | None:
        outputs, q = errors.outputs, self._quantile()
        if outputs.exact.all():
            return None
        ends = (np.where(outputs.exact, outputs.quantile(q), outputs.quantile(q, at)) for at in (LOW, HIGH))
        low, high = (self._over_outputs(errors.by_output(end), errors) for end in ends)
        return low, high

    def _ends(self, errors: Errors, confidence: float) -> tuple[FloatArray, FloatArray]:
        """The order statistics between which a binomial count of rows puts the quantile."""
        outputs, q = errors.outputs, self._quantile()
        reach = (
            normal_quantile(confidence) * np.sqrt(q * (1 - q) / outputs.effective_size) + 0.5 / outputs.effective_size
        )
        low = np.where(q > reach, outputs.quantile(q - reach, LOW), 0)
        high = np.where(q + reach < 1, outputs.quantile(q + reach, HIGH), np.inf)
        return errors.by_output(low), errors.by_output(high)


class MedianAbsoluteError(ErrorQuantile):
    """The median of `|y_pred - y_true|`: exact up to `capacity` distinct errors, then within `bounds()`.

    >>> MedianAbsoluteError().update([0, 0, 0, 0], [1, 2, 3, 4]).compute()
    2.5
    """


class QuantileAbsoluteError(ErrorQuantile):
    """The `q` quantile of `|y_pred - y_true|`, by NumPy's "averaged_inverted_cdf" rule.

    >>> QuantileAbsoluteError(0.9).update([0, 0, 0, 0], [1, 2, 3, 40]).compute()
    40.0
    """

    q: float = required(kw_only=False)

    def _check(self) -> None:
        super()._check()
        self._limit("q", 0, 1)

    def _quantile(self) -> float:
        return self.q
