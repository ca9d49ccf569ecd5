from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same, check_metric

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def means(wrapper, values, **columns):
    return wrapper.update(values, **columns).compute()


def test_groups_and_windows_equal_pandas_on_shuffled_and_late_rows():
    rng, n = np.random.default_rng(0), 20_000
    late = rng.exponential(3600, n) * (rng.random(n) < 0.1)
    frame = pd.DataFrame(
        {"y_true": rng.integers(0, 2, n), "y_score": rng.random(n), "group": rng.choice(list("abc"), n)}
    )
    frame["time"] = pd.Timestamp(NOON) + pd.to_timedelta((np.arange(n) - late).clip(0), "s")
    metric = sm.Grouped(sm.Windowed(sm.ROCAUC(), "1h"))
    for start in rng.permutation(20):
        metric.update(frame[start * 1000 : start * 1000 + 1000])
    expected = {}
    for (group, hour), rows in frame.groupby(["group", frame.time.dt.floor("h")]):
        expected.setdefault(group, {})[hour] = sk.roc_auc_score(rows.y_true, rows.y_score)
    assert_same(metric.compute(), expected)
    assert_same(metric["b"][NOON].compute(), expected["b"][NOON])
    assert_same(metric.total().total().compute(), sk.roc_auc_score(frame.y_true, frame.y_score))
    assert [(r["group"], r["window"]) for r in metric.records()[:2]] == [("a", NOON), ("a", NOON + timedelta(hours=1))]


def test_wrappers_pass_weights_on():
    for wrapper, key in (
        (sm.Grouped(sm.MeanAbsoluteError()), "group"),
        (sm.Windowed(sm.MeanAbsoluteError(), 5), "time"),
    ):
        assert wrapper.update([0, 0, 0], [2, 6, 1], sample_weight=[3, 1, 9], **{key: [0, 0, 5]}).compute() == {
            0: 3,
            5: 1,
        }


@pytest.mark.parametrize("form", [list, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize(
    "keys",
    [["b", None, "b"], [7, None, 7], [0.5, None, 0.5], [date(2026, 1, 2), None, date(2026, 1, 2)], [NOON, None, NOON]],
)
def test_null_keys_form_a_group(form, keys):
    metric = sm.Grouped(sm.Mean()).update([1, 5, 3], group=form(keys))
    assert list(sm.from_bytes(metric.to_bytes()).compute().items()) == [(keys[0], 2), (None, 5)]


def test_one_and_one_point_zero_are_one_key():
    metric = sm.Grouped(sm.Mean()).update([1], group=[1]).update([3], group=[1.0]).update([5, 9], group=[True, "1"])
    assert metric.compute() == {1: 3, "1": 9}


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ([None, np.nan], None),
        (pd.Series([None, pd.NA], dtype=object), None),
        (["a", b"a"], "a"),
        ([NOON, NOON.replace(tzinfo=None)], NOON),
        ([Decimal("0.1"), 0.1], 0.1),
        (pa.DictionaryArray.from_arrays([0, 1], ["a", "a"]), "a"),
    ],
)
@pytest.mark.parametrize("inner", [sm.MeanAbsoluteError, sm.MedianAbsoluteError])
def test_two_spellings_of_a_key_in_one_batch_are_one_group(inner, keys, key):
    metric = sm.Grouped(inner()).update([0, 0], [1, 5], group=keys)
    assert metric.compute() == {key: 3}
    assert sm.Grouped(inner()).update([0, 0], [1, 5], group=(keys, [7, 7])).compute() == {(key, 7): 3}


@pytest.mark.parametrize(("groups", "batches"), [(3, 1), (3, 7), (5000, 1), (5000, 40)])
@pytest.mark.parametrize("outputs", [(), (3,)])
def test_moments_in_many_groups_and_large_batches_equal_pandas(groups, batches, outputs):
    rng, n = np.random.default_rng(0), 400_000
    y, weights, keys = 1e9 + rng.normal(size=(n, *outputs)), rng.random(n), rng.integers(0, groups, n) * 3 - 7
    p = y + rng.normal(size=y.shape)
    metric = sm.Grouped(sm.MetricCollection({"mae": sm.MeanAbsoluteError(), "pinball": sm.MeanPinballLoss()}))
    halves = metric.empty(), metric.empty()
    for i, rows in enumerate(np.array_split(np.argsort(-keys) if groups == 5000 else np.arange(n), batches)):
        halves[i % 2].update(y[rows], p[rows], sample_weight=weights[rows], group=keys[rows])
    errors = abs(y - p).reshape(n, -1).mean(1)
    expected = pd.Series(errors * weights).groupby(keys).sum() / pd.Series(weights).groupby(keys).sum()
    whole = sm.from_bytes(sm.merge(halves).to_bytes())
    result = pd.DataFrame.from_dict(whole.compute(), orient="index")
    assert result.index.tolist() == expected.index.tolist()
    assert_same(result.to_numpy(), np.transpose([expected, expected / 2]))
    assert (whole.count, whole[-7].count) == (n, (keys == -7).sum())
    assert_same(whole.total().compute()["mae"], np.average(errors, weights=weights))


@pytest.mark.parametrize(("groups", "classes"), [(3, 2), (3000, 12), (40, 500)])
@pytest.mark.parametrize("form", [int, str])
def test_labels_in_many_groups_and_large_batches_equal_scikit_learn(groups, classes, form):
    rng, n = np.random.default_rng(0), 120_000
    y, keys, weights = rng.integers(0, classes, n) * 7 - 9, rng.integers(0, groups, n), rng.random(n)
    p = np.where(rng.random(n) < 0.6, y, rng.permutation(y))
    y, p, weights[: n // 2] = y.astype(form), p.astype(form), 1
    metric = sm.Grouped(sm.MetricCollection([sm.Accuracy(), sm.F1Score(average="macro")]))
    halves = metric.empty(), metric.empty()
    for i, at in enumerate(np.split(np.arange(n), [9, n // 2, n - 99])):
        halves[i % 2].update(y[at], p[at], sample_weight=weights[at] if i > 1 else None, group=keys[at]).compute()
    whole = sm.from_bytes(sm.merge(halves).to_bytes())
    result = whole.compute()
    assert list(result) == list(range(groups))
    for key in range(0, groups, groups // 20 or 1):
        at = keys == key
        assert_same(result[key]["accuracy"], sk.accuracy_score(y[at], p[at], sample_weight=weights[at]))
        assert_same(result[key]["f1_score"], sk.f1_score(y[at], p[at], average="macro", sample_weight=weights[at]))
        assert_same(whole[key].compute(), result[key])
        assert whole[key].count == at.sum()


def test_only_the_groups_that_had_weights_count_in_fractions():
    metric = sm.Grouped(sm.ConfusionMatrix()).update([0, 0], [0, 0], group=["a", "b"])
    matrices = metric.update([0], [0], sample_weight=[0.5], group=["b"]).compute()
    assert [(matrix.dtype, matrix.item()) for matrix in matrices.values()] == [(np.int64, 1), (np.float64, 1.5)]


def test_a_bad_row_late_in_a_large_batch_is_numbered_as_the_caller_did():
    metric, values = sm.Grouped(sm.MeanSquaredError()), np.zeros(200_000)
    values[150_000] = np.nan
    with pytest.raises(sm.DataError, match="row 150000"):
        metric.update(np.zeros(200_000), values, group=np.arange(200_000) % 2)
    assert metric.compute() == {}


class ShareOfAllError(sm.RegressionMetric):
    def _value(self, moments):
        return moments.absolute_error / moments.absolute_error.sum()


def test_a_users_formula_sees_one_group_at_a_time():
    assert sm.Grouped(ShareOfAllError()).update([0, 0], [1, 3], group=["a", "b"]).compute() == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    "keys",
    [
        np.int8([-128, 127]),
        np.uint64([2**64 - 2, 2**64 - 1]),
        np.int64([-(2**63), 2**63 - 1]),
        pa.array([2**60, 2**60 + 1, None])[:2],
    ],
)
def test_extreme_integer_keys_stay_apart(keys):
    assert means(sm.Grouped(sm.Mean()), [1, 2], group=keys) == dict(zip(keys.tolist(), [1, 2], strict=True))


@pytest.mark.parametrize(
    "group",
    [(["a", "a", "b"], [1, 2, 1]), [("a", 1), ("a", 2), ("b", 1)], pd.DataFrame({"x": list("aab"), "y": [1, 2, 1]})],
)
def test_several_key_columns(group):
    metric = sm.from_bytes(sm.Grouped(sm.Mean()).update([1, 2, 3], group=group).to_bytes())
    assert metric.compute() == {("a", 1): 1, ("a", 2): 2, ("b", 1): 3}
    assert metric["a", 2].compute() == 2


def test_an_undefined_group_gives_nan():
    assert_same(sm.Grouped(sm.ROCAUC()).update([0, 1, 1], [1, 2, 3], group=[0, 0, 1]).compute(), {0: 1, 1: np.nan})


def test_only_the_settings_of_the_inner_metric_are_used():
    inner = sm.Mean().update([100])
    assert means(sm.Grouped(inner), [1], group=["a"]) == {"a": 1}
    assert inner.compute() == 100


@pytest.mark.parametrize(
    ("y_true", "y_score", "message"),
    [([0, 1, 0], [0.5, 0.5, 1.5], "1.5 at row 2"), ([0, 0, -1], [0.5] * 3, "-1 at row 2.*third label")],
)
def test_a_bad_row_in_any_group_refuses_the_whole_batch(y_true, y_score, message):
    metric = sm.Windowed(sm.Grouped(sm.binary_metrics()), 10)
    before = metric.to_bytes()
    with pytest.raises(sm.DataError, match=message):
        metric.update(y_true, y_score, group=["b", "c", "a"], time=[20, 0, 10])
    assert metric.to_bytes() == before


def test_too_many_groups_are_refused():
    metric = sm.Grouped(sm.Mean(), max_groups=3).update([1, 1], group=[0, 1])
    with pytest.raises(sm.DataError, match="max_groups"):
        metric.update([1, 1], group=[2, 3])
    assert list(metric.update([1, 1], group=[1, 2])) == [0, 1, 2]


def test_every_nan_is_the_one_null_group_within_the_limit():
    keys = ["a", *(float("nan") for _ in range(9))]
    assert means(sm.Grouped(sm.Mean(), max_groups=2), [1] * 10, group=keys) == {"a": 1, None: 1}


def test_the_limit_on_groups_holds_across_the_windows_kept():
    everything, newest = (sm.Windowed(sm.Grouped(sm.Mean(), max_groups=3), 1, keep=keep) for keep in (None, 2))
    for step in range(9):
        newest.update([1], group=[step], time=[step])
    with pytest.raises(sm.DataError, match="max_groups"):
        for step in range(9):
            everything.update([1], group=[step], time=[step])
    assert everything.count == 3


@pytest.mark.parametrize(
    "form",
    [
        list,
        pd.Series,
        pl.Series,
        pa.array,
        lambda ts: [t.isoformat() for t in ts],
        lambda ts: [t.replace(tzinfo=None) for t in ts],
        lambda ts: [t.astimezone(timezone(timedelta(hours=5, minutes=30))) for t in ts],
        lambda ts: pd.Series(ts).dt.tz_convert("Asia/Kolkata"),
        lambda ts: np.array([t.replace(tzinfo=None) for t in ts], "M8[ns]"),
    ],
)
def test_windows_are_half_open_and_in_utc(form):
    times = [NOON - timedelta(microseconds=1), NOON, NOON + timedelta(minutes=59)]
    assert means(sm.Windowed(sm.Mean(), "1h"), [1, 2, 4], time=form(times)) == {NOON - timedelta(hours=1): 1, NOON: 3}


@pytest.mark.parametrize(("unit", "scale"), [("s", 1), ("s", 1.0), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_numeric_times_with_a_unit(unit, scale):
    at = int(NOON.timestamp()) * scale
    assert means(sm.Windowed(sm.Mean(), "1h", unit=unit), [1, 2], time=[at - 1, at]) == {
        NOON - timedelta(hours=1): 1,
        NOON: 2,
    }


def test_negative_and_fractional_steps():
    assert means(sm.Windowed(sm.Mean(), 10), [1, 2], time=[-1, 0]) == {-10: 1, 0: 2}
    assert means(sm.Windowed(sm.Mean(), 0.1), [1, 2], time=[0.3, 0.29]) == {0.2: 2, 0.3: 1}


def test_step_is_still_a_method_of_sliding_windows():
    assert sm.Windowed(sm.Mean(), 2, step=1).step([5], time=[0]) == {-1: 5, 0: 5}


@pytest.mark.parametrize(("size", "step"), [(6, 2), (10, 4), (7, 1), (100, 3), (5, 5)])
@pytest.mark.parametrize("keep", [None, 1, 4])
def test_sliding_windows_and_keep_give_one_answer_for_any_sharding(size, step, keep):
    rng = np.random.default_rng(0)
    values, time = rng.random(150), rng.integers(-20, 60, 150) + 500 * rng.integers(0, 2, 150)
    starts = [t for t in range(-200 // step * step, 700, step) if ((t <= time) & (time < t + size)).any()]
    starts = starts[-keep:] if keep else starts

    def reference(values, time):
        return {t: values[(t <= time) & (time < t + size)].mean() for t in starts}

    metric = sm.Windowed(sm.Mean(), size, step=step, keep=keep)
    check_metric(metric, values, time=time, reference=reference)
    merged = sm.merge(
        metric.empty().update(values[at], time=time[at]) for at in np.array_split(rng.permutation(150), 9)
    )
    assert (merged.count, merged.dropped) == ((time >= starts[0]).sum(), (time < starts[0]).sum())


def test_equal_durations_merge_however_they_are_spelled():
    spellings = "1h30m", "90min", "1.5h", timedelta(minutes=90)
    assert sm.merge(sm.Windowed(sm.Mean(), size).update([1], time=[NOON]) for size in spellings).count == 4
    with pytest.raises(sm.MergeError, match="step differs"):
        sm.Windowed(sm.Mean(), "1h").merge(sm.Windowed(sm.Mean(), "1h", step="5m"))


@pytest.mark.parametrize(
    ("settings", "time", "message"),
    [
        ({"size": "1h"}, [1.7e9], "unit="),
        ({"size": "1h", "unit": "s"}, [1.7e12], "years 1000 to 9000"),
        ({"size": 10}, [NOON], "must be a duration"),
        ({"size": 10}, [np.nan], "missing"),
        ({"size": "1h"}, np.array(["NaT"], "M8[s]"), "missing"),
        ({"size": "1h"}, ["01/02/2026"], "not a datetime"),
        ({"size": "1h"}, None, "no time"),
        ({"size": "1 month"}, None, "duration such as"),
        ({"size": "1M"}, None, "duration such as"),
        ({"size": 0}, None, "positive"),
        ({"size": "1h", "step": "2h"}, None, "no longer"),
        ({"size": "1d", "step": "1s"}, None, "10,000 steps"),
    ],
)
def test_bad_times_and_sizes_say_what_is_wrong(settings, time, message):
    with pytest.raises(ValueError, match=message):
        sm.Windowed(sm.Mean(), **settings).update([1], time=time)


def test_pandas_bins_and_periods_as_keys():
    assert means(sm.Grouped(sm.Mean()), [1, 2], group=pd.cut([1, 99], [0, 5])) == {"(0, 5]": 1, None: 2}
    assert means(sm.Grouped(sm.Mean()), [1], group=pd.period_range("2026-01", periods=1, freq="M")) == {"2026-01": 1}
