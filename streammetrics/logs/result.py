"""A metric together with what was read to fill it, as the command line saves it."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from .. import storage
from ..errors import FormatError, MergeError
from ..messages import Message, message_of
from ..metric import Metric, from_tree, to_tree
from .copies import ALLOW_COPIES, overlaps
from .cursor import Cursor
from .first_layout import migrated
from .needs import merge_shard
from .saved_fields import plain, rebuilt

_LAYOUT = 2


@dataclass(frozen=True)
class State:
    """A saved metric that went into a result, known by its own bytes."""

    name: str
    rows: int
    digest: str = ""
    checksum: int = 0
    """The CRC-32 of its file, which is all that the first release kept."""
    knows_inputs: bool = False
    """False for one saved from Python."""


@dataclass
class _Log:
    """What a file has beside its metric."""

    cursors: list[Cursor] = field(default_factory=list)
    gone: list[Cursor] = field(default_factory=list)
    states: list[State] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)
    arguments: dict[str, Any] | None = None


@dataclass
class RunResult:
    """`gone` has the inputs that no longer exist. Only a checkpoint has `arguments`."""

    metric: Metric
    cursors: list[Cursor] = field(default_factory=list)
    gone: list[Cursor] = field(default_factory=list)
    states: list[State] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)
    arguments: dict[str, Any] | None = None

    @property
    def rows_by_input(self) -> list[tuple[str, int]]:
        files = [(cursor.name, cursor.rows) for cursor in self.gone + self.cursors]
        return files + [(state.name, state.rows) for state in self.states if not state.knows_inputs]

    def add(self, other: Self) -> None:
        self.metric = merge_shard(self.metric, other.metric)
        self.cursors += other.cursors
        self.gone += other.gone
        self.states += other.states
        self.skipped = dict(Counter(self.skipped) + Counter(other.skipped))

    def save(self, path: str) -> None:
        """Write a file that `streammetrics.load` opens too."""

        def saved(cursor: Cursor) -> dict[str, Any]:
            return plain(cursor if self.arguments else replace(cursor, last_line=""))  # a result holds no rows

        log = {
            "layout": _LAYOUT,
            "cursors": [*map(saved, self.cursors)],
            "gone": [*map(saved, self.gone)],
            "states": [*map(plain, self.states)],
            "skipped": self.skipped,
            "arguments": self.arguments,
        }
        storage.save(path, to_tree(self.metric) | {"log": log})

    @classmethod
    def load(cls, path: str) -> Self:
        try:
            tree = storage.decode(data := storage.read(path))
            metric, log = from_tree(tree), _log_of(tree)
        except FormatError as error:
            raise FormatError(f"{path}: {error}") from None
        # The bytes as they would be saved today, since that is what a copy made through Python has.
        digest = hashlib.sha256(metric.to_bytes()).hexdigest()
        own = State(path, metric.count, digest, zlib.crc32(data[:-4]), knows_inputs="log" in tree)
        return cls(metric, log.cursors, log.gone, [*log.states, own], log.skipped, log.arguments)


def _log_of(tree: dict[str, Any]) -> _Log:
    if "log" not in tree:
        return _Log()
    try:
        fields = dict(tree["log"])
        layout = fields.pop("layout", 1)
        if layout not in (1, _LAYOUT):
            raise ValueError(f"its layout is {layout!r:.20}, which may need a newer streammetrics")
        return rebuilt(_Log, migrated(fields) if layout == 1 else fields)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise FormatError(f"the record of its inputs is malformed: {error}") from None


def merged(results: Iterable[tuple[str, RunResult]], allow_copies: bool = False) -> RunResult:
    """Named results as one. It refuses to count an input twice.

    `allow_copies` admits different files, and states from Python, that have the same contents.
    """
    total, names, inputs, states = None, [], [], []
    for name, result in results:
        total = total or RunResult(result.metric.empty())
        try:
            total.add(result)
        except MergeError as error:
            raise MergeError(Message(f"{name} does not match what came before it: ", message_of(error))) from None
        names.append(name)
        inputs.append(result.gone + result.cursors)
        states.append(result.states)
    if total is None:
        raise MergeError("there is nothing to merge")
    _refuse_shared_inputs(names, inputs, allow_copies)
    if not allow_copies:
        _refuse_shared_states(names, states)
    return total


def _refuse_shared_inputs(names: Sequence[str], inputs: Sequence[Sequence[Cursor]], allow_copies: bool) -> None:
    for (one, other), (first, second), is_certain in overlaps(inputs):
        alias = "" if first.origin == second.origin else f" (as {first.origin})"
        twice = f"{names[other]} holds the rows of {second.origin}, which {names[one]} holds too{alias}"
        if is_certain:
            raise MergeError(f"{twice}; they would count twice")
        if not allow_copies:
            raise MergeError(Message(f"{twice}; they would count twice. Leave one out, or ", ALLOW_COPIES))


def _refuse_shared_states(names: Sequence[str], states: Sequence[Sequence[State]]) -> None:
    """Equal states whose inputs are both known have been judged by those: small shards may well score alike."""
    parts = [(place, state) for place, own in enumerate(states) for state in own if state.rows]
    suspects = {state.digest or state.checksum: place for place, state in parts if not state.knows_inputs}
    for place, state in parts:
        for key in (state.digest, state.checksum):
            if (other := suspects.get(key, place)) != place:
                twice = f"{names[place]} and {names[other]} hold the same state, so its rows would count twice"
                raise MergeError(Message(f"{twice}; leave one out, or ", ALLOW_COPIES))
