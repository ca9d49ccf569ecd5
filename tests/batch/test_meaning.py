"""A batch with two usual meanings is refused until a setting chooses, and its ordinary neighbours still work."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same, check_metric

EYE, MISSED = np.eye(3, dtype=int), np.array([[1, 0, 0], [1, 0, 0], [0, 0, 1]])


@pytest.mark.parametrize(
    "make",
    [
        lambda **said: sm.F1Score(average="macro", **said),
        sm.Accuracy,
        sm.ConfusionMatrix,
        sm.ClassificationReport,
        sm.CohenKappa,
        sm.multiclass_metrics,
    ],
)
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, lambda a: a == 1, lambda a: a.astype("f")])
def test_a_first_matrix_of_zeros_and_ones_needs_its_meaning_said(make, form):
    with pytest.raises(sm.DataError, match=r"one_hot=True.*multilabel=False"):
        make().update(form(EYE), form(MISSED))
    for said, labels in (({"multilabel": False}, np.ravel), ({"one_hot": True}, lambda a: a.argmax(1))):
        expected = make().update(labels(EYE), labels(MISSED)).compute()
        assert_same(make(**said).update(form(EYE), form(MISSED)).compute(), expected)


def test_the_three_meanings_of_a_matrix():
    said = {"multilabel": True}, {"one_hot": True}, {"multilabel": False}
    values = [sm.F1Score(average="macro", **one).update(EYE, MISSED).compute() for one in said]
    assert values == approx([5 / 9, 5 / 9, 0.75])


def test_multilabel_is_advised_only_where_it_exists():
    for metric, is_advised in ((sm.Accuracy(), True), (sm.MatthewsCorrCoef(), False)):
        with pytest.raises(sm.DataError) as caught:
            sm.Grouped(metric).update(EYE, MISSED, group=EYE)
        assert ("multilabel=True" in str(caught.value)) == is_advised


def test_matrices_that_can_only_be_tokens_need_no_setting():
    assert sm.F1Score().update(EYE, MISSED).count == 9
    assert sm.Accuracy(ignore_index=-100).update(EYE, MISSED).count == 9
    assert sm.Accuracy().update(2 * EYE, MISSED).update(EYE, MISSED).count == 18
    assert sm.Accuracy().update(2 * EYE, MISSED).step(EYE, MISSED) == approx(7 / 9)
    assert sm.Accuracy().update(EYE[:, :1], MISSED[:, :1]).count == 3
    assert sm.Accuracy(class_axis=-1).update(EYE, np.ones((3, 3, 2))).count == 9
    assert sm.from_bytes(sm.Accuracy().merge(sm.Accuracy().update(2, 2)).to_bytes()).update(EYE, MISSED).count == 10


def test_one_score_a_token_once_tokens_are_said():
    scores = np.random.default_rng(0).random((3, 3))
    got = sm.binary_metrics(multilabel=False).update(EYE, scores).compute()
    assert_same(got, sm.binary_metrics().update(EYE.ravel(), scores.ravel()).compute())


@pytest.mark.parametrize("axis", [1, -1])
def test_one_hot_masks(axis):
    pixels = np.random.default_rng(0).integers(0, 4, (2, 5, 6))
    truth, wrong = (np.moveaxis(np.eye(4, dtype=int)[labels], -1, axis) for labels in (pixels, (pixels + 1) % 4))
    unsaid = [sm.Accuracy(class_axis=axis), sm.Accuracy(), sm.F1Score()]
    for metric, second in [*((metric, wrong) for metric in unsaid), (sm.ROCAUC(), 0.1 + 0.6 * wrong)]:
        with pytest.raises(sm.DataError, match=f"one_hot=True with class_axis={axis}"):
            metric.update(truth, second)
    said = sm.Accuracy(class_axis=axis, one_hot=True)
    assert [said.step(truth, second) for second in (wrong, pixels, truth - 0.5)] == [0, 1, 1]
    assert sm.Accuracy(multilabel=False).update(truth, wrong).compute() == 0.5
    assert sm.Accuracy(class_axis=axis).update(pixels % 2, pixels % 2).compute() == 1


def test_one_hot_truth_with_scores_names_and_rows_to_drop():
    rng, names = np.random.default_rng(0), np.array(["owl", "cat", "dog"])
    y, scores = rng.integers(0, 3, 40), rng.dirichlet([1, 1, 1], 40)
    metric = sm.MetricCollection([sm.LogLoss(labels=names, one_hot=True), sm.Recall(labels=names, average=None)])
    expected = {
        "log_loss": sk.log_loss(y, scores),
        "recall": sk.recall_score(y, scores.argmax(1), average=None),
    }
    check_metric(metric, EYE[y], scores, reference=lambda *rows: expected)
    assert sm.Accuracy(one_hot=True, labels=names, ignore_index="cat").update(EYE[y], scores).count == (y != 1).sum()
    void = [[1, 0], [0, 0]]
    assert sm.Accuracy(one_hot=True).update(void, void, mask=[True, False]).count == 1
    for truth, message in ((void, "row 1.*exactly one"), ([[1, 0], [0.5, 0.5]], "not 0 or 1"), ([0, 1], "shape")):
        with pytest.raises(sm.DataError, match=message):
            sm.Accuracy(one_hot=True).update(truth, void)


def test_a_masked_array_of_class_scores_hides_its_own_pixel():
    scores = np.ma.array(np.zeros((1, 3, 2, 2)))
    scores[0, 2, 0, 0] = np.ma.masked
    assert sm.Accuracy(class_axis=1).update([[[1, 0], [0, 0]]], scores).compute() == 1


@pytest.mark.parametrize("make", [sm.ROCAUC, sm.Gini, sm.ROCCurve, sm.BestFBetaThreshold])
@pytest.mark.parametrize("scores", [[[5, 4], [4, 3], [-1, -0.5], [0, 2]], [[0.9, 0.9], [0.1, 0.2], [0, 1], [1, 0]]])
@pytest.mark.parametrize("pos_label", [None, 1])
def test_class_columns_that_are_not_probabilities_are_not_ranked_until_said(make, scores, pos_label):
    with pytest.raises(sm.DataError, match=r"from_logits=True.*from_logits=False"):
        make(pos_label=pos_label).update([0, 0, 0, 1], scores)
    assert make(pos_label=pos_label, from_logits=False).update([0, 0, 0, 1], scores).count == 4


def test_logits_are_ranked_by_softmax_or_as_they_are():
    y, logits = [0, 0, 0, 1], [[5, 4], [4, 3], [-1, -0.5], [0, 2]]
    assert [sm.ROCAUC(from_logits=said).update(y, logits).compute() for said in (True, False)] == [1, approx(0.5)]
    assert sm.Accuracy().update(y, logits).compute() == 0.75
    assert sm.ROCAUC(multilabel=True).update(np.eye(2)[y], logits).compute() == approx(0.5)


def test_two_columns_are_one_class_or_both_as_said():
    y, p = [0, 0, 0, 1, 0], np.array([0.1, 0.2, 0.3, 0.4, 0.7])
    columns = np.column_stack([1 - p, p])
    for metric in (
        sm.AveragePrecision(),
        sm.ROCAUC(max_fpr=0.1),
        sm.MetricCollection([sm.Gini(), sm.AveragePrecision()]),
    ):
        with pytest.raises(sm.DataError, match=r"pos_label=.*average="):
            metric.update(y, columns)
    assert sm.AveragePrecision(pos_label=1).update(y, columns).compute() == 0.5
    assert sm.AveragePrecision(average="macro").update(y, columns).compute() == approx(0.725)
    assert sm.ROCAUC().update(y, columns).compute() == sk.roc_auc_score(y, p)


@pytest.mark.parametrize("group", [None, ["a"] * 6])
def test_class_scores_give_one_value_a_column(group):
    y, guess, five = np.array([0, 1, 4, 4, 1, 0]), np.array([0, 4, 4, 1, 1, 1]), {"labels": range(5)}
    members = {
        "each": sm.JaccardScore(average=None),
        "mean": sm.JaccardScore(average="macro"),
        "kappa": sm.CohenKappa(weights="quadratic"),
        "matrix": sm.ConfusionMatrix(),
    }
    metric = sm.MetricCollection(members)
    metric = (sm.Grouped(metric) if group else metric).update(y, np.eye(5)[guess], group=group)
    got = sm.from_bytes(metric.empty().merge(metric).to_bytes()).compute()
    expected = {
        "each": sk.jaccard_score(y, guess, average=None, zero_division=0, **five),
        "mean": sk.jaccard_score(y, guess, average="macro"),
        "kappa": sk.cohen_kappa_score(y, guess, weights="quadratic", **five),
        "matrix": sk.confusion_matrix(y, guess, **five),
    }
    assert_same(got["a"] if group else got, expected)


def test_questions_with_unequal_numbers_of_choices():
    metric = sm.Recall(average=None).update([1], [[0, 1, 0]]).update([0], [[0, 1]])
    assert (metric.classes, list(metric.compute())) == ([0, 1, 2], [0, 1, 0])


def test_several_outputs_are_pooled_where_a_mean_of_them_is_no_such_thing():
    y, p = [[100, 1], [100, 1]], [[101, 5], [101, 1]]
    assert sm.regression_metrics().update(y, p).compute()["max_error"] == 4
    assert sm.WeightedMeanAbsolutePercentageError().update(y, p).compute() == approx(6 / 202)
    assert sm.MaxError(multioutput="uniform_average").update(y, p).compute() == 2.5


def test_a_mean_beside_predictions_reads_values():
    metrics = sm.MetricCollection({"loss": sm.Mean(), "acc": sm.Accuracy()}, ignore_index=-100)
    for batch in (([0, 1], [0, 0]), (0, 0), ({"y_true": [0], "y_pred": [0]},)):
        with pytest.raises(sm.DataError, match="values="):
            metrics.update(*batch)
    metrics.update([0, 1, -100], [0, 0, 0], values=[1, 5, 99]).update({"y_true": [0], "y_pred": [0], "values": [3]})
    assert metrics.compute() == {"loss": 3, "acc": approx(2 / 3)}
    assert sm.Mean().update(values=[1, 3]).update([5]).compute() == 3
    assert sm.Grouped(sm.Mean()).step(values=[1, 3], group=["a", "a"]) == {"a": 2}
    with pytest.raises(sm.DataError, match="would ignore it"):
        sm.Accuracy().update([0], [0], values=[1])


@pytest.mark.parametrize("beside", [1.0, float("nan"), None, Decimal(1)])
@pytest.mark.parametrize("place", [0, 2])
def test_large_integers_stay_exact_beside_other_numbers(beside, place):
    def column(*integers):
        return [*integers[:place], beside, *integers[place:]]

    metric = sm.Accuracy(nan_policy="omit").update(
        column(2**53, 2**53 + 1), column(2**53, 2**53), mask=[i != place for i in range(3)]
    )
    assert metric.compute() == 0.5
    assert sm.Accuracy(nan_policy="omit", normalize=False).update(
        column(2**53, 2**53 + 1), column(2**53 + 1, 2**53)
    ).compute() == (beside == 1)
    for low in (2**53, 2**63, 2**80):
        groups = sm.Grouped(sm.Mean()).update([1, 1, 1], group=column(low, low + 1))
        assert {low, low + 1} < set(sm.from_bytes(groups.to_bytes()))


@pytest.mark.parametrize(
    "keys",
    [
        [2**63, 2**63 + 1, -1],
        pa.array([Decimal(10**20), Decimal(10**20 + 1), None]),
        [(2**53, 0.5), (2**53 + 1, 0.5), (0, 0)],
    ],
)
def test_large_keys_stay_apart(keys):
    assert len(sm.Grouped(sm.Mean()).update([1, 2, 3], group=keys).compute()) == 3


def test_large_numbers_in_a_list_are_still_numbers():
    assert sm.MaxError().update([1e300, 2**60, 0.5], [1e300, 2**60, 1]).compute() == 0.5


def test_an_interval_from_class_scores_is_that_of_their_labels():
    y, guess, metric = [0, 1, 2, 1], [0, 1, 1, 1], sm.CohenKappa(weights="linear")
    assert metric.empty().update(y, np.eye(3)[guess]).interval() == metric.empty().update(y, guess).interval()
