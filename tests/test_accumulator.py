"""A change to a metric happens whole or not at all: under Ctrl-C, under threads, and through a view."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.testing import assert_same

Y, SCORES, KEYS = np.arange(12) % 2, np.linspace(0.05, 0.95, 12), np.arange(12) % 3


def interrupted(call, at):
    """Whether `call` was still running at its `at`-th line of the package's code, and so got a KeyboardInterrupt."""
    lines = itertools.count()

    def trace(frame, event, _):
        # A `with` block's last line releases its lock, and a real interrupt cannot come between the two.
        is_with = frame.f_code.co_name in ("update", "merge", "step")
        if event == "line" and not is_with and next(lines) == at:
            raise KeyboardInterrupt
        return trace if frame.f_globals.get("__name__", "").startswith("streammetrics") else None

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.parametrize("change", ["update", "merge", "step"])
@pytest.mark.parametrize("keys", [{}, {"group": KEYS, "time": KEYS}], ids=["collection", "groups in windows"])
def test_an_interrupted_change_is_whole_or_absent_or_refuses_to_be_read(change, keys):
    empty = sm.Windowed(sm.Grouped(sm.binary_metrics()), 2) if keys else sm.binary_metrics()
    once, refusals = empty.empty().update(Y, SCORES, **keys), 0
    expected = {12: once.compute(), 24: sm.merge([once, once]).compute()}
    for at in itertools.count(0, 11):
        metric = once.copy()
        arguments, named = ((once,), {}) if change == "merge" else ((Y, SCORES), keys)
        was_interrupted = interrupted(lambda: getattr(metric, change)(*arguments, **named), at)  # noqa: B023
        try:
            assert_same(metric.compute(), expected[metric.count])
        except sm.StateError:
            refusals += 1
            for use in (metric.to_bytes, metric.records, metric.copy, lambda: metric.update(Y, SCORES, **keys)):  # noqa: B023
                with pytest.raises(sm.StateError, match=r"interrupted.*reset"):
                    use()
            assert metric.load_state_dict(once.state_dict()).count == 12
            assert metric.reset().count == 0
        if not was_interrupted:
            break
    assert refusals and metric.count == 24


@pytest.mark.parametrize(
    "metric",
    [sm.F1Score(average="macro"), sm.MedianAbsoluteError(capacity=4000), sm.Grouped(sm.MeanAbsoluteError())],
    ids=repr,
)
def test_threads_may_share_a_metric(metric):
    rng, shared, other = np.random.default_rng(0), metric.empty(), metric.empty()
    y, p = rng.integers(0, 300, (2, 80, 2000))

    def columns(rows):
        return {"y_true": y[rows].ravel(), "y_pred": p[rows].ravel()} | (
            {"group": y[rows].ravel()} if isinstance(metric, sm.Grouped) else {}
        )

    def work(batch):
        shared.update(**columns(batch)).compute()
        shared.merge(other) if batch % 2 else other.copy().merge(shared)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(80)))
    assert shared.count == y.size
    assert_same(shared.compute(), metric.empty().update(**columns(slice(None))).compute())


def views():
    collection = sm.MetricCollection({"acc": sm.Accuracy()}).update([1], [1])
    grouped = sm.Grouped(sm.Accuracy()).update([1], [1], group=["a"])
    windowed = sm.Windowed(sm.Accuracy(), 10).update([1], [1], time=[3])
    snapshots = [collection["acc"], grouped["a"], windowed[0], dict(grouped.items())["a"], dict(windowed.items())[0]]
    return [*snapshots, collection.metrics["acc"], grouped.metric]


@pytest.mark.parametrize("view", views())
def test_a_member_refuses_changes_that_its_owner_would_never_see(view):
    fresh, rows = sm.Accuracy().update([0], [0]), view.count
    changes = [
        lambda: view.update([0], [1]),
        lambda: view.update(0, 1),
        lambda: view.step([0], [1]),
        lambda: view.merge(fresh),
        lambda: view.load_state_dict(fresh.state_dict()),
        view.reset,
    ]
    for change in changes:
        with pytest.raises(sm.StateError, match="copy"):
            change()
    assert view.copy().update([0], [1]).count == sm.merge([view, fresh]).count == rows + 1


def test_a_snapshot_keeps_what_it_saw():
    metric = sm.Grouped(sm.regression_metrics()).update([0], [1], group=["a"])
    snapshot = metric["a"]["median_absolute_error"]
    metric.update([0, 0], [9, 9], group=["a", "a"])
    assert (snapshot.compute(), metric["a"].compute()["median_absolute_error"]) == (1, 9)


@pytest.mark.parametrize(
    ("metric", "good", "bad"),
    [
        (sm.MeanSquaredLogError(), (2.0, 3.0), (2.0, -1.0)),
        (sm.MeanGammaDeviance(), (2.0, 3.0), (0.0, 3.0)),
        (sm.MeanPoissonDeviance(), (0.0, 3.0), (2.0, 0.0)),
        (sm.ExpectedCalibrationError(), (1, 0.5), (1, 1.01)),
        (sm.Accuracy(), ("a", "b"), ("a", 1)),
        (sm.Accuracy(), (1, 2), (1, 2.5)),
        (sm.MedianAbsoluteError(), (1.0, 2.0), (-1e308, 1e308)),
    ],
    ids=repr,
)
def test_single_rows_wait_only_where_they_are_sure_to_pass(metric, good, bad):
    for _ in range(5):
        metric.update(*good)
    with pytest.raises(sm.DataError):
        metric.update(*bad)
    assert metric.count == 5
