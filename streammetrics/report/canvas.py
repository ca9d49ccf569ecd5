"""The look that the plots share."""

import functools
from typing import Any

import numpy as np

from ..errors import needs_extra
from ..kernel import Array
from . import text

with needs_extra("plot"):
    import matplotlib
    from matplotlib import colors, font_manager

# Okabe and Ito's colours, which colour-blind readers can tell apart; dashes tell them apart in grey too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
DASHES = ["-", "--", "-.", ":"]
GREY = "#6b7280"
_WIDE_FONTS = ("Noto Sans CJK", "Noto Sans Devanagari", "PingFang", "Hiragino Sans", "Microsoft YaHei", "Arial Unicode")
_MOST_POINTS = 600
SHARES = functools.partial(colors.PowerNorm, 0.4, 0, 1)  # mistakes are small shares, and should still show


@functools.cache
def _fallback_fonts() -> list[str]:
    return sorted({font.name for font in font_manager.fontManager.ttflist if font.name.startswith(_WIDE_FONTS)})[:4]


def fonts() -> list[str]:
    """For ticks, which take their fonts when they are drawn, after `style` has ended."""
    return list(matplotlib.rcParams["font.family"])


def style() -> Any:
    """Users' labels may be in any script, and never go through TeX."""
    return matplotlib.rc_context(
        {"font.family": [*matplotlib.rcParams["font.family"], *_fallback_fonts()], "text.usetex": False}
    )


def words(key: Any, longest: int = 24) -> str:
    """A user's label that Matplotlib will not take for mathematics, or hide from a legend."""
    name = text.name(text.name(key, longest), longest).replace("$", r"\$")
    return " " + name if name.startswith("_") else name


def pen(ax: Any) -> dict[str, Any]:
    """The colour and dashes of the next series on these axes, however many models are on them already."""
    drawn = ax._streammetrics_series = getattr(ax, "_streammetrics_series", -1) + 1
    return {"color": COLOURS[drawn % len(COLOURS)], "linestyle": DASHES[drawn % len(DASHES)], "linewidth": 1.6}


def guide(ax: Any, x: Any, y: Any, label: str | None = None) -> None:
    """A reference line, drawn once."""
    if not any(line.get_gid() == "guide" for line in ax.lines):
        ax.plot(x, y, color=GREY, linewidth=0.8, linestyle=(0, (4, 3)), label=label, gid="guide", zorder=1)


def dress(ax: Any, title: str, x: str = "", y: str = "", legend: str | None = "best") -> None:
    ax.set_title(title, loc="left", fontweight="bold", fontsize="medium")
    ax.set(xlabel=x, ylabel=y, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e5e7eb", linewidth=0.6)
    if legend and ax.get_legend_handles_labels()[0]:
        ax.legend(loc=legend, fontsize="small", framealpha=0.9, edgecolor="none")


def notice(ax: Any, message: str) -> None:
    ax.text(0.5, 0.5, message, ha="center", va="center", color=GREY, transform=ax.transAxes)
    if not ax.has_data():
        ax.set_axis_off()


def thinned(*series: Array) -> list[Array]:
    """A few hundred points, spaced evenly along the line that they draw."""
    finite = np.isfinite(series).all(axis=0)
    points = np.array(series)[:, finite]
    if points.shape[1] > _MOST_POINTS:
        steps = abs(np.diff(points)) / np.maximum(np.ptp(points, axis=1, keepdims=True), 1e-300)
        travelled = np.append(0, steps.sum(0).cumsum())
        at = travelled.searchsorted(np.linspace(0, travelled[-1], _MOST_POINTS // 2))
        points = points[:, np.unique(np.clip([at - 1, at], 0, len(travelled) - 1))]  # both ends of a jump
    return list(points)
