"""Tokens, pixels and forecasts: what makes a row, and what is given once for a sample or a batch."""

from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same, check_metric

RNG = np.random.default_rng(3)
MASKS, LOGITS = RNG.integers(0, 3, (8, 4, 5)), RNG.normal(size=(8, 3, 4, 5))
TARGETS, FORECASTS = RNG.normal(size=(2, 8, 3, 5))
OF_SAMPLES = {"sample_weight": RNG.random(8), "mask": np.arange(8) != 2}
KEYS = {"group": np.array(list("aabbccab")), "time": np.arange(8)}
TAGS, TAGGED = [["O", "PER"], [], ["LOC", "O", "O"], ["O"]], [["O", "O"], [], ["LOC", "O", "PER"], ["O"]]


def macro_f1(**settings):
    return sm.F1Score(average="macro", **settings)


def by_key(metric):
    return sm.Windowed(sm.Grouped(metric), 4, step=2)


def test_a_weight_and_a_mask_for_each_image():
    def reference(y, logits, sample_weight, mask):
        weights = (sample_weight * mask).repeat(20)
        return sk.f1_score(y.ravel(), logits.argmax(1).ravel(), average="macro", sample_weight=weights)

    check_metric(macro_f1(class_axis=1), MASKS, LOGITS, reference=reference, **OF_SAMPLES)


@pytest.mark.parametrize("truth", [MASKS, MASKS[:, None]], ids=["NHW", "N1HW"])
def test_a_group_and_a_time_for_each_image(truth):
    columns = {name: values.repeat(20) for name, values in (OF_SAMPLES | KEYS).items()}
    flat = by_key(macro_f1()).update(MASKS.ravel(), LOGITS.argmax(1).ravel(), **columns).compute()
    check_metric(by_key(macro_f1(class_axis=1)), truth, LOGITS, reference=lambda *_, **__: flat, **OF_SAMPLES, **KEYS)


@pytest.mark.parametrize(("truth", "predicted"), [(MASKS[:, None], MASKS[::-1]), (MASKS, MASKS[::-1, None])])
def test_a_channel_axis_of_one_on_either_side(truth, predicted):
    assert sm.Accuracy().update(truth, predicted).compute() == np.mean(MASKS[::-1] == MASKS)


def test_scalars_are_of_the_whole_batch():
    metric = sm.Windowed(sm.Grouped(sm.MeanAbsoluteError()), 10)
    metric.update([0, 0], [1, 3], sample_weight=3, group="a", time=1)
    metric.update([0], [9], group=["a"], time=[2]).update([0, 0], [5, 5], group="b", time=3)
    assert list(metric.compute().values()) == [{"a": 3, "b": 5}]


def test_a_tuple_of_scalars_is_a_key_for_each_sample():
    metric = sm.Grouped(sm.Mean()).update([1, 2, 3], group=("fr", "de", "fr"))
    assert metric.compute() == {"de": 2, "fr": 2}
    with pytest.raises(sm.DataError, match="each of the 3 samples"):
        metric.update([1, 2, 3], group=("fr", "web"))
    joint = sm.Grouped(sm.Mean()).update(5, group=("fr", "web")).update([1, 2], group=("fr", ["web", "app"]))
    assert joint.compute() == {("fr", "app"): 2, ("fr", "web"): 3}


def test_a_list_of_tuples_is_a_key_for_each_sample_however_many_tokens_it_has():
    metric = sm.Grouped(sm.Accuracy()).update([[2, 1], [1, 1]], [[2, 1], [1, 0]], group=[("a", 1), ("b", 2)])
    assert metric.compute() == {("a", 1): 1, ("b", 2): 0.5}


def test_multilabel_masks_with_their_labels_on_an_axis():
    truth = LOGITS + RNG.normal(size=LOGITS.shape) > 0

    def reference(y, logits, sample_weight):
        y, logits = (np.moveaxis(part, 1, -1).reshape(-1, 3) for part in (y, logits))
        return sk.jaccard_score(y, logits >= 0, average=None, sample_weight=sample_weight.repeat(20))

    metric = sm.JaccardScore(average=None, multilabel=True, threshold=0.5, from_logits=True, class_axis=1)
    check_metric(metric, truth, LOGITS, reference=reference, sample_weight=OF_SAMPLES["sample_weight"])
    check_metric(by_key(metric), truth, LOGITS, **KEYS)


def test_every_cell_of_a_forecast_is_a_row():
    check_metric(sm.R2Score(), TARGETS, FORECASTS, reference=lambda y, p: sk.r2_score(y.ravel(), p.ravel()))
    check_metric(by_key(sm.R2Score()), TARGETS, FORECASTS, **OF_SAMPLES, **KEYS)
    seen = TARGETS > -1
    metric = sm.MeanAbsoluteError().update(TARGETS, FORECASTS, mask=seen)
    assert_same((metric.compute(), metric.count), (abs(TARGETS - FORECASTS)[seen].mean(), seen.sum()))


@pytest.mark.parametrize("axis", [1, -1])
def test_output_axis_names_the_outputs(axis):
    def reference(*pair):
        rows = (np.moveaxis(part, axis, -1).reshape(-1, part.shape[axis]) for part in pair)
        return sk.r2_score(*rows, multioutput="raw_values")

    metric = sm.R2Score(output_axis=axis, multioutput="raw_values")
    check_metric(metric, TARGETS, FORECASTS, reference=reference)
    check_metric(by_key(metric), TARGETS, FORECASTS, **KEYS)


def test_outputs_on_a_middle_axis_give_what_a_matrix_does():
    pair = RNG.gamma(3, size=(2, 50, 3, 100))  # several blocks
    matrices = pair.swapaxes(2, 3).reshape(2, -1, 3)
    classes = sm.R2Score, sm.MedianAbsoluteError, sm.MeanGammaDeviance, sm.D2TweedieScore, sm.PearsonCorrCoef
    metrics = sm.MetricCollection([cls(output_axis=1, multioutput="raw_values") for cls in classes])
    assert_same(metrics.copy().update(*pair).compute(), metrics.copy().update(*matrices).compute())
    pair[1, 2, 1, 7] = np.inf
    with pytest.raises(sm.DataError, match="inf at row 207"):
        sm.R2Score(output_axis=1).update(*pair)


def test_members_of_a_collection_agree_on_their_outputs():
    with pytest.raises(ValueError, match="output_axis differs"):
        sm.MetricCollection([sm.R2Score(), sm.MaxError(output_axis=1)])
    both = sm.MetricCollection([sm.R2Score(output_axis=1), sm.MaxError(output_axis=1)])
    assert both.update(TARGETS, FORECASTS).count == 40


@pytest.mark.parametrize("form", [list, pd.Series, pa.array, lambda lists: [np.array(own) for own in lists]])
def test_ragged_lists_of_tags(form):
    weights, groups = [2, 9, 1, 3], list("abab")
    expected = sk.f1_score([*chain(*TAGS)], [*chain(*TAGGED)], average="macro", sample_weight=[2, 2, 1, 1, 1, 3])
    assert_same(macro_f1().update(form(TAGS), form(TAGGED), sample_weight=weights).compute(), expected)
    assert sm.Grouped(sm.Accuracy()).update(form(TAGS), form(TAGGED), group=groups).compute() == {"a": 0.6, "b": 1}


def test_a_weight_is_its_sample_s_even_where_there_are_as_many_tokens():
    assert sm.Accuracy().update([[2, 2], [], [3]], [[2, 2], [], [2]], sample_weight=[1, 9, 2]).compute() == 0.5


@pytest.mark.parametrize("axis", [-1, 2])
def test_ragged_scores_and_masks_in_any_split(axis):
    lengths = [2, 2, 3, 1, 4, 4, 1, 3]  # so that some shards are not ragged
    truth, logits = [RNG.integers(0, 3, n) for n in lengths], [RNG.normal(size=(n, 3)) for n in lengths]
    rows = {"y_true": truth, "y_pred": logits, "mask": [np.arange(n) < 3 for n in lengths]}
    flat = {name: np.concatenate(parts) for name, parts in rows.items()}
    expected = by_key(sm.Accuracy()).update(**flat, **{name: KEYS[name].repeat(lengths) for name in KEYS}).compute()
    for size in (1, 2, 3, 8):
        parts = ({name: own[at : at + size] for name, own in (rows | KEYS).items()} for at in range(0, 8, size))
        shards = [by_key(sm.Accuracy(class_axis=axis)).update(**part) for part in parts]
        assert_same(sm.merge(shards).compute(), expected)
    with pytest.raises(sm.DataError, match="class_axis="):
        sm.Accuracy().update(truth, logits)


@pytest.mark.parametrize("name", ["sample_weight", "group"])
def test_a_value_for_each_sample_needs_one_weight_and_key_for_each(name):
    metric, pair = sm.Grouped(sm.ExactMatch()), ([[2, 1], [1, 1]], [[2, 1], [1, 0]])
    with pytest.raises(sm.DataError, match="varies inside a sample"):
        metric.update(*pair, **{"group": 1, name: [[1, 2], [1, 1]]})
    assert metric.update(*pair, group=[[1, 1], [1, 1]], sample_weight=[[3, 3], [1, 1]]).compute() == {1: 0.75}


@pytest.mark.parametrize(
    ("metric", "pair", "others", "message"),
    [
        (sm.Accuracy(), (MASKS[:, None], LOGITS), {}, "pass class_axis="),
        (sm.Accuracy(multilabel=True), (LOGITS > 0, LOGITS > 1), {}, "which axis holds labels"),
        (sm.Accuracy(), (MASKS, MASKS), {"sample_weight": np.ones(5)}, "each of the 8 samples"),
        (sm.Accuracy(), (TAGS, TAGGED[::-1]), {}, "sample 0 has length 1 in y_pred, but 2 in y_true"),
        (sm.Accuracy(), (TAGS, [*chain(*TAGGED)]), {}, "y_pred needs one too"),
        (sm.Accuracy(), ([MASKS[0], MASKS[1, :2]],) * 2, {}, "each as its own batch"),
        (sm.MaxError(), ([[1], [2, 3]], [[1], [2, 3]]), {}, "y_true is not an array"),
        (sm.MaxError(), (TARGETS, FORECASTS[:, :1]), {}, "nothing is broadcast"),
        (sm.MaxError(), ([1, 2], [1, 2]), {"sample_weight": [1]}, "sample_weight has shape"),
        (sm.MaxError(output_axis=3), (TARGETS, FORECASTS), {}, "no axis for output_axis=3"),
    ],
)
def test_shapes_that_do_not_line_up_are_refused(metric, pair, others, message):
    with pytest.raises(sm.DataError, match=message):
        metric.update(*pair, **others)
    assert metric.count == 0


@pytest.mark.parametrize("sensors", [3, 4])
@pytest.mark.parametrize("output_axis", [1, 2])
@pytest.mark.parametrize("unit_axis", [1, 2])
def test_an_axis_of_one_in_a_mask_never_slides_to_another_of_the_same_length(sensors, output_axis, unit_axis):
    rng = np.random.default_rng(0)
    y, p = rng.random((2, 9, 3, sensors))
    mask = (rng.random(y.shape) < 0.7).take([0], unit_axis)
    metric = sm.MeanAbsoluteError(output_axis=output_axis, multioutput="raw_values")
    expected = np.mean(abs(y - p), (0, 3 - output_axis), where=mask)
    assert metric.update(y, p, mask=mask).compute() == pytest.approx(expected)


def test_weights_along_the_outputs_are_not_taken_for_weights_of_rows():
    y = np.zeros((2, 3, 3))
    with pytest.raises(sm.DataError, match=r"sample_weight has shape \(2, 3, 1\)"):
        sm.MeanAbsoluteError(output_axis=1).update(y, y, sample_weight=np.ones((2, 3, 1)))


def test_a_weight_for_each_step_ahead():
    y, p = np.random.default_rng(0).random((2, 5, 3, 3))
    weights = np.array([1.0, 2, 4])
    expected = np.average(abs(y - p), 1, weights).mean(0)
    by_sensor = sm.MeanAbsoluteError(output_axis=2, multioutput="raw_values")
    for metric, value in ((by_sensor, expected), (sm.MeanAbsoluteError(), expected.mean())):
        assert metric.update(y, p, sample_weight=weights[None, :, None]).compute() == pytest.approx(value)


@pytest.mark.parametrize("multioutput", ["raw_values", "variance_weighted", [1, 2, 3]])
def test_a_setting_for_outputs_needs_their_axis(multioutput):
    y = np.random.default_rng(0).random((4, 3, 2))
    with pytest.raises(sm.DataError, match="output_axis="):
        sm.R2Score(multioutput=multioutput).update(y, y)
    assert np.all(sm.R2Score(multioutput=multioutput, output_axis=1).update(y, y).compute() == 1)


def test_masks_with_a_channel_for_each_label_are_not_pooled_in_silence():
    truth = np.array([[[[1, 1], [1, 0]], [[1, 0], [0, 0]]]])
    scores = np.array([[[[0.9, 0.9], [0.9, 0.1]], [[0.1, 0.9], [0.1, 0.1]]]])
    settings = {"average": "macro", "threshold": 0.5, "class_axis": 1}
    with pytest.raises(sm.DataError, match="multilabel=True"):
        sm.Dice(**settings).update(truth, scores)
    assert sm.Dice(**settings, multilabel=True).update(truth, scores).compute() == 0.5
    assert sm.Dice(**settings, multilabel=False).update(truth, scores).compute() == 0.75


@pytest.mark.parametrize(("background", "other"), [(0, 1), ("O", "PER")])
def test_one_class_to_exclude_needs_no_list(background, other):
    metric = sm.Recall(average="macro", exclude=background)
    assert metric.update([background, other, other], [background, other, background]).compute() == 0.5
