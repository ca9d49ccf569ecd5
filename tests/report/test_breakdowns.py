"""Results by group and window: what is shown, and what is called worst."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import streammetrics as sm

BINARY = "evaluate log.csv --task binary --true y --pred p"


@pytest.fixture
def run(run):
    days = pd.date_range("2026-01-01", periods=210).repeat(2)
    pd.DataFrame({"t": days, "y": 1, "p": [1, 0] * 210, "g": ["a", "b"] * 210}).to_csv("log.csv")
    return run


def words(done):
    assert done.code == 0, done.err
    return " ".join(done.out.split())


@pytest.mark.parametrize(("by", "hidden"), [("", 10), ("--by g", 220)])
def test_the_newest_windows_are_shown(run, by, hidden):
    out = words(run(f"{BINARY} --time t --window 1d {by}"))
    assert "2026-07-29" in out and "2026-01-10" not in out and f"{hidden} older rows not shown" in out


def test_the_newest_windows_of_every_group_are_shown(run):
    metric = sm.Grouped(sm.Windowed(sm.Mean(), 1)).update([1] * 420, group=["a", "b"] * 210, time=np.arange(420) // 2)
    metric.save("state")
    out = words(run("show state"))
    assert "a 209 1 " in out and "b 209 1 " in out and "a 109 1 " not in out and "b 210 1.0000" in out


def test_groups_in_windows_have_their_totals(run):
    out = words(run(f"{BINARY} --time t --window 1d --by g --metric accuracy"))
    assert "By group group rows accuracy ----- ---- -------- a 210 1.0000 b 210 0.0000" in out


def test_matrices_and_curves_that_were_asked_for_are_shown_for_each_group(run):
    for metrics in ("--metric confusion_matrix", "--metric accuracy --metric confusion_matrix"):
        out = words(run(f"{BINARY} --by g {metrics}"))
        assert "Confusion matrix, group b true \\ predicted 0 1 ---------------- --- - 0 0 0 1 210 0" in out
    assert "Curve, group b" in words(run(f"{BINARY} --by g --score p --metric roc_curve"))
    assert "160 more such tables" in words(run(f"{BINARY} --time t --window 1d --metric confusion_matrix"))
    assert words(run(f"{BINARY} --by g")).count("Confusion matrix") == 1


class Overshoot(sm.RegressionLoss):
    def _error(self, y_true, y_pred):
        return np.maximum(y_pred - y_true, 0)


class LossAvoided(Overshoot):
    greater_is_better = True


@pytest.mark.parametrize(
    ("metric", "order", "title"),
    [
        (Overshoot(), ["high", "low", "exact"], "Worst groups"),
        (LossAvoided(), ["exact", "low", "high"], "Worst groups"),
        (sm.MeanError(), ["high", "low", "exact"], "Groups farthest from 0"),
    ],
    ids=str,
)
def test_the_worst_group_follows_the_declared_direction(metric, order, title, tmp_path):
    grouped = sm.Grouped(metric).update([0] * 4, [0, 5, -9, 1], group=["exact", "high", "low", "low"])
    assert [label.get_text() for label in grouped.plot(Figure().subplots()).get_yticklabels()] == order
    sm.write_report(grouped, tmp_path / "report.html")
    assert title in Path(tmp_path / "report.html").read_text()


def test_of_many_values_the_worst_are_drawn():
    metric = sm.MeanAbsoluteError(multioutput="raw_values").update([[0] * 20], [list(range(20))])
    assert [bar.get_width() for bar in metric.plot(Figure().subplots()).patches] == list(range(19, 3, -1))


def test_a_null_key_is_never_taken_for_the_total(run):
    metric = sm.MetricCollection({"m": sm.Grouped(sm.Mean()), "all": sm.Mean()})
    metric.update([1, 5, 9], group=["a", "None", None]).save("state")
    assert metric.scalars(by_key=True) == {"m": 5, "all": 5, "m/a": 1, "m/'None'": 5, "m/None": 9}
    done = run("show state --json --require m>=5 --require m<=5")
    assert (done.code, done.overall, done.records[-1]["group"]) == (0, {"m": 5, "all": 5}, [None])
    windows = sm.Windowed(metric.empty(), 10).update([1, 3], group=["a", None], time=[0, 0])
    assert windows.scalars(by_key=True) == {"m": 2, "all": 2, "m/0/a": 1, "m/0/None": 3, "all/0": 2}
