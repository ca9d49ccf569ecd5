"""What every format is parsed into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ..messages import Message, Setting

Role = Literal["number", "label", "key", "time"]
Path = tuple[str, ...]
"""The names that lead to a nested field."""

LONGEST_LINE = 16 << 20
BLOCK_VALUES = 1 << 21
"""About how many numbers a block of a table may hold in one column of lists."""
NOT_UTF8 = Message("the text is not UTF-8; name its encoding with ", Setting("encoding"), ", such as cp1252 or utf-16")


class BrokenLine(NamedTuple):
    """A line that is not a row. `reason` follows the words "the line", and gives any advice after a semicolon."""

    line: int
    reason: str


@dataclass
class ParsedBlock:
    """A block of rows as Arrow arrays, under the names that the user gave. Lines count from the block's first."""

    rows: int
    columns: dict[str, Any]
    lines: Callable[[], Sequence[int]] | None = None
    """Each row's line. It is worked out only for a message."""
    broken: list[BrokenLine] = field(default_factory=list)
    existing: Sequence[str] = ()
    """The fields seen, in a format that has no header to check the user's names against."""
    semicolons: bool = False
    ambiguous: BrokenLine | None = None
    """A line that puts the reading of other lines in doubt, so that skipping it would mend nothing."""

    def break_first_line(self, reason: str) -> None:
        """If the first line was read as a row, take it for none."""
        if self.rows and self.lines and (lines := self.lines())[0] == 0:
            self.rows, self.lines = self.rows - 1, lambda: lines[1:]
            self.columns = {name: values[1:] for name, values in self.columns.items()}
            self.broken.insert(0, BrokenLine(0, reason))


Parse = Callable[[], ParsedBlock]
