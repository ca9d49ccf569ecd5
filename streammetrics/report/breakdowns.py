"""Tables of results by group and by window."""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..compose.flat import is_bulky, members, scalars
from ..compose.grouped import Grouped
from ..compose.keyed import KeyedMetric, overall
from ..metric import Metric, Record
from ..metrics.confusion_matrix import ConfusionMatrix
from . import tables, text
from .tables import MOST_ROWS, Table

MOST_COLUMNS = 16
MOST_MATRICES = 50


class Cell(NamedTuple):
    """An innermost metric, with the keys that lead to it."""

    keys: tuple[Any, ...]
    metric: Metric


class Margins(NamedTuple):
    """A metric over all its rows, and if it has groups, the `Grouped` that holds them."""

    total: Metric
    by_group: Grouped | None


def margins(metric: Metric) -> Margins:
    while isinstance(metric, KeyedMetric) and not isinstance(metric, Grouped):
        metric = metric.total()
    return Margins(overall(metric), metric if isinstance(metric, Grouped) else None)


def all_tables(metric: Metric, confidence: float | None, sums: Margins, with_matrices: bool) -> list[Table]:
    """The overall tables, then those by group and window; `with_matrices`, each key's matrices and curves too."""
    found = tables.overall_tables(sums.total, confidence)
    fields = key_names(metric)
    if len(fields) > 1 and sums.by_group is not None:
        groups = (Cell((key,), overall(inner)) for key, inner in sums.by_group.items())
        by_group = keyed_tables(["group"], groups, confidence, with_matrices)
        found += [table._replace(exported=False) for table in by_group]
    keyed = [metric] if fields else [member for _, member in members(metric) if isinstance(member, KeyedMetric)]
    for one in keyed:
        found += keyed_tables(key_names(one), cells(one), confidence, with_matrices)
    return found


def cells(metric: Metric, keys: tuple[Any, ...] = ()) -> Iterator[Cell]:
    if isinstance(metric, KeyedMetric):
        for key, inner in metric.items():
            yield from cells(inner, (*keys, key))
    else:
        yield Cell(keys, metric)


def key_names(metric: Metric) -> list[str]:
    return [metric._field, *key_names(metric.metric)] if isinstance(metric, KeyedMetric) else []


def keyed_tables(
    fields: list[str], found: Iterable[Cell], confidence: float | None, with_matrices: bool
) -> list[Table]:
    shown, more = _chosen(fields, found, MOST_ROWS)
    rows = [{tables.title_of(record): record for record in scalars(cell.metric, confidence)} for cell in shown]
    titles, note = tables.first(list(dict.fromkeys(itertools.chain(*rows))), "columns", MOST_COLUMNS)
    body = [
        [*map(text.name, cell.keys), f"{cell.metric.count:,}", *(_entry(row.get(title)) for title in titles)]
        for cell, row in zip(shown, rows, strict=True)
    ]
    notes = [f"{more:,} {'older' if 'window' in fields else 'more'} rows not shown" * bool(more), note]
    title, header = f"By {' and '.join(fields)}", [*fields, "rows", *titles]
    table = Table(title, header, body, len(fields), ", and ".join(filter(None, notes)))
    return [table, *_matrices(fields, shown, more)] if with_matrices else [table]


def _chosen(fields: list[str], found: Iterable[Cell], most: int) -> tuple[list[Cell], int]:
    """The first groups, or those of the newest windows, in their order; and how many that leaves out."""
    numbers = itertools.count()
    numbered = zip(found, numbers, strict=False)
    window = fields.index("window") if "window" in fields else None

    def priority(item: tuple[Cell, int]) -> tuple[Any, int]:
        cell, number = item
        return 0 if window is None else cell.keys[window], -number

    best = sorted(heapq.nlargest(most, numbered, priority), key=lambda item: item[1])
    return [cell for cell, _ in best], next(numbers) - len(best)


def _entry(record: Record | None) -> str:
    if record is None:
        return ""
    interval = text.interval_of(record)
    return text.value_of(record) + (f" ({interval})" if interval else "")


def _matrices(fields: list[str], found: list[Cell], left_out: int) -> list[Table]:
    """A table for each matrix or curve of each key, since no column can hold them."""
    shown, more = _chosen(fields, found, MOST_MATRICES)
    made = []
    for cell in shown:
        where = ", ".join(f"{field} {text.name(key)}" for field, key in zip(fields, cell.keys, strict=True))
        for _, member in members(cell.metric):
            if isinstance(member, ConfusionMatrix):
                table = tables.class_table(member) if member.one_vs_rest else tables.confusion_table(member)
                made.append(table._replace(title=f"{table.title}, {where}"))
            elif is_bulky(member):
                made.append(tables.headline(member.records(), member.count, None)._replace(title=f"Curve, {where}"))
    if made and more + left_out:
        made[-1] = made[-1]._replace(note=f"{more + left_out:,} more such tables not shown")
    return made
