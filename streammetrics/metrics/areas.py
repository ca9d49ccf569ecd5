"""Areas under the ROC and precision-recall curves, for one task or a run for each of many."""

from typing import Any

import numpy as np

from ..kernel import Array, FloatArray, kernel, strict
from ..states.rankings import Ranking, Sweep
from .intervals import normal_quantile, wilson

_NO_SPREAD = 1e-20


def roc_area(sweep: Sweep, max_fpr: float = 1.0) -> Any:
    return sweep.runs.shaped(_areas(sweep.tp, sweep.fp, sweep.runs.edges, max_fpr))


def mean_precision(sweep: Sweep) -> Any:
    return sweep.runs.shaped(_mean_precisions(sweep.tp, sweep.fp, sweep.runs.edges))


def within_rows(flags: Array, scores: Array) -> FloatArray:
    """Each row's area, then each row's mean precision, over its own labels."""
    return _within_rows(flags, scores, scores.argsort(1))


def delong(ranking: Ranking, confidence: float) -> tuple[FloatArray, FloatArray]:
    """An interval for the ROC area, from the variance of each row's share of wins against the other class."""
    sweep, runs = ranking.sweep, ranking.sweep.runs
    (tpr, fpr), area = sweep.rates(), roc_area(sweep)
    tpr_before, fpr_before = runs.previous(tpr), runs.previous(fpr)
    beaten, beating = 1 - (fpr + fpr_before) / 2, (tpr + tpr_before) / 2
    sides = (tpr - tpr_before, beaten), (fpr - fpr_before, beating)
    variances = np.array([runs.sum(share * (wins - runs.spread(area)) ** 2) for share, wins in sides])
    sizes = np.array([ranking.positives.effective_size, ranking.negatives.effective_size])
    reach = normal_quantile(confidence) * np.sqrt((variances / (sizes - 1)).sum(0))
    # With no spread to go by, treat the smaller class as trials.
    has_no_spread = (variances.sum(0) < _NO_SPREAD) | (sizes.min(0) < 2)
    low, high = np.where(
        has_no_spread, wilson(area, sizes.min(0), confidence), np.clip([area - reach, area + reach], 0, 1)
    )
    return low, high


@strict
def _trapezoids(tp: Array, fp: Array, limit: float) -> float:
    """The area under the ROC curve, from a false positive rate of 0 to `limit`."""
    area = height = width = 0.0
    stop = limit * fp[-1]
    for i in range(len(tp)):
        if fp[i] > stop:
            area += (2 * height + (tp[i] - height) * ((stop - width) / (fp[i] - width))) * ((stop - width) / fp[-1])
            break
        area += (tp[i] + height) * ((fp[i] - width) / fp[-1])
        height, width = tp[i], fp[i]
    area /= 2 * tp[-1]
    return 1.0 if area > 1 else area


@strict
def _steps(tp: Array, fp: Array) -> float:
    total = tp[0] * (tp[0] / (tp[0] + fp[0]))
    for i in range(1, len(tp)):
        total += (tp[i] - tp[i - 1]) * (tp[i] / (tp[i] + fp[i]))
    return total / tp[-1]


@kernel
def _areas(tp: Array, fp: Array, edges: Array, limit: float) -> Array:
    areas = np.empty(len(edges) - 1)
    for run in range(len(areas)):
        areas[run] = _trapezoids(tp[edges[run] : edges[run + 1]], fp[edges[run] : edges[run + 1]], limit)
    return areas


@kernel
def _mean_precisions(tp: Array, fp: Array, edges: Array) -> Array:
    means = np.empty(len(edges) - 1)
    for run in range(len(means)):
        means[run] = _steps(tp[edges[run] : edges[run + 1]], fp[edges[run] : edges[run + 1]])
    return means


@kernel
def _within_rows(flags: Array, scores: Array, order: Array) -> Array:
    out, tp, fp = np.empty((2, len(flags))), np.empty(flags.shape[1]), np.empty(flags.shape[1])
    for i in range(len(flags)):
        size, hits, previous = 0, 0, np.nan
        for rank in range(flags.shape[1]):
            j = order[i, flags.shape[1] - 1 - rank]
            size, hits, previous = size + (scores[i, j] != previous), hits + flags[i, j], scores[i, j]
            tp[size - 1], fp[size - 1] = hits, rank + 1 - hits
        out[0, i], out[1, i] = _trapezoids(tp[:size], fp[:size], 1.0), _steps(tp[:size], fp[:size])
    return out
