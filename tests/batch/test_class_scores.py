"""Class scores with masked classes, and with their classes on a middle axis."""

import tracemalloc

import numpy as np
import pytest
from scipy.special import softmax

import streammetrics as sm
from streammetrics.testing import assert_same

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(4, size=60)
MASKED = np.where(RANDOM.random((60, 4)) < 0.4, -np.inf, RANDOM.normal(size=(60, 4)))
MASKED[np.isinf(MASKED).all(1), 0] = 0
OF_LOGITS = sm.LogLoss, sm.BrierScore, sm.TopKAccuracy, sm.ExpectedCalibrationError, sm.ROCAUC, sm.AveragePrecision


@pytest.mark.parametrize("cls", [sm.Accuracy, *OF_LOGITS])
def test_a_logit_of_minus_infinity_is_a_probability_of_0(cls):
    got = cls(from_logits=cls is not sm.Accuracy or None).update(TRUTH, MASKED)
    assert_same(got.compute(), cls().update(TRUTH, softmax(MASKED, 1)).compute())


def test_masked_classes_rank_lowest_in_their_own_column_and_in_a_binary_task():
    as_they_are = sm.ROCAUC(from_logits=False)
    assert as_they_are.empty().update(TRUTH, MASKED).compute() == as_they_are.update(TRUTH, np.exp(MASKED)).compute()
    logits = [[0, -np.inf], [0, 1], [-np.inf, 0], [5, -np.inf]]
    assert sm.ROCAUC(from_logits=True, pos_label=1).update([0, 0, 1, 1], logits).compute() == 0.625
    assert sm.Accuracy(from_logits=True, threshold=0.5).update([0, 0, 1, 1], logits).compute() == 0.5


def test_hinge_loss_takes_masked_classes_other_than_the_true_one():
    assert sm.HingeLoss().update([0, 0], [[0, -np.inf, -np.inf], [0, 1, -np.inf]]).compute() == 1
    with pytest.raises(sm.DataError, match="row 1, which is a class scored -inf"):
        sm.HingeLoss().update([0, 1], [[0, -np.inf, 0]] * 2)


@pytest.mark.parametrize("metric", [sm.Accuracy(), sm.LogLoss(from_logits=True), sm.ROCAUC(from_logits=True)])
@pytest.mark.parametrize(
    ("row", "fault"),
    [([-np.inf] * 3, "no class is possible"), ([0, np.inf, 1], "infinite"), ([9, np.nan, 1], "missing")],
)
def test_a_row_with_no_best_class_is_refused(metric, row, fault):
    with pytest.raises(sm.DataError, match=f"row 1, which .*{fault}"):
        metric.update([0, 0], [[0, -np.inf, 0], row])


def test_masked_logits_are_not_taken_for_probabilities():
    with pytest.raises(sm.DataError, match="from_logits=True"):
        sm.LogLoss().update([0], [[1, -np.inf, 0]])


PIXELS = RANDOM.integers(-1, 21, size=(3, 70, 130))
PLANES = RANDOM.integers(-9, 9, size=(3, 21, 70, 130)).astype(np.float64)  # with many ties


def segmentation(class_axis, **settings):
    losses = [cls(**settings) for cls in (sm.LogLoss, sm.ExpectedCalibrationError)]
    return sm.MetricCollection([sm.Accuracy(class_axis=class_axis), *losses], ignore_index=-1)


@pytest.mark.parametrize("from_logits", [True, False])
def test_classes_on_a_middle_axis_give_the_same_values(from_logits):
    scores = PLANES if from_logits else softmax(PLANES, 1)
    expected = segmentation(-1, from_logits=from_logits).update(PIXELS, np.moveaxis(scores, 1, -1))
    assert_same(segmentation(1, from_logits=from_logits).update(PIXELS, scores).compute(), expected.compute())


def test_classes_on_a_middle_axis_are_not_copied():
    metric = sm.Accuracy(class_axis=1, ignore_index=-1).update(PIXELS, PLANES)
    tracemalloc.start()
    metric.update(PIXELS, PLANES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < PLANES.nbytes / 2


@pytest.mark.parametrize("place", [0, 7, 20])
def test_nan_on_a_middle_axis_is_found_unless_its_pixel_is_ignored(place):
    scores, truth = PLANES.copy(), abs(PIXELS)
    scores[1, place, 0, 5] = np.nan
    metric = sm.Accuracy(class_axis=1, ignore_index=-1)
    with pytest.raises(sm.DataError, match=f"nan at row {70 * 130 + 5}"):
        metric.update(truth, scores)
    truth[1, 0, 5] = -1
    assert metric.update(truth, scores).count == truth.size - 1
