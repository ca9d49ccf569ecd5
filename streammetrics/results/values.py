"""One formula's values for every slot, which can be read as `compute()` gives them or as flat entries."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..batch import Categorical
from ..kernel import FloatArray, IntArray
from ..states.counts import Classes

NumberOrArray = float | Any
"""A float; or an array, under settings such as `average=None` that a type checker cannot see."""


class Entries(NamedTuple):
    """Numbers, slot after slot. Each may have a label, and a suffix to its metric's name."""

    slots: IntArray
    numbers: FloatArray
    labels: Categorical | None = None
    suffixes: Categorical | None = None


class Values(ABC):
    @abstractmethod
    def objects(self) -> list[Any]:
        """Each slot's value, as `compute()` gives it."""

    @abstractmethod
    def entries(self) -> Entries: ...


@dataclass(slots=True)
class Scalars(Values):
    """One number a slot."""

    numbers: FloatArray

    def objects(self) -> list[Any]:
        return self.numbers.tolist()

    def entries(self) -> Entries:
        return Entries(np.arange(len(self.numbers)), self.numbers)


@dataclass
class ByLabel(Values):
    """An array a slot, over its classes or outputs."""

    numbers: FloatArray
    classes: Classes

    def objects(self) -> list[Any]:
        return [self.numbers[a:b].copy() for a, b in itertools.pairwise(self.classes.runs.edges.tolist())]

    def entries(self) -> Entries:
        return Entries(self.classes.runs.owners, self.numbers, self.classes.labels)


@dataclass
class Fields(Values):
    """A named tuple of numbers a slot; or given `labels`, a dict of them. `numbers` has a column a field."""

    numbers: FloatArray
    kind: Callable[..., Any]
    suffixes: list[str]
    labels: list[Any] | None = None

    def objects(self) -> list[Any]:
        tuples = list(itertools.starmap(self.kind, self.numbers.tolist()))
        if not (labels := self.labels):
            return tuples
        return [
            dict(zip(labels, tuples[at : at + len(labels)], strict=True)) for at in range(0, len(tuples), len(labels))
        ]

    def entries(self) -> Entries:
        rows, fields = np.divmod(np.arange(self.numbers.size), len(self.suffixes))
        slots, places = np.divmod(rows, len(self.labels or [None]))
        labels = Categorical(places, self.labels) if self.labels else None
        return Entries(slots, self.numbers.ravel(), labels, Categorical(fields, self.suffixes))


Part = tuple[str, Any, float]
"""A suffix, a label and a number."""


@dataclass
class Objects(Values):
    """Values such as curves, which are made one slot at a time. `parts` takes each apart, lazily and once."""

    values: list[Any]
    parts: Iterable[Iterable[Part]]

    def objects(self) -> list[Any]:
        return self.values

    def entries(self) -> Entries:
        parts = list(map(list, self.parts))
        slots = np.arange(len(parts)).repeat(list(map(len, parts)))
        suffixes, labels, numbers = zip(*itertools.chain(*parts), strict=True) if len(slots) else ((), (), ())
        return Entries(
            slots, np.array(numbers, float), Categorical(np.arange(len(slots)), labels), Categorical.of(suffixes)
        )
