"""Plots of sorted score buckets and of calibration bins."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from ..metrics.areas import mean_precision, roc_area
from ..metrics.calibration import BinnedMetric, FilledBins, QuantileBins
from ..metrics.intervals import wilson
from ..metrics.ranking import BucketMetric
from ..states.rankings import Sweep
from .canvas import COLOURS, dress, guide, notice, pen, thinned, words

_MARGIN = (-0.02, 1.02)


def _series(
    metric: BucketMetric, label: str, merit: Callable[[Sweep], Any], ax: Any
) -> tuple[list[tuple[str, Sweep, float]], str]:
    """The name, sweep and merit of each class to draw, the weakest first, and what to add to the title."""
    classes = metric.rankings()
    found = [
        (name, r.sweep, float(merit(r.sweep)))
        for name, r in classes.items()
        if r.positives.weight and r.negatives.weight
    ]
    if not found:
        notice(ax, "Needs both positives and negatives")
    if len(classes) == 1:
        return [(label, *rest) for _, *rest in found], ""  # type: ignore[misc]
    found = sorted(found, key=lambda one: roc_area(one[1]))[: len(COLOURS)]
    named = [
        (f"{label} {words(name, 18)}".lstrip() if label else words(name, 18), sweep, value)
        for name, sweep, value in found
    ]
    return named, f": weakest {len(found)} of {len(classes):,} classes" if len(found) < len(classes) else ""


def _legend(name: str, measure: str) -> str:
    return f"{name}: {measure}" if name else measure


def roc(metric: BucketMetric, ax: Any, label: str) -> None:
    series, note = _series(metric, label, roc_area, ax)
    for name, sweep, area in series:
        _, tp, fp = sweep.from_infinity()
        ax.plot(*thinned(fp / fp[-1], tp / tp[-1]), label=_legend(name, f"AUC {area:.3f}"), **pen(ax))
        guide(ax, [0, 1], [0, 1])
    ax.set(xlim=_MARGIN, ylim=_MARGIN)
    dress(ax, f"ROC{note}", "False positive rate", "True positive rate", "lower right")


def precision_recall(metric: BucketMetric, ax: Any, label: str) -> None:
    series, note = _series(metric, label, mean_precision, ax)
    for name, (_, tp, fp), mean in series:
        recall, precision = thinned(np.append(0, tp / tp[-1]), np.append(tp[0] / (tp[0] + fp[0]), tp / (tp + fp)))
        ax.plot(recall, precision, drawstyle="steps-pre", label=_legend(name, f"AP {mean:.3f}"), **pen(ax))
        if len(series) == 1:
            guide(ax, [0, 1], [tp[-1] / (tp[-1] + fp[-1])] * 2, "chance")
    ax.set(xlim=_MARGIN, ylim=_MARGIN)
    dress(ax, f"Precision-recall{note}", "Recall", "Precision")


def det(metric: BucketMetric, ax: Any, label: str) -> None:
    """On normal deviate scales, where two normal classes give a straight line."""
    deviate = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-4), 1 - 1e-4)), otypes=[float])
    series, note = _series(metric, label, roc_area, ax)
    for name, sweep, _ in series:
        _, tp, fp = sweep.from_infinity()
        rates = np.array([fp / fp[-1], 1 - tp / tp[-1]]).clip(1e-4, 1 - 1e-4)
        odds = np.array(thinned(*np.log(rates / (1 - rates))))
        ax.plot(*deviate(1 / (1 + np.exp(-odds))), label=name or None, **pen(ax))
    ticks = [0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95]
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(deviate(ticks), [f"{100 * tick:g}%" for tick in ticks])
    ax.set(xlim=deviate([0.0005, 0.97]), ylim=deviate([0.0005, 0.97]))
    dress(
        ax,
        f"DET{note}" if note else "Detection error trade-off",
        "False positive rate",
        "False negative rate",
        "upper right",
    )


def thresholds(metric: BucketMetric, ax: Any, label: str) -> None:
    series, note = _series(metric, label, roc_area, ax)
    for name, (scores, tp, fp), _ in series:
        at, f1 = metric.as_reported(scores), 2 * tp / (tp + fp + tp[-1])
        lines = {"precision": tp / (tp + fp), "recall": tp / tp[-1]} if len(series) == 1 else {}
        for measure, values in (lines | {f"F1, best {f1.max():.3f} at {at[f1.argmax()]:.3g}": f1}).items():
            ax.plot(*thinned(at, values), drawstyle="steps-post", label=_legend(name, measure), **pen(ax))
    ax.set(ylim=_MARGIN)
    dress(ax, f"By threshold{note}", "Threshold")


def _bins(metric: BinnedMetric | BucketMetric) -> FilledBins:
    if isinstance(metric, BinnedMetric):
        return metric.bins()
    ranking, *others = metric.rankings().values()
    if others:
        raise ValueError("for several classes, plot a CalibrationCurve")
    bins = int(np.clip(metric.count // 50, 2, 10))
    return FilledBins.of(QuantileBins(ranking, metric.count, bins, bool(metric.from_logits)).table())


def calibration(metric: BinnedMetric | BucketMetric, ax: Any, label: str) -> None:
    (true, predicted), sizes = _bins(metric)
    low, high = wilson(true, sizes, 0.95)
    guide(ax, [0, 1], [0, 1], "perfectly calibrated")
    name = _legend(label, "bins, with 95% intervals")
    ax.errorbar(
        predicted, true, [true - low, high - true], marker="o", markersize=4, elinewidth=0.8, label=name, **pen(ax)
    )
    ax.set(xlim=_MARGIN, ylim=_MARGIN)
    dress(ax, "Calibration", "Mean predicted probability", "Share that came true")
