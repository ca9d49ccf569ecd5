"""A slot's result depends on its own rows alone, to the last digit."""

import numpy as np
import pytest
from catalogue import CASES, make_rows

import streammetrics as sm
from streammetrics.testing import assert_same


def exactly(records):
    return [repr([value for name, value in record.items() if name not in ("group", "window")]) for record in records]


ONE_OF_EACH = {(type(case.metric), case.kind): case for case in CASES}.values()


@pytest.mark.parametrize("case", ONE_OF_EACH, ids=str)
def test_a_group_has_the_same_digits_alone_or_beside_others(case):
    rng, rows = np.random.default_rng(0), make_rows(case.kind, n=900)
    keys, weights = rng.choice(4, 900, p=[0.7, 0.2, 0.09, 0.01]), rng.random(900)
    metric = type(case.metric)(
        **case.metric.settings | ({"capacity": 32} if "capacity" in case.metric.settings else {})
    )
    together, alone = sm.Grouped(metric), [metric.empty() for _ in range(4)]
    for batch, at in enumerate(np.array_split(np.arange(900), 3)):
        for key, target in [(None, together), *enumerate(alone)]:
            own = at if key is None else at[keys[at] == key]
            columns = {
                "sample_weight": weights[own] if batch == 1 else None,
                "group": keys[own] if key is None else None,
            }
            target.update(*(part[own] for part in rows), **columns)
    assert exactly(together.records()) == exactly(record for one in alone for record in one.records())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_so_too_in_batches_that_are_cut_into_blocks_and_spread_over_threads(weighted, dtype):
    rng, n = np.random.default_rng(0), 700_000
    y, scores = rng.integers(0, 2, n), rng.random(n).astype(dtype)
    keys, weights = np.where(rng.random(n) < 0.7, 0, rng.geometric(0.001, n)), rng.random(n) if weighted else None
    members = [sm.R2Score(), sm.MedianAbsoluteError(), sm.ROCAUC(), sm.LogLoss(), sm.F1Score(threshold=0.5)]
    together = sm.Grouped(sm.MetricCollection(members)).update(y, scores, sample_weight=weights, group=keys)
    records = together.records()
    for key in (0, 1, 3000):
        own = keys == key
        alone = sm.MetricCollection(members).update(
            y[own], scores[own], sample_weight=weights[own] if weighted else None
        )
        assert exactly(record for record in records if record["group"] == key) == exactly(alone.records())
        assert exactly(together[key].records()) == exactly(alone.records())


@pytest.mark.parametrize("weighted", [False, True])
def test_accuracy_in_large_batches_of_many_groups(weighted):
    rng, n = np.random.default_rng(0), 450_000
    (y, p), keys = rng.integers(-2, 9, (2, n)), rng.integers(0, 30_000, n) * 10**9
    weights = rng.random(n) if weighted else np.ones(n)
    metric = sm.Grouped(sm.Accuracy()).update(y, p, group=keys, sample_weight=weights if weighted else None)
    codes = np.unique(keys, return_inverse=True)[1]
    assert_same(list(metric.compute().values()), np.bincount(codes, weights * (y == p)) / np.bincount(codes, weights))
    assert metric.total().classes == list(range(-2, 9))


def test_accuracy_lists_its_classes_as_they_arrive():
    metric = sm.Accuracy().update([3, 1], [1, 1]).update([2], [2]).update([1, 3], [0, 7]).update([5], [1])
    assert sm.from_bytes(sm.Accuracy().merge(metric).to_bytes()).classes == [0, 1, 2, 3, 5, 7]
    assert sm.HammingLoss().update(["b"], ["a"]).classes == ["a", "b"]


class TopShare(sm.LabelMetric):
    def _value(self, counts):
        return counts.outcomes.tp.max(-1) / counts.weight.sum(-1)


class FirstThreshold(sm.RankingMetric):
    def _value(self, sweep):
        thresholds, _, _ = sweep
        return thresholds[0] + 0 * sweep.tp[-1]


class ShareOfHits(sm.OutcomeMetric):
    def _ratio(self, o):
        return o.tp, o.tp.sum(-1, keepdims=True) + 0 * o.tp


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (TopShare(), {"a": 0.5, "b": 2 / 3}),
        (FirstThreshold(), {"a": 1, "b": 2}),
        (ShareOfHits(average=None), {"a": [0.5, 0.5], "b": [0, 1, 0]}),
    ],
    ids=repr,
)
def test_a_users_formula_sees_one_group_at_a_time(metric, expected):
    grouped = sm.Grouped(metric).update([0, 1, 1, 1, 0], [0, 1, 1, 1, 2], group=list("aabbb"))
    assert_same(grouped.compute(), expected)
    assert_same([record["value"] for record in grouped.records(0.9)], np.hstack(list(expected.values())))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("case", [case for case in ONE_OF_EACH if np.ndim(make_rows(case.kind)[-1]) == 1], ids=str)
def test_no_digit_depends_on_whether_small_batches_waited(case, weighted):
    rows, weights = make_rows(case.kind, n=600), np.random.default_rng(0).random(600)
    quiet, busy = case.metric.empty(), case.metric.empty()
    for at in np.array_split(np.arange(600), 17):
        for metric in (quiet, busy):
            metric.update(*(part[at] for part in rows), sample_weight=weights[at] if weighted else None)
        assert busy.count == at[-1] + 1
    assert exactly(quiet.records()) == exactly(busy.records())
