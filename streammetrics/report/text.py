"""Values and users' labels as text that is only ever text."""

import math
import unicodedata
from datetime import datetime
from typing import Any


def printable(text: str) -> str:
    """With terminal escapes, line breaks and direction overrides spelled out."""
    if text.isprintable():
        return text
    harmless = "\u200c\u200d\u00a0"  # joiners are part of some scripts
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") and c not in harmless else c
        for c in text
    )


def name(key: Any, longest: int = 60) -> str:
    """A label, a group's key or a window's start."""
    if isinstance(key, tuple):
        return " / ".join(name(part, longest) for part in key)
    if isinstance(key, datetime):
        spec = "microseconds" if key.microsecond else "seconds" if key.second else "minutes"
        return key.replace(tzinfo=None).isoformat(" ", spec)
    text = "(null)" if key is None else printable(str(key))
    # Ids and paths tend to differ at their ends.
    return text if len(text) <= longest else f"{text[: longest - longest // 3 - 1]}…{text[-(longest // 3) :]}"


def number(value: float) -> str:
    if not math.isfinite(value):
        return str(value)
    if value and not 1e-3 <= abs(value) < 1e12:
        return f"{value:.3e}"
    return f"{value:,.4f}" if abs(value) < 1000 else f"{value:,.1f}"


def amount(value: float) -> str:
    """A count, or a sum of weights."""
    return f"{value:,.0f}" if math.isfinite(value) and value == round(value) else number(value)


def value_of(record: dict[str, Any]) -> str:
    """A record's value, marked `~` if it is approximate."""
    return "~" * (record["low"] < record["high"]) + number(record["value"])


def interval_of(record: dict[str, Any]) -> str:
    low, high = record.get("interval_low", math.nan), record.get("interval_high", math.nan)
    return "" if math.isnan(low) else f"{number(low)} to {number(high)}"
