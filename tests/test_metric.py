"""What `Metric` and `MetricCollection` promise beyond the laws."""

import inspect
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy.special import log_softmax
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        (sm.F1Score(), sm.Recall(), "F1Score with Recall"),
        (sm.F1Score(), sm.F1Score(average="macro"), "average differs"),
        (sm.binary_metrics(), sm.binary_metrics(0.6), "threshold differs in 'accuracy'"),
        (sm.binary_metrics(), sm.regression_metrics(), "metrics differs"),
        (sm.MaxError().update(1, 1), sm.MaxError().update([[1, 2]], [[1, 2]]), "number of outputs"),
        (sm.Accuracy().update(1, 1), sm.Accuracy().update("a", "a"), "kind of label"),
        (sm.ROCAUC().update(0, 0.1), sm.ROCAUC().update(-1, 0.1), "label other than 1"),
        (sm.LogLoss().update([0], [[1, 0]]), sm.LogLoss().update([0], [[1, 0, 0]]), "score columns"),
    ],
)
def test_a_mismatched_merge_names_the_difference_and_changes_nothing(one, other, message):
    before = one.to_bytes()
    with pytest.raises(sm.MergeError, match=message):
        one.merge(other)
    assert one.to_bytes() == before


def test_the_order_of_a_collections_members_matters_not_to_merging():
    one = sm.MetricCollection([sm.MaxError(), sm.MedianAbsoluteError()]).update([0], [1])
    other = sm.MetricCollection([sm.MedianAbsoluteError(), sm.MaxError()]).update([0], [3])
    assert one.merge(other).compute() == {"max_error": 3, "median_absolute_error": 2}


def test_merging_with_itself_doubles():
    metric = sm.binary_metrics().update([0, 1], [0.2, 0.7])
    assert metric.merge(metric).compute()["confusion_matrix"].tolist() == [[2, 0], [0, 2]]


def test_load_state_dict_refuses_other_settings():
    with pytest.raises(sm.MergeError, match="threshold"):
        sm.Accuracy(threshold=0.3).load_state_dict(sm.Accuracy(threshold=0.7).state_dict())


@pytest.mark.parametrize("make", [sm.F1Score, sm.ROCAUC, sm.LogLoss, lambda: sm.Accuracy(threshold=0.5)])
def test_a_third_label_fails_at_the_update_that_brings_it(make):
    metric = make().update(0, 0.0).update(1, 1.0).update(0, 0.0)
    for call in (metric.update, metric.step):
        with pytest.raises(sm.DataError, match="third label"):
            call(-1, 1.0)
    assert metric.count == 3


@pytest.mark.parametrize("row", [(1.0, np.nan), (np.inf, 1.0), ("a", 1.0), (10**400, 1)])
def test_a_bad_single_row_is_refused_at_once(row):
    metric = sm.regression_metrics().update(1.0, 1.0).update(2, 2)
    with pytest.raises(sm.DataError):
        metric.update(*row)
    assert metric.count == 2


def test_a_collection_commits_no_member_if_a_later_one_refuses():
    metrics = sm.binary_metrics().update([0, 1], [0.2, 0.7])
    before = metrics.to_bytes()
    with pytest.raises(sm.DataError, match="not a probability"):
        metrics.update([0, 1], [0.2, 1.7])
    assert metrics.to_bytes() == before


def test_a_collection_is_apart_from_its_members():
    member = sm.MaxError()
    metrics = sm.MetricCollection([member, sm.MeanAbsoluteError()]).update([0], [1])
    member.update([0], [5])
    assert metrics["max_error"].copy().update([0], [9]).compute() == 9
    assert metrics.compute() == {"max_error": 1, "mean_absolute_error": 1}


def test_members_with_equal_state_settings_share_one():
    assert len(sm.binary_metrics()._rows.state.parts) == 3
    assert len(sm.regression_metrics()._rows.state.parts) == 2
    assert len(sm.MetricCollection([sm.LogLoss(), sm.Perplexity()])._rows.state.parts) == 1


def test_collections_nest():
    metrics = sm.MetricCollection({"errors": sm.MetricCollection([sm.MaxError()]), "mean": sm.Mean()}).update(
        [2], [5], values=[7]
    )
    assert sm.from_bytes(metrics.to_bytes()).compute() == {"errors": {"max_error": 3}, "mean": 7}
    assert [record["metric"] for record in metrics.records()] == ["errors.max_error", "mean"]


def test_records():
    blank = {"window": None, "group": None, "metric": "recall", "count": 3}
    assert sm.Recall(average=None).update(list("abb"), list("aab")).records() == [
        blank | {"label": "a", "value": 1, "low": 1, "high": 1},
        blank | {"label": "b", "value": 0.5, "low": 0.5, "high": 0.5},
    ]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sm.F1Score(average="mean"), "average must be one of"),
        (lambda: sm.F1Score(zero_division=2), "zero_division"),
        (lambda: sm.F1Score(labels=[1, 1]), "distinct"),
        (lambda: sm.F1Score(labels=[0.5]), "whole number"),
        (lambda: sm.F1Score(threshold=2, from_logits=True), "threshold"),
        (lambda: sm.F1Score(threshold=np.nan), "threshold"),
        (lambda: sm.Accuracy(ignore_index=[0, 255]), "one label"),
        (lambda: sm.FBetaScore(-1), "beta"),
        (lambda: sm.ROCAUC(from_logits="no"), "from_logits"),
        (lambda: sm.QuantileAbsoluteError(90), "q must"),
        (lambda: sm.ROCAUC(capacity=1), "capacity"),
        (lambda: sm.MaxError(multioutput="variance_weighted"), "multioutput"),
        (lambda: sm.MaxError(nan_policy="drop"), "nan_policy"),
        (lambda: sm.MetricCollection([sm.Recall(), sm.Recall()]), "name of its own"),
        (lambda: sm.MetricCollection([sm.Recall(ignore_index=0), sm.Accuracy()]), "ignore_index differs"),
        (lambda: sm.MetricCollection([sm.Recall().update(1, 1)]), "already has rows"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_settings_are_explicit_and_fixed():
    assert {"average", "threshold", "ignore_index"} <= set(inspect.signature(sm.F1Score).parameters)
    with pytest.raises(AttributeError, match="fixed"):
        sm.F1Score().threshold = 0.3


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "labels",
    [np.arange(10), np.arange(-3, 300), np.array([0] * 5000 + [1] * 5000 + [10**12])],
    ids=["few", "many", "a rare outlier"],
)
def test_large_batches_of_labels(labels, weighted):
    rng = np.random.default_rng(0)
    (y, p), weights = rng.choice(labels, (2, 300_001)), rng.random(300_001) if weighted else None
    assert_same(
        sm.ConfusionMatrix().update(y, p, sample_weight=weights).compute(),
        sk.confusion_matrix(y, p, sample_weight=weights),
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("form", [np.int32, np.int64, str])
def test_large_batches_of_many_classes(form, weighted):
    rng, n = np.random.default_rng(0), 300_001
    y, weights = rng.integers(-5, 3000, n), rng.random(n) if weighted else None
    y[[7, 8]] = -(10**9), 10**9  # too rare for a sample to find
    p = np.where(rng.random(n) < 0.3, rng.permutation(y), y)
    p[[7, 8]] = y[[7, 8]]
    metric = sm.F1Score(average=None).update(y.astype(form), p.astype(form), sample_weight=weights)
    order = np.argsort([int(label) for label in metric.classes])
    assert_same(metric.compute()[order], sk.f1_score(y, p, average=None, sample_weight=weights))
    shards = (
        sm.Accuracy().update(y[at], p[at], sample_weight=weights[at] if weighted else None)
        for at in np.array_split(np.arange(n), 100)
    )
    assert_same(sm.Accuracy().update(y, p, sample_weight=weights).interval(), sm.merge(shards).interval())


@pytest.mark.parametrize("shape", [(500_001,), (150_001, 3)])
def test_large_batches_of_numbers(shape):
    rng = np.random.default_rng(0)
    y, weights = rng.normal(1.7e9, 1, shape), rng.random(shape[0])
    p = y + rng.normal(size=shape) / 2
    metric = sm.R2Score().update(y, p, sample_weight=weights)
    assert metric.compute() == approx(sk.r2_score(y - 1.7e9, p - 1.7e9, sample_weight=weights), rel=1e-12)
    p[-1] = np.nan
    with pytest.raises(sm.DataError, match=f"row {len(p) - 1}"):
        metric.update(y, p)


@pytest.mark.parametrize("shape", [(70_001, 3), (300, 2500)])
@pytest.mark.parametrize("spread", [1, 1000])
def test_large_batches_of_logits(shape, spread):
    rng = np.random.default_rng(0)
    y, logits = rng.integers(0, shape[1], shape[0]), (spread * rng.normal(size=shape)).round(1)
    got = sm.MetricCollection([sm.LogLoss(from_logits=True), sm.Accuracy()]).update(y, logits).compute()
    assert got["log_loss"] == approx(-log_softmax(logits, 1)[np.arange(len(y)), y].mean(), rel=1e-13)
    assert got["accuracy"] == np.mean(logits.argmax(1) == y)


def test_a_bad_row_late_in_a_large_batch_of_losses_is_named():
    scores = np.full(200_000, 0.5)
    scores[-1] = 2
    with pytest.raises(sm.DataError, match="row 199999"):
        sm.LogLoss().update(np.ones(len(scores), int), scores)


def test_the_counts_at_any_threshold_and_the_report_as_a_dict():
    curve = sm.ConfusionAtThresholds().update([0, 0, 1], [0.1, 0.6, 0.4]).compute()
    assert [curve.at(t).ravel().tolist() for t in (0, 0.4, 0.5, 9)] == [
        [0, 2, 0, 1],
        [1, 1, 0, 1],
        [1, 1, 1, 0],
        [2, 0, 1, 0],
    ]
    report = sm.ClassificationReport().update([0, 1], [0, 1]).compute().to_dict()
    assert type(report) is dict and report == sk.classification_report([0, 1], [0, 1], output_dict=True)


def small_batches(count, logits=False):
    rng = np.random.default_rng(0)
    for i in range(count):
        y, scores = rng.integers(0, 2, 50), 9 * rng.normal(size=50) if logits else rng.random(50)
        yield y.astype([int, bool, np.float32, np.uint8][i % 4]), scores.astype([float, np.float32][i % 3 > 0])


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("count", [2, 33, 100])
def test_small_batches_of_scores_count_however_soon_they_are_read(count, logits):
    metric, parts = sm.binary_metrics(from_logits=logits), list(small_batches(count, logits))
    whole = metric.empty().update(*map(np.concatenate, zip(*parts, strict=True)))
    readings = [
        lambda m: m,
        sm.Metric.copy,
        lambda m: whole.empty().merge(m),
        lambda m: sm.from_bytes(m.to_bytes()),
        lambda m: pickle.loads(pickle.dumps(m)),
    ]
    for read in readings:
        metric.reset()
        for y, scores in small_batches(count, logits):
            metric.update(y, scores)
            y[:], scores[:] = 1, 0  # as a loader reuses its buffers
        assert_same(read(metric).compute(), whole.compute())
        assert metric.count == 50 * count
    assert metric.update(*parts[0]).reset().count == 0


@pytest.mark.parametrize(
    ("y", "score", "message"),
    [
        (1, 1.5, "not a probability"),
        (1, np.nan, "missing"),
        (-1, 0.5, "third label"),
        (0.5, 0.5, "not a label"),
        (1, np.datetime64("2026-01-01"), "datetimes"),
        (np.datetime64("2026-01-01"), 0.5, "datetimes"),
    ],
)
def test_a_bad_small_batch_is_refused_at_once_and_loses_no_earlier_row(y, score, message):
    metric = sm.binary_metrics()
    for part in small_batches(5):
        metric.update(*part)
    for bad in ((np.array([y, y]), np.array([score, score])), (y, score)):
        with pytest.raises(sm.DataError, match=message):
            metric.update(*bad)
    assert metric.count == 250


def test_small_batches_still_count_the_rows_that_they_omit():
    metric = sm.ROCAUC(nan_policy="omit")
    for _ in range(3):
        metric.update(np.array([0, 1, 1]), np.array([0.2, 0.7, np.nan]))
    assert (metric.count, metric.omitted) == (6, 3)


class LogOfScore(sm.ScoreLoss):
    def _binary_loss(self, positive, scores):
        if (scores == 0).any():
            raise ValueError("a score of 0")
        return -np.log(scores)


@pytest.mark.parametrize("bad", [(np.array([0, 1]), np.array([0.0, 0.5])), (1, 0.0)], ids=["batch", "row"])
def test_a_users_loss_refuses_a_batch_at_its_update(bad):
    metric = sm.MetricCollection([LogOfScore(), sm.ROCAUC()])
    for _ in range(10):
        metric.update(np.arange(100) % 2, np.full(100, 0.5))
    with pytest.raises(ValueError, match="a score of 0"):
        metric.update(*bad)
    assert (metric.count, metric.compute()["log_of_score"]) == (1000, approx(np.log(2)))


def test_settings_that_hold_nan_match_their_saved_copy():
    metric = sm.LikelihoodRatios(replace_undefined_by={"LR+": np.nan, "LR-": 1}).update([0, 1], [0, 1])
    assert metric.merge(sm.from_bytes(metric.to_bytes())).count == 4
