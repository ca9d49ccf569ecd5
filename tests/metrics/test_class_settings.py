"""Leaving classes out of averages, naming them, and giving each label its own threshold."""

import numpy as np
import pytest
import sklearn.metrics as sk
from catalogue import NAMES, make_rows

import streammetrics as sm
from streammetrics.testing import assert_same

CLASSES, PROBABILITIES = make_rows("class probabilities")
GUESSES = PROBABILITIES.argmax(1)
FLAGS, SCORES = make_rows("indicator probabilities")


def value(metric, *rows):
    return sm.from_bytes(metric.update(*rows).to_bytes()).compute()


@pytest.mark.parametrize("average", ["micro", "macro", "weighted"])
def test_an_excluded_class_has_its_rows_counted_but_enters_no_average(average):
    right = sk.precision_score(CLASSES, GUESSES, labels=[1, 2, 3], average=average)
    assert_same(value(sm.Precision(average=average, exclude=[0]), CLASSES, PROBABILITIES), right)
    assert_same(value(sm.Precision(average=average, exclude=["pear"]), NAMES[CLASSES], NAMES[GUESSES]), right)
    assert_same(value(sm.multiclass_metrics(average=average, exclude=[0]), CLASSES, GUESSES)["precision"], right)
    right = sk.roc_auc_score(np.eye(4)[CLASSES][:, 1:], PROBABILITIES[:, 1:], average=average)
    assert_same(value(sm.ROCAUC(average=average, exclude=[0]), CLASSES, PROBABILITIES), right)


@pytest.mark.parametrize("average", ["macro", "samples"])
@pytest.mark.parametrize("chosen", [{"exclude": [1]}, {"labels": list("abc"), "exclude": ["b"]}])
@pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
def test_a_label_of_a_multilabel_task_is_excluded_by_number_or_name(average, chosen):
    settings, flags, scores = {"multilabel": True, "average": average, **chosen}, FLAGS[:, ::2], SCORES[:, ::2]
    right = sk.f1_score(flags, scores >= 0.5, average=average, zero_division=0)
    assert_same(value(sm.F1Score(threshold=0.5, **settings), FLAGS, SCORES), right)
    right = sk.average_precision_score(flags, scores, average=average)
    assert_same(value(sm.AveragePrecision(**settings), FLAGS, SCORES), right)


def test_exclude_in_arrays_reports_and_balanced_accuracy():
    recalls = sk.recall_score(CLASSES, GUESSES, average=None)
    assert_same(value(sm.Recall(average=None, exclude=[0]), CLASSES, GUESSES), recalls)
    assert_same(value(sm.BalancedAccuracy(exclude=[0]), CLASSES, GUESSES), recalls[1:].mean())
    report = value(sm.ClassificationReport(exclude=[0]), CLASSES, GUESSES)
    assert_same(report.pop("0")["recall"], recalls[0])
    assert_same(dict(report), sk.classification_report(CLASSES, GUESSES, labels=[1, 2, 3], output_dict=True))


def test_an_average_with_no_class_left_is_nan():
    assert np.isnan(value(sm.F1Score(average="macro", exclude=[0]), [0, 0], [0, 0]))
    assert np.isnan(sm.ROCAUC(exclude=[0, 1, 2, 3]).update(CLASSES, PROBABILITIES).records(0.95)[0]["value"])


def test_a_number_in_exclude_never_passes_over_text_labels_in_silence():
    with pytest.raises(sm.DataError, match="kind of label"):
        sm.F1Score(average="macro", exclude=[0]).update(["0", "1"], ["0", "0"])


@pytest.mark.parametrize(
    ("cls", "function"), [(sm.ROCAUC, sk.roc_auc_score), (sm.AveragePrecision, sk.average_precision_score)]
)
def test_skip_undefined_averages_the_classes_or_rows_that_have_a_value(cls, function):
    truth = CLASSES % 3
    assert np.isnan(value(cls(), truth, PROBABILITIES))
    for average in ("macro", "weighted"):
        right = function(np.eye(3)[truth], PROBABILITIES[:, :3], average=average)
        assert_same(value(cls(skip_undefined=True, average=average), truth, PROBABILITIES), right)
    low, high = cls(skip_undefined=True, average="weighted", capacity=16).update(truth, PROBABILITIES).bounds()
    assert low < right < high
    kept = FLAGS.any(1) & ~(FLAGS.all(1) & (cls is sm.ROCAUC))
    right = function(FLAGS[kept], SCORES[kept], average="samples")
    assert_same(value(cls(multilabel=True, average="samples", skip_undefined=True), FLAGS, SCORES), right)


@pytest.mark.parametrize("names", [NAMES, dict(enumerate(NAMES.tolist()))])
def test_class_names_replace_numbers_in_every_result(names):
    def made(cls, **settings):
        return sm.from_bytes(cls(class_names=names, **settings).update(CLASSES, PROBABILITIES).to_bytes())

    for metric in (made(sm.Recall, average=None), made(sm.ROCAUC, average=None)):
        assert [record["label"] for record in metric.records(0.95)] == metric.classes == NAMES.tolist()
    for metric in (made(sm.ROCCurve), made(sm.BestFBetaThreshold), made(sm.ClassificationReport)):
        assert list(metric.compute())[:4] == NAMES.tolist()
    matrix = made(sm.ConfusionMatrix)
    assert_same(matrix.compute(), sk.confusion_matrix(CLASSES, GUESSES))
    assert (matrix.cells().labels, matrix.records()[0]["label"]) == (NAMES.tolist(), ("pear", "pear"))
    assert made(sm.ConfusionMatrix, one_vs_rest=True).records()[0]["label"] == ("pear", "tn")
    right = sk.recall_score(CLASSES, GUESSES, labels=[0, 1, 3], average="macro")
    assert_same(made(sm.Recall, average="macro", exclude=["fig"]).compute(), right)


def test_no_two_classes_get_one_name():
    metric = sm.Recall(average=None, class_names=["crane", "crane", "3"]).update([0, 1, 2, 3], [0, 1, 2, 0])
    assert len(metric.scalars()) == 4
    assert metric.classes[:2] == ["crane (0)", "crane (1)"]


@pytest.mark.parametrize("average", [None, "samples"])
def test_each_label_may_have_its_own_threshold(average):
    metric = sm.F1Score(multilabel=True, threshold=np.array([0.2, 0.5, 0.7]), average=average)
    right = sk.f1_score(FLAGS, np.greater_equal(SCORES, [0.2, 0.5, 0.7]), average=average, zero_division=0)
    assert_same(value(metric, FLAGS, SCORES), right)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exclude": [0]}, "needs one, such as average='macro'"),
        ({"average": "macro", "exclude": 0.5}, "exclude must be a list"),
        ({"average": "macro", "labels": [0], "exclude": [0]}, "leaves none"),
        ({"average": "macro", "class_names": ["a"], "exclude": ["A"]}, "exclude holds 'A'"),
        ({"average": "macro", "multilabel": True, "labels": ["a"], "exclude": ["A"]}, "some of the labels"),
        ({"class_names": "ab"}, "class_names must be a list"),
        ({"class_names": {-1: "a"}}, "keys of class_names"),
        ({"class_names": ["a", "b"], "pos_label": "b"}, "must be numbers"),
        ({"threshold": [0.1, 0.2]}, "except in a multilabel task"),
        ({"average": None, "multilabel": True, "threshold": [0.1, np.nan]}, "must hold numbers"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        sm.F1Score(**settings)


@pytest.mark.parametrize("cls", [sm.CohenKappa, sm.LikelihoodRatios])
@pytest.mark.parametrize("stand_in", ["", None, [0, 1, 2]])
def test_what_replaces_an_undefined_value_must_be_a_number(cls, stand_in):
    with pytest.raises(ValueError, match="replace_undefined_by must be a number"):
        cls(replace_undefined_by=stand_in)


def test_true_is_no_number_of_bins():
    with pytest.raises(ValueError, match="n_bins must be a whole number"):
        sm.CalibrationCurve(n_bins=True)
