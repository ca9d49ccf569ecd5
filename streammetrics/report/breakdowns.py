"""Tables of results by group and by window."""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..compose import views
from ..compose.grouped import Grouped
from ..compose.keyed import KeyedMetric
from ..metric import Metric, Request, is_scalar
from ..metrics.confusion_matrix import ConfusionMatrix
from ..results import KeyField, Record
from . import tables, text
from .tables import MOST_ROWS, Table

MOST_COLUMNS = 16
MOST_MATRICES = 50


class Line(NamedTuple):
    """The keys of a row of a table. The last is a key of `holder`, unless that is the row's metric itself."""

    keys: tuple[Any, ...]
    holder: Metric

    @property
    def metric(self) -> Metric:
        return self.holder[self.keys[-1]] if isinstance(self.holder, KeyedMetric) else self.holder


class Margins(NamedTuple):
    """A metric over all its rows, and if it has groups, a `Grouped` of them alone."""

    total: Metric
    by_group: Grouped | None


def margins(metric: Metric) -> Margins:
    by_group = views.margin(metric, "group")
    # Windows that each group keeps for itself are cut again once the groups are merged.
    whole = metric if views.key_fields(metric)[:1] == ["group"] else by_group
    return Margins(views.overall(whole), by_group if isinstance(by_group, Grouped) else None)


def all_tables(metric: Metric, confidence: float | None, sums: Margins, with_matrices: bool) -> list[Table]:
    """The overall tables, then those by group and window; `with_matrices`, each key's matrices and curves too."""
    found = tables.overall_tables(sums.total, confidence)
    if len(views.key_fields(metric)) > 1 and sums.by_group is not None:
        by_group = _keyed_tables(["group"], [Line((), sums.by_group)], confidence, with_matrices)
        found += [table._replace(exported=False) for table in by_group]
    for _, member in views.members(metric):
        if fields := views.key_fields(member):
            found += _keyed_tables(fields, _innermost(member, ()), confidence, with_matrices)
    return found


def window_tables(
    metric: Metric, windows: list[tuple[Any, Metric]], confidence: float | None, with_matrices: bool
) -> list[Table]:
    """The tables of some of a metric's windows."""
    holders = (holder for start, inner in windows for holder in _innermost(inner, (start,)))
    return _keyed_tables(views.key_fields(metric), holders, confidence, with_matrices)


def _innermost(metric: Metric, keys: tuple[Any, ...]) -> Iterator[Line]:
    """Each metric that holds at most one more level of keys, with the keys that lead to it."""
    if isinstance(metric, KeyedMetric) and isinstance(metric.metric, KeyedMetric):
        for key, inner in metric.items():
            yield Line((*keys, key), inner)
    else:
        yield Line(keys, metric)


def _keyed_tables(
    fields: list[KeyField], holders: Iterable[Line], confidence: float | None, with_matrices: bool
) -> list[Table]:
    totals: list[int] = []

    def lines() -> Iterator[Line]:
        for outer, holder in holders:
            keys = [(key,) for key in holder] if isinstance(holder, KeyedMetric) else [()]
            totals.append(len(keys))
            likely = keys[-MOST_ROWS:] if fields[-1] == "window" else keys[:MOST_ROWS]
            yield from (Line(outer + key, holder) for key in likely)

    shown = _chosen(fields, lines(), MOST_ROWS)
    rows, more = list(_rows(shown, confidence)), sum(totals) - len(shown)
    titles, note = tables.first(list(dict.fromkeys(itertools.chain(*rows))), "columns", MOST_COLUMNS)
    body = [
        [*map(text.name, line.keys), f"{_count(line, row):,}", *(_entry(row.get(title)) for title in titles)]
        for line, row in zip(shown, rows, strict=True)
    ]
    notes = [f"{more:,} {'older' if 'window' in fields else 'more'} rows not shown" * bool(more), note]
    title, header = f"By {' and '.join(fields)}", [*fields, "rows", *titles]
    table = Table(title, header, body, len(fields), ", and ".join(filter(None, notes)))
    return [table, *_matrices(fields, shown, more)] if with_matrices else [table]


def _chosen(fields: list[KeyField], lines: Iterable[Line], most: int) -> list[Line]:
    """The first groups, or those of the newest windows, in their order."""
    window = fields.index("window") if "window" in fields else None

    def priority(item: tuple[int, Line]) -> tuple[Any, int]:
        number, line = item
        return 0 if window is None else line.keys[window], -number

    return [line for _, line in sorted(heapq.nlargest(most, enumerate(lines), priority), key=lambda item: item[0])]


def _rows(lines: list[Line], confidence: float | None) -> Iterator[dict[str, Record]]:
    """Each line's numbers, by title. Those of one holder are worked out together, and no others are."""
    for holder, own in itertools.groupby(lines, lambda line: line.holder):
        field = holder.key_field if isinstance(holder, KeyedMetric) else None
        rows: dict[Any, dict[str, Record]] = {line.keys[-1] if field else None: {} for line in own}
        request = Request(confidence, is_scalar, {field: rows} if field else {})
        for record in views.results(holder, request).records():
            rows[record[field] if field else None][tables.title_of(record)] = record
        yield from rows.values()


def _count(line: Line, row: dict[str, Record]) -> int:
    return max(record["count"] for record in row.values()) if row else line.metric.count


def _entry(record: Record | None) -> str:
    if record is None:
        return ""
    interval = text.interval_of(record)
    return text.value_of(record) + (f" ({interval})" if interval else "")


def _matrices(fields: list[KeyField], found: list[Line], left_out: int) -> list[Table]:
    """A table for each matrix or curve of each key, since no column can hold them."""
    shown = _chosen(fields, found, MOST_MATRICES)
    made, more = [], len(found) - len(shown)
    for line in shown:
        where = ", ".join(f"{field} {text.name(key)}" for field, key in zip(fields, line.keys, strict=True))
        for _, member in views.members(line.metric):
            if isinstance(member, ConfusionMatrix):
                table = tables.class_table(member) if member.one_vs_rest else tables.confusion_table(member)
                made.append(table._replace(title=f"{table.title}, {where}"))
            elif member.is_bulky:
                made.append(tables.headline(member.records(), member.count, None)._replace(title=f"Curve, {where}"))
    if made and more + left_out:
        made[-1] = made[-1]._replace(note=f"{more + left_out:,} more such tables not shown")
    return made
