"""Metrics that need a vector in each row."""

import json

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


@pytest.mark.parametrize(
    ("task", "metrics"),
    [
        ("regression", [sm.CosineSimilarity(), sm.KLDivergence(), sm.JensenShannonDivergence()]),
        ("multilabel", [sm.CoverageError(), sm.LabelRankingLoss(), sm.LabelRankingAveragePrecision()]),
    ],
)
def test_the_command_line_reads_vectors_from_lists(task, metrics, tmp_path, run):
    truth, scores, log = [[1, 0, 0], [0, 1, 1]], [[0.5, 0.3, 0.2], [0.2, 0.1, 0.7]], tmp_path / "log.jsonl"
    log.write_text("".join(json.dumps({"y": y, "s": s}) + "\n" for y, s in zip(truth, scores, strict=True)))
    words = f"evaluate log.jsonl --json --task {task} --true y {'--pred' if task == 'regression' else '--score'} s"
    found = run(words, *(f"--metric={metric.name}" for metric in metrics)).overall
    assert_same(found, {metric.name: metric.update(truth, scores).compute() for metric in metrics})
