"""Several outputs or labels, each of which keeps its own rows."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same, check_metric

RNG = np.random.default_rng(5)
ROWS = 60
TARGETS, PREDICTIONS = RNG.gamma(3, size=(2, ROWS, 3))
LABELS, SCORES = RNG.integers(0, 2, (ROWS, 3)), RNG.random((ROWS, 3))
KNOWN, WEIGHTS = RNG.random((ROWS, 3)) < 0.6, RNG.integers(1, 4, ROWS).astype(float)
KEYS = {"group": RNG.integers(0, 3, ROWS), "time": np.arange(ROWS)}


def each_column(function):
    def reference(y, p, mask, sample_weight):
        columns = zip(y.T, p.T, mask.T, strict=True)
        return np.array([function(a[own], b[own], sample_weight=sample_weight[own]) for a, b, own in columns])

    return reference


def pooled(function):
    return lambda y, p, mask, sample_weight: function(y[mask], p[mask], sample_weight=sample_weight[mask.nonzero()[0]])


def each_row(function):
    def reference(y, p, mask, sample_weight):
        rows = np.flatnonzero(mask.any(1))
        return np.average([function(y[i][mask[i]], p[i][mask[i]]) for i in rows], weights=sample_weight[rows])

    return reference


def cut(function):
    return lambda y, s, **weights: function(y, s >= 0.5, **weights)


def check(metric, y, p, reference):
    """With the cells that are left out spoiled, since they must not be read; and in groups, as each would be alone."""
    y, p, columns = np.where(KNOWN, y, -7), np.where(KNOWN, p, np.inf), {"mask": KNOWN, "sample_weight": WEIGHTS}
    check_metric(metric, y, p, reference=reference, **columns)
    check_metric(sm.Windowed(sm.Grouped(metric), 40, step=20), y, p, mask=KNOWN, **KEYS)
    groups = sm.Grouped(metric).update(y, p, group=KEYS["group"], **columns)
    for key, value in groups.compute().items():
        own = KEYS["group"] == key
        assert_same(value, reference(y[own], p[own], KNOWN[own], WEIGHTS[own]))
        assert groups[key].count == KNOWN[own].any(1).sum()


@pytest.mark.parametrize(
    ("cls", "function"),
    [
        (sm.R2Score, sk.r2_score),
        (sm.MeanGammaDeviance, sk.mean_gamma_deviance),
        (partial(sm.D2TweedieScore, power=1), partial(sk.d2_tweedie_score, power=1)),
        (sm.MedianAbsoluteError, lambda y, p, sample_weight: np.median(abs(y - p).repeat(sample_weight.astype(int)))),
    ],
)
def test_each_output_has_its_own_rows(cls, function):
    check(cls(multioutput="raw_values"), TARGETS, PREDICTIONS, each_column(function))


def test_pooled_outputs_cover_the_cells_that_are_present():
    def share(y, p, sample_weight):
        return sample_weight @ abs(y - p) / (sample_weight @ y)

    check(sm.WeightedMeanAbsolutePercentageError(), TARGETS, PREDICTIONS, pooled(share))


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        (partial(sm.F1Score, average=None, threshold=0.5), each_column(cut(sk.f1_score))),
        (partial(sm.Specificity, average="micro", threshold=0.5), pooled(cut(partial(sk.recall_score, pos_label=0)))),
        (partial(sm.HammingLoss, threshold=0.5), pooled(cut(sk.hamming_loss))),
        (partial(sm.Accuracy, threshold=0.5), each_row(cut(np.array_equal))),
        (partial(sm.ROCAUC, average=None), each_column(sk.roc_auc_score)),
        (partial(sm.AveragePrecision, average="micro"), pooled(sk.average_precision_score)),
        (sm.LogLoss, pooled(sk.log_loss)),
    ],
)
def test_each_label_has_its_own_rows(metric, reference):
    check(metric(multilabel=True), LABELS, SCORES, reference)


def test_a_row_ranks_only_its_known_labels():
    metric = sm.ROCAUC(multilabel=True, average="samples", ignore_index=-1)
    assert metric.update([[1, 0, -1, 0], [-1, 1, 0, -1]], [[0.5, 0.7, 0.1, 0.2], [0, 0.1, 0.2, 0]]).compute() == 0.25


@pytest.mark.parametrize(
    ("cls", "y", "p"),
    [
        (partial(sm.MeanAbsoluteError, multioutput="raw_values"), TARGETS, PREDICTIONS),
        (partial(sm.ROCAUC, multilabel=True, average=None), LABELS, SCORES),
        (partial(sm.Recall, multilabel=True, average=None, threshold=0.5), LABELS, SCORES),
    ],
)
def test_every_way_of_marking_a_cell_agrees(cls, y, p):
    expected, empty_rows = cls().update(y, p, mask=KNOWN), (~KNOWN.any(1)).sum()
    assert (expected.count, empty_rows > 0) == (ROWS - empty_rows, True)
    for metric, omitted in [
        (cls().update(np.ma.array(y, mask=~KNOWN), p), 0),
        (cls().update(y, np.ma.array(p, mask=~KNOWN)), 0),
        (cls(ignore_index=2).update(np.where(KNOWN, y, 2), p), 0),  # which is also the number of a column
        (cls(nan_policy="omit_cells").update(np.where(KNOWN, y, np.nan), p), empty_rows),
        (cls(nan_policy="omit_cells").update(np.where(KNOWN, y, None).tolist(), p), empty_rows),
        (cls(nan_policy="omit_cells").update(y, np.where(KNOWN, p, np.nan)), empty_rows),
    ]:
        assert_same((metric.compute(), metric.count, metric.omitted), (expected.compute(), expected.count, omitted))


def test_omit_drops_rows_whole_but_reads_no_masked_cell():
    y, p = [[np.nan, 1], [np.nan, 2], [0, 3]], np.zeros((3, 2))
    metric = sm.MeanAbsoluteError(nan_policy="omit", multioutput="raw_values")
    metric.update(y, p, mask=[[1, 1], [0, 1], [1, 1]])
    assert (metric.compute().tolist(), metric.count, metric.omitted) == ([0, 2.5], 2, 1)


def test_a_forecast_for_each_step_with_gaps():
    y, p, known = (part.reshape(12, 5, 3) for part in (TARGETS, PREDICTIONS, KNOWN))
    metric = sm.MeanAbsoluteError(output_axis=1, multioutput="raw_values")
    assert_same(metric.update(np.ma.array(y, mask=~known), p).compute(), np.mean(abs(y - p), (0, 2), where=known))


def test_an_output_with_no_rows_has_no_value():
    y, p, mask = [[1, 1], [1, 2]], [[9, 2], [9, 5]], [[0, 1], [0, 1]]
    for cls, value in [(sm.MaxError, 3), (sm.MeanPinballLoss, 1), (sm.MedianAbsoluteError, 2), (sm.R2Score, -19)]:
        metric = sm.from_bytes(cls(multioutput="raw_values").update(y, p, mask=mask).to_bytes())
        assert_same((metric.compute(), metric.count), (np.array([np.nan, value]), 2))
    assert np.isnan(sm.MeanAbsoluteError().update(y, p, mask=mask).compute())
    assert np.isnan(sm.MedianAbsoluteError(multioutput="raw_values").update(y, p, mask=mask).interval()[0][0])
    assert sm.MeanAbsoluteError(multioutput=[0, 1]).update(y, p, mask=mask).compute() == 2
    assert sm.MaxError().update(y, p, mask=mask).compute() == 3
    assert sm.R2Score(multioutput="variance_weighted").update(y, p, mask=mask).compute() == -19


@pytest.mark.parametrize("empty", [0, 2])
def test_a_label_with_no_rows_leaves_the_others_as_they_are(empty):
    others = np.arange(3) != empty
    metric = sm.ROCAUC(multilabel=True, average=None)
    alone = metric.copy().update(LABELS[:, others], SCORES[:, others])
    metric.update(LABELS, SCORES, mask=np.tile(others, (ROWS, 1)))
    for got, expected in zip((metric.compute(), *metric.interval()), (alone.compute(), *alone.interval()), strict=True):
        assert_same(got, np.insert(expected, empty, np.nan))


def test_a_large_batch_in_blocks_and_threads():
    y, p, known = (np.tile(part, (2500, 1)) for part in (TARGETS, PREDICTIONS, KNOWN))
    metrics = sm.regression_metrics(multioutput="raw_values")
    large = metrics.copy().update(y, p, mask=known)
    small = metrics.update(TARGETS, PREDICTIONS, mask=KNOWN)
    assert_same((large.compute(), large.count), (small.compute(), 2500 * small.count))


def test_an_error_names_a_cell_that_is_present():
    with pytest.raises(sm.DataError, match=r"y_pred holds -5.0 at row 2"):
        sm.MeanGammaDeviance().update(np.ones((3, 2)), [[-1, -1], [-1, 1], [1, -5.0]], mask=[[0, 0], [0, 1], [1, 1]])


def test_a_loss_of_whole_rows_refuses_a_row_with_gaps():
    class Distance(sm.RegressionLoss):
        def _error(self, y_true, y_pred):
            return np.linalg.norm(y_pred - y_true, axis=1)

    y, p = np.zeros((2, 2)), [[3, 4], [1, 1]]
    with pytest.raises(sm.DataError, match="this metric needs them all"):
        Distance().update(y, p, mask=[[1, 1], [0, 1]])
    assert Distance().update(y, p, mask=[1, 0]).update(y, p, mask=[[1, 1], [0, 0]]).compute() == 5
