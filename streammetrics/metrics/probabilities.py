"""Losses of predicted probabilities."""

from typing import Any

import numpy as np

from ..batch import Batch, Facts
from ..batch.scores import by_row, log_softmax, picked
from ..kernel import Array, FloatArray, Out, kernel
from ..states.confusion import admits_score
from ..states.moments import Moments
from .classifier import ClassifierMetric
from .losses import MeanLoss

_EPSILON = float(np.finfo(np.float64).eps)


class ScoreLoss(MeanLoss, ClassifierMetric):
    """The mean of a loss of scores. Define `_binary_loss` and `_class_loss`."""

    def _needs(self) -> frozenset[str]:
        return frozenset(("scores", "tokens"))

    @property
    def _probabilities(self) -> bool:
        return not self.from_logits

    def _admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        return facts.get("number of score columns") == 1 and admits_score(
            y_true, y_pred, facts, self.pos_label
        )

    def _loss(self, batch: Batch) -> FloatArray:
        scores = batch.scores(probabilities=self._probabilities)
        batch.settle("number of score columns", 1 if scores.ndim == 1 else scores.shape[1])
        if scores.ndim == 1:
            return self._binary_loss(batch.positives(self.pos_label)[0], scores)
        return self._class_loss(batch.class_codes(self._labels, scores.shape[1]), scores)

    def _binary_loss(self, positive: Array, scores: Array) -> FloatArray:
        raise NotImplementedError

    def _class_loss(self, codes: Array, scores: Any) -> FloatArray:
        raise NotImplementedError


class _CrossEntropy(ScoreLoss):
    def _binary_loss(self, positive: Array, scores: Array) -> FloatArray:
        if not self.from_logits:
            return _surprise(positive, scores)
        margin = np.where(positive, scores, -scores).astype(np.float64, copy=False)
        return np.log1p(np.exp(-abs(margin))) - np.minimum(margin, 0)

    def _class_loss(self, codes: Array, scores: Any) -> FloatArray:
        if self.from_logits:
            return -by_row(lambda xp, logits, true: picked(xp, log_softmax(xp, logits), true), scores, codes)
        return _surprise(np.ones(len(codes), bool), by_row(picked, scores, codes, widen=False))


class LogLoss(_CrossEntropy):
    """Cross-entropy: the mean of `-log` of the true label's probability; its sum with `normalize=False`.

    Probabilities are clipped to float64's epsilon, so a certain mistake costs 36.04. Logits are not clipped.

    >>> round(LogLoss().update([1, 1], [0.8, 0.4]).compute(), 4)
    0.5697
    """

    normalize: bool = True

    def _value(self, losses: Moments) -> FloatArray:
        return losses.mean() * (1 if self.normalize else losses.weight)


def _surprise(happened: Array, probabilities: Array) -> FloatArray:
    odds = np.empty(len(happened))
    _one_in(happened, probabilities, odds)
    return np.log(odds, odds)  # NumPy's logarithm is vectorised, and a kernel's is not


@kernel
def _one_in(happened: Array, probabilities: Array, odds: Out) -> None:
    """The reciprocal of the clipped probability that each row gave to its outcome."""
    for i in range(len(odds)):
        chance = probabilities[i] if happened[i] else 1.0 - probabilities[i]
        odds[i] = 1 / min(max(chance, _EPSILON), 1 - _EPSILON)
