"""What every state can do, and the state made of several."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any, Self

from ..batch import Batch, Facts
from ..batch.keys import KeyedRows


class State(ABC):
    """An accumulator. `stage` is pure and may refuse a batch; `commit` and `merge` never refuse."""

    count = 0
    """Rows that counted."""

    def __init__(self, *settings: Any) -> None:
        self.settings = settings

    @property
    def key(self) -> Hashable:
        """Equal for two states exactly when the same rows leave them the same."""
        return type(self), *(s.key if isinstance(s, State) else s for s in self.settings)

    def empty(self) -> Self:
        return type(self)(*self.settings)

    def copy(self) -> Self:
        return self.merged([self])

    def merged(self, states: Iterable[Self]) -> Self:
        """A new state like this one, with the rows of those."""
        total = self.empty()
        for state in states:
            total.merge(state)
        return total

    def summary(self) -> Any:
        """What formulas read. It lives for one call, so it may cache what several of them need."""
        return self

    def admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        """True only if this one row, of Python scalars, is sure to pass `stage` and to add no fact."""
        return False

    def room(self, itemsize: int) -> int:
        """How many unweighted rows, in floats of this size, can come before the state compresses what it holds."""
        return sys.maxsize

    @abstractmethod
    def stage(self, batch: Batch) -> Any:
        """Check a batch of one row or more, and return what `commit` needs to count it."""

    def stage_each(self, rows: KeyedRows, states: list[Self]) -> list[Any]:
        """Stage each key's rows for its own state, which is like this one."""
        batch = rows.batch.replacing(rows.spent, None)
        return [state.stage(batch.take(at)) for state, at in zip(states, rows.numbers, strict=True)]

    @abstractmethod
    def commit(self, staged: Any) -> None: ...

    @abstractmethod
    def merge(self, other: Self) -> None:
        """Add another state, whose settings and facts are known to agree."""

    @abstractmethod
    def dump(self) -> Any:
        """Everything accumulated, as a tree for `storage.encode`."""

    @abstractmethod
    def restore(self, saved: Any) -> None:
        """Fill an empty state from `dump`, checking whatever a kernel will rely on."""


class Several(State):
    """States that all see the same rows. Each is staged before any is committed."""

    def __init__(self, *parts: State) -> None:
        self.settings = self.parts = tuple(part.empty() for part in parts)

    @classmethod
    def holding(cls, parts: Iterable[State]) -> Self:
        """Over these very states, rather than empty ones like them."""
        several = cls()
        several.settings = several.parts = tuple(parts)
        return several

    @property
    def count(self) -> int:  # type: ignore[override]
        return max(part.count for part in self.parts)

    def summary(self) -> "Summaries":
        return Summaries(self)

    def admits(self, y_true: Any, y_pred: Any, facts: Facts) -> bool:
        return all(part.admits(y_true, y_pred, facts) for part in self.parts)

    def room(self, itemsize: int) -> int:
        return min(part.room(itemsize) for part in self.parts)

    def stage(self, batch: Batch) -> list[Any]:
        return [part.stage(batch) for part in self.parts]

    def commit(self, staged: list[Any]) -> None:
        for i, part in enumerate(self.parts):
            part.commit(staged[i])

    def merge(self, other: Self) -> None:
        for part, theirs in zip(self.parts, other.parts, strict=True):
            part.merge(theirs)

    def dump(self) -> list[Any]:
        return [part.dump() for part in self.parts]

    def restore(self, saved: list[Any]) -> None:
        for part, tree in zip(self.parts, saved, strict=True):
            part.restore(tree)


class Summaries:
    def __init__(self, state: Several) -> None:
        self.count = state.count
        self.parts = [part.summary() for part in state.parts]
