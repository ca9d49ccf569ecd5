"""Results as HTML: tables for a notebook, and a whole report in one file."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from html import escape
from typing import Any

import numpy as np

from .. import storage
from ..compose import views
from ..compose.windowed import Windowed
from ..metric import Metric
from ..results import Record
from . import breakdowns, segments, tables, text
from .tables import Table

_MOST_CARDS, _MOST_INPUTS, _MOST_SEGMENTS = 12, 30, 15
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body{font:15px/1.45 system-ui,sans-serif;color:#111827;background:#f6f7f9;margin:0 auto;padding:16px;max-width:1240px}
h1{font-size:1.5em;margin:.4em 0 0;overflow-wrap:anywhere}h2{font-size:1.15em;margin:1.6em 0 .5em}
p,small{color:#4b5563}p{margin:.4em 0;overflow-wrap:anywhere}
.cards,.grid{display:grid;gap:12px;align-items:start}
.cards{grid-template-columns:repeat(auto-fill,minmax(160px,1fr));align-items:stretch}
.grid{grid-template-columns:repeat(auto-fill,minmax(min(100%,380px),1fr))}
.pair{grid-template-columns:repeat(auto-fill,minmax(min(100%,520px),1fr))}
.card,figure,.table{background:#fff;border:1px solid #e5e7eb;border-radius:8px;margin:0;padding:10px 12px}
.card{overflow-wrap:anywhere}.card b{display:block;font-size:1.4em}
figure{padding:6px}svg{display:block;width:100%;height:auto}.table{overflow-x:auto}
table{border-collapse:collapse;width:100%;font-size:.92em;font-variant-numeric:tabular-nums}
caption{text-align:left;font-weight:600;padding-bottom:6px}
th,td{padding:3px 8px;text-align:right;white-space:nowrap;border-top:1px solid #e5e7eb}
th.key,td.key{white-space:normal;overflow-wrap:anywhere;min-width:8.5em}
@media(max-width:520px){body{padding:10px}table{font-size:.8em}th,td{padding:3px 4px}.table{padding:8px}}
"""


def _html(words: str) -> str:
    return escape(words).replace("_", "_<wbr>")


def table_html(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        left = ' class="key" style="text-align:left"'
        return (
            "<tr>"
            + "".join(
                f"<{tag}{left * (j < table.keys)}>{_html(cell) if j < table.keys else escape(cell)}</{tag}>"
                for j, cell in enumerate(cells)
            )
            + "</tr>"
        )

    body = "".join(row(cells, "td") for cells in table.rows)
    note = f"<small>{escape(table.note)}</small>" if table.note else ""
    # The last two classes keep a notebook from typesetting a label such as $x$.
    return (
        f'<div class="table tex2jax_ignore mathjax_ignore"><table><caption>{escape(table.title)}</caption>'
        f"<thead>{row(table.header, 'th')}</thead><tbody>{body}</tbody></table>{note}</div>"
    )


def notebook_html(metric: Metric) -> str:
    has_numbers = any(not formula.is_bulky for _, formula in views.formulas(metric))
    return "".join(map(table_html, breakdowns.all_tables(metric, None, breakdowns.margins(metric), not has_numbers)))


@np.errstate(all="ignore")
def write_report(
    metric: Metric,
    path: storage.StrPath,
    *,
    title: str = "Evaluation report",
    inputs: Sequence[tuple[str, int]] = (),
    skipped: Mapping[str, int] | None = None,
) -> None:
    """Write one self-contained HTML page, atomically. It needs the `plot` extra.

    `inputs` are the names of what was read, each with its rows, and `skipped` counts rows left out by reason.
    """
    grouped = metric.total() if isinstance(metric, Windowed) else metric
    total = views.overall(grouped)
    left_out = dict(
        skipped or {},
        **{"missing values": metric.omitted, "older than the windows kept": getattr(metric, "dropped", 0)},
    )
    details = tables.overall_tables(total, 0.95, records := tables.overall_records(total, 0.95))
    sections = [
        ("Headline", _headline(records) if total.count else "<p>There are no rows to report on.</p>"),
        ("Plots", _grid(figures := list(_figures(total)), "pair" if len(figures) < 3 else "")),
        *_segments(metric, grouped),
        ("Details", _grid((table_html(table) for table in details if table.rows and total.count), "pair")),
        ("What was read", _grid(map(table_html, _provenance(inputs, left_out)), "pair")),
    ]
    heading = escape(text.printable(title))
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<link rel="icon" href="data:,"><title>{heading}</title><style>{_STYLE}</style></head><body><h1>{heading}</h1>'
        f"<p>{total.count:,} rows counted. Written {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC.</p>\n"
        + "".join(f"<section><h2>{name}</h2>{body}</section>\n" for name, body in sections if body)
        + "</body></html>\n"
    )
    storage.write(path, page.encode())


def _grid(parts: Any, style: str = "") -> str:
    return f'<div class="grid {style}">{inner}</div>' if (inner := "".join(parts)) else ""


def _card(record: Record) -> str:
    name, value, interval = (_html(text.name(record["metric"])), text.value_of(record), text.interval_of(record))
    return f'<div class="card">{name}<b>{value}</b><small>{interval}</small></div>'


def _headline(records: list[Record]) -> str:
    records = [record for record in records if record["label"] is None][:_MOST_CARDS]
    cards = "".join(map(_card, records))
    note = "Ranges are 95% confidence intervals, taking rows as independent."
    if any(record["low"] < record["high"] for record in records):
        note += " A value marked ~ comes from a sketch; Details says how close it is."
    return cards and f'<div class="cards">{cards}</div><p><small>{note}</small></p>'


def _figures(total: Metric) -> Iterator[str]:
    from .plots import DRAWINGS, kinds

    found = [member for _, member in views.members(total) if member.count]
    # Scores are known to be probabilities only if some metric has checked that they are.
    checked = any(
        getattr(member, "takes_probabilities", False) or getattr(member, "from_logits", False) for member in found
    )
    chosen = {kind: member for member in reversed(found) for kind in kinds(member)}
    if "roc" in chosen and not (checked and len(chosen["roc"].classes) == 1):
        del chosen["calibration"]
    chosen |= {kinds(member)[0]: member for member in reversed(found)}
    for kind, draw in DRAWINGS.items():
        if kind in chosen and kind != "values":
            yield _figure(partial(draw, chosen[kind]), kind)


def _segments(metric: Metric, grouped: Metric) -> Iterator[tuple[str, str]]:
    from . import segment_plots

    fields, name = views.key_fields(metric), segments.subject(metric)
    if not (fields and name and metric.count):
        return

    def section(field: str, draw: Any, order: segments.Ranked) -> str:
        worst = order.records(order.keys[:_MOST_SEGMENTS])
        rows = [[text.name(r[field], 40), text.value_of(r), text.interval_of(r), f"{r['count']:,}"] for r in worst]
        note = f"Not ranked, being undefined or under {segments.FEWEST_ROWS} rows: {order.left_out:,}."
        header = [field, "value", "95% interval", "rows"]
        title = f"Worst {field}s" if order.directed else f"{field.title()}s farthest from 0"
        table = Table(f"{title} by {text.name(name)}", header, rows, note=note * bool(order.left_out))
        return _grid([_figure(draw, f"{field}s"), table_html(table)], "pair")

    if "group" in fields:
        order = segments.ranked(views.narrowed(grouped, name), "group")
        yield (
            "Worst segments" if order.directed else "Segments",
            section("group", partial(segment_plots.groups, order, name), order),
        )
    if "window" in fields:
        order = segments.ranked(views.narrowed(metric, name), "window")
        yield "Trend", section("window", partial(segment_plots.windows, order.metric, name), order)


def _provenance(inputs: Sequence[tuple[str, int]], skipped: Mapping[str, int]) -> Iterator[Table]:
    if inputs:
        rows = [[text.name(name, 90), f"{count:,}"] for name, count in inputs[:_MOST_INPUTS]]
        more = len(inputs) - len(rows)
        yield Table("Inputs", ["name", "rows read"], rows, note=f"and {more:,} more" * bool(more))
    rows = [[text.name(reason, 120), f"{count:,}"] for reason, count in skipped.items() if count]
    yield Table("Skipped", ["reason", "rows"], rows[:_MOST_INPUTS] or [["none", "0"]])


def _figure(draw: Callable[[Any, str], None], name: str) -> str:
    """Narrow enough to read unscaled on a phone. Text stays text, for the browser to draw in any script."""
    from matplotlib import rc_context, style
    from matplotlib.figure import Figure

    settings: Any = {
        "svg.fonttype": "none",
        "svg.hashsalt": name,
        "font.size": 10,
        "font.sans-serif": ["DejaVu Sans", "Verdana"],
    }
    with style.context("default"), rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, svg = Figure((4.8, 4.0), layout="constrained"), io.StringIO()
        draw(figure.subplots(), "")
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    drawing = svg.getvalue()[svg.getvalue().index("<svg") :]
    return f'<figure role="img" aria-label="Plot: {name.replace("_", " ")}">{drawing}</figure>'
