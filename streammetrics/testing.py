"""The laws that every metric obeys, for checking one of your own."""

import itertools
import pickle
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .errors import DataError
from .metric import Metric, from_bytes, merge

Columns = Mapping[str, Any]


def assert_same(actual: Any, expected: Any, rtol: float = 1e-9, atol: float = 1e-12) -> None:
    """Compare two results of `compute`: numbers, arrays, curves, or dicts of them. NaN equals NaN."""
    if isinstance(expected, Mapping):
        _require(set(actual) == set(expected), f"the keys are {list(actual)}, not {list(expected)}")
        for key in expected:
            assert_same(actual[key], expected[key], rtol, atol)
    elif isinstance(expected, tuple):
        for part, expected_part in zip(actual, expected, strict=True):
            assert_same(part, expected_part, rtol, atol)
    else:
        _require(np.shape(actual) == np.shape(expected), f"{actual} is not shaped like {expected}")
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=True)


def check_metric(
    metric: Metric,
    y_true: Any,
    y_pred: Any = None,
    *,
    reference: Callable[..., Any] | None = None,
    seed: int = 0,
    **columns: Any,
) -> None:
    """Raise `AssertionError`, naming the law, unless `metric` obeys every merge law on these rows.

    `columns` are further arguments of `update`, such as `sample_weight`. `reference` is called like `update`
    and returns the right value for all the rows. Give four rows or more, and for a sketch no more distinct
    values than its capacity.

    >>> from streammetrics import MeanAbsoluteError
    >>> check_metric(MeanAbsoluteError(), [1, 2, 3, 4], [2, 2, 5, 4], reference=lambda y, p: 0.75)
    """
    pair = [np.asarray(part) for part in (y_true, y_pred) if part is not None]
    columns = {name: np.asarray(values) for name, values in columns.items()}
    rows = dict(zip(("y_true", "y_pred"), pair, strict=False)) | columns
    whole = metric.empty().update(**rows)
    if reference is not None:
        assert_same(whole.compute(), reference(*pair, **columns))
    for law in _LAWS:
        try:
            for other in law(whole, rows, np.random.default_rng(seed)):
                _require(other.count == whole.count, f"the count is {other.count}, not {whole.count}")
                assert_same(other.compute(), whole.compute())
        except AssertionError as error:
            raise AssertionError(f"{metric!r} breaks the law: {law.__doc__}\n{error}") from error


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise AssertionError(otherwise)


def _batches(rows: Columns, rng: np.random.Generator, shuffle: bool = True) -> list[dict[str, Any]]:
    """The rows in uneven batches, among them an empty one and one of a single row."""
    size = len(rows["y_true"])
    order = rng.permutation(size) if shuffle else np.arange(size)
    cuts = np.sort([0, 0, 1, *rng.integers(0, size, 5), size])
    return [{name: rows[name][order[a:b]] for name in rows} for a, b in itertools.pairwise(cuts)]


# Each law yields metrics that must equal the one that was given all the rows at once.


def _identity(whole: Metric, rows: Columns, rng: np.random.Generator) -> Iterator[Metric]:
    """Merging an empty metric changes nothing."""
    yield whole.empty().merge(whole)
    yield whole.copy().merge(whole.empty())
    yield whole.copy().reset().update(**rows)


def _any_split(whole: Metric, rows: Columns, rng: np.random.Generator) -> Iterator[Metric]:
    """Any split into batches gives the same answer."""
    updated, stepped = whole.empty(), whole.empty()
    for batch in _batches(rows, rng):
        updated.update(**batch).compute()
        assert_same(stepped.step(**batch), whole.empty().update(**batch).compute())
    yield from (updated, stepped)


def _any_order(whole: Metric, rows: Columns, rng: np.random.Generator) -> Iterator[Metric]:
    """Shards merge to the same answer in any order."""
    for shuffle in (True, False):
        shards = [whole.empty().update(**batch) for batch in _batches(rows, rng, shuffle)]
        while len(shards) > 1:
            taken = shards.pop(rng.integers(len(shards)))
            shards[rng.integers(len(shards))].merge(taken)
        yield shards[0]


def _operands_untouched(whole: Metric, rows: Columns, rng: np.random.Generator) -> Iterator[Metric]:
    """Merging and reading leave their operands alone, and a state never refers to the caller's arrays."""
    own = {name: values.copy() for name, values in rows.items()}
    other = whole.empty().update(**own)
    before = other.to_bytes()
    for values in own.values():
        values[...] = values[:1]
    merge([other, whole]).update(**rows)
    whole.empty().merge(other).update(**rows)
    other.copy().update(**rows)
    other.compute(), other.bounds(), other.records()
    _require(other.to_bytes() == before, "the saved state changed")
    yield other


def _failed_update(whole: Metric, rows: Columns, rng: np.random.Generator) -> Iterator[Metric]:
    """A refused batch changes nothing."""
    metric = whole.copy()
    before = metric.to_bytes()
    weights = np.ones(len(rows["y_true"]))
    weights[-1] = -1
    name = list(rows)[1] if "y_pred" in rows else "y_true"
    values = rows[name].astype(object)
    values[-1] = np.inf
    for spoiled in ({"sample_weight": weights}, {name: values}):
        try:
            metric.update(**dict(rows) | spoiled)
        except DataError:
            _require(metric.to_bytes() == before, "the saved state changed")
        else:  # the last row may be one that the metric drops unread
            last = {key: column[-1:] for key, column in rows.items()}
            _require(not whole.empty().update(**last).count, f"a bad {next(iter(spoiled))} was accepted")
            metric = whole.copy()
    yield metric


def _round_trips(whole: Metric, rows: Columns, rng: np.random.Generator) -> Iterator[Metric]:
    """A metric carries on where it was, after bytes, pickle or `state_dict`."""
    trips: list[Callable[[Metric], Metric]] = [
        lambda metric: from_bytes(metric.to_bytes()),
        lambda metric: pickle.loads(pickle.dumps(metric)),
        lambda metric: whole.copy().load_state_dict(metric.state_dict()),
    ]
    for trip in trips:
        metric = trip(whole.empty())
        for batch in _batches(rows, rng):
            metric = trip(metric.update(**batch))
        yield metric


_LAWS = (_identity, _any_split, _any_order, _operands_untouched, _failed_update, _round_trips)
