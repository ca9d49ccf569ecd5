"""One metric of a collection, followed across groups and windows."""

import functools
import math
from typing import Any, NamedTuple

from ..compose.collection import MetricCollection
from ..compose.flat import members, scalars
from ..compose.grouped import Groups
from ..compose.keyed import Keyed, KeyedMetric, overall
from ..metric import Metric, Record

FEWEST_ROWS = 30
_PREFERRED = ("roc_auc", "accuracy", "mean_absolute_error")


class Ranked(NamedTuple):
    """Groups from worst to best. `left_out` are undefined, or too small to rank beside the others."""

    groups: list[tuple[Any, Metric]]
    left_out: int
    directed: bool
    """False for a metric with no better direction, whose groups go from the farthest from 0 to the nearest."""


def subject(metric: Metric, name: str | None = None) -> str | None:
    """The name of the member to follow: the one asked for, or the most telling that is a single number."""
    total = overall(metric.empty())
    single = {r["metric"] for r in scalars(total) if r["label"] is None}
    names = [key for key, member in members(total) if key in single and _is_averaged(member)]
    if name is not None and name not in names:
        raise ValueError(f"{name!r} is not one of the single numbers here: {', '.join(names)}")
    return name or next((key for key in (*_PREFERRED, *names) if key in names), None)


def _is_averaged(member: Metric) -> bool:
    return getattr(member, "average", "") is not None and getattr(member, "multioutput", "") != "raw_values"


def narrowed(metric: Metric, name: str) -> Any:
    """The same groups and windows over one member. It shares their states, so it is only for reading."""

    def formula(outer: Metric) -> tuple[Metric, list[int]]:
        if isinstance(outer, KeyedMetric):
            inner, places = formula(outer.metric)
            settings: Any = outer.settings | {"metric": inner}
            return type(outer)(**settings), places
        places, rest = [], name
        while isinstance(outer, MetricCollection):
            key, outer, place = next(p for p in outer._plan if f"{rest}.".startswith(f"{p[0]}."))
            places, rest = [*places, place], rest[len(key) + 1 :]
        return outer, places

    def member(several: Any) -> Any:
        return functools.reduce(lambda whole, place: whole.parts[place], places, several)

    def part(template: Any, state: Any) -> Any:
        if not isinstance(template, Keyed):
            return member(state)
        view = template.empty()
        if isinstance(view, Groups) and not isinstance(view.template, Keyed):
            view.children = member(state.children)
        else:
            parts = {key: part(template.template, child) for key, child in state.children.items()}
            view.children._entries.update(parts)
        return view

    single, places = formula(metric)
    return single._over(part(single._live, metric._state), metric._facts)


def by(metric: Metric, field: str) -> list[tuple[Any, Metric]]:
    """Each "group" or each "window", with the other of the two merged away."""
    while isinstance(metric, KeyedMetric) and metric._field != field:
        metric = metric.total()
    if not isinstance(metric, KeyedMetric):
        return []
    return [(key, overall(metric._inner(state))) for key, state in metric._items(metric._state)]


def record_of(metric: Metric, confidence: float | None = 0.95) -> Record:
    return next(metric.iter_records(confidence))


def merit(metric: Metric, value: float) -> float:
    """A number that is lower the worse the value is; where neither direction is better, the farther it is from 0."""
    if metric.greater_is_better is None:
        return -abs(value)
    return value if metric.greater_is_better else -value


def ranked(groups: list[tuple[Any, Metric]]) -> Ranked:
    merits = [merit(metric, record_of(metric, None)["value"]) for _, metric in groups]
    defined = [(value, i) for i, value in enumerate(merits) if not math.isnan(value)]
    large = [pair for pair in defined if groups[pair[1]][1].count >= FEWEST_ROWS]
    chosen = sorted(large if len(defined) > 20 and len(large) > 1 else defined)
    directed = all(metric.greater_is_better is not None for _, metric in groups)
    return Ranked([groups[i] for _, i in chosen], len(groups) - len(chosen), directed)
