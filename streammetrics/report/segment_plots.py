"""Plots of values: by class, by group and over time."""

from datetime import datetime
from typing import Any

import numpy as np
from matplotlib import dates

from ..compose import views
from ..compose.keyed import KeyedMetric
from ..metric import Metric, Request, is_scalar
from ..results import KeyField, Record
from . import segments
from .canvas import COLOURS, dress, fonts, notice, pen, words

MOST_BARS = 16
MOST_WINDOWS = 400


def _bars(ax: Any, names: list[str], records: list[Record], label: str) -> None:
    """A second model on the same axes shares the rows of the first."""
    rows: dict[str, int] = vars(ax).setdefault("_streammetrics_rows", {})
    places = [rows.setdefault(name, len(rows)) for name in names]
    values, lows, highs = (np.array([r[key] for r in records]) for key in ("value", "interval_low", "interval_high"))
    bars = ax.barh(places, values, color=pen(ax)["color"], alpha=0.75, label=label or None)
    ends = np.where(np.isfinite([lows, highs]), [lows, highs], values).T
    whiskers = ax.hlines(places, *ends.T, color="#111827", linewidth=0.9)
    models = vars(ax).setdefault("_streammetrics_models", [])
    models.append((bars, whiskers, ends, places))
    for i, (patches, lines, spans, at) in enumerate(models):
        middles = np.add(at, 0.7 * ((i + 0.5) / len(models) - 0.5))
        for patch, middle in zip(patches, middles, strict=True):
            patch.set(y=middle - 0.35 / len(models), height=0.7 / len(models))
        lines.set_segments([[(x, y) for x in span] for span, y in zip(spans, middles, strict=True)])
    ax.set_yticks(range(len(rows)), [name.rpartition("\0")[2] for name in rows], fontfamily=fonts())
    ax.set_ylim(max(len(rows), 3) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def _row_name(key: Any) -> str:
    """Keys that look alike once shortened still get rows of their own."""
    return f"{key!r}\0{words(key, 20)}"


def values(metric: Metric, ax: Any, label: str) -> None:
    records = views.results(metric, Request(0.95, is_scalar)).records()
    note = ""
    if len(records) > MOST_BARS:
        which = "farthest from 0" if metric.greater_is_better is None else "worst"
        note = f": {MOST_BARS} {which} of {len(records):,}"
        records.sort(key=lambda record: np.nan_to_num(segments.merit(metric, record["value"]), nan=np.inf))
        del records[MOST_BARS:]
    alike = len({r["metric"] for r in records}) == 1
    keys = [
        r["metric"] if r["label"] is None else r["label"] if alike else (r["label"], r["metric"].rpartition(".")[2])
        for r in records
    ]
    _bars(ax, list(map(_row_name, keys)), records, label)
    dress(ax, words(metric.name, 40) + note, "Value, with its 95% interval")
    ax.yaxis.grid(False)


def groups(order: segments.Ranked, name: str, ax: Any, label: str) -> None:
    found, left_out, directed = order.keys, order.left_out, order.directed
    if not found:
        return notice(ax, "Undefined in every group")
    shown = found if len(found) <= MOST_BARS else found[: MOST_BARS - 4] + found[-4:]
    first, records = not ax.patches, order.records(shown)
    _bars(ax, list(map(_row_name, shown)), records, label)
    if first:
        for row, record in enumerate(records):
            place = {"xycoords": ("axes fraction", "data"), "xytext": (4, 0), "textcoords": "offset points"}
            ax.annotate(f"n={record['count']:,}", (1, row), va="center", fontsize="small", color="#4b5563", **place)
        if len(shown) < len(found):
            ax.axhline(MOST_BARS - 4.5, color="#111827", linewidth=0.6, linestyle=":")
    total = len(found) + left_out
    worst, best = ("worst", "best") if directed else ("farthest from 0", "nearest")
    title = (
        f"By group, {worst} first" if len(shown) == total else f"{worst.capitalize()} and {best} of {total:,} groups"
    )
    dress(ax, title, f"{words(name, 30)}, with 95% interval")
    ax.yaxis.grid(False)


def windows(single: Metric, name: str, ax: Any, label: str) -> None:
    """A line for each of a few groups, or else one for all rows together."""
    groups, starts = _keys(single, "group"), _keys(single, "window")
    if not 0 < len(groups) <= len(COLOURS):
        single, groups = views.margin(single, "window"), []
    stride = -(-len(starts) // MOST_WINDOWS)
    records = segments.headlines(single, Request(0.95, keys={"window": set(starts[::-stride])} if stride > 1 else {}))
    names = [words(key, 18) for key in groups]
    names = names if len(set(names)) == len(names) else [words(key, 200) for key in groups]
    for key, title in zip(groups or [None], names or [""], strict=True):
        if line := [record for record in records if record["group"] == key]:
            _trend(ax, line, f"{label} {title}" if label and title else label or title)
    if is_dated := isinstance(starts[0], datetime):
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    note = f": one window in {stride:,}" if stride > 1 else ""
    dress(ax, f"Over time{note}", "Window start" + " (UTC)" * is_dated, f"{words(name, 30)}, with 95% band")


def _keys(single: Metric, field: KeyField) -> list[Any]:
    if field not in views.key_fields(single):
        return []
    alone = views.margin(single, field)
    assert isinstance(alone, KeyedMetric)
    return list(alone)


def _trend(ax: Any, line: list[Record], label: str) -> None:
    starts = np.array([record["window"] for record in line])
    columns = np.array([[r["value"], r["interval_low"], r["interval_high"]] for r in line])
    if len(line) > 2:  # no line is drawn across windows that had no rows
        steps = np.diff(starts)
        gaps = np.flatnonzero(steps > 1.5 * np.sort(steps)[len(steps) // 2]) + 1
        starts, columns = np.insert(starts, gaps, starts[gaps]), np.insert(columns, gaps, np.nan, axis=0)
    style, (value, low, high) = pen(ax), np.where(np.isfinite(columns), columns, np.nan).T
    ax.plot(starts, value, marker="o", markersize=3 if len(line) < 60 else 1, label=label or None, **style)
    ax.fill_between(starts, low, high, color=style["color"], alpha=0.18, linewidth=0)
    if len(line) == 1:
        ax.vlines(starts, low, high, color=style["color"], alpha=0.4)
