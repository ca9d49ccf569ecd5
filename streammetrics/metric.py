"""`Metric`: updating, merging, computing and saving, written once for every formula and state."""

import contextlib
import functools
import importlib
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np

from . import storage
from .accumulator import Accumulator
from .batch import Batch, BatchReader, Categorical, Label, Needs, Schema
from .batch.reader import ARGUMENTS
from .batch.reducing import Plan, are_ready
from .batch.schema import checked_schema
from .batch.scores import Reduction
from .batch.tracing import untraced
from .batch.transfer import Arguments, Parcel, fetched
from .errors import FormatError, MergeError, NoIntervalError
from .results import KeyField, Record, Results, Scalars, Values, constant
from .settings import Configured, described, difference, rebuilt
from .states import format1
from .states.backlog import SCALARS
from .states.composite import AnyState
from .states.state import ONLY_SLOT

if TYPE_CHECKING:
    import typing_extensions

    V = typing_extensions.TypeVar("V", covariant=True, default=Any)
else:
    V = TypeVar("V", covariant=True)
M = TypeVar("M", bound="Metric")

_FORMULA_HOOKS = frozenset(("_value", "_ratio", "_row_moments", "_from_mean"))
_WORD_STARTS = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Request(NamedTuple):
    """Which results are wanted: with intervals or not, of which formulas, given their names, and of which keys."""

    confidence: float | None = None
    wants: Callable[[str, "Metric"], bool] = lambda name, formula: True
    keys: Mapping[KeyField, Container[Any]] = MappingProxyType({})


def is_scalar(name: str, formula: "Metric") -> bool:
    """For a `Request` that wants no matrices or curves."""
    return not formula.is_bulky


class Question(NamedTuple):
    """What to ask of each formula inside a metric, and how many answers it gives: a value, or two ends."""

    ask: Callable[["Metric", Any], tuple[Values, ...]]
    answers: int


class Metric(Configured, Generic[V]):
    """A formula over a state that accumulates batches and merges with its like. `V` is the type of its value.

    Rows whose `y_true` equals `ignore_index` are dropped. Rows with NaN or nulls are an error, or with
    `nan_policy="omit"` are dropped and counted in `omitted`. `"omit_cells"` leaves out only the missing cells of
    several outputs or labels.
    """

    ignore_index: Label | None = None
    nan_policy: Literal["raise", "omit", "omit_cells"] = "raise"

    name: ClassVar[str]
    """The class name in snake case: its key in a collection and on the command line."""
    greater_is_better: ClassVar[bool | None] = None
    """Whether a model with a higher value is the better one; None where neither direction is."""
    is_bulky: ClassVar[bool] = False
    """Whether its value is a matrix or a curve, which `scalars()` leaves out."""
    _no_interval: ClassVar[str] = "its state does not hold what one would need"
    _is_ours: ClassVar[bool] = True
    _has_our_formula: ClassVar[bool] = True
    """Ours run over all slots at once. A user's sees one at a time, since it might add them up."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = _WORD_STARTS.sub("_", cls.__name__).lower()
        theirs = [
            base for base in cls.__mro__ if base.__module__.partition(".")[0] not in (__package__, "typing", "builtins")
        ]
        cls._is_ours, cls._has_our_formula = not theirs, all(_FORMULA_HOOKS.isdisjoint(vars(base)) for base in theirs)

    def _build(self) -> None:
        self._reader = reader = BatchReader(self._needs(), self.ignore_index, self.nan_policy)
        self._template, self._given_schema = self._new_state(), self._schema_of_settings()
        # A user's loss may refuse any row, so it has to see each at the update that brings it.
        is_plain = reader.takes_usual and reader.compares and not reader.needs.group
        self._rows_may_wait = is_plain and all(leaf._is_ours for leaf in self._leaves())
        self._plan = self._planned()
        self._hold(self._template.empty(1), self._given_schema)

    def _planned(self) -> Plan | None:
        """How to reduce class scores where they lie; None if some formula needs them whole."""
        needs, leaves = self._reader.needs, list(self._leaves())
        if not needs.tokens or needs.columns or needs.one_hot or needs.numbers:
            return None
        wanted: frozenset[Reduction] = frozenset()
        orders: set[tuple[Label, ...] | None] = set()
        for leaf in leaves:
            if leaf._reader.needs.scores:
                if not leaf._is_ours or (own := leaf._reductions()) is None:
                    return None
                wanted |= own
                orders |= leaf._reader.needs.class_orders or {None}
        if len(orders) > 1:
            return None
        return Plan(wanted, next(iter(orders), None), -1 if needs.class_axis is None else needs.class_axis)

    # What a family of metrics defines.

    def _check(self) -> None:
        self._choose("nan_policy", "raise", "omit", "omit_cells")
        if not isinstance(self.ignore_index, int | float | str | None):
            raise ValueError(f"ignore_index must be one label, not {self.ignore_index!r}; leave several out with mask=")

    def _needs(self) -> Needs:
        raise TypeError(f"{type(self).__name__} is a base class; subclass it, or use one of its subclasses")

    def _schema_of_settings(self) -> Schema:
        """What follows from the settings about every batch."""
        return {}

    def _reductions(self) -> frozenset[Reduction] | None:
        """All that a formula of scores reads of `(n, K)` class scores; None if it reads the scores themselves."""
        return None

    def _new_state(self) -> AnyState:
        raise NotImplementedError

    def _values(self, summary: Any) -> Values:
        """For slots that all have rows."""
        raise NotImplementedError

    def _values_when_empty(self, summary: Any) -> Values:
        return Scalars(np.array([np.nan]))

    def _bounds(self, summary: Any) -> tuple[Values, Values] | None:
        """None while every value is exact."""
        return None

    def _intervals(self, summary: Any, confidence: float) -> tuple[Values, Values]:
        raise self._refusal()

    def _refusal(self, reason: str | None = None) -> NoIntervalError:
        return NoIntervalError(f"{type(self).__name__} has no confidence interval: {reason or self._no_interval}")

    def _of_each_slot(self, formula: Callable[[Any], Any], summary: Any) -> Any:
        """A formula's results, with an axis of slots first."""
        if self._has_our_formula:
            return formula(summary)
        return np.array([formula(summary.slot(place)) for place in range(len(summary.count))], np.float64)

    # Accumulating.

    @untraced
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
        rows = self._rows
        backlog = rows.backlog if y_score is mask is group is time is values is None else None
        if backlog and type(y_true) in SCALARS and sample_weight is None and backlog.takes_row(y_true, y_pred):
            return self
        with rows.lock:
            if not (backlog and backlog.takes_columns(y_true, y_pred, sample_weight)):
                batch = self._read(y_true, y_pred, y_score, sample_weight, mask, group, time, values)
                if not (rows.backlog and rows.takes_batch(batch)):
                    rows.commit(batch, rows.stage(batch))
                    if self._rows_may_wait:
                        rows.expect_more(batch, y_true, y_pred)
        return self

    def _read(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        group: Any = None,
        time: Any = None,
        values: Any = None,
    ) -> Batch:
        rows = self._rows
        if time is values is None and (y_score is None or y_pred is None):
            second = y_pred if y_score is None else y_score
            if batch := self._reader.read_usual(rows.schema, y_true, second, sample_weight, mask, group):
                return batch
        arguments: tuple[Any, ...] = y_true, y_pred, y_score, sample_weight, mask, group, time, values
        if not are_ready(arguments):
            given = {name: value for name, value in zip(ARGUMENTS, arguments, strict=True) if value is not None}
            arguments = tuple(map(self._on_host(given).get, ARGUMENTS))
        return self._reader.read(rows.schema, rows.has_no_rows, arguments)

    def _on_host(self, arguments: Arguments) -> Arguments:
        """The arguments of `update` with none left on a device, after one wait at most."""
        return fetched(self._reduced(arguments))

    def _reduced(self, arguments: Arguments) -> Arguments:
        """The arguments of `update`, with class scores reduced where they lie if that saves copying them."""
        whole, y_pred, y_score = map(arguments.get, ("y_true", "y_pred", "y_score"))
        if y_pred is y_score is None and isinstance(whole, Mapping):  # whose other entries may be large
            return arguments | {"y_true": self._reduced({name: whole[name] for name in ARGUMENTS if name in whole})}
        return self._plan.applied(arguments) if self._plan else arguments

    @untraced
    def step(self, y_true: Any = None, y_pred: Any = None, **arguments: Any) -> V:
        """`update`, and return the value of this batch alone."""
        rows = self._rows
        with rows.lock:
            batch = self._read(y_true, y_pred, **arguments)
            staged, alone = rows.stage(batch), self._template.empty(1)
            if batch.size:
                alone.commit(staged, None)
            [value] = self._answers(alone, _VALUE)
            rows.commit(batch, staged)
        return value

    def merge(self, other: Self) -> Self:
        """Add another metric's rows, in place. `other` is unchanged and shares nothing with this one."""
        self._match(other)
        own, theirs = self._rows, other.copy()._rows if other is self else other._rows
        first, second = (own, theirs) if id(own) < id(theirs) else (theirs, own)  # one order, so no two merges deadlock
        with first.lock, second.lock:
            own.merge(theirs)
        return self

    def _match(self, other: "Metric") -> None:
        if found := difference(self, other):
            raise MergeError(found)

    def reset(self) -> Self:
        """Forget every row."""
        self._rows.check_changeable()
        return self._hold(self._template.empty(1), self._given_schema)

    def _hold(self, state: AnyState, schema: Schema, omitted: int = 0) -> Self:
        self._rows = Accumulator(self._reader, state, dict(schema), omitted)
        return self

    def _over(self, state: AnyState, schema: Schema, omitted: int = 0, is_view: bool = False) -> Self:
        """This formula over another state."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._hold(state, schema, omitted)._rows.is_view = is_view
        return twin

    def empty(self) -> Self:
        """A metric with the same settings and no rows."""
        return self._over(self._template.empty(1), self._given_schema)

    def copy(self) -> Self:
        """An independent metric with the same settings and rows."""
        with self._rows.lock:
            return self._over(self._rows.state.take(ONLY_SLOT), self._rows.schema, self._rows.omitted)

    # Reading.

    @property
    def count(self) -> int:
        """Rows that counted: not masked, ignored, omitted or of zero weight. A row counts if any of its cells does."""
        with self._rows.lock:
            return self._rows.state.counts(ONLY_SLOT).item()

    @property
    def omitted(self) -> int:
        """Rows that `nan_policy` dropped whole."""
        return self._rows.omitted

    def compute(self) -> V:
        """The value so far: nan where it is undefined, or before any row. Changes nothing."""
        with self._rows.lock:
            return self._answers(self._rows.state, _VALUE)[0]

    def bounds(self) -> tuple[V, V]:
        """`(low, high)`, each shaped like the value, certain to hold the exact answer."""
        with self._rows.lock:
            low, high = self._answers(self._rows.state, _BOUNDS)
        return low, high

    def interval(self, confidence: float = 0.95) -> tuple[V, V]:
        """`(low, high)`, each shaped like the value: a confidence interval, taking rows as independent."""
        question = Question(functools.partial(Metric._intervals_of, confidence=_level(confidence)), 2)
        with self._rows.lock:
            low, high = self._answers(self._rows.state, question)
        return low, high

    def records(self, confidence: float | None = None) -> list[Record]:
        """The results as flat dicts: window, group, metric, label, value, low, high and count.

        `low` and `high` are the `bounds()`. Given a `confidence`, `interval_low` and `interval_high` are
        the `interval()`, or nan for a metric that has none.
        """
        return self._results(Request(confidence)).records()

    def iter_records(self, confidence: float | None = None) -> Iterator[Record]:
        """`records`, a few at a time, for results with very many groups. Do not update meanwhile."""
        return (record for part in self._result_parts(Request(confidence)) for record in part.records())

    def to_arrow(self, confidence: float | None = None) -> Any:
        """`records` as a `pyarrow.Table`. Keys or labels of several types are given as text."""
        with self._rows.lock:
            parts = list(self._result_parts(Request(confidence)))
        return Results.to_arrow(parts or [Results.none(confidence is not None)])

    def scalars(self, prefix: str = "", *, by_key: bool = False) -> dict[str, float]:
        """A flat dict for any logger, with no matrices or curves. A value for each class is under `name/label`.

        Groups and windows give their total, and with `by_key` also each of theirs, under `name/window/group`.
        """
        with self._rows.lock:
            wholes = [self._overall()] + [self] * (by_key and (self._reader.needs.group or self._reader.needs.time))
            parts = [whole._results(Request(wants=is_scalar)) for whole in wholes]
        joined = Results.joined(parts)
        return joined.scalars(prefix) if len(joined.value) else {}

    @np.errstate(all="ignore")
    def _answers(self, state: AnyState, question: Question) -> list[Any]:
        return [of_each_slot[0] for of_each_slot in self._objects(state.summary(ONLY_SLOT), question)]

    def _results(self, request: Request) -> Results:
        with self._rows.lock:
            return Results.joined(list(self._result_parts(request)) or [Results.none(request.confidence is not None)])

    def _result_parts(self, request: Request) -> Iterator[Results]:
        if request.confidence is not None:
            _level(request.confidence)
        with self._rows.lock:
            return self._tabulate(self._rows.state.summary(ONLY_SLOT), self._title, request)

    @contextlib.contextmanager
    def _summary(self) -> Iterator[Any]:
        """The summary of its one slot, for a family's own ways of reading it."""
        with self._rows.lock, np.errstate(all="ignore"):
            yield self._rows.state.summary(ONLY_SLOT)

    def _values_of(self, summary: Any) -> Values:
        return self._values(summary) if summary.count[0] else self._values_when_empty(summary)

    def _bounds_of(self, summary: Any) -> tuple[Values, Values]:
        return (self._bounds(summary) if summary.count[0] else None) or (self._values_of(summary),) * 2

    def _intervals_of(self, summary: Any, confidence: float) -> tuple[Values, Values]:
        return self._intervals(summary, confidence) if summary.count[0] else (self._values_of(summary),) * 2

    # What a metric over other metrics redefines.

    def _leaves(self) -> Iterator["Metric"]:
        """The formulas inside it."""
        yield self

    def _overall(self) -> "Metric":
        """With its groups and windows merged."""
        return self

    @property
    def _title(self) -> str:
        """What `records` calls it when it stands alone."""
        return self.name

    def _objects(self, summary: Any, question: Question) -> list[list[Any]]:
        """For each answer to the question, its value in each slot."""
        return [values.objects() for values in question.ask(self, summary)]

    def _tabulate(self, summary: Any, name: str, request: Request) -> Iterator[Results]:
        """Rows of results, slot after slot."""
        if request.wants(name, self):
            yield self._table(summary, name, request.confidence)

    @np.errstate(all="ignore")
    def _table(self, summary: Any, name: str, confidence: float | None) -> Results:
        slots, value, labels, suffixes = self._values_of(summary).entries()
        bounds = self._bounds(summary) if summary.count[0] else None
        low, high = [end.entries().numbers for end in bounds] if bounds else (value, value)
        none = constant(None, len(slots))
        names = (
            Categorical(suffixes.codes, [name + end for end in suffixes.names])
            if suffixes
            else constant(name, len(slots))
        )
        results = Results(slots, none, none, names, labels or none, value, low, high, summary.count[slots])
        if confidence is not None:
            ends = [np.full(len(slots), np.nan)] * 2
            with contextlib.suppress(NoIntervalError):
                ends = [end.entries().numbers for end in self._intervals_of(summary, confidence)]
            results.interval_low, results.interval_high = ends
        return results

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
        if not self._built or self._rows.is_torn or not self.count:
            return super().__repr__()
        value = self.compute() if next(self._leaves()) is self and not self.is_bulky else None
        shown = f"{value:.6g} over " if isinstance(value, float) else ""
        return f"<{super().__repr__()}: {shown}{self.count:,} row{'s' * (self.count != 1)}>"

    # Saving.

    def _contents(self) -> dict[str, Any]:
        return {"state": self._rows.state.dump(), "schema": self._rows.schema, "omitted": self._rows.omitted}

    def _fill(self, saved: dict[str, Any]) -> Self:
        if "facts" in saved:
            saved = format1.migrated(saved, self._template)
        state, schema = self._template.empty(1), checked_schema(saved["schema"])
        storage.require(self._given_schema.items() <= schema.items(), "the schema does not match the settings")
        storage.require(type(saved["omitted"]) is int and saved["omitted"] >= 0, "the rows omitted are no count")
        state.restore(saved["state"], schema)
        return self._hold(state, schema, saved["omitted"])

    def to_bytes(self) -> bytes:
        """The settings and the state, versioned and checksummed, with no pickle inside."""
        with self._rows.lock:
            return storage.encode(to_tree(self))

    def save(self, path: storage.StrPath) -> None:
        """Write `to_bytes()` to a file, atomically."""
        with self._rows.lock:
            storage.save(path, to_tree(self))

    def state_dict(self) -> dict[str, bytes]:
        """The state in a form that `torch.load(weights_only=True)` accepts."""
        return {"streammetrics": self.to_bytes()}

    def load_state_dict(self, state_dict: Mapping[str, bytes]) -> Self:
        """Replace the state with a saved one of the same settings."""
        self._rows.check_changeable()
        if "streammetrics" not in state_dict:
            raise FormatError("this dict did not come from a metric's state_dict()")
        saved: Any = from_bytes(state_dict["streammetrics"])
        self._rows = self.empty().merge(saved)._rows
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        with self._rows.lock:
            return _unpickle, (type(self), self.settings, storage.encode(self._contents()))


_VALUE = Question(lambda formula, summary: (formula._values_of(summary),), 1)
_BOUNDS = Question(Metric._bounds_of, 2)


def _unpickle(cls: type[M], settings: dict[str, Any], contents: bytes) -> M:
    return cls(**settings)._fill(storage.decode(contents))


def _level(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}")
    return confidence


def packed(metric: Metric, arguments: Arguments) -> Parcel:
    """A copy of what the metric needs of some arguments of `update`, made without waiting for their device."""
    return Parcel(metric._reduced(arguments), copies_the_rest=True)


def to_tree(metric: Metric) -> dict[str, Any]:
    """A metric as plain values, which may share its arrays. A program may add keys of its own before saving them."""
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
