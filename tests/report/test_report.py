"""Plots, notebook display and the HTML report."""

import io
import re
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from catalogue import CASES, make_rows
from logs.test_following import OPTIONS, Follower, Log
from matplotlib.figure import Figure
from pytest import approx
from sklearn import metrics as sk

import streammetrics as sm


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("case", {(type(c.metric), make_rows(c.kind)[-1].ndim): c for c in CASES}.values(), ids=str)
def test_every_metric_shows_itself_with_rows_and_without(case, ax):
    assert case.metric.plot(ax) is ax
    assert [text.get_text() for text in ax.texts] == ["No rows"]
    filled, ax = case.metric.empty().update(*make_rows(case.kind)), Figure().subplots()
    assert filled.plot(ax).has_data()
    assert "120 rows" in repr(filled) and "120 rows" in filled._repr_html_()


def test_models_overlay_with_one_chance_line(ax):
    y, scores = make_rows("probabilities")
    sm.binary_metrics().update(y, scores).plot(ax, label="_new")
    sm.ROCAUC().update(y, 1 - scores).plot(ax, label="old")
    area = sk.roc_auc_score(y, scores)
    assert legend(ax) == [f" _new: AUC {area:.3f}", f"old: AUC {1 - area:.3f}"]
    new, chance, old = ax.lines
    assert np.trapezoid(new.get_ydata(), new.get_xdata()) == approx(area)
    assert (chance.get_xydata().tolist(), new.get_color() != old.get_color()) == ([[0, 0], [1, 1]], True)


def test_groups_are_sorted_worst_first_with_their_counts(ax):
    metric = sm.Grouped(sm.regression_metrics()).update([0] * 5, [1, 1, 5, 3, 3], group=["a", "a", "b", "c", "c"])
    metric.plot(ax, name="max_error")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "c", "a"]
    assert [bar.get_width() for bar in ax.patches] == [5, 3, 1]
    assert [text.get_text() for text in ax.texts] == ["n=1", "n=2", "n=2"]


@pytest.mark.parametrize(
    "metric", [sm.Windowed(sm.Grouped(sm.Mean()), 10), sm.Grouped(sm.Windowed(sm.Mean(), 10))], ids=repr
)
def test_windows_draw_a_line_a_group(metric, ax):
    metric.update([1, 2, 3], group=["a", "a", "b"], time=[0, 10, 10]).plot(ax, kind="windows")
    assert legend(ax) == ["a", "b"]
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[0, 1], [10, 2]], [[10, 3]]]


def test_a_plot_that_the_state_does_not_allow_lists_those_that_it_does(ax):
    with pytest.raises(ValueError, match="the kinds are roc, precision_recall"):
        sm.ROCAUC().plot(ax, kind="confusion")


def test_labels_are_not_taken_for_mathematics_or_markup(ax):
    labels = [r"$\nosuch$", "<b>x</b>"]
    metric = sm.ConfusionMatrix().update(labels, labels)
    metric.plot(ax).figure.savefig(io.BytesIO())  # would raise if it were typeset
    assert "&lt;b&gt;x" in metric._repr_html_() and "<b>" not in metric._repr_html_()


def test_repr():
    assert repr(sm.F1Score(average="macro")) == "F1Score(average='macro')"
    assert repr(sm.Accuracy().update([0, 1], [0, 0])) == "<Accuracy(): 0.5 over 2 rows>"


def test_a_report_stays_small_with_many_rows_classes_and_groups(tmp_path):
    rng = np.random.default_rng(0)
    y, guess, group = rng.integers(0, [[1000], [1000], [5000]], (3, 200_000))
    for metric, pair in ((sm.multiclass_metrics(), (y, guess)), (sm.binary_metrics(), (y < 300, rng.random(len(y))))):
        sm.write_report(sm.Grouped(metric).update(*pair, group=group), tmp_path / "report.html")
        assert "5,000 groups" in (page := (tmp_path / "report.html").read_text())
        assert len(page) < 1e6


def test_merge_and_show_write_reports_too(run):
    Log().add(5)
    run(f"evaluate log.csv {OPTIONS} --save state")
    for command in ("merge", "show"):
        assert run(f"{command} state --report {command}.html").code == 0
        assert re.search(r"5 rows counted.*<b>2\.0000</b>.*log\.csv", Path(f"{command}.html").read_text(), re.DOTALL)


def test_a_missing_plot_extra_is_named_before_any_reading(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "streammetrics.report.canvas", raising=False)
    assert 'pip install ".[plot]"' in run(f"evaluate absent.csv {OPTIONS} --report out.html").err


def test_following_replaces_the_report_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log, report = Log(), Path("out.html")
    with Follower(f"evaluate log.csv {OPTIONS} --follow --report out.html"):
        for _ in range(2):
            log.add(7)
            deadline, page = time.monotonic() + 60, ""
            while f"{log.rows} rows counted" not in page and time.monotonic() < deadline:
                page = report.read_text() if report.exists() else ""
                assert not page or page.endswith("</html>\n")
                time.sleep(0.005)
            assert f"{log.rows} rows counted" in page
