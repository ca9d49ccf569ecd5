"""A metric together with what was read to fill it, as the command line saves it."""

import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from .. import storage
from ..errors import FormatError, MergeError
from ..metric import Metric, from_tree, to_tree
from .cursor import Cursor, overlap
from .formats import Dialect


@dataclass
class RunResult:
    """`inputs` are cursors as dicts. A checkpoint adds its `arguments`, and how many inputs are `gone`."""

    metric: Metric
    inputs: list[dict[str, Any]] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)
    arguments: dict[str, Any] | None = None
    gone: int = 0

    @property
    def rows_by_input(self) -> list[tuple[str, int]]:
        return [(cursor_of(entry).name, entry["rows"]) for entry in self.inputs]

    def add(self, other: Self) -> None:
        self.metric.merge(other.metric)
        self.inputs += other.inputs
        self.skipped = dict(Counter(self.skipped) + Counter(other.skipped))

    def save(self, path: str) -> None:
        """Write a file that `streammetrics.load` opens too."""
        log = {name: value for name, value in vars(self).items() if name != "metric"}
        storage.write(path, storage.encode(to_tree(self.metric) | {"log": log}))

    @classmethod
    def load(cls, path: str) -> Self:
        try:
            tree = storage.decode(data := storage.read(path))
            metric = from_tree(tree)
            # A state saved from Python knows no inputs, so it stands for them itself.
            own = Cursor(path, path, offset=len(data), rows=metric.count, checksum=zlib.crc32(data[:-4]))
            outcome = cls(metric, **tree.get("log", {"inputs": [asdict(own)]}))
            outcome.inputs = [asdict(cursor_of(entry)) for entry in outcome.inputs]
        except (FormatError, TypeError) as error:
            raise FormatError(f"{path}: {error}") from None
        return outcome


def cursor_of(entry: dict[str, Any]) -> Cursor:
    entry = dict(entry)
    learned = entry.pop("dialect", None) or {name: entry.pop(name) for name in ("format", "header", "decimal")}
    return Cursor(**entry, dialect=Dialect(**learned | {"format": None} if learned["format"] == "state" else learned))


def merged(outcomes: Iterable[tuple[str, RunResult]]) -> RunResult:
    """Named outcomes as one. It refuses to count an input twice."""
    total = None
    counted: dict[Any, list[tuple[str, dict[str, Any]]]] = {}
    for name, outcome in outcomes:
        entries = [(key, entry) for entry in outcome.inputs if entry["rows"] for key in _keys(entry)]
        for key, entry in entries:
            for earlier, other in counted.get(key, ()):
                if overlap(entry, other):
                    alias = "" if entry["origin"] == other["origin"] else f" (as {other['origin']})"
                    raise MergeError(
                        f"{name} holds the rows of {entry['origin']}, which {earlier} holds too{alias}; "
                        "they would count twice"
                    )
        for key, entry in entries:
            counted.setdefault(key, []).append((name, entry))
        total = total or RunResult(outcome.metric.empty())
        try:
            total.add(outcome)
        except MergeError as error:
            raise MergeError(f"{name} does not match what came before it: {error}") from None
    if total is None:
        raise MergeError("there is nothing to merge")
    return total


def _keys(entry: dict[str, Any]) -> list[Any]:
    """Two inputs that overlap have one of these in common."""
    return [(name, entry[name]) for name in ("checksum", "origin", "inode") if entry[name]]
