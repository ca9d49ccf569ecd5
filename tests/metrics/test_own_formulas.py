"""A user's formula sees one slot at a time, and gets no interval that belongs to another quantity."""

import numpy as np
import pytest
from catalogue import make_rows

import streammetrics as sm
from streammetrics.testing import assert_same


class Youden(sm.ThresholdMetric):
    def _merit(self, tp, fp):
        return tp / tp[-1] - fp / fp[-1]


class CautiousF1(sm.BestFBetaThreshold):
    def _merit(self, tp, fp):
        return super()._merit(tp, fp) - fp / fp[-1]


def less_than_one(base):
    class Complement(base):
        def _value(self, summary):
            return 1 - super()._value(summary)

    return Complement()


@pytest.mark.parametrize("kind", ["probabilities", "class probabilities"])
@pytest.mark.parametrize(
    "metric",
    [Youden(), CautiousF1(), sm.BestFBetaThreshold(capacity=16), sm.RecallAtPrecision(0.7), sm.TPRAtFPR(0.2)],
    ids=repr,
)
def test_a_groups_threshold_is_the_same_as_alone(metric, kind):
    y, scores = make_rows(kind, 300)
    groups = np.minimum(np.sqrt(np.arange(300)).astype(int), 5)  # from one row, to enough to be compressed
    grouped = sm.Grouped(metric).update(y, scores, group=groups)
    values, (lows, highs) = grouped.compute(), grouped.bounds()
    for key in range(6):
        alone = metric.empty().update(y[groups == key], scores[groups == key])
        assert_same((values[key], lows[key], highs[key]), (alone.compute(), *alone.bounds()))


def test_a_users_merit_counts_from_infinity():
    assert Youden().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute() == (0.5, 0.8)


@pytest.mark.parametrize("base", [sm.Accuracy, sm.HammingLoss])
def test_a_redefined_share_of_rows_is_resampled(base):
    rows = [1] * 200, [1] * 180 + [0] * 20
    low, high = base().update(*rows).interval()
    assert less_than_one(base).update(*rows).interval() == pytest.approx((1 - high, 1 - low), abs=0.01)


@pytest.mark.parametrize("base", [sm.MeanAbsoluteError, sm.MedianAbsoluteError, sm.LogLoss, sm.ROCAUC])
def test_a_redefined_value_inherits_no_interval(base):
    rows = make_rows("probabilities")
    with pytest.raises(sm.NoIntervalError, match="no interval to go with it"):
        less_than_one(base).update(*rows).interval()

    class Renamed(base):
        pass

    assert Renamed().update(*rows).interval() == base().update(*rows).interval()
