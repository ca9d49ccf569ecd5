"""Any metric, however composed, as a flat list of named numbers."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from ..metric import Metric, Record, Request
from ..metrics.calibration import CalibrationCurve
from ..metrics.confusion_matrix import ConfusionMatrix
from ..metrics.curves import CurveMetric
from .collection import MetricCollection
from .keyed import KeyedMetric, overall


def members(metric: Metric, name: str = "") -> Iterator[tuple[str, Metric]]:
    """Copies of the members of a collection, however nested, under the names that their records have."""
    if isinstance(metric, MetricCollection):
        for key in metric:
            yield from members(metric[key], f"{name}.{key}" if name else key)
    else:
        yield name or metric._title, metric


def _bulky(metric: Metric, name: str) -> Iterator[str]:
    if isinstance(metric, KeyedMetric):
        yield from _bulky(metric.metric, name)
    elif isinstance(metric, MetricCollection):
        for key, member in metric._named.items():
            yield from _bulky(member, f"{name}.{key}" if name else key)
    elif isinstance(metric, ConfusionMatrix | CurveMetric | CalibrationCurve):
        yield name


def scalars(metric: Metric, confidence: float | None = None) -> Iterator[Record]:
    """The records, less the cells of matrices and the points of curves."""
    return records_except(metric, set(_bulky(metric, metric._title)), confidence)


def records_except(metric: Metric, names: set[str], confidence: float | None) -> Iterator[Record]:
    """The records of the other members. Those of the named ones, which may be millions, are never made."""
    return metric._iter_records(Request(confidence, frozenset(names)))


def flat(metric: Metric, prefix: str = "") -> dict[str, float]:
    """`scalars` for a logger: `name`, then `name/window/group/label` for the parts that it has."""

    def spelled(part: Any) -> str:
        return (
            "/".join(map(spelled, part))
            if isinstance(part, tuple)
            else part.isoformat()
            if isinstance(part, date)
            else str(part)
        )

    values = flat(overall(metric), prefix) if isinstance(metric, KeyedMetric) else {}
    for r in scalars(metric):
        group = (
            (None,)
            if r["group"] is None and isinstance(metric, KeyedMetric) and "group" in metric._reading.needs
            else r["group"]
        )
        parts = (part for part in (prefix + r["metric"], r["window"], group, r["label"]) if part is not None)
        values[spelled(tuple(parts))] = r["value"]
    return values
