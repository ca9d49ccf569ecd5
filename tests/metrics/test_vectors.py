"""Metrics that need a vector in each row."""

import numpy as np
import pytest
import sklearn.metrics as sk
from catalogue import make_rows

import streammetrics as sm
from streammetrics.testing import assert_same


@pytest.mark.parametrize(
    ("metric", "truth", "prediction", "message"),
    [
        (sm.CosineSimilarity(), [1, 2], [1, 2], "compares vectors"),
        (sm.CosineSimilarity(), [[1, 2]], [[0, 0]], "is all zeros"),
        (sm.KLDivergence(), [[0.5, 0.5]], [[-0.7, -0.7]], "not their logarithms"),
        (sm.KLDivergence(), [[0.5, 0.5]], [[1, 0]], "infinite"),
        (sm.MinkowskiDistance(100), [0], [1e4], "too far off"),
    ],
)
def test_rows_with_no_value_are_refused(metric, truth, prediction, message):
    with pytest.raises(sm.DataError, match=message):
        metric.update(truth, prediction)


def test_zeros_extreme_sizes_and_more_axes_have_a_value():
    assert sm.KLDivergence().update([[2, 0]], [[1, 0]]).compute() == 0
    assert sm.CosineSimilarity(output_axis=-1).update([[[1e300, 0]]], [[[1e-300, 0]]]).compute() == 1
    assert sm.LogCoshError().update([0], [1e-10]).compute() == pytest.approx(5e-21, rel=1e-12, abs=0)
    assert sm.ContinuousRankedProbabilityScore().update([[0, 1]], [[[0, 0], [0, 2]]]).compute() == 0.25


@pytest.mark.parametrize(
    ("cls", "function"),
    [
        (sm.CoverageError, sk.coverage_error),
        (sm.LabelRankingLoss, sk.label_ranking_loss),
        (sm.LabelRankingAveragePrecision, sk.label_ranking_average_precision_score),
    ],
)
def test_an_unknown_label_takes_no_place_in_a_rows_ranking(cls, function):
    flags, scores = make_rows("indicator logits")
    metric = cls(ignore_index=-1).update(np.insert(flags, 1, -1, axis=1), np.insert(scores, 1, 9, axis=1))
    assert_same(metric.compute(), function(flags, scores))
