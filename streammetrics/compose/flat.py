"""Any metric, however composed, as a flat list of named numbers."""

import itertools
from collections.abc import Callable, Iterator
from datetime import date
from typing import Any

from ..metric import Metric, Record, Request
from ..metrics.calibration import CalibrationCurve
from ..metrics.confusion_matrix import ConfusionMatrix
from ..metrics.curves import CurveMetric
from .collection import MetricCollection
from .grouped import Grouped
from .keyed import KeyedMetric, overall

Reader = Callable[[Metric, float | None], Iterator[Record]]


def members(metric: Metric, name: str = "") -> Iterator[tuple[str, Metric]]:
    """Copies of the members of a collection, however nested, under the names that their records have."""
    if isinstance(metric, MetricCollection):
        for key in metric:
            yield from members(metric[key], f"{name}.{key}" if name else key)
    else:
        yield name or metric._title, metric


def totals(metric: Metric, name: str = "") -> Iterator[tuple[str, Metric]]:
    """The `members`, each with its groups and windows merged, wherever those are."""
    for key, member in members(overall(metric), name):
        if isinstance(member, KeyedMetric):
            yield from totals(member, key)
        else:
            yield key, member


def _formulas(metric: Metric, name: str, grouped: bool = False) -> Iterator[tuple[str, Metric, bool]]:
    """Each innermost member's name and settings, and whether it is kept by group."""
    if isinstance(metric, KeyedMetric):
        yield from _formulas(metric.metric, name, grouped or isinstance(metric, Grouped))
    elif isinstance(metric, MetricCollection):
        for key, member in metric._named.items():
            yield from _formulas(member, f"{name}.{key}" if name else key, grouped)
    else:
        yield name, metric, grouped


def is_bulky(metric: Metric) -> bool:
    """Whether its value is a matrix or a curve."""
    return isinstance(metric, ConfusionMatrix | CurveMetric | CalibrationCurve)


def scalars(metric: Metric, confidence: float | None = None) -> Iterator[Record]:
    """The records, less the cells of matrices and the points of curves."""
    bulky = {name for name, formula, _ in _formulas(metric, metric._title) if is_bulky(formula)}
    return records_except(metric, bulky, confidence)


def records_except(metric: Metric, names: set[str], confidence: float | None) -> Iterator[Record]:
    """The records of the other members. Those of the named ones, which may be millions, are never made."""
    return metric._iter_records(Request(confidence, frozenset(names)))


def is_keyed(metric: Metric) -> bool:
    """Whether it, or any member, has groups or windows."""
    return not metric._reading.needs.isdisjoint(("group", "time"))


def total_records(
    metric: Metric, confidence: float | None = None, read: Reader = Metric.iter_records
) -> Iterator[Record]:
    """What `read` gives for every member over all its rows."""
    metric = overall(metric)
    if not is_keyed(metric):
        yield from read(metric, confidence)
        return
    for name, member in totals(metric):
        for record in read(member, confidence):
            yield record | {"metric": name + record["metric"].removeprefix(member.name)}


def keyed_records(
    metric: Metric, confidence: float | None = None, read: Reader = Metric.iter_records
) -> Iterator[Record]:
    """What `read` gives for each group and window. A null key is `(None,)`, since None marks a total."""
    grouped = {name: is_grouped for name, _, is_grouped in _formulas(metric, metric._title)}
    for record in read(metric, confidence) if is_keyed(metric) else ():
        if record["group"] is None:
            name = record["metric"]
            while name not in grouped and "." in name:  # a part of a value, such as its threshold
                name = name.rpartition(".")[0]
            if grouped.get(name):
                record["group"] = (None,)
            elif record["window"] is None:
                continue
        yield record


def flat(metric: Metric, prefix: str = "") -> dict[str, float]:
    """`scalars` for a logger: `name` for each total, then `name/window/group/label` for the parts that it has."""
    values = {}
    for record in itertools.chain(total_records(metric, read=scalars), keyed_records(metric, read=scalars)):
        parts = (record[field] for field in ("window", "group", "label") if record[field] is not None)
        values["/".join([prefix + record["metric"], *map(_spelled, parts)])] = record["value"]
    return values


def _spelled(part: Any) -> str:
    if isinstance(part, tuple):
        return "/".join(map(_spelled, part))
    if part == "None":  # which must not take the place of the null key
        return repr(part)
    return part.isoformat() if isinstance(part, date) else str(part)
