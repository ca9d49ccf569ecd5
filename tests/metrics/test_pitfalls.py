"""Small inputs on which other metric libraries have gone wrong."""

import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx

import streammetrics as sm


def value(metric, *batches, **columns):
    for batch in batches:
        metric.update(*batch, **columns)
    return metric.compute()


def test_counts_do_not_saturate_at_float32():
    metric = sm.Accuracy().update(*[np.ones(2**24, np.uint8)] * 2)
    for _ in range(10):
        metric.update(1, 0)
    assert metric.count == 16_777_226
    assert metric.compute() == 2**24 / 16_777_226


def test_half_precision_does_not_overflow():
    assert value(sm.MeanSquaredError(), (np.zeros(2, np.float16), np.array([300, 400], np.float16))) == 125_000


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_kappa_of_huge_counts(weights):
    cells = np.array([3, 1, 1, 3]) * 10**10
    assert value(sm.CohenKappa(weights=weights), ([0, 0, 1, 1], [0, 1, 0, 1]), sample_weight=cells) == approx(0.5)


def test_unsigned_integers_do_not_wrap():
    got = value(sm.regression_metrics(), (np.uint8([10, 200]), np.uint8([30, 100])))
    assert (got["mean_squared_error"], got["max_error"], got["median_absolute_error"]) == (5200, 100, 60)


@pytest.mark.parametrize("offset", [1e6, 1e9, 1e15])
def test_a_large_offset_does_not_cancel(offset):
    y, p = offset + np.arange(4), offset + np.array([0, 1, 2, 4])
    assert value(sm.R2Score(), (y, p)) == approx(0.8, rel=1e-14)
    assert sm.merge(sm.R2Score().update(a, b) for a, b in zip(y, p, strict=True)).compute() == approx(0.8, rel=1e-14)


def test_a_light_outlier_does_not_cost_the_other_rows_their_precision():
    y, weights = np.array([0, 1e9, 1e9 + 1, 1e9 + 2]), [1e-30, 1, 1, 1]
    assert value(sm.R2Score(), (y, y + np.array([0, 0, 0, 1])), sample_weight=weights) == approx(0.5)


@pytest.mark.parametrize("cls", [sm.R2Score, sm.ExplainedVariance])
@pytest.mark.parametrize("repeats", [1, 300_000])
def test_a_constant_target_is_detected_exactly(cls, repeats):
    y, p = np.full(3 * repeats, 0.1), np.tile([0.1, 0.1, 0.2], repeats)
    assert value(cls(), (y, p), (y, y)) == 0
    assert value(cls(), (y, y), (y, y), sample_weight=p) == 1


@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize(
    "batches",
    [
        [([0, 0, 1, 1], [40, 41, 42, 43])],
        [([0, 0], [0.95, 0.9]), ([1, 1], [1.5, 2])],
        [([0, 0, 1, 1], [1e-4, 2e-4, 3e-4, 4e-4])],
    ],
    ids=["saturated", "logits in one batch only", "crowded"],
)
def test_scores_are_ranked_as_they_are(batches, from_logits):
    assert value(sm.ROCAUC(from_logits=from_logits), *batches) == 1


def test_softmax_does_not_saturate():
    logits = [[0, 800, 0], [0, 801, 0], [0, 802, 0], [0, 803, 0]]
    assert list(value(sm.ROCAUC(from_logits=True, average=None), ([0, 0, 1, 1], logits))[:2]) == [1, 1]


def test_tied_scores():
    batch = [0, 0, 1, 0, 0], [0.3] * 5
    assert (value(sm.AveragePrecision(), batch), value(sm.ROCAUC(), batch)) == (0.2, 0.5)


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_has_no_auc(label):
    assert np.isnan(value(sm.ROCAUC(), ([label] * 3, [0.1, 0.2, 0.3])))


@pytest.mark.parametrize(
    "metric",
    [sm.ROCAUC(), sm.LogLoss(), sm.Accuracy(threshold=0.5), sm.MaxError(), sm.MedianAbsoluteError(), sm.Accuracy()],
    ids=repr,
)
def test_nan_is_an_error_that_names_its_row(metric):
    with pytest.raises(sm.DataError, match="nan at row 1"):
        metric.update([0, 1, 0, 1], [0.1, np.nan, 0.4, 0.8])


def test_the_positive_label_is_never_guessed():
    batch = ["fraud", "ok"], [0.9, 0.1]
    for labels in (batch[0], [1, 2]):
        with pytest.raises(sm.DataError, match="pos_label"):
            sm.ROCAUC().update(labels, batch[1])
    assert value(sm.ROCAUC(pos_label="fraud"), batch) == 1


def test_a_column_vector_is_not_broadcast():
    y = np.array([1.0, 2, 3])
    assert value(sm.MeanSquaredError(), (y, y[:, None]), (y[:, None], y)) == 0


@pytest.mark.parametrize(
    "batches", [[(["1", "0"], [1, 0])], [([1, "0"], [1, 0])], [(["1", 0], ["1", "0"])], [([1], [1]), (["1"], ["1"])]]
)
def test_text_and_numbers_do_not_mix(batches):
    with pytest.raises(sm.DataError, match="text"):
        value(sm.Accuracy(), *batches)


def test_classes_do_not_come_from_one_batch():
    assert value(sm.LogLoss(), ([1, 1], [0.8, 0.4])) == approx(0.5697, abs=5e-5)


def test_absent_classes_are_not_averaged():
    assert value(sm.F1Score(average="macro"), ([0, 0, 1, 3], [0, 1, 1, 1])) == approx(7 / 18)


def test_the_ignored_label_is_not_averaged():
    batch = [0, 1, 1, 2], [2, 1, 0, 2]
    assert value(sm.Recall(average="macro", ignore_index=0), batch) == 0.75
    assert value(sm.multiclass_metrics(ignore_index=0), batch)["recall"] == 0.75
    assert value(sm.ROCAUC(ignore_index=0), ([0, 1, 2], np.eye(3))) == 1


def test_the_logarithms_domain():
    assert value(sm.MeanSquaredLogError(), ([0, 1], [-0.5, 1])) == approx(0.2402, abs=5e-5)
    with pytest.raises(sm.DataError, match=r"y_pred holds -3.* row 0"):
        sm.MeanSquaredLogError().update([0, 1], [-3, 1])


def test_a_negative_weight_is_an_error():
    with pytest.raises(sm.DataError, match=r"sample_weight holds -1.* row 1"):
        sm.MeanSquaredError().update([0, 0, 0], [0, 1, 0], sample_weight=[1, -1, 1])


def test_a_collection_passes_weights_on():
    assert value(sm.regression_metrics(), ([0, 0], [2, 6]), sample_weight=[3, 1])["mean_absolute_error"] == 3


@pytest.mark.parametrize("weight", [1, 0.1, 1e-9, 7e11])
@pytest.mark.parametrize("repeats", [1, 10_001])
def test_equal_weights_leave_the_median_alone(weight, repeats):
    errors = np.tile([1, 2, 8, 9], repeats)
    assert value(sm.MedianAbsoluteError(), (0 * errors, errors), sample_weight=np.full(len(errors), weight)) == 5


def test_the_median_of_ties():
    assert value(sm.MedianAbsoluteError(), ([0] * 10, [0] * 6 + [100] * 4)) == 0


def test_batch_results_are_not_averaged():
    got = value(sm.regression_metrics(), ([0, 0, 0], [0, 0, 0]), ([0], [4]))
    assert (got["mean_squared_error"], got["root_mean_squared_error"]) == (4, 2)


def test_one_row_batches():
    assert value(sm.R2Score(), (1, 1), (2, 2), (3, 4)) == 0.5


def test_states_are_shared_by_settings_not_by_values():
    both = sm.MetricCollection({"low": sm.Accuracy(threshold=0.3), "high": sm.Accuracy(threshold=0.7)})
    assert value(both, ([1, 0], [0.9, 0.1]), ([1, 1], [0.5, 0.5])) == {"low": 1, "high": 0.5}


def test_a_checkpoint_holds_the_state():
    saved = sm.MeanAbsoluteError().update([0, 0], [2, 4]).state_dict()
    assert value(sm.MeanAbsoluteError().load_state_dict(saved), (0, 9)) == 5


def test_memory_is_linear_in_classes():
    assert value(sm.F1Score(average="macro"), ([5, 999_999, 7], [5, 999_999, 5])) == approx(5 / 9)
    labels = np.arange(10**6)
    tracemalloc.start()
    try:
        assert value(sm.F1Score(average="macro"), (labels, labels)) == 1
        assert tracemalloc.get_traced_memory()[1] < 300 * len(labels)
    finally:
        tracemalloc.stop()
    with pytest.raises(ValueError, match="past the limit"):
        value(sm.ConfusionMatrix(), (labels, labels))


def test_a_float32_score_is_compared_with_the_threshold_as_it_is():
    assert value(sm.Recall(threshold=0.7), ([1, 1], np.float32([0.7, 0.75]))) == 0.5


def test_an_output_with_no_cells_is_left_out_of_the_plot_of_errors():
    metric = sm.MedianAbsoluteError(nan_policy="omit_cells").update([[None, 1]], [[0, 3]])
    assert metric.plot(Figure().subplots()).get_legend_handles_labels()[1] == ["output 1: median 2"]


@pytest.mark.parametrize("cls", [sm.EqualErrorRate, sm.LogAUC])
@pytest.mark.parametrize("label", [0, 1])
def test_an_error_rate_is_undefined_without_both_classes(cls, label):
    assert np.isnan(cls().update([label] * 2, [0.2, 0.7]).compute())
