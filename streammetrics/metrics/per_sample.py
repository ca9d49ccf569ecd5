"""Metrics that can give each sample, such as an image or a sentence, a value of its own, and average those."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ..batch import Batch, Categorical, Needs, Segments
from ..errors import DataError
from ..kernel import FloatArray
from ..messages import Advice, Message
from ..results import ByLabel, Scalars, Values
from ..states.composite import AnyState
from ..states.counts import Classes, Outcomes
from ..states.moments import Moments, OfPresentCells
from .intervals import of_mean, wilson
from .labels import LabelMetric
from .losses import ratio_moments, sample_moments
from .outcomes import OutcomeMetric, f_beta


def _counts_by_sample(template: AnyState, batch: Batch, rows: Segments) -> Any:
    """The summary of a state with a slot for each sample, over which a formula runs as it does over groups."""
    slots = np.arange(len(rows.sizes))
    state = template.empty(len(slots))
    state.commit(state.stage(batch.replacing("sample_weight", None), rows), slots)
    return state.summary(slots)


class _Overlap(OutcomeMetric):
    per_sample: bool = False
    zero_division: float | None = None  # type: ignore[assignment]
    greater_is_better = True

    def _check(self) -> None:
        super()._check()
        if self.per_sample and self.average == "samples":
            raise ValueError("average='samples' and per_sample are two means over samples; choose another average")
        if self.per_sample and self.average is None and not (self.labels or self.multilabel):
            raise ValueError("with per_sample and average=None, list the classes with labels=")

    @property
    def _undefined(self) -> float:
        if self.zero_division is None:
            return np.nan if self.per_sample else 0.0
        return super()._undefined

    def _needs(self) -> Needs:
        return replace(super()._needs(), samples=self.per_sample)

    def _new_state(self) -> AnyState:
        self._counts = super()._new_state()
        return sample_moments(self, self._of_samples) if self.per_sample else self._counts

    @np.errstate(all="ignore")
    def _of_samples(self, batch: Batch, rows: Segments) -> Any:
        """Each sample's value or values, and whether it has them."""
        if not self.multilabel and np.ndim(batch.sample_sizes) == 0 and batch.sample_sizes == 1:
            mend = Advice("keep the samples on the first axis, and do not flatten them", "give columns that hold lists")
            raise DataError(Message(f"{self.name} of each sample needs several labels in a sample; ", mend))
        values = self._value(_counts_by_sample(self._counts, batch, rows)).reshape(len(rows.sizes), -1)
        return OfPresentCells((np.nan_to_num(values), values == values))

    @property
    def classes(self) -> list[Any]:
        """The labels that an array result runs over."""
        if not self.per_sample or self.average or not self.count:
            return super().classes
        with self._summary() as samples:
            return self._result_classes(samples).labels.tolist()

    def _result_classes(self, summary: Any) -> Classes:
        if not self.per_sample:
            return super()._result_classes(summary)
        labels = self.labels or range(summary.weight.shape[1])
        kept = [label for label in labels if label not in self._ignored]
        return Classes.repeated(self._named(kept), len(summary.count))

    def _of_means(self, means: FloatArray, samples: Moments) -> Values:
        return Scalars(means[:, 0]) if self.average else ByLabel(means.ravel(), self._result_classes(samples))

    def _values(self, summary: Any) -> Values:
        return self._of_means(ratio_moments(summary)[0], summary) if self.per_sample else super()._values(summary)

    def _intervals(self, summary: Any, confidence: float) -> tuple[Values, Values]:
        if not self.per_sample:
            return super()._intervals(summary, confidence)
        low, high = np.clip(of_mean(*ratio_moments(summary), summary.effective_size, confidence), 0, 1)
        return self._of_means(low, summary), self._of_means(high, summary)


class JaccardScore(_Overlap):
    """Intersection over union: `tp / (tp + fp + fn)`. `per_sample` is as for `Dice`.

    >>> JaccardScore().update([0, 1, 1, 1], [1, 1, 1, 0]).compute()
    0.5
    """

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return o.tp, o.tp + o.fp + o.fn


class Dice(_Overlap):
    """Twice the overlap over the sum of the two sizes: `2 tp / (2 tp + fp + fn)`, which over all rows is F1.

    `per_sample` scores each sample on the first axis by itself, and takes their mean. A sample must then come whole
    in one batch. One whose truth and prediction are both empty is left out, unless `zero_division` is 0 or 1.

    >>> Dice(per_sample=True).update([[1, 1, 1], [0, 1, 0], [0, 0, 0]], [[1, 1, 1], [1, 0, 0], [0, 0, 0]]).compute()
    0.5
    """

    _is_proportion: ClassVar[bool] = False

    def _ratio(self, o: Outcomes) -> tuple[FloatArray, FloatArray]:
        return f_beta(1, o.tp, o.fp, o.fn)


class ExactMatch(LabelMetric[float]):
    """The share of samples on the first axis, such as sequences, whose every label is predicted right.

    Masked and ignored labels do not count, nor does a sample that has no others. A sample must come whole in one batch.

    >>> ExactMatch(ignore_index=-100).update([[3, 1, -100], [2, 2, 5]], [[3, 1, 4], [2, 0, 5]]).compute()
    0.5
    """

    greater_is_better = True
    _takes_multilabel: ClassVar[bool] = True

    def _needs(self) -> Needs:
        return replace(super()._needs(), samples=True)

    def _new_state(self) -> AnyState:
        self._counts = self._new_counts()
        return sample_moments(self, self._of_samples)

    def _of_samples(self, batch: Batch, rows: Segments) -> Any:
        if self.multilabel:
            _, fp, fn, _ = self._row_outcomes(batch)
            is_right = fp + fn == 0
        elif self.threshold is None:
            is_right = _are_equal(batch.with_best_classes(self._labels) if batch.y_pred.ndim > 1 else batch)
        else:
            return _counts_by_sample(self._counts, batch, rows).right_and_wrong()[1] == 0
        return OfPresentCells(np.logical_and.reduceat(is_right, rows.sizes.cumsum() - rows.sizes))

    def _values(self, samples: Moments) -> Values:
        return Scalars((samples.absolute_error / samples.weight)[:, 0])  # a plain sum keeps whole numbers whole

    def _intervals(self, samples: Moments, confidence: float) -> tuple[Values, Values]:
        low, high = wilson(samples.absolute_error / samples.weight, samples.effective_size, confidence)
        return Scalars(low[:, 0]), Scalars(high[:, 0])


def _are_equal(batch: Batch) -> Any:
    """Whether each row's predicted label is its true one."""
    true, pred = batch.labels("y_true"), batch.labels("y_pred")
    if isinstance(true, Categorical) and isinstance(pred, Categorical):
        codes = {name: code for code, name in enumerate(true.names)}
        return true.codes == pred.map(lambda name: codes.get(name, -1), np.int64)
    return true == pred
