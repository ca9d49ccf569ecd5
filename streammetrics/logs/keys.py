"""From the cells of a log to the keys of groups, and keys that may be one key spelled twice."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from ..batch.columns import Categorical, column
from ..batch.keys import factorised
from ..messages import Message, Setting
from .typed import TypedRows
from .values import BOOLEANS, read_trimmed

MOST_REMEMBERED = 1 << 18
_MOST_NAMED = 3
_NUMBER_WITH_ZEROS = re.compile(r"(-?\d+)(?:[.,]00?|\.0+|(\.\d*[1-9])0+)", re.ASCII)


def key_reader() -> Callable[[Any], Categorical]:
    """Reads columns of keys, and remembers their spellings, since block after block brings the same ones."""

    @functools.lru_cache(MOST_REMEMBERED, typed=True)
    def key(cell: Any) -> Any:
        return read_trimmed(lambda text: text.lower() if text.lower() in BOOLEANS else text, cell)

    return lambda values: factorised(column(values, "the column")).renamed(key)


def folded(key: Any) -> Any:
    """One spelling for text that differs only in case, width, spacing, or in the zeros that end a fraction.

    >>> folded("New  YORK"), folded("7.0"), folded("2.50"), folded("007")
    ('new york', '7', '2.5', '007')
    """
    if not isinstance(key, str):
        return key
    if key.endswith("0") and (number := _NUMBER_WITH_ZEROS.fullmatch(key)):
        return number[1] + (number[2] or "")
    return " ".join(unicodedata.normalize("NFKC", key).casefold().split())


def key_columns(rows: TypedRows) -> tuple[Any, ...]:
    group = rows.arguments.get("group", ())
    return group if isinstance(group, tuple) else (group,)


def fold_keys(rows: TypedRows) -> None:
    if parts := key_columns(rows):
        rows.arguments["group"] = tuple(
            part.renamed(folded) if isinstance(part, Categorical) else part for part in parts
        )


def describe_lookalikes(columns: Iterable[Iterable[Any]]) -> Message | None:
    """A notice, if any of these columns of keys holds two that would fold into one."""
    pairs = []
    for keys in columns:
        first: dict[str, str] = {}
        for key in {key for key in keys if isinstance(key, str)}:
            if (other := first.setdefault(folded(key), key)) != key:
                pairs.append(sorted((other, key)))
    if not pairs:
        return None
    named = ", ".join(f"{one!r:.60} and {other!r:.60}" for one, other in sorted(pairs)[:_MOST_NAMED])
    more = f", with {len(pairs) - _MOST_NAMED:,} more such pairs," if len(pairs) > _MOST_NAMED else ""
    advice = Message("to count them as one, evaluate with ", Setting("fold_keys", True))
    return Message(f"the keys {named}{more} are separate groups; ", advice)
