"""One metric of a collection, followed across groups and windows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..compose import views
from ..metric import Metric, Request
from ..results import NULL_GROUP, KeyField, Record

FEWEST_ROWS = 30
_FEW_SEGMENTS = 20
_PREFERRED = ("roc_auc", "accuracy", "mean_absolute_error")


class Ranked(NamedTuple):
    """Keys from worst to best. `left_out` are undefined, or too small to rank beside the others."""

    metric: Metric
    """One formula, by `field` alone."""
    field: KeyField
    keys: list[Any]
    left_out: int
    directed: bool
    """False for a metric with no better direction, whose keys go from the farthest from 0 to the nearest."""

    def records(self, keys: Sequence[Any]) -> list[Record]:
        """With intervals, which are worked out for these keys alone."""
        found = headlines(self.metric, Request(0.95, keys={self.field: set(keys)}))
        by_key = {record[self.field]: record for record in found}
        return [by_key[key] for key in keys]


def subject(metric: Metric, name: str | None = None) -> str | None:
    """The name of the member to follow: the one asked for, or the most telling that is a single number."""
    total = views.overall(metric.empty())
    single = total.scalars()
    names = [key for key, formula in views.formulas(total) if key in single and _is_averaged(formula)]
    if name is not None and name not in names:
        raise ValueError(f"{name!r} is not one of the single numbers here: {', '.join(names)}")
    return name or next((key for key in (*_PREFERRED, *names) if key in names), None)


def _is_averaged(member: Metric) -> bool:
    return getattr(member, "average", "") is not None and getattr(member, "multioutput", "") != "raw_values"


def headlines(metric: Metric, request: Request) -> list[Record]:
    """The first record of each key of one formula."""
    return views.results(metric, request).firsts().records()


def merit(formula: Metric, value: Any) -> Any:
    """A number that is lower the worse the value is; where neither direction is better, the farther it is from 0."""
    if formula.greater_is_better is None:
        return -abs(value)
    return value if formula.greater_is_better else -value


def ranked(single: Metric, field: KeyField) -> Ranked:
    """The groups or the windows of one formula."""
    metric = views.margin(single, field)
    [(_, formula)], results = views.formulas(metric), views.results(metric, Request()).firsts()
    merits = merit(formula, results.value)
    defined = np.flatnonzero(merits == merits)
    large = defined[results.count[defined] >= FEWEST_ROWS]
    chosen = large if len(defined) > _FEW_SEGMENTS and len(large) > 1 else defined
    keys = getattr(results, field)[chosen[merits[chosen].argsort(kind="stable")]].tolist()
    keys = [None if key is NULL_GROUP else key for key in keys]
    return Ranked(metric, field, keys, len(results) - len(keys), formula.greater_is_better is not None)
