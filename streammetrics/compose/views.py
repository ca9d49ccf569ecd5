"""Ways of reading any metric, however it is composed, for the packages that fill or show one.

What is returned here may share the metric's state, so it is only for reading, and only until the metric changes.
"""

from collections.abc import Iterator
from typing import Any, TypeVar

from ..batch import Needs, Schema
from ..metric import Metric, Request
from ..results import KeyField, Results
from ..states.composite import AnyState, CompositeState
from ..states.keyed import Keyed
from .collection import MetricCollection, member_title
from .keyed import KeyedMetric

M = TypeVar("M", bound=Metric)


def needs_of(metric: Metric) -> Needs:
    return metric._reader.needs


def schema_of(metric: Metric) -> Schema:
    """What its settings and its rows so far have settled."""
    return metric._rows.schema


def with_omitted(metric: M, omitted: int) -> M:
    """A copy that counts this many rows as omitted."""
    return metric._over(metric.copy()._rows.state, schema_of(metric), omitted)


def is_keyed(metric: Metric) -> bool:
    """Whether it, or any member, has groups or windows."""
    return needs_of(metric).group or needs_of(metric).time


def key_fields(metric: Metric) -> list[KeyField]:
    """The groups and windows that wrap it, from the outside in."""
    return [metric.key_field, *key_fields(metric.metric)] if isinstance(metric, KeyedMetric) else []


def formulas(metric: Metric, name: str | None = None) -> Iterator[tuple[str, Metric]]:
    """Each innermost metric, for its settings alone, under the name that its records have."""
    name = metric._title if name is None else name
    if isinstance(metric, KeyedMetric):
        yield from formulas(metric.metric, name)
    elif isinstance(metric, MetricCollection):
        for key, member in metric._named.items():
            yield from formulas(member, member_title(name, key))
    else:
        yield name, metric


def members(metric: Metric, name: str = "") -> Iterator[tuple[str, Metric]]:
    """The members of a collection, however nested, under the names that their records have."""
    if isinstance(metric, MetricCollection):
        for key in metric:
            yield from members(metric._member(key, is_shared=True), member_title(name, key))
    else:
        yield name or metric._title, metric


def overall(metric: Metric) -> Metric:
    """The metric with its groups and windows merged, wherever those are."""
    return metric._overall()


def results(metric: Metric, request: Request) -> Results:
    return metric._results(request)


def result_parts(metric: Metric, request: Request) -> Iterator[Results]:
    """The results a few keys at a time, for output that need not be held whole."""
    return metric._result_parts(request)


def under(formula: M, metric: Metric) -> M:
    """Another formula over a metric's rows, if it keeps the same state."""
    if formula._template.key != metric._template.key:
        raise ValueError(f"{formula!r} does not keep the state of {metric!r}")
    return formula._over(metric._rows.state, schema_of(metric), is_view=True)


def narrowed(metric: Metric, name: str) -> Metric:
    """The same groups and windows over the one formula that has this name."""
    formula, state = _narrowed(metric, metric._rows.state, metric._title, name)
    return formula._over(state, schema_of(metric), is_view=True)


def _narrowed(metric: Metric, state: AnyState, title: str, name: str) -> tuple[Metric, AnyState]:
    if isinstance(metric, KeyedMetric) and isinstance(state, Keyed):
        state.tidy()
        formula, inner = _narrowed(metric.metric, state.inner, title, name)
        return _wrapping(metric, formula), state.around(inner)
    if isinstance(metric, MetricCollection) and isinstance(state, CompositeState):
        for key, member in metric._named.items():
            if name in dict(formulas(member, member_title(title, key))):
                return _narrowed(member, state[key], member_title(title, key), name)
    return metric, state


def margin(metric: Metric, field: KeyField) -> Metric:
    """By "group" alone or by "window" alone, with the other of the two merged away."""
    while isinstance(metric, KeyedMetric) and metric.key_field != field:
        metric = metric.total()
    if not (isinstance(metric, KeyedMetric) and isinstance(metric.metric, KeyedMetric)):
        return metric
    state = metric._keyed
    assert isinstance(state.inner, Keyed)
    return _wrapping(metric, metric.metric.metric)._over(
        state.around(state.inner.totals()), schema_of(metric), is_view=True
    )


def _wrapping(like: KeyedMetric[Any], inner: Metric) -> Metric:
    settings: Any = like.settings | {"metric": inner}
    return type(like)(**settings)
