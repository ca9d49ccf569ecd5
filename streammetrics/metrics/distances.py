"""Distances between numbers, between vectors and between distributions."""

from typing import Any, ClassVar

import numpy as np

from ..batch import Batch, Needs
from ..batch.schema import OUTPUTS
from ..errors import DataError
from ..kernel import FloatArray
from ..messages import Advice, Message
from ..settings import required
from ..states.moments import Moments
from .losses import MeanLoss
from .regression import MultiOutput
from .regression_losses import RegressionLoss

_SMALL_ERROR = 1.0


class LogCoshError(RegressionLoss):
    """The mean of `log(cosh(y_pred - y_true))`: half the squared error near 0, and like the absolute error far off.

    >>> round(LogCoshError().update([0, 0], [0, 1000]).compute(), 4)
    499.6534
    """

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
        error = abs(y_pred - y_true)
        near = np.log1p(2 * np.sinh(np.minimum(error, _SMALL_ERROR) / 2) ** 2)  # where the other form would cancel
        return np.where(error < _SMALL_ERROR, near, error + np.log1p(np.exp(-2 * error)) - np.log(2))


class MinkowskiDistance(RegressionLoss):
    """The `p`th root of the sum of `|y_pred - y_true| ** p`, each times its weight. It grows with the number of rows.

    Several outputs are "pooled" by default, so that the sum runs over all of them.

    >>> MinkowskiDistance(2).update([0, 0], [3, 4]).compute()
    5.0
    """

    p: float = required(kw_only=False)
    multioutput: MultiOutput = "pooled"
    _other_averages = ("pooled",)
    _no_interval: ClassVar[str] = "it is a sum, which would change with the number of rows"

    def _check(self) -> None:
        super()._check()
        self._limit("p", 1, 100)

    def _error(self, y_true: FloatArray, y_pred: FloatArray) -> FloatArray:
        return abs(y_pred - y_true) ** self.p

    def _check_domain(self, batch: Batch, y_true: FloatArray, y_pred: FloatArray) -> None:
        most = 1e290 ** (1 / self.p)  # which leaves room for the sum
        batch.require(abs(y_pred - y_true) < most, "y_pred", f"is too far off to be raised to the power {self.p}")

    def _value(self, powers: Moments) -> FloatArray:
        return (powers.mean() * powers.weight) ** (1 / self.p)

    def _ends(self, powers: Moments, confidence: float) -> tuple[FloatArray, FloatArray]:
        raise self._refusal()

    def _averaged(self, values: FloatArray, powers: Moments) -> FloatArray:
        if self.multioutput != "pooled":
            return super()._averaged(values, powers)
        return np.nansum(values**self.p, 1) ** (1 / self.p)


class _BetweenVectors(MeanLoss[float]):
    """The mean over rows of a measure between the two vectors that each row of `(n, d)` arrays has.

    Above two axes, `output_axis` says along which the vectors lie.
    """

    output_axis: int | None = None

    def _check(self) -> None:
        super()._check()
        self._limit("output_axis", -8, 8, int)

    def _needs(self) -> Needs:
        return Needs(numbers=True, columns=True, output_axes=frozenset([self.output_axis]))

    def _vectors(self, batch: Batch, argument: str) -> FloatArray:
        """Each scaled so that its largest entry is 1, which keeps their sums finite."""
        vectors = batch.numbers(argument)
        if vectors.ndim != 2:
            mend = Advice("pass (n, d) arrays, or above two axes output_axis=", "give columns that hold lists")
            raise DataError(Message(f"{self.name} compares vectors of two numbers or more; ", mend))
        batch.settle(OUTPUTS, vectors.shape[1])
        largest = abs(vectors).max(1)
        batch.require(largest > 0, argument, "is all zeros")
        return vectors / largest[:, None]


class CosineSimilarity(_BetweenVectors):
    """The mean cosine of the angle between each row's two vectors. A vector of zeros is an error.

    >>> CosineSimilarity().update([[1, 0], [0, 2]], [[3, 0], [5, 0]]).compute()
    0.5
    """

    greater_is_better = True
    _least: ClassVar[float] = -1.0

    def _loss(self, batch: Batch) -> FloatArray:
        true, pred = self._vectors(batch, "y_true"), self._vectors(batch, "y_pred")
        return np.clip(np.vecdot(true, pred) / np.sqrt(np.vecdot(true, true) * np.vecdot(pred, pred)), -1, 1)

    def _from_mean(self, mean: FloatArray, moments: Moments) -> FloatArray:
        return np.minimum(mean, 1.0)


class _Divergence(_BetweenVectors):
    _least: ClassVar[float] = 0.0

    def _shares(self, batch: Batch, argument: str) -> FloatArray:
        vectors = self._vectors(batch, argument)
        batch.require(vectors >= 0, argument, "is negative; give probabilities, not their logarithms or logits")
        return vectors / vectors.sum(1, keepdims=True)


def _relative_entropy(shares: FloatArray, others: FloatArray) -> Any:
    held = shares > 0
    return np.vecdot(shares, np.log(np.where(held, shares, 1.0)) - np.log(np.where(held, others, 1.0)))


class KLDivergence(_Divergence):
    """The mean of `sum(y_true * log(y_true / y_pred))` over rows, each of which is first scaled to sum to 1.

    Predicting 0 where the truth is above 0 is an error, since the divergence would be infinite.

    >>> round(KLDivergence().update([[1, 0]], [[0.5, 0.5]]).compute(), 4)
    0.6931
    """

    def _loss(self, batch: Batch) -> Any:
        true, pred = self._shares(batch, "y_true"), self._shares(batch, "y_pred")
        batch.require((pred > 0) | (true == 0), "y_pred", "makes the divergence infinite, since the truth is above 0")
        return _relative_entropy(true, pred)


class JensenShannonDivergence(_Divergence):
    """The mean divergence of each row's two distributions from their average: 0 to log 2. Rows are scaled to sum to 1.

    >>> round(JensenShannonDivergence().update([[1, 0]], [[0, 1]]).compute(), 4)
    0.6931
    """

    def _loss(self, batch: Batch) -> Any:
        true, pred = self._shares(batch, "y_true"), self._shares(batch, "y_pred")
        middle = (true + pred) / 2
        return (_relative_entropy(true, middle) + _relative_entropy(pred, middle)) / 2


class ContinuousRankedProbabilityScore(MeanLoss[float]):
    """How far an ensemble's distribution lies from the truth, given `(n,)` targets and `(n, members)` predictions.

    It is the members' mean absolute error, less half their mean distance from each other. Targets may have
    more axes, with the members always last.

    >>> ContinuousRankedProbabilityScore().update([2], [[1, 3]]).compute()
    0.5
    """

    _least: ClassVar[float] = 0.0

    def _needs(self) -> Needs:
        return Needs(scores=True, tokens=True, class_axis=-1, said_tokens=True)

    def _loss(self, batch: Batch) -> FloatArray:
        errors = np.sort(batch.numbers("y_score").reshape(batch.size, -1) - batch.numbers("y_true")[:, None])
        members = errors.shape[1]
        below_less_above = 2.0 * np.arange(members) + 1 - members
        return abs(errors).mean(1) - np.vecdot(errors, below_less_above) / members**2
