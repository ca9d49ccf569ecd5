"""The metrics that keep every row are exact, and refuse to grow past their capacity."""

import numpy as np
import pytest
from scipy.stats import kendalltau, spearmanr

import streammetrics as sm
from streammetrics.testing import assert_same


@pytest.mark.parametrize(("cls", "function"), [(sm.SpearmanCorrCoef, spearmanr), (sm.KendallRankCorrCoef, kendalltau)])
def test_ties_are_scipys_and_a_whole_weight_repeats_its_row(cls, function):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, 9, (200, 2)), rng.integers(0, 4, 200)
    p = y + rng.integers(0, 9, (200, 2))
    right = [function(a.repeat(weights), b.repeat(weights)).statistic for a, b in zip(y.T, p.T, strict=True)]
    assert_same(cls(multioutput="raw_values").update(y, p, sample_weight=weights).compute(), np.array(right))
    assert np.isnan(cls().update([1, 2, 3], [5, 5, 5], sample_weight=[0.1, 0.7, 0.3]).compute())


def test_an_update_or_a_merge_past_the_capacity_is_refused_whole():
    metric = sm.SpearmanCorrCoef(capacity=20)
    for row in range(20):
        metric.update(row, -row)
    with pytest.raises(sm.DataError, match="21 would pass its limit of 20"):
        metric.update(20, 0)
    with pytest.raises(sm.MergeError, match="40 would pass"):
        metric.merge(metric)
    assert (metric.count, metric.compute()) == (20, -1)
    assert sm.SpearmanCorrCoef(capacity=40).merge(metric).merge(metric).count == 40


def test_the_capacity_covers_all_groups_and_only_the_windows_that_are_kept():
    with pytest.raises(sm.DataError, match="limit of 3"):
        sm.Grouped(sm.SpearmanCorrCoef(capacity=3)).update(range(4), range(4), group=list("aabb"))
    windows = sm.Windowed(sm.SpearmanCorrCoef(capacity=9), 1, keep=2)
    for time in range(50):
        windows.update([1, 2, 3], [1, 2, 3], time=[time] * 3)
    assert windows.compute() == {48: 1, 49: 1}
