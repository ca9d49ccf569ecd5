"""`Metric.plot`: which picture suits which metric, and those of confusion counts and of errors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..compose import views
from ..compose.collection import MetricCollection
from ..compose.keyed import KeyedMetric
from ..metric import Metric
from ..metrics.calibration import BinnedMetric, CalibrationCurve
from ..metrics.confusion_matrix import ConfusionMatrix
from ..metrics.curves import ConfusionAtThresholds, DETCurve, PrecisionRecallCurve
from ..metrics.outcomes import F1Score
from ..metrics.ranking import AveragePrecision, BucketMetric
from ..metrics.regression import ErrorQuantile
from ..metrics.thresholds import BestFBetaThreshold, RecallAtPrecision
from ..results import KeyField
from . import canvas, score_plots, segment_plots, segments, tables
from .canvas import COLOURS, dress, notice, pen, thinned, words

MOST_CLASSES = 20
_QUANTILES = (0.5, 0.9, 0.99)


def confusion(metric: ConfusionMatrix, ax: Any, label: str) -> None:
    if metric.one_vs_rest:
        return segment_plots.values(tables.by_class(F1Score, metric), ax, label)
    cells = metric.cells()
    size, title = len(cells.labels), "Confusion matrix"
    chosen = np.arange(size)
    if size > MOST_CLASSES:  # the classes of the commonest mistakes
        order = np.argsort(-cells.weight * (cells.true != cells.pred), kind="stable")[: MOST_CLASSES**2]
        ranked = dict.fromkeys([*np.column_stack([cells.true[order], cells.pred[order]]).ravel(), *range(MOST_CLASSES)])
        chosen, title = (np.sort(list(ranked)[:MOST_CLASSES]), f"Most confused {MOST_CLASSES} of {size:,} classes")
    place = np.full(size, len(chosen))
    place[chosen] = np.arange(len(chosen))
    shown, shares = np.zeros((2, len(chosen) + 1, len(chosen) + 1))
    shown[place[cells.true], place[cells.pred]] = cells.value
    shares[place[cells.true], place[cells.pred]] = cells.weight / np.bincount(cells.true, cells.weight)[cells.true]
    shown, shares = shown[:-1, :-1], shares[:-1, :-1]
    edges = np.arange(len(chosen) + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, shares, cmap="Blues", norm=canvas.SHARES(), edgecolors="white", linewidth=0.5)
    bar = ax.figure.colorbar(mesh, ax=ax, ticks=[0, 0.01, 0.1, 0.5, 1], format="{x:.0%}", fraction=0.04, pad=0.02)
    bar.set_label("Share of the true class", fontsize="small")
    bar.outline.set_visible(False)
    if len(chosen) <= 12:
        for true, pred in np.argwhere((shown > 0) | (len(chosen) <= 4)):
            colour = "white" if shares[true, pred] > 0.3 else "#111827"
            size_name = "medium" if len(chosen) <= 5 else "x-small"
            ax.text(
                pred,
                true,
                _brief(shown[true, pred], len(chosen)),
                ha="center",
                va="center",
                color=colour,
                fontsize=size_name,
            )
    names = [words(cells.labels[j], 16) for j in chosen]
    upright = max(map(len, names)) * len(names) > 32
    font = "small" if len(chosen) > 8 else "medium"
    ax.set_xticks(range(len(names)), names, rotation=90 * upright, fontsize=font, fontfamily=canvas.fonts())
    ax.set_yticks(range(len(names)), names, fontsize=font, fontfamily=canvas.fonts())
    ax.set_ylim(edges[-1], edges[0])
    dress(ax, f"{title}: {label}" if label else title, "Predicted", "True")
    ax.grid(False)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _brief(value: float, classes: int) -> str:
    if value < 10 and value != round(value):
        return f"{value:.2f}"
    for scale, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= scale and (classes > 4 or value >= 1e7):
            return f"{value / scale:.{int(value < 10 * scale)}f}{suffix}"
    return f"{value:,.0f}"


def errors(metric: ErrorQuantile, ax: Any, label: str) -> None:
    outputs = metric.distributions()
    shown = [(j, output) for j, output in enumerate(outputs) if len(output.means)]  # one may have had no cells
    right = ax.get_xlim()[1] if ax.lines else 0
    for j, output in shown[: len(COLOURS)]:
        values, weights = output.means, output.weights
        edge, marks = float(output.quantile(0.995)), [float(output.quantile(q)) for q in _QUANTILES]
        right, style = max(right, 1.15 * edge), pen(ax)
        name = f"{label} {f'output {j}' * (len(outputs) > 1)}".strip()
        near = values.searchsorted(3 * edge, "right") + 1  # a far outlier would get all of the line's points
        x, share = thinned(np.append(0, values[:near]), np.append(0, weights.cumsum()[:near] / output.weight))
        quantiles = "\n".join(f"{q:.0%} within {mark:.4g}" for q, mark in zip(_QUANTILES, marks, strict=True))
        entry = f"{name}: median {marks[0]:.4g}" if name else quantiles
        ax.plot(x, share, drawstyle="steps-post", label=entry, **style)
        ax.plot(marks, _QUANTILES, "o", markersize=4.5, clip_on=False, color=style["color"])
    if 0 < marks[0] < right / 30:  # a heavy tail would squeeze the rest against the axis
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(marks[0])))
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlim=(0, right or 1), ylim=(0, 1.03))
    ax.yaxis.set_major_formatter("{x:.0%}")
    dress(ax, "Absolute errors", "Absolute error", "Share of rows within it", "lower right")


DRAWINGS: dict[str, Callable[[Any, Any, str], None]] = {
    "roc": score_plots.roc,
    "precision_recall": score_plots.precision_recall,
    "det": score_plots.det,
    "thresholds": score_plots.thresholds,
    "calibration": score_plots.calibration,
    "confusion": confusion,
    "errors": errors,
    "values": segment_plots.values,
}
_OWN = {
    "precision_recall": AveragePrecision | PrecisionRecallCurve | RecallAtPrecision,
    "thresholds": BestFBetaThreshold | ConfusionAtThresholds,
    "det": DETCurve,
    "calibration": CalibrationCurve,
}


def kinds(metric: Metric) -> list[str]:
    """What can be drawn of one formula's state, its own picture first."""
    if isinstance(metric, BucketMetric) and getattr(metric, "average", None) != "samples":
        own = [kind for kind, classes in _OWN.items() if isinstance(metric, classes)]
        return list(dict.fromkeys([*own, "roc", *_OWN]))
    if isinstance(metric, BinnedMetric | ErrorQuantile):
        return ["errors" if isinstance(metric, ErrorQuantile) else "calibration"]
    return ["confusion" if isinstance(metric, ConfusionMatrix) else "values"]


@np.errstate(all="ignore")
def plot(metric: Metric, ax: Any, label: str | None, kind: str | None, name: str | None) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    title = words(label, 30) if label else ""
    with canvas.style():
        if isinstance(metric, KeyedMetric):
            if (name := segments.subject(metric, name)) is None:
                raise ValueError("groups and windows are plotted by a metric that is a single number, and here is none")
            by_kind: dict[str | None, KeyField] = {None: metric.key_field, "groups": "group", "windows": "window"}
            if (field := by_kind.get(kind)) not in (fields := views.key_fields(metric)):
                raise ValueError(f"kind must be {'s or '.join(fields)}s here; for other plots, use total()")
            single = views.narrowed(metric, name)
            draw: Any = segment_plots.groups if field == "group" else segment_plots.windows
            arguments: Any = segments.ranked(single, "group") if field == "group" else single, name
        else:
            options = [
                (k, member) for key, member in views.members(metric) if name in (None, key) for k in kinds(member)
            ]
            best = sorted(
                options, key=lambda option: isinstance(metric, MetricCollection) and list(DRAWINGS).index(option[0])
            )
            if not (found := [option for option in best if kind in (None, option[0])]):
                raise ValueError(
                    f"no such plot of this metric; the kinds are {', '.join(dict(best)) or 'none, under that name'}"
                )
            draw, arguments = DRAWINGS[found[0][0]], [found[0][1]]
        if metric.count:
            draw(*arguments, ax, title)
        else:
            notice(ax, "No rows")
    return ax
