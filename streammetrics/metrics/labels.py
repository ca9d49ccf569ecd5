"""Metrics of predicted labels that look at all classes together."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from ..batch import Batch, Facts
from ..kernel import Array, FloatArray
from ..metric import by_label
from ..states.confusion import Confusion
from ..states.counts import Counts, Outcomes
from ..states.moments import Moments
from ..states.pools import ConfusionPool
from ..states.shelves import Shelf
from ..states.state import State
from ..states.totals import LabelTotals, indicator_pair
from .classifier import ClassifierMetric, result
from .intervals import of_mean, resampled, wilson
from .losses import is_ours, loss_sum, ratio_moments


class LabelMetric(ClassifierMetric):
    """A formula over `Counts`. Define `_value`, reducing along the last axis; its interval is then resampled.

    Predictions are labels; or `(n, K)` scores, whose largest wins; or, given a `threshold`, one score a row,
    positive where it reaches the threshold. With `from_logits`, the threshold is still a probability.
    """

    threshold: float | None = None
    _ignores_absent_classes = False
    """Whether `_value` is one number, which a class that is in no row leaves as it is."""

    def _check(self) -> None:
        super()._check()
        self._limit("threshold", *((0, 1) if self.from_logits else (-np.inf, np.inf)))

    def _needs(self) -> frozenset[str]:
        needs = super()._needs() - {"scores"} | {"labels" if self.threshold is None else "scores"}
        return needs | {"binary"} if self._binary else needs

    def _given_facts(self) -> Facts:
        if not self.labels or self.multilabel:
            return {}
        return {"kind of label": "text" if isinstance(self.labels[0], str) else "numbers"}

    @property
    def _binary(self) -> bool:
        return False

    @property
    def _by_row(self) -> bool:
        """Whether this is a mean of `_of_rows` over the rows of a multilabel task."""
        return False

    def _new_state(self) -> State:
        reading = self._labels, self.threshold, self._logits
        if self._by_row:
            return loss_sum(self, self._row_values)
        if self.multilabel:
            return LabelTotals(*reading)
        if self.threshold is not None:
            return Confusion(self._labels, True, self.pos_label, self.threshold, self._logits)
        return Confusion(self._labels, self._binary, self.pos_label if self._binary else None)

    def _row_values(self, batch: Batch) -> tuple[Any, Any]:
        true, pred = indicator_pair(batch, self._labels, self.threshold, self._logits)
        if self.labels and isinstance(self.labels[0], int):
            true, pred = true[:, np.array(self.labels)], pred[:, np.array(self.labels)]
        tp, actual, called = (
            np.einsum("ij->i", flags.view(np.uint8), dtype=np.float64) for flags in (true & pred, true, pred)
        )
        return self._of_rows(Outcomes(tp, called - tp, actual - tp, true.shape[1] - actual - called + tp))

    def _of_rows(self, o: Outcomes) -> tuple[Any, Any]:
        """Each row's value, and whether it has one."""
        raise NotImplementedError

    @property
    def classes(self) -> list[Any]:
        """The labels that an array result runs over: `labels`, or the scores' columns, or those seen, sorted."""
        return list(self._classes(self._state.summary()))

    def _classes(self, counts: Counts) -> Any:
        return self.labels or getattr(counts, "classes", ())

    def _value(self, counts: Counts) -> Any:
        raise NotImplementedError

    def _compute(self, counts: Any) -> Any:
        return ratio_moments(counts)[0].item() if self._by_row else result(self._value(counts))

    def _values_at_once(self, shelf: Shelf) -> list[Any] | None:
        if not (is_ours(self) and isinstance(shelf, ConfusionPool) and self._ignores_absent_classes):
            return None
        stacks = shelf.side_by_side()
        return None if stacks is None else np.concatenate([self._value(counts) for counts in stacks]).tolist()

    def _interval(self, counts: Any, confidence: float) -> tuple[Any, Any]:
        if self._by_row:
            low, high = np.clip(of_mean(*ratio_moments(counts), counts.effective_size, confidence), 0, 1)[:, 0]
        else:
            low, high = resampled(self._value, counts, confidence)
        return result(low), result(high)

    def _parts(self, counts: Counts, value: Any) -> Iterable[tuple[str, Any, Any]]:
        return by_label(self._classes(counts), value)


class _ShareOfRows(LabelMetric):
    _ignores_absent_classes = True
    _takes_multilabel: ClassVar[bool] = True

    @property
    def _by_row(self) -> bool:
        return bool(self.multilabel)

    def _wilson(self, counts: Counts | Moments, share: float, confidence: float) -> tuple[Any, Any]:
        low, high = wilson(share, np.sum(counts.effective_size), confidence)
        return float(low), float(high)


class Accuracy(_ShareOfRows):
    """The share of rows predicted right, or with `normalize=False` their number.

    With `multilabel`, a row is right only if all its labels are: the subset accuracy.

    >>> Accuracy().update([0, 1, 2, 2], [0, 1, 2, 0]).compute()
    0.75
    """

    normalize: bool = True
    greater_is_better = True

    def _of_rows(self, o: Outcomes) -> tuple[Any, Any]:
        return (o.fp + o.fn == 0,) * 2

    def _value(self, counts: Counts) -> Any:
        right, wrong = counts.right_and_wrong()
        return right / (right + wrong) if self.normalize else right

    def _compute(self, counts: Any) -> float:
        if self._by_row:
            return float(counts.absolute_error.item() / (counts.weight.item() if self.normalize else 1))
        return super()._compute(counts)

    def _interval(self, counts: Any, confidence: float) -> tuple[Any, Any]:
        scale = 1.0 if self.normalize else float(counts.weight.sum())
        low, high = self._wilson(counts, self._compute(counts) / scale, confidence)
        return low * scale, high * scale


class HammingLoss(_ShareOfRows):
    """The share of labels predicted wrong: of rows, or with `multilabel` of all their labels.

    >>> HammingLoss(multilabel=True).update([[0, 1], [1, 1]], [[0, 0], [1, 1]]).compute()
    0.25
    """

    greater_is_better = False

    def _of_rows(self, o: Outcomes) -> tuple[Any, Any]:
        return o.fp + o.fn, sum(o)

    def _value(self, counts: Counts) -> Any:
        right, wrong = counts.right_and_wrong()
        return wrong / (right + wrong)

    def _interval(self, counts: Any, confidence: float) -> tuple[Any, Any]:
        return (
            super()._interval(counts, confidence)
            if self._by_row
            else self._wilson(counts, self._value(counts), confidence)
        )


class BalancedAccuracy(LabelMetric):
    """The mean recall of the classes that occur in `y_true`; `adjusted` moves chance to 0.

    >>> BalancedAccuracy().update([0, 0, 0, 1], [0, 0, 0, 0]).compute()
    0.5
    """

    adjusted: bool = False
    greater_is_better = True
    _ignores_absent_classes = True

    def _value(self, counts: Counts) -> Any:
        tp, _, fn, _ = counts.outcomes
        classes = (tp + fn > 0).sum(-1)
        mean = np.nansum(tp / (tp + fn), -1) / classes
        return np.where(classes > 1, (mean * classes - 1) / (classes - 1), np.nan) if self.adjusted else mean


class MatthewsCorrCoef(LabelMetric):
    """The correlation of predicted with true labels, from -1 to 1; 0 if either side has a single class.

    >>> round(MatthewsCorrCoef().update([0, 0, 1, 1], [0, 1, 1, 1]).compute(), 4)
    0.5774
    """

    greater_is_better = True
    _ignores_absent_classes = True

    def _value(self, counts: Counts) -> Any:
        tp, fp, fn, tn = (part / counts.weight.sum(-1, keepdims=True) for part in counts.outcomes)
        spread = np.sqrt(((tp + fn) * (tn + fp)).sum(-1) * ((tp + fp) * (tn + fn)).sum(-1))
        return np.where(spread > 0, (tp * tn - fp * fn).sum(-1) / spread, 0)


class Ratios(NamedTuple):
    positive: float
    negative: float


class LikelihoodRatios(LabelMetric):
    """How a positive and a negative prediction each multiply the odds: `(tpr / fpr, fnr / tnr)`.

    `replace_undefined_by`, one number or a pair, stands in where a denominator is 0.

    >>> LikelihoodRatios().update([0, 0, 1, 1], [0, 1, 1, 1]).compute()
    Ratios(positive=2.0, negative=0.0)
    """

    replace_undefined_by: float | tuple[float, float] | Mapping[str, float] = np.nan

    def _check(self) -> None:
        super()._check()
        if isinstance(self.replace_undefined_by, Mapping):
            self.replace_undefined_by = self.replace_undefined_by["LR+"], self.replace_undefined_by["LR-"]
        if self.labels and self.pos_label is None:
            self.pos_label = self.labels[-1]

    @property
    def _binary(self) -> bool:
        return True

    def _value(self, counts: Counts) -> Any:
        tp, fp, fn, tn = counts.outcomes_of([self._positive])
        positives, negatives = np.append(tp, fn, -1) / (tp + fn), np.append(fp, tn, -1)
        return np.where(negatives > 0, positives / negatives * (fp + tn), np.array(self.replace_undefined_by))

    def _compute(self, counts: Counts) -> Ratios:
        return Ratios(*self._value(counts).tolist())

    def _interval(self, counts: Counts, confidence: float) -> tuple[Any, Any]:
        low, high = super()._interval(counts, confidence)
        return Ratios(*low.tolist()), Ratios(*high.tolist())

    def _parts(self, counts: Counts, value: Any) -> Iterable[tuple[str, Any, Any]]:
        return [(f".{name}", None, getattr(value, name, value)) for name in Ratios._fields]


class CohenKappa(LabelMetric):
    """Agreement beyond chance; `replace_undefined_by` where chance alone would agree on every row.

    `weights` "linear" or "quadratic" penalise a miss by how many places apart its labels are in `classes`.

    >>> CohenKappa().update([0, 0, 1, 1], [0, 1, 1, 1]).compute()
    0.5
    """

    weights: Literal["linear", "quadratic"] | None = None
    replace_undefined_by: float = np.nan
    greater_is_better = True

    def _check(self) -> None:
        super()._check()
        self._choose("weights", None, "linear", "quadratic")
        self._ignores_absent_classes = self.weights is None

    def _value(self, counts: Counts) -> Any:
        counts = counts.among(self._classes(counts))
        tp, fp, fn, tn = (part / counts.weight.sum(-1, keepdims=True) for part in counts.outcomes)
        true, pred, distance = tp + fn, tp + fp, abs(counts.true - counts.pred)
        penalty: Array
        if self.weights is None:
            penalty, chance = distance > 0, (pred * (tn + fp)).sum(-1)
        elif self.weights == "linear":  # a pair of labels pays once for each gap that it spans
            penalty, chance = distance, (_below(true) * _above(pred) + _below(pred) * _above(true)).sum(-1)
        else:
            place = np.arange(len(counts.labels))
            centre = (true * place).sum(-1, keepdims=True), (pred * place).sum(-1, keepdims=True)
            spread = (true * (place - centre[0]) ** 2 + pred * (place - centre[1]) ** 2).sum(-1)
            penalty, chance = distance**2, spread + (centre[0] - centre[1]).sum(-1) ** 2
        kappa = 1 - counts.weight @ penalty / counts.weight.sum(-1) / chance
        return np.where(chance > 0, kappa, self.replace_undefined_by)


def _below(shares: FloatArray) -> FloatArray:
    return shares.cumsum(-1)[..., :-1]


def _above(shares: FloatArray) -> FloatArray:
    return _below(shares[..., ::-1])[..., ::-1]
