"""Confusion counts as formulas read them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..batch.integers import ranked
from ..kernel import Array, FloatArray, kernel

DRAWS = 2000


class Outcomes(NamedTuple):
    """Each class against the rest, as weights. The last axis runs over classes."""

    tp: FloatArray
    fp: FloatArray
    fn: FloatArray
    tn: FloatArray


@dataclass
class Counts:
    """The cells that occur: `weight[..., i]` of label `labels[true[i]]` was predicted `labels[pred[i]]`.

    `weight` has a leading axis while an interval is resampled or groups are computed together, so formulas work
    along the last.
    """

    labels: list[Any]
    true: Array
    pred: Array
    weight: FloatArray
    squared_weight: FloatArray
    count: int
    weighted: bool
    columns: int = 0
    """How many columns the class scores had, if their numbers are the labels."""

    @cached_property
    def classes(self) -> list[Any]:
        """The labels that occurred, and those that only had a column of scores."""
        return sorted({*range(self.columns), *self.labels} - {None}) if self.columns else self.labels

    @classmethod
    def of(cls, cells: Array, names: list[Any], *rest: Any) -> Self:
        """From pairs of labels, or of positions in `names`. Labels come out sorted."""
        codes, places = ranked(cells.ravel())
        labels = codes.tolist()
        if names:
            order = sorted(range(len(labels)), key=lambda i: names[labels[i]])
            labels, places = [names[labels[i]] for i in order], np.argsort(order)[places]
        return cls(labels, places[::2].copy(), places[1::2].copy(), *rest)

    @cached_property
    def outcomes(self) -> Outcomes:
        table = _outcomes(self.true, self.pred, np.atleast_2d(self.weight), len(self.labels))
        return Outcomes(*(table if self.weight.ndim > 1 else table[:, 0]))

    def right_and_wrong(self) -> tuple[Any, Any]:
        is_right = self.true == self.pred
        return np.einsum("...i,i", self.weight, is_right), np.einsum("...i,i", self.weight, ~is_right)

    @property
    def effective_size(self) -> float:
        return self.weight.sum() ** 2 / self.squared_weight.sum()

    def draws(self) -> Iterator["Counts"]:
        """Other samples that could have come, as seeded redraws of the joint cells.

        Two rows' worth of prior, split over each class's right cell and a wrong one, keeps a small sample with
        no mistakes from looking certain.
        """
        labels = self.labels if len(self.labels) > 1 else [*self.labels, None]
        order, classes = np.lexsort((self.pred, self.true)), np.unique(self.true)
        true = np.concatenate([self.true[order], classes, classes])
        pred = np.concatenate([self.pred[order], classes, (classes + 1) % len(labels)])
        weight, squares = (
            np.append(part[order], np.zeros(2 * len(classes))) for part in (self.weight, self.squared_weight)
        )
        for drawn in redrawn(weight, squares, (weight == 0) / len(classes), squares.sum() / weight.sum()):
            yield Counts(labels, true, pred, drawn, squares, self.count, True, self.columns)

    def positions(self, labels: Any) -> Array:
        """Where each of `labels` stands in `self.labels`; one past the end if it never occurred."""
        index = {label: j for j, label in enumerate(self.labels)}
        return np.array([index.get(label, len(index)) for label in labels], np.int64)

    def outcomes_of(self, labels: Any) -> Outcomes:
        """The outcomes of the given labels, in their order, whether or not they occurred."""
        if labels is self.labels:
            return self.outcomes
        at = self.positions(labels)
        if at.max(initial=-1) < len(self.labels):
            return Outcomes(*(part[..., at] for part in self.outcomes))
        total = self.weight.sum(-1, keepdims=True)
        absent = (0 * total, 0 * total, 0 * total, total)
        return Outcomes(*(np.append(p, q, -1)[..., at] for p, q in zip(self.outcomes, absent, strict=True)))

    def among(self, labels: Any) -> "Counts":
        """Only the cells whose two labels are both among `labels`, in that order."""
        if labels is self.labels:
            return self
        place = np.full(len(self.labels) + 1, -1)
        place[self.positions(labels)] = np.arange(len(labels))
        true, pred = place[self.true], place[self.pred]
        kept = (true >= 0) & (pred >= 0)
        weight = np.compress(kept, self.weight, -1)
        return Counts(
            list(labels), true[kept], pred[kept], weight, self.squared_weight[kept], self.count, self.weighted
        )


def redrawn(weight: FloatArray, squares: FloatArray, prior: FloatArray, unit: float) -> Iterator[FloatArray]:
    """The Bayesian bootstrap of cells, a few draws at a time: each keeps its mean and its Kish's size."""
    scale = np.where(weight > 0, squares / weight, unit)
    rng, shape = np.random.default_rng(0), weight / scale + prior
    count, at_once = int(np.clip(2e7 // len(weight), 50, DRAWS)), max(1, 10**6 // len(weight))
    for start in range(0, count, at_once):
        size = min(at_once, count - start), len(weight)
        if len(weight) <= 2000:
            yield rng.standard_gamma(shape, size) * scale
        else:  # over so many cells only means and variances matter, and a coin toss is ten times as cheap
            yield rng.integers(0, 2, size, bool) * (2 * np.sqrt(squares)) + (shape * scale - np.sqrt(squares)).clip(0)


@kernel
def _outcomes(true: Array, pred: Array, weights: Array, classes: int) -> Array:
    table = np.zeros((4, len(weights), classes))
    for draw in range(len(weights)):
        tp, fp, fn, tn = table[0, draw], table[1, draw], table[2, draw], table[3, draw]
        for cell in range(len(true)):
            if true[cell] == pred[cell]:
                tp[true[cell]] += weights[draw, cell]
            else:
                fn[true[cell]] += weights[draw, cell]
                fp[pred[cell]] += weights[draw, cell]
        # Adding up the other classes from both ends does not cancel, as subtracting from the total would.
        before = after = 0.0
        for k in range(classes):
            tn[k] += before
            tn[classes - 1 - k] += after
            before += tp[k] + fn[k]
            after += tp[classes - 1 - k] + fn[classes - 1 - k]
        for k in range(classes):
            tn[k] = tn[k] - fp[k] if tn[k] - fp[k] > 1e-14 * tn[k] else 0.0
    return table
