"""Confidence intervals cover the truth as often as they claim."""

import numpy as np
import pytest
from catalogue import CASES, make_rows
from coverage_study import STUDIES, coverage
from pytest import approx
from scipy import stats

import streammetrics as sm
from streammetrics.testing import assert_same


@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(("metric", "population"), STUDIES, ids=lambda part: getattr(part, "__name__", repr(part)))
def test_nominal_95_percent_intervals_cover_92_to_98_percent(metric, population, weighted):
    assert 0.92 <= coverage(metric, population, weighted, trials=600) <= 0.98


def test_wilson_and_student_match_scipy():
    assert sm.Accuracy().update([1] * 20, [1] * 17 + [0] * 3).interval(0.9) == approx(
        stats.binomtest(17, 20).proportion_ci(0.9, "wilson")
    )
    for rows in (2, 3, 20):
        values = np.random.default_rng(0).normal(size=rows)
        assert_same(sm.Mean().update(values).interval(), tuple(stats.ttest_1samp(values, 0).confidence_interval()))


@pytest.mark.parametrize("signs", [1, np.resize([1, -1, -1], 9000)], ids=["one sign", "both signs"])
@pytest.mark.parametrize(("make", "power"), [(sm.MeanAbsoluteError, 1), (sm.MeanSquaredError, 2)])
def test_the_width_survives_errors_that_are_large_and_alike(make, power, signs):
    errors = signs * (1e9 + np.random.default_rng(0).choice([-1, 1], 9000))
    shards = (make().update(0 * part, part) for part in np.array_split(errors, [7, 5000]))
    losses = np.array([int(abs(error)) ** power - 10 ** (9 * power) for error in errors], float)
    assert np.ptp(sm.merge(shards).interval()) == approx(
        np.ptp(stats.ttest_1samp(losses, 0).confidence_interval()), rel=1e-4
    )


def test_delong_matches_its_definition_over_all_pairs():
    y, scores = make_rows("logits")
    wins = (np.sign(scores[y == 1][:, None] - scores[y == 0]) + 1) / 2
    error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    assert sm.ROCAUC().update(y, scores).interval() == approx(stats.norm.interval(0.95, wins.mean(), error))


def has_no_rows_to_go_by(metric, record):
    """In these cases the class 4 is never true, 9 never occurs, and averages over a row's labels have no interval."""
    is_pooled = record["label"] in ("micro avg", "macro avg", "weighted avg") and metric.multilabel
    return record["label"] in (4, "4", 9) or is_pooled


@pytest.mark.parametrize("case", CASES, ids=str)
def test_an_interval_holds_the_value_and_survives_merging_and_rescaled_weights(case):
    rows = make_rows(case.kind)
    whole, weights = (case.metric.empty().update(*rows), np.full(60, 1.0 if "normalize=False" in str(case) else 0.25))
    try:
        interval = whole.interval()
    except sm.NoIntervalError as error:
        assert "has no confidence interval: " in str(error)
        assert all(np.isnan(record["interval_low"]) for record in whole.records(0.95))
        return
    for record in whole.records(0.95):
        if np.isnan([record["interval_low"], record["interval_high"]]).any():
            assert has_no_rows_to_go_by(whole, record), record
        else:
            assert record["interval_low"] - 1e-12 <= record["value"] <= record["interval_high"] + 1e-12
    if not isinstance(whole, sm.ClassificationReport):  # whose supports are sums of weights
        halves = (
            case.metric.empty().update(*(part[start::2] for part in rows), sample_weight=weights) for start in (1, 0)
        )
        assert_same(sm.merge(halves).interval(), interval)


@pytest.mark.parametrize(
    "metric",
    [sm.Accuracy(threshold=0.5), sm.F1Score(threshold=0.5), sm.CohenKappa(threshold=0.5), sm.ROCAUC()],
    ids=repr,
)
def test_a_small_sample_with_no_mistakes_is_not_certain(metric):
    low, high = metric.update([0, 1] * 5, [0.1, 0.9] * 5).interval()
    assert low < 0.8 and high == 1


def test_intervals_by_group_and_on_the_command_line(run):
    y, scores = make_rows("probabilities")
    grouped = sm.Grouped(sm.binary_metrics()).update(y, scores, group=np.arange(120) % 2)
    low, high = grouped.interval()
    assert (low[1]["roc_auc"], high[1]["roc_auc"]) == sm.ROCAUC().update(y[1::2], scores[1::2]).interval()
    assert np.isnan(low[1]["average_precision"])
    grouped.save("state")
    [record] = [r for r in run("show state --json --intervals").records if (r["group"], r["metric"]) == (1, "roc_auc")]
    assert (record["interval_low"], record["low"]) == (low[1]["roc_auc"], record["value"])
    assert "95% interval" in run("show state --intervals").out


def test_refusals_give_the_reason():
    with pytest.raises(ValueError, match="every pair of classes"):
        sm.ROCAUC(multi_class="ovo")
    with pytest.raises(sm.NoIntervalError, match="raw_values"):
        sm.MeanSquaredError().update(*make_rows("outputs")).interval()
    with pytest.raises(ValueError, match=r"such as 0\.95"):
        sm.Mean().interval(95)


@pytest.mark.parametrize(("classes", "rows"), [(70, 30_000), (500, 300_000)])
def test_resampling_very_many_cells_agrees_with_wilson(classes, rows):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    guess = np.where(rng.random(rows) < 0.6, y, rng.integers(classes, size=rows))
    low, high = sm.MetricCollection([sm.F1Score(average="micro"), sm.Accuracy()]).update(y, guess).interval()
    assert high["f1_score"] - low["f1_score"] == approx(high["accuracy"] - low["accuracy"], rel=0.15)
