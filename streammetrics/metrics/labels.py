"""Metrics of predicted labels that look at all classes together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from ..batch import Batch, Needs, Schema
from ..kernel import Array
from ..metric import V
from ..results import ByLabel, Fields, Objects, Scalars, Values
from ..states.agreement import Agreement, Agreements
from ..states.composite import AnyState
from ..states.confusion import Confusion, Decision
from ..states.counts import ByClass, Classes, Counts, Outcomes
from ..states.moments import Moments, OfPresentCells
from ..states.totals import LabelTotals, Multilabel
from .classifier import AveragingMetric, ClassifierMetric, kind_of_label
from .intervals import OWN_FORMULA, of_mean, resampled, wilson
from .losses import ratio_moments, row_moments


class LabelMetric(ClassifierMetric[V]):
    """A formula over `Counts`. Define `_value`, reducing along the last axis; its interval is then resampled.

    Predictions are labels; or `(n, K)` scores, whose largest wins; or, given a `threshold`, one score a row,
    positive where it reaches the threshold. With `from_logits`, the threshold is still a probability.
    With `multilabel`, it may be a list, with a threshold for each column.
    """

    threshold: float | Sequence[float] | None = None

    def _check(self) -> None:
        super()._check()
        low, high = (0, 1) if self.from_logits else (-np.inf, np.inf)
        if not isinstance(self.threshold, tuple):
            self._limit("threshold", low, high)
        elif not self.multilabel:
            raise ValueError("threshold must be one number, except in a multilabel task, where each label may have one")
        elif not all(isinstance(each, int | float) and low <= each <= high for each in self.threshold or [None]):
            raise ValueError(f"threshold must hold numbers from {low} to {high}, not {self.threshold!r:.200}")

    def _needs(self) -> Needs:
        has_threshold = self.threshold is not None
        return replace(super()._needs(), scores=has_threshold, labels=not has_threshold, binary=self._binary)

    def _schema_of_settings(self) -> Schema:
        if not self.labels or self.multilabel:
            return super()._schema_of_settings()
        return kind_of_label(self.labels[0])

    @property
    def _binary(self) -> bool:
        return False

    @property
    def _is_by_row(self) -> bool:
        """Whether this is a mean of `_of_rows` over the rows of a multilabel task."""
        return False

    @property
    def _is_by_class(self) -> bool:
        """Whether `_value` has an entry for each class."""
        return False

    def _new_state(self) -> AnyState:
        return row_moments(self, self._row_values) if self._is_by_row else self._new_counts()

    @cached_property
    def _multilabel(self) -> Multilabel:
        threshold = tuple(self.threshold) if isinstance(self.threshold, Sequence) else self.threshold
        return Multilabel(self._labels, threshold, self._logits)

    def _new_counts(self) -> AnyState:
        if self.multilabel:
            return LabelTotals(self._multilabel)
        if isinstance(self.threshold, int | float):
            return Confusion(Decision(self._labels, True, self.pos_label, self.threshold, self._logits))
        return Confusion(Decision(self._labels, self._binary, self.pos_label if self._binary else None))

    def _row_values(self, batch: Batch) -> OfPresentCells:
        return OfPresentCells(self._of_rows(self._row_outcomes(batch)))

    def _row_outcomes(self, batch: Batch) -> Outcomes:
        true, pred = self._multilabel.indicators(batch)
        if columns := self._chosen_columns(true.shape[1]):
            true, pred = true[:, columns], pred[:, columns]
        tp, actual, called = (
            np.einsum("ij->i", flags.view(np.uint8), dtype=np.float64) for flags in (true & pred, true, pred)
        )
        return Outcomes(tp, called - tp, actual - tp, batch.cells_in(columns) - actual - called + tp)

    def _of_rows(self, o: Outcomes) -> tuple[Any, Any]:
        """Each row's value, and whether it has one."""
        raise NotImplementedError

    @property
    def classes(self) -> list[Any]:
        """The labels that an array result runs over: `labels`, or the scores' columns, or those seen, sorted."""
        with self._summary() as counts:
            if isinstance(counts, Moments | Agreements):
                seen = sorted(counts.labels) if isinstance(counts, Agreements) else ()
                return list(self._named(self.labels or seen))
            return self._result_classes(counts).labels.tolist()

    def _result_classes(self, counts: Counts) -> Classes:
        return self._named_classes(self._by_class(counts).classes)

    def _by_class(self, counts: Counts) -> ByClass:
        return counts.by_class(self.labels, columns=self._has_our_formula)

    def _value(self, counts: Counts) -> Any:
        raise NotImplementedError

    def _values(self, counts: Any) -> Values:
        if self._is_by_row:
            return Scalars(ratio_moments(counts)[0][:, 0])
        if self._has_our_formula:
            return self._as_values(self._value(counts), counts)
        return self._gathered([self._value(counts.slot(place)) for place in range(len(counts.count))], counts)

    def _as_values(self, numbers: Array, counts: Counts) -> Values:
        return ByLabel(numbers, self._result_classes(counts)) if self._is_by_class else Scalars(numbers)

    def _gathered(self, values: list[Any], counts: Counts) -> Values:
        """From each slot's own value: a number, or an array over its classes."""
        if not np.ndim(values[0]):
            return Scalars(np.array(values, np.float64))
        labels = (self._result_classes(counts.slot(place)).labels.tolist() for place in range(len(values)))
        return Objects(values, (zip([""] * len(v), own, v, strict=True) for own, v in zip(labels, values, strict=True)))

    def _intervals(self, counts: Any, confidence: float) -> tuple[Values, Values]:
        if self._is_by_row:
            low, high = np.clip(of_mean(*ratio_moments(counts), counts.effective_size, confidence), 0, 1)[..., 0]
            return Scalars(low), Scalars(high)
        ends = [resampled(self._value, counts.slot(place), confidence) for place in range(len(counts.count))]
        low, high = (self._gathered([pair[side] for pair in ends], counts) for side in (0, 1))
        return low, high


class _ShareOfRows(LabelMetric[float]):
    _takes_multilabel: ClassVar[bool] = True

    @property
    def _is_by_row(self) -> bool:
        return bool(self.multilabel)

    def _new_state(self) -> AnyState:
        # Under a threshold there are but four cells, which other metrics share.
        needs_no_cells = self.threshold is None and not self.multilabel and self._has_our_formula
        return Agreement(self._labels) if needs_no_cells else super()._new_state()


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

    def _right_and_total(self, counts: Any) -> tuple[Any, Any]:
        if isinstance(counts, Moments):
            return counts.absolute_error[:, 0], counts.weight[:, 0]  # a plain sum keeps whole numbers whole
        right, wrong = counts.right_and_wrong()
        return right, right + wrong

    def _value(self, counts: Counts) -> Any:
        right, total = self._right_and_total(counts)
        return right / total if self.normalize else right

    def _values(self, counts: Any) -> Values:
        return Scalars(self._value(counts)) if self._is_by_row else super()._values(counts)

    def _intervals(self, counts: Any, confidence: float) -> tuple[Values, Values]:
        if not self._has_our_formula:
            if self._is_by_row:
                raise self._refusal(OWN_FORMULA)
            return super()._intervals(counts, confidence)
        right, total = self._right_and_total(counts)
        low, high = wilson(right / total, counts.effective_size.ravel(), confidence)
        return Scalars(low if self.normalize else low * total), Scalars(high if self.normalize else high * total)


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

    def _intervals(self, counts: Any, confidence: float) -> tuple[Values, Values]:
        if self._is_by_row or not self._has_our_formula:
            return super()._intervals(counts, confidence)
        low, high = wilson(self._value(counts), counts.effective_size, confidence)
        return Scalars(low), Scalars(high)


def without(found: ByClass, labels: Sequence[Any]) -> ByClass:
    """The other classes."""
    return found.keeping(found.classes.labels.map(lambda label: label not in labels, bool)) if labels else found


def _shares(counts: Counts) -> list[Array]:
    """The outcomes as shares of their slot's weight."""
    return [part / counts.classes.runs.spread(counts.total) for part in counts.outcomes]


class BalancedAccuracy(LabelMetric[float], AveragingMetric[float]):
    """The mean recall of the classes that occur in `y_true`; `adjusted` moves chance to 0.

    >>> BalancedAccuracy().update([0, 0, 0, 1], [0, 0, 0, 0]).compute()
    0.5
    """

    adjusted: bool = False
    greater_is_better = True

    def _value(self, counts: Counts) -> Any:
        (_, runs), (tp, _, fn, _) = without(counts.by_class(), self._excluded)
        mean = runs.sum(np.nan_to_num(tp / (tp + fn))) / runs.sum(tp + fn > 0)
        if not self.adjusted:
            return mean
        # Chance guesses among every true class, whether or not its recall is averaged.
        guessed = counts.classes.runs.sum(counts.outcomes.tp + counts.outcomes.fn > 0)
        return np.where(guessed > 1, (mean * guessed - 1) / (guessed - 1), np.nan)


class MatthewsCorrCoef(LabelMetric[float]):
    """The correlation of predicted with true labels, from -1 to 1; 0 if either side has a single class.

    >>> round(MatthewsCorrCoef().update([0, 0, 1, 1], [0, 1, 1, 1]).compute(), 4)
    0.5774
    """

    greater_is_better = True

    def _value(self, counts: Counts) -> Any:
        (tp, fp, fn, tn), over_classes = _shares(counts), counts.classes.runs.sum
        spread = np.sqrt(over_classes((tp + fn) * (tn + fp)) * over_classes((tp + fp) * (tn + fn)))
        return np.where(spread > 0, over_classes(tp * tn - fp * fn) / spread, 0)


class Ratios(NamedTuple):
    positive: float
    negative: float


def _check_stand_in(given: Any, values: int) -> None:
    parts = given if isinstance(given, tuple) and len(given) == values > 1 else [given]
    if not all(isinstance(part, int | float | np.number) for part in parts):
        raise ValueError(f"replace_undefined_by must be a number{' or a pair' * (values > 1)}, not {given!r:.80}")


class LikelihoodRatios(LabelMetric[Ratios]):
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
        _check_stand_in(self.replace_undefined_by, 2)
        if self.labels and self.pos_label is None:
            self.pos_label = self.labels[-1]

    @property
    def _binary(self) -> bool:
        return True

    def _value(self, counts: Counts) -> Any:
        classes, outcomes = counts.by_class([self._positive])
        tp, fp, fn, tn = (classes.runs.sum(part)[..., None] for part in outcomes)
        positives, negatives = np.append(tp, fn, -1) / (tp + fn), np.append(fp, tn, -1)
        return np.where(negatives > 0, positives / negatives * (fp + tn), np.array(self.replace_undefined_by))

    def _as_values(self, numbers: Array, counts: Counts) -> Values:
        return Fields(numbers, Ratios, [f".{name}" for name in Ratios._fields])

    def _gathered(self, values: list[Any], counts: Counts) -> Values:
        return self._as_values(np.array(values), counts)

    def _values_when_empty(self, counts: Counts) -> Values:
        return Objects([np.nan], [[(f".{name}", None, np.nan) for name in Ratios._fields]])


class CohenKappa(LabelMetric[float]):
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
        _check_stand_in(self.replace_undefined_by, 1)
        self._choose("weights", None, "linear", "quadratic")

    def _value(self, counts: Counts) -> Any:
        counts = counts.among(self.labels) if self.labels else counts.with_columns() if self.weights else counts
        (tp, fp, fn, tn), classes = _shares(counts), counts.classes.runs
        true, pred, distance = tp + fn, tp + fp, abs(counts.true - counts.pred)
        penalty: Array
        if self.weights is None:
            penalty, chance = distance > 0, classes.sum(pred * (tn + fp))
        elif self.weights == "linear":  # a pair of labels pays once for each gap that it spans
            spanning = classes.up_to(true) * classes.after(pred) + classes.up_to(pred) * classes.after(true)
            penalty, chance = distance, classes.sum(spanning)
        else:
            place = classes.places
            true_centre, pred_centre = classes.sum(true * place), classes.sum(pred * place)
            spread = (
                true * (place - classes.spread(true_centre)) ** 2 + pred * (place - classes.spread(pred_centre)) ** 2
            )
            penalty, chance = distance**2, classes.sum(spread) + (true_centre - pred_centre) ** 2
        kappa = 1 - counts.cells.runs.sum(counts.weight * penalty) / counts.total / chance
        return np.where(chance > 0, kappa, self.replace_undefined_by)
