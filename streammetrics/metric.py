"""`Metric`: updating, merging, computing and saving, written once for every formula and state."""

import contextlib
import functools
import importlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np

from . import storage
from .batch import Facts, Label, Reading, agree
from .errors import FormatError, MergeError, NoIntervalError
from .settings import Configured, described, rebuilt
from .states.backlog import SCALARS, Backlog
from .states.shelves import Shelf
from .states.state import State

Record = dict[str, Any]
M = TypeVar("M", bound="Metric")

_SCALAR_TYPES = frozenset((float, int, bool, str))


class Request(NamedTuple):
    """Which records are wanted: with intervals or not, and less those of some members."""

    confidence: float | None
    left_out: frozenset[str] = frozenset()


class Metric(Configured):
    """A formula over a state that accumulates batches and merges with its like.

    Rows whose `y_true` equals `ignore_index` are dropped. Rows with NaN or nulls are an error, or with
    `nan_policy="omit"` are dropped and counted in `omitted`.
    """

    ignore_index: Label | None = None
    nan_policy: Literal["raise", "omit"] = "raise"

    name: ClassVar[str]
    """The class name in snake case: its key in a collection and on the command line."""
    greater_is_better: ClassVar[bool | None] = None
    """Whether a model with a higher value is the better one; None where neither direction is."""
    _defined_when_empty: ClassVar[bool] = False
    _no_interval: ClassVar[str] = "its state does not hold what one would need"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", cls.__name__).lower()

    def _build(self) -> None:
        reading = Reading(self._needs(), self.ignore_index, self.nan_policy, self._class_axis(), self._one_hot_labels())
        self._simple = reading.compares and reading.needs.isdisjoint(("group", "time", "values", "one-hot"))
        self._reading, self._holds_rows = reading, not reading.is_ambiguous
        self._holds_batches = "scores" in reading.needs
        self._live, self._facts, self._omitted = self._new_state(), self._given_facts(), 0
        self._backlog = Backlog()
        self._spelling = self._meaning()

    # What a family of metrics defines.

    def _check(self) -> None:
        self._choose("nan_policy", "raise", "omit")

    def _needs(self) -> frozenset[str]:
        """See `Reading.needs`."""
        raise TypeError(f"{type(self).__name__} is a base class; subclass it, or use one of its subclasses")

    def _given_facts(self) -> Facts:
        """The facts about every batch that follow from the settings."""
        return {}

    def _class_axis(self) -> int | None:
        return None

    def _one_hot_labels(self) -> tuple[Label, ...] | None:
        return None

    def _meaning(self) -> dict[str, Any]:
        """The settings as a merge compares them: one that was left unsaid stands for what it then means."""
        return self.settings

    def _leaves(self) -> Iterator["Metric"]:
        """The formulas inside a composite, or this one."""
        yield self

    def _new_state(self) -> State:
        raise NotImplementedError

    def _compute(self, summary: Any) -> Any:
        raise NotImplementedError

    def _bounds(self, summary: Any) -> tuple[Any, Any] | None:
        """None while the value is exact."""
        return None

    def _interval(self, summary: Any, confidence: float) -> tuple[Any, Any]:
        raise self._refusal()

    def _values_at_once(self, shelf: Shelf) -> list[Any] | None:
        """The value of each state on a shelf, in its order, if there is a quicker way than one by one."""
        return None

    def _parts(self, summary: Any, value: Any) -> Iterable[tuple[str, Any, Any]]:
        """A result as (suffix to the metric's name, label, number)."""
        return by_label(None, value)

    # Accumulating.

    def update(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        group: Any = None,
        time: Any = None,
        values: Any = None,
    ) -> Self:
        """Count a batch, whole or not at all.

        The batch may also be one object: a `(y_true, y_pred)` tuple, or a dict, DataFrame or Arrow batch
        whose columns are named like the arguments. Rows where `mask` is false are not read.
        """
        state, backlog, batch = self._live, self._backlog, None
        if self._simple and group is time is values is None and (y_pred is None) != (y_score is None):
            second = y_score if y_pred is None else y_pred
            if type(y_true) not in _SCALAR_TYPES:
                batch = self._reading.read_simple(self._facts, y_true, second, sample_weight, mask)
                if self._holds_batches and batch and backlog.admits(batch, state, self._facts):
                    if backlog.kind != (kind := batch.y_score.dtype.char):
                        self._release(kind)
                    backlog.add(batch)
                    return self._release() if backlog.room < 0 else self
            elif self._holds_rows and sample_weight is mask is None and type(second) in _SCALAR_TYPES:  # noqa: SIM102
                if state.admits(y_true, second, self._facts):
                    if backlog.kind is not SCALARS:
                        self._release(SCALARS)
                    backlog.values += y_true, second
                    backlog.room -= 1
                    return self._release() if backlog.room < 0 else self
        if backlog.kind:
            self._release()
        batch = batch or self._reading.read(
            self._facts, not state.count, y_true, y_pred, y_score, sample_weight, mask, group, time, values
        )
        if batch.size:
            state.commit(state.stage(batch))
            if batch.learned:
                self._facts.update(batch.learned)
        if batch.omitted:
            self._omitted += batch.omitted
        return self

    def _release(self, kind: str = "") -> Self:
        """Count the backlog, and start one of this `kind`."""
        if self._backlog.values:
            batch = self._reading.read_simple(self._facts, *self._backlog.drain(), None, None)
            assert batch is not None
            if batch.size:
                self._live.commit(self._live.stage(batch))
        self._backlog.expect(kind, self._live)
        return self

    @property
    def _state(self) -> State:
        if self._backlog.kind:
            self._release()
        self._backlog.was_read = True
        return self._live

    def step(self, y_true: Any = None, y_pred: Any = None, **arguments: Any) -> Any:
        """`update`, and return the value of this batch alone."""
        own = self._over(self._live.empty()).update(y_true, y_pred, **arguments)
        value = own.compute()
        self._absorb(own)
        return value

    def merge(self, other: Self) -> Self:
        """Add another metric's rows, in place. `other` is unchanged and shares nothing with this one."""
        self._match(other)
        if other._facts != self._facts:
            for name, value in other._facts.items():
                agree(self._facts, name, value, MergeError)
        self._absorb(other.copy() if other is self else other)
        return self

    def _absorb(self, other: "Metric") -> None:
        self._state.merge(other._state)
        self._facts.update(other._facts)
        if other._omitted:
            self._omitted += other._omitted

    def _match(self, other: object, where: str = "") -> None:
        if type(other) is not type(self) or not isinstance(other, Metric):
            raise MergeError(f"cannot combine {type(self).__name__} with {type(other).__name__}{where}")
        if self._spelling == other._spelling:
            return
        for (name, own), theirs in zip(self._spelling.items(), other._spelling.values(), strict=True):
            if isinstance(own, Metric):
                own._match(theirs, where)
            elif isinstance(own, Mapping) and own.keys() == theirs.keys():
                for key, member in own.items():
                    member._match(theirs[key], f" in {key!r}")
            elif not _is_same(own, theirs):
                own, theirs = (list(v) if isinstance(v, Mapping) else v for v in (own, theirs))
                raise MergeError(f"{name} differs{where}: {own!r:.200} here, {theirs!r:.200} in the other")

    def reset(self) -> Self:
        """Forget every row."""
        return self._hold(self._new_state(), self._given_facts(), 0)

    def _hold(self, state: State, facts: Facts, omitted: int) -> Self:
        vars(self).update(_live=state, _facts=facts, _omitted=omitted, _backlog=Backlog())
        return self

    def _over(self, state: State, facts: Facts | None = None, omitted: int = 0) -> Self:
        """This formula over another state."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin._hold(state, dict(self._facts if facts is None else facts), omitted)

    def empty(self) -> Self:
        """A metric with the same settings and no rows."""
        return self._over(self._live.empty(), self._given_facts())

    def copy(self) -> Self:
        """An independent metric with the same settings and rows."""
        return self._over(self._state.copy(), omitted=self._omitted)

    # Reading.

    @property
    def count(self) -> int:
        """Rows that counted: not masked, ignored, omitted or of zero weight."""
        return self._state.count

    @property
    def omitted(self) -> int:
        """Rows that `nan_policy="omit"` dropped."""
        return self._omitted

    @np.errstate(all="ignore")
    def compute(self) -> Any:
        """The value so far: nan where it is undefined, or before any row. Changes nothing."""
        return self._value_of(self._state.summary())

    @np.errstate(all="ignore")
    def bounds(self) -> tuple[Any, Any]:
        """`(low, high)`, each shaped like the value, certain to hold the exact answer."""
        return self._bounds_of(self._state.summary())

    @np.errstate(all="ignore")
    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """`(low, high)`, each shaped like the value: a confidence interval, taking rows as independent."""
        return self._interval_of(self._state.summary(), _level(confidence))

    def records(self, confidence: float | None = None) -> list[Record]:
        """The results as flat dicts: window, group, metric, label, value, low, high and count.

        `low` and `high` are the `bounds()`. Given a `confidence`, `interval_low` and `interval_high` are
        the `interval()`, or nan for a metric that has none.
        """
        return list(self.iter_records(confidence))

    def iter_records(self, confidence: float | None = None) -> Iterator[Record]:
        """`records`, a few at a time, for results with very many groups. Do not update meanwhile."""
        return self._iter_records(Request(None if confidence is None else _level(confidence)))

    def _iter_records(self, request: Request) -> Iterator[Record]:
        records = self._records(self._state.summary(), self._title, request)
        while True:
            with np.errstate(all="ignore"):
                some = list(itertools.islice(records, 1000))
            if not some:
                return
            yield from some

    @property
    def _title(self) -> str:
        """What `records` calls this metric when it stands alone."""
        return self.name

    def _value_of(self, summary: Any) -> Any:
        return self._compute(summary) if summary.count or self._defined_when_empty else math.nan

    def _bounds_of(self, summary: Any) -> tuple[Any, Any]:
        return (summary.count and self._bounds(summary)) or (self._value_of(summary),) * 2

    def _interval_of(self, summary: Any, confidence: float) -> tuple[Any, Any]:
        return self._interval(summary, confidence) if summary.count else (self._value_of(summary),) * 2

    def _rows(self, summary: Any, confidence: float | None) -> Iterable[tuple[Any, ...]]:
        """Each of the value's `_parts`, followed by its bounds and its interval."""
        parts = list(self._parts(summary, self._value_of(summary)))
        bounds = self._bounds(summary) if summary.count else None
        if not bounds and confidence is None:
            return [(*part, part[2], part[2]) for part in parts]
        ends = [self._parts(summary, end) for end in bounds] if bounds else [parts, parts]
        spread: list[Any] = [[("", None, math.nan)] * len(parts)] * 2
        if confidence is not None:
            with contextlib.suppress(NoIntervalError):
                spread = [self._parts(summary, end) for end in self._interval_of(summary, confidence)]
        return [(*part, *(end[2] for end in rest)) for part, *rest in zip(parts, *ends, *spread, strict=True)]

    def _records(self, summary: Any, name: str, request: Request) -> Iterator[Record]:
        confidence, count = request.confidence, summary.count
        rows = () if name in request.left_out else self._rows(summary, confidence)
        for suffix, label, value, low, high, *spread in rows:
            record = {"window": None, "group": None, "metric": name + suffix, "label": label}
            record.update(value=float(value), low=float(low), high=float(high), count=count)
            if confidence is not None:
                record.update(interval_low=float(spread[0]), interval_high=float(spread[1]))
            yield record

    def _refusal(self, reason: str | None = None) -> NoIntervalError:
        return NoIntervalError(f"{type(self).__name__} has no confidence interval: {reason or self._no_interval}")

    # Showing. The report package is built on this one, so it is imported only when it is asked for.

    def plot(
        self, ax: Any = None, *, label: str | None = None, kind: str | None = None, name: str | None = None
    ) -> Any:
        """Draw on Matplotlib axes, new ones by default, and return them. It needs the `plot` extra.

        Models drawn on the same axes are overlaid, each under its `label`. `kind` chooses among the pictures that
        the state allows: "roc", "precision_recall", "det", "thresholds", "calibration", "confusion", "errors",
        "values", "groups" or "windows". `name` chooses a member of a collection.
        """
        return importlib.import_module(".report.plots", __package__).plot(self, ax, label, kind, name)

    def _repr_html_(self) -> str:
        return importlib.import_module(".report.page", __package__).notebook_html(self)

    def __repr__(self) -> str:
        if not (self._built and self.count):
            return super().__repr__()
        value = None if self._defined_when_empty else self.compute()
        shown = f"{value:.6g} over " if isinstance(value, float) else ""
        return f"<{super().__repr__()}: {shown}{self.count:,} row{'s' * (self.count != 1)}>"

    # Saving.

    def _contents(self) -> dict[str, Any]:
        return {"state": self._state.dump(), "facts": self._facts, "omitted": self._omitted}

    def _fill(self, saved: dict[str, Any]) -> Self:
        state = self._new_state()
        state.restore(saved["state"])
        return self._hold(state, dict(saved["facts"]), int(saved["omitted"]))

    def to_bytes(self) -> bytes:
        """The settings and the state, versioned and checksummed, with no pickle inside."""
        return storage.encode(to_tree(self))

    def save(self, path: storage.StrPath) -> None:
        """Write `to_bytes()` to a file, atomically."""
        storage.write(path, self.to_bytes())

    def state_dict(self) -> dict[str, bytes]:
        """The state in a form that `torch.load(weights_only=True)` accepts."""
        return {"streammetrics": self.to_bytes()}

    def load_state_dict(self, state_dict: Mapping[str, bytes]) -> Self:
        """Replace the state with a saved one of the same settings."""
        if "streammetrics" not in state_dict:
            raise FormatError("this dict did not come from a metric's state_dict()")
        saved = from_bytes(state_dict["streammetrics"])
        self._match(saved)
        return self._hold(saved._live, saved._facts, saved._omitted)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), self.settings, storage.encode(self._contents()))


def by_label(labels: Iterable[Any] | None, value: Any) -> list[tuple[str, Any, Any]]:
    """The parts of a scalar, or of an array with one entry a label. Without labels, entries go by position."""
    if type(value) is float or not np.ndim(value):
        return [("", None, value)]
    pairs = enumerate(value) if labels is None else zip(labels, value, strict=True)
    return [("", label, entry) for label, entry in pairs]


def _is_same(setting: Any, other: Any) -> bool:
    """Equality, under which nan equals nan."""
    if isinstance(setting, tuple) and isinstance(other, tuple):
        return len(setting) == len(other) and all(map(_is_same, setting, other))
    return bool(setting == other or (setting != setting and other != other))


def _unpickle(cls: type[M], settings: dict[str, Any], contents: bytes) -> M:
    return cls(**settings)._fill(storage.decode(contents))


def _level(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}")
    return confidence


def to_tree(metric: Metric) -> dict[str, Any]:
    """A metric as plain values. A program may add keys of its own before encoding them."""
    return {"metric": described(metric), **metric._contents()}


def from_tree(tree: Any) -> Metric:
    try:
        return rebuilt(tree["metric"])._fill(tree)
    except FormatError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise FormatError(f"the saved metric is malformed: {error!r}") from None


def from_bytes(data: bytes) -> Metric:
    """The metric that `to_bytes` saved. No code in the data is ever run."""
    return from_tree(storage.decode(data))


def load(path: storage.StrPath) -> Metric:
    """The metric that `save`, or the command line, wrote to a file."""
    try:
        return from_bytes(storage.read(path))
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def merge(metrics: Iterable[M]) -> M:
    """A new metric holding the rows of all these, which are unchanged."""
    shards = iter(metrics)
    if (first := next(shards, None)) is None:
        raise MergeError("there are no metrics to merge")
    return functools.reduce(lambda total, shard: total.merge(shard), shards, first.copy())
