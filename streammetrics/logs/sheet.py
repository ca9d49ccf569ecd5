"""What every format is parsed into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Role = Literal["number", "label", "key", "time"]

LONGEST_LINE = 16 << 20
NOT_UTF8 = "the text is not UTF-8; name its encoding with encoding=, such as cp1252 or utf-16"


@dataclass
class Sheet:
    """A block of rows as Arrow arrays, under the names that the user gave. Lines count from the block's first."""

    rows: int
    columns: dict[str, Any]
    lines: Callable[[], Sequence[int]] | None = None
    """Each row's line. It is worked out only for a message."""
    broken: list[tuple[int, str]] = field(default_factory=list)
    """The lines that are not rows at all, and why."""
    existing: Sequence[str] = ()
    """The fields seen, in a format that has no header to check the user's names against."""
    semicolons: bool = False


Parse = Callable[[], Sheet]
