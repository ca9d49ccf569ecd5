"""The digest past its capacity."""

import numpy as np
import pytest
from catalogue import CASES, make_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from shapes import ERRORS, SCORES, margins, sharded
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same

ROWS = 1_000_000


@pytest.mark.parametrize("shape", SCORES)
def test_ranking_is_accurate_and_bounded(shape):
    y, scores = SCORES[shape](np.random.default_rng(1), ROWS)
    both = sharded(sm.MetricCollection([sm.ROCAUC(), sm.AveragePrecision()]), y, scores)
    exact, (low, high) = sk.roc_auc_score(y, scores), both["roc_auc"].bounds()
    assert low <= exact <= high <= low + 1e-3
    assert abs(both["roc_auc"].compute() - exact) <= 2e-6
    assert len(both["roc_auc"].to_bytes()) < 4e6
    exact, (low, high) = sk.average_precision_score(y, scores), both["average_precision"].bounds()
    assert low <= exact <= high
    assert abs(both["average_precision"].compute() - exact) <= 1e-4


@pytest.mark.parametrize("shape", ERRORS)
def test_the_median_is_accurate_and_bounded(shape):
    errors = ERRORS[shape](np.random.default_rng(1), ROWS)
    metric, exact = sharded(sm.MedianAbsoluteError(), np.zeros(ROWS), errors), np.median(errors)
    low, high = metric.bounds()
    assert low <= exact <= high
    assert abs(metric.compute() - exact) <= (0 if shape.startswith("tie") else 1e-4 * exact)


def test_one_huge_weighted_batch():
    rng = np.random.default_rng(0)
    (y, scores), weights = margins(rng, 1_200_000), rng.exponential(size=1_200_000)
    metric = sm.ROCAUC().update(y, scores, sample_weight=weights)
    assert metric.compute() == pytest.approx(sk.roc_auc_score(y, scores, sample_weight=weights), abs=2e-6)


def test_exact_up_to_capacity_however_many_rows():
    rng = np.random.default_rng(0)
    y, scores = rng.random(ROWS) < 0.5, rng.integers(0, 32_768, ROWS)
    metric = sharded(sm.ROCAUC(), y, scores)
    assert metric.bounds() == (metric.compute(),) * 2
    assert_same(metric.compute(), sk.roc_auc_score(y, scores))


def test_state_does_not_grow_from_10_to_100_million_rows():
    y, z = margins(np.random.default_rng(0), ROWS)
    metric, sizes = sm.MetricCollection([sm.ROCAUC(), sm.MedianAbsoluteError()]), []
    for batch in range(100):
        sizes.append(len(metric.update(y, z + batch * 1e-9).to_bytes()))
    assert sizes[99] <= 1.05 * sizes[9] < 4e6


def test_an_empty_or_small_state_is_small():
    assert len(sm.binary_metrics().update([0, 1], [0.1, 0.9]).to_bytes()) < 4000


def test_reading_and_saving_do_not_change_later_results():
    y, z = margins(np.random.default_rng(0), 5000)
    quiet, busy = sm.ROCAUC(capacity=200), sm.ROCAUC(capacity=200)
    for rows in np.array_split(np.arange(5000), 70):
        quiet.update(y[rows], z[rows])
        busy.update(y[rows], z[rows]).bounds()
        busy = sm.from_bytes(busy.to_bytes())
    assert quiet.to_bytes() == busy.to_bytes()


@pytest.mark.parametrize("make", [sm.ROCAUC, sm.MedianAbsoluteError])
def test_reading_does_not_change_later_results_however_the_rows_come(make):
    rng = np.random.default_rng(0)
    quiet, busy = make(capacity=32), make(capacity=32)
    for _ in range(150):  # runs of one form: single rows, small batches, weighted ones, or shards
        form, size = rng.integers(5), rng.integers(1, 40)
        for _ in range(rng.integers(1, 30)):
            y, z = margins(rng, size)
            for metric in (quiet, busy):
                if form == 0:
                    metric.update(int(y[0]), float(z[0]))
                elif form == 1:
                    metric.merge(metric.empty().update(y, z))
                else:
                    metric.update(y, z.astype("f" if form == 2 else "d"), sample_weight=y + 1 if form == 3 else None)
            busy.compute()
    assert quiet.to_bytes() == busy.to_bytes()


SKETCHED = [case for case in CASES if "capacity" in case.metric.settings]


@pytest.mark.parametrize("case", SKETCHED, ids=str)
def test_bounds_hold_the_exact_answer_at_a_tiny_capacity(case):
    rows = make_rows(case.kind, n=1500)
    small = sharded(type(case.metric)(**case.metric.settings | {"capacity": 16}), *rows, shards=5)
    exact = case.metric.empty().update(*rows)
    keeps_no_sketch = getattr(exact, "average", "") == "samples" or getattr(exact, "strategy", "") == "uniform"
    is_extreme = getattr(exact, "q", None) in (0, 1)
    assert any(record["low"] < record["high"] for record in small.records()) != (keeps_no_sketch or is_extreme)
    if isinstance(exact, sm.CurveMetric):
        return check_curves(small, *rows)
    for got, right in zip(small.records(), exact.records(), strict=True):
        assert got["low"] <= got["value"] <= got["high"]
        if keeps_no_sketch:
            assert_same(got["value"], right["value"])
        else:
            assert got["low"] <= right["value"] <= got["high"]


def check_curves(small, y, scores):
    """Each exact point, at the threshold that the sketch reports, lies between the two bounding curves."""
    low, high = small.bounds()
    if scores.ndim == 1:
        return check_curve(low, high, y == (small.pos_label or 1), expit(scores) if small.from_logits else scores)
    for j, column in enumerate((softmax(scores, 1) if small.from_logits else scores).T):
        check_curve(low[j], high[j], y == j, column)


def check_curve(low, high, positive, scores):
    called = scores >= low.thresholds[:, None] * (1 - 1e-12)  # probabilities from logits are rounded in another way
    tp, fp = (called & positive).sum(1), (called & ~positive).sum(1)
    fn, tn = positive.sum() - tp, (~positive).sum() - fp
    with np.errstate(invalid="ignore"):
        truth = {"tpr": tp / (tp + fn), "recall": tp / (tp + fn), "fnr": fn / (tp + fn), "fpr": fp / (fp + tn)}
        truth |= {"precision": tp / (tp + fp), "tps": tp, "fps": fp, "fns": fn, "tns": tn}
    for name in low._fields[:-1]:
        assert (getattr(low, name)[: len(tp)] <= truth[name]).all()
        assert (truth[name] <= getattr(high, name)[: len(tp)]).all()


@pytest.mark.parametrize("capacity", [16, 32_768])
def test_quantiles_under_weights_of_very_different_sizes(capacity):
    def quantile(q, errors, weights):
        metric = sm.QuantileAbsoluteError(q, capacity=capacity).update(
            np.zeros(len(errors)), errors, sample_weight=weights
        )
        return metric.compute(), *metric.bounds()

    assert quantile(0.5, [1, 2, 100], [1e11, 1, 1e11 + 2]) == (100, 100, 100)
    assert quantile(0.5, [1, 100], [1e11, 1e11 + 1]) == (100, 100, 100)
    assert quantile(0.5, [1, 100], [1e11 + 0.5, 1e11]) == (1, 1, 1)
    for weights in (0.75 ** np.arange(100), 0.1 ** np.arange(100), 0.1 ** np.arange(100)[::-1]):
        assert (quantile(0, np.arange(100), weights), quantile(1, np.arange(100), weights)) == ((0,) * 3, (99,) * 3)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(0, 2**32), st.floats(0, 1), st.sampled_from([1e-300, 1, 1e300]), st.integers(16, 300))
def test_quantile_bounds_hold_for_any_scale_and_weights(seed, q, scale, capacity):
    rng = np.random.default_rng(seed)
    errors, weights = rng.lognormal(0, 3, 2000).round(rng.integers(0, 4)) * scale, rng.lognormal(0, 4, 2000)
    small, exact = sm.QuantileAbsoluteError(q, capacity=capacity), sm.QuantileAbsoluteError(q)
    for rows in np.array_split(np.arange(2000), 9):
        for metric in (small, exact):
            metric.update(0 * rows, errors[rows], sample_weight=weights[rows])
    low, high = small.bounds()
    assert low <= exact.compute() <= high
