"""Means of a loss of predicted scores."""

from typing import Any, ClassVar, Literal

import numpy as np

from ..batch import Batch
from ..batch import scores as reductions
from ..batch.scores import Reduction, sigmoid
from ..errors import DataError
from ..kernel import Array, FloatArray, Out, kernel
from ..states.composite import AnyState, CompositeState, Summaries
from ..states.confusion import ClassTotals, Decision
from ..states.counts import Counts
from ..states.moments import Moments, mean_of_cells
from .classifier import ClassifierMetric
from .intervals import wilson
from .losses import MeanLoss, RowMetric

_EPSILON = float(np.finfo(np.float64).eps)


class ScoreMetric(ClassifierMetric[float], RowMetric[float]):
    """A formula over a number that each row's scores give."""

    takes_probabilities: ClassVar[bool] = True
    """Whether scores must be probabilities, unless they are logits."""

    def _loss(self, batch: Batch) -> Any:
        scores = batch.class_scores(self.takes_probabilities and not self.from_logits, finite=False)
        if self.multilabel:
            losses = self._binary_loss(batch.indicators("y_true").ravel(), scores.ravel())
            return mean_of_cells(losses.reshape(scores.shape), batch)
        if scores.ndim == 1:
            return self._binary_loss(batch.positives(self.pos_label)[0], scores)
        return self._class_loss(batch.class_codes(self._labels, scores.shape[1]), scores)

    @property
    def _reduction(self) -> Reduction | None:
        """All that `_class_loss` reads of the scores, if it is one number a row."""
        return None

    def _reductions(self) -> frozenset[Reduction] | None:
        if self._reduction is None:
            return None
        are_probabilities = self.takes_probabilities and not self.from_logits
        return (reductions.PROBABILITY_CHECKS if are_probabilities else frozenset()) | {self._reduction}

    def _of_rows(self, batch: Batch) -> Any:
        return self._loss(batch)

    def _binary_loss(self, positive: Array, scores: Array) -> FloatArray:
        raise DataError(f"{type(self).__name__} needs a score for each class, not one a row")

    def _class_loss(self, codes: Array, scores: Any) -> FloatArray:
        raise NotImplementedError


class ScoreLoss(ScoreMetric, MeanLoss[float]):
    """The mean of a loss of scores. Define `_binary_loss`, and `_class_loss` for `(n, K)` scores.

    With `multilabel`, a row's loss is the mean of its labels' binary losses.
    """

    _least: ClassVar[float] = 0.0
    _takes_multilabel: ClassVar[bool] = True


def _margins(positive: Array, scores: Array) -> FloatArray:
    return (2.0 * positive - 1) * scores


class _CrossEntropy(ScoreMetric):
    def _binary_loss(self, positive: Array, scores: Array) -> FloatArray:
        if not self.from_logits:
            return _surprise(positive, scores)
        margin = _margins(positive, scores)
        return np.log1p(np.exp(-abs(margin))) - np.minimum(margin, 0)

    @property
    def _reduction(self) -> Reduction:
        return reductions.log_probability if self.from_logits else reductions.true_score

    def _class_loss(self, codes: Array, scores: Any) -> FloatArray:
        own = self._reduction(scores, codes)
        return _negated(own) if self.from_logits else _surprise(np.ones(len(codes), bool), own)


class LogLoss(_CrossEntropy, ScoreLoss):
    """Cross-entropy: the mean of `-log` of the true label's probability; its sum with `normalize=False`.

    Probabilities are clipped to float64's epsilon, so a certain mistake costs 36.04, as does a logit of `-inf`
    for the true class. Other logits are not clipped.

    >>> round(LogLoss().update([1, 1], [0.8, 0.4]).compute(), 4)
    0.5697
    """

    normalize: bool = True

    def _from_mean(self, mean: FloatArray, losses: Moments) -> FloatArray:
        return mean if self.normalize else mean * losses.weight


class Perplexity(_CrossEntropy, ScoreLoss):
    """`exp` of the log loss: among how many equally likely labels the model is, in effect, choosing.

    >>> Perplexity(from_logits=True).update([0, 3], [[0, 0, 0, 0], [1, 1, 1, 1]]).compute()
    4.0
    """

    _same_rows_as = LogLoss

    def _from_mean(self, mean: FloatArray, losses: Moments) -> FloatArray:
        return np.exp(mean)


class _SquaredMiss(ScoreMetric):
    def _scale(self, classes: int) -> float:
        return 1.0

    def _binary_loss(self, positive: Array, scores: Array) -> FloatArray:
        miss = np.subtract(sigmoid(scores) if self.from_logits else scores, positive, dtype=np.float64)
        return 2 * self._scale(2) * miss**2

    @property
    def _reduction(self) -> Reduction:
        return reductions.squared_miss_of_softmax if self.from_logits else reductions.squared_miss

    def _class_loss(self, codes: Array, scores: Any) -> FloatArray:
        return self._scale(scores.shape[1]) * self._reduction(scores, codes)


class BrierScore(_SquaredMiss, ScoreLoss):
    """The mean squared distance from the predicted probabilities to the one-hot truth.

    `scale_by_half` halves it, to lie between 0 and 1; "auto" does so for two classes.

    >>> BrierScore().update([0, 1], [0.5, 1.0]).compute()
    0.125
    """

    scale_by_half: bool | Literal["auto"] = "auto"

    def _check(self) -> None:
        super()._check()
        self._choose("scale_by_half", True, False, "auto")

    def _scale(self, classes: int) -> float:
        return 0.5 if (classes == 2 if self.scale_by_half == "auto" else self.scale_by_half) else 1.0


class _AgainstBaseRates(ScoreMetric):
    greater_is_better = True

    def _new_state(self) -> AnyState:
        return CompositeState({"losses": super()._new_state(), "classes": ClassTotals(Decision())})

    def _null_losses(self, rates: FloatArray) -> FloatArray:
        """What each class adds to the loss of always predicting the classes' shares."""
        raise NotImplementedError

    def _value(self, summary: Summaries) -> FloatArray:
        classes: Counts = summary.parts["classes"]
        runs = classes.cells.runs
        null = runs.sum(self._null_losses(classes.weight / runs.spread(classes.total)))
        return 1 - summary.parts["losses"].mean() / np.where(runs.shaped(runs.lengths) > 1, null, np.nan)[..., None]


class D2LogLossScore(_AgainstBaseRates, _CrossEntropy):
    """One less the log loss over that of always predicting the classes' shares; nan for a single class.

    >>> D2LogLossScore().update([0, 1], [0.5, 0.5]).compute()
    0.0
    """

    def _null_losses(self, rates: FloatArray) -> FloatArray:
        return -rates * np.log(rates)


class D2BrierScore(_AgainstBaseRates, _SquaredMiss):
    """The Brier skill score: one less the Brier score over that of always predicting the classes' shares.

    >>> D2BrierScore().update([0, 1], [0.5, 1.0]).compute()
    0.5
    """

    def _null_losses(self, rates: FloatArray) -> FloatArray:
        return rates * (1 - rates)


class HingeLoss(ScoreLoss):
    """The mean shortfall of the margin from 1. For `(n, K)` scores, the margin is over the best other class.

    >>> HingeLoss().update([0, 1], [-2.0, 0.5]).compute()
    0.25
    """

    takes_probabilities: ClassVar[bool] = False

    def _binary_loss(self, positive: Array, scores: Array) -> FloatArray:
        return np.maximum(1 - _margins(positive, scores), 0)

    @property
    def _reduction(self) -> Reduction:
        return reductions.margin

    def _class_loss(self, codes: Array, scores: Any) -> FloatArray:
        return np.maximum(1 - self._reduction(scores, codes), 0)

    def _loss(self, batch: Batch) -> Any:
        losses = super()._loss(batch)
        if batch.y_score.ndim > batch.y_true.ndim:
            batch.require(losses < np.inf, "y_true", "is a class scored -inf, so its hinge loss has no limit")
        return losses


class TopKAccuracy(ScoreMetric):
    """The share of rows whose true label is among the `k` highest of their `(n, K)` scores.

    Of equal scores, the later column ranks higher. `normalize=False` gives the number of rows.

    >>> TopKAccuracy(k=2).update([0, 1], [[0.3, 0.6, 0.1], [0.5, 0.1, 0.4]]).compute()
    0.5
    """

    k: int = 2
    normalize: bool = True
    greater_is_better = True
    takes_probabilities: ClassVar[bool] = False

    def _check(self) -> None:
        super()._check()
        self._limit("k", 1, 2**31, int)

    @property
    def _reduction(self) -> Reduction:
        return reductions.classes_ahead

    def _class_loss(self, codes: Array, scores: Any) -> Any:
        hits = self._reduction(scores, codes) < self.k
        return hits, hits

    def _row_moments(self, hits: Moments) -> tuple[FloatArray, FloatArray]:
        return hits.absolute_error / hits.weight, hits.variance()  # a plain sum keeps whole numbers whole

    def _from_mean(self, mean: FloatArray, hits: Moments) -> FloatArray:
        return mean if self.normalize else mean * hits.weight

    def _ends(self, hits: Moments, confidence: float) -> tuple[FloatArray, FloatArray]:
        low, high = wilson(hits.mean(), hits.effective_size, confidence)
        return self._from_mean(low, hits), self._from_mean(high, hits)


def _surprise(happened: Array, probabilities: Array) -> FloatArray:
    odds = np.empty(len(happened))
    _one_in(happened, probabilities, odds)
    return np.log(odds, odds)  # NumPy's logarithm is vectorised, and a kernel's is not


@kernel
def _negated(log_probabilities: Array) -> FloatArray:
    """With a probability of 0 clipped, as `_one_in` clips it."""
    losses = np.empty(len(log_probabilities))
    for i in range(len(losses)):
        losses[i] = -log_probabilities[i] if log_probabilities[i] > -np.inf else -np.log(_EPSILON)
    return losses


@kernel
def _one_in(happened: Array, probabilities: Array, odds: Out) -> None:
    """The reciprocal of the clipped probability that each row gave to its outcome."""
    for i in range(len(odds)):
        chance = probabilities[i] if happened[i] else 1.0 - probabilities[i]
        odds[i] = 1 / min(max(chance, _EPSILON), 1 - _EPSILON)
