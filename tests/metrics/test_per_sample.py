"""Images and sequences that are each scored by themselves."""

import numpy as np
import pytest
import sklearn.metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same


def test_dice_of_each_image_with_a_void_label_and_no_background():
    rng = np.random.default_rng(0)
    truth, logits = rng.choice([0, 1, 2, 255], (6, 4, 5)), rng.normal(size=(6, 3, 4, 5))
    truth[0], truth[1], logits[1, 0] = 255, 0, 9  # one image is all void, and one all background
    logits[2, 2], truth[2] = -9, truth[2] % 2  # and one lacks a class
    each = np.array(
        [
            sk.f1_score(y[y < 255], p[y < 255], labels=[0, 1, 2], average=None, zero_division=np.nan)
            for y, p in zip(truth[1:], logits[1:].argmax(1), strict=True)
        ]
    )
    members = {
        "mean": sm.Dice(per_sample=True, average="macro", exclude=[0], class_axis=1),
        "each": sm.Dice(per_sample=True, average=None, labels=[0, 1, 2], class_names=["sky", "car", "bus"]),
    }
    metric = sm.MetricCollection(members, ignore_index=255).update(truth[:4], logits[:4]).update(truth[4:], logits[4:])
    assert_same(metric.compute(), {"mean": np.nanmean(each[1:, 1:], 1).mean(), "each": np.nanmean(each, 0)})
    assert (metric.count, metric["each"].classes) == (5, ["sky", "car", "bus"])


def test_overlap_of_each_image_in_each_channel():
    truth, found = np.random.default_rng(0).integers(0, 2, (2, 3, 2, 4, 4))
    metric = sm.JaccardScore(per_sample=True, multilabel=True, class_axis=1, average=None).update(truth, found)
    assert_same(metric.compute(), ((truth & found).sum((2, 3)) / (truth | found).sum((2, 3))).mean(0))
    assert metric.classes == [0, 1]


@pytest.mark.parametrize(("zero_division", "mean"), [(None, 0.5), (0, 0.25), (1, 0.75)])
def test_an_empty_image_is_left_out_unless_it_is_given_a_value(zero_division, mean):
    metric = sm.JaccardScore(per_sample=True, zero_division=zero_division)
    assert metric.update([[1, 1], [0, 0]], [[1, 0], [0, 0]]).compute() == mean


def test_flattened_pixels_are_refused_as_samples():
    with pytest.raises(sm.DataError, match="do not flatten"):
        sm.Dice(per_sample=True).update([0, 1, 1], [0, 1, 0])
    assert sm.Dice(per_sample=True).update([[0, 1, 1]], [[0, 1, 0]]).compute() == 2 / 3


def test_exact_match_of_masked_ragged_and_single_labels():
    mask = [[1, 0], [1, 1], [0, 0]]
    masked = sm.ExactMatch().update([[3, 1], [2, 2], [5, 5]], [[3, 4], [2, 0], [5, 5]], mask=mask)
    assert (masked.compute(), masked.count) == (0.5, 2)
    assert sm.ExactMatch().update([["a"], ["b", "c"]], [["a"], ["b", "b"]]).compute() == 0.5
    assert sm.ExactMatch().update(["Paris", "Rome"], ["Paris", "Milan"]).compute() == 0.5
    assert (
        sm.ExactMatch(threshold=0.5, multilabel=False).update([[1, 0], [1, 0]], [[0.9, 0.1], [0.9, 0.6]]).compute()
        == 0.5
    )
    logits = np.eye(3)[[[0, 2], [1, 1]]]
    assert sm.ExactMatch(class_axis=-1).update([[0, 2], [1, 2]], logits).compute() == 0.5
    unknown = sm.ExactMatch(multilabel=True, ignore_index=-1).update([[1, -1], [1, 0]], [[1, 1], [1, 1]])
    assert unknown.compute() == 0.5
