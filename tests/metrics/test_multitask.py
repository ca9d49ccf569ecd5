"""Several heads, each with its own rows, count together or not at all."""

import pickle

import numpy as np
import pytest
from catalogue import make_rows

import streammetrics as sm
from streammetrics.testing import assert_same

LABELS, LOGITS = make_rows("class logits", 60)
TARGETS, ESTIMATES = make_rows("outputs", 60)
KEYS = np.arange(60) % 3


def heads():
    return {
        "cls": sm.multiclass_metrics(ignore_index=3),
        "reg": sm.MeanAbsoluteError(),
        "first": sm.MeanAbsoluteError(),  # which must not share the state of its equal
        "loss": sm.Mean(),
    }


def rows(at=slice(None)):
    truth = {"cls": LABELS[at], "reg": TARGETS[at], "first": TARGETS[at, 0], "loss": ESTIMATES[at, 1]}
    return truth, {"cls": LOGITS[at], "reg": ESTIMATES[at], "first": ESTIMATES[at, 0], "features": object()}


def test_each_head_equals_its_metric_alone_however_the_rows_are_split_and_saved():
    weights, mask, (truth, outputs) = np.linspace(1, 2, 60), KEYS > 0, rows()
    alone = {
        name: head.update(truth[name], outputs.get(name), sample_weight=weights, mask=mask if name == "reg" else None)
        for name, head in heads().items()
    }
    shards = [
        sm.MultiTask(heads()).update(*rows(at), sample_weight=weights[at], mask={"reg": mask[at]})
        for at in (slice(25), slice(0), slice(25, None))
    ]
    merged = sm.merge([sm.from_bytes(shards[0].to_bytes()), *pickle.loads(pickle.dumps(shards[1:]))])
    assert_same(merged.compute(), {name: head.compute() for name, head in alone.items()})
    assert [merged[name].count for name in merged] == [head.count for head in alone.values()]
    assert merged.count == 60
    assert_same(merged.scalars("val/")["val/cls.f1_score"], alone["cls"].compute()["f1_score"])
    assert_same(merged.interval()[0]["first"], alone["first"].interval()[0])
    assert {record["metric"]: record["count"] for record in merged.records()}["reg"] == 40
    assert merged.reset().count == 0


def test_a_batch_may_come_as_one_object_and_step_gives_its_own_value():
    metric, (truth, outputs) = sm.MultiTask(heads()).update(*rows(slice(9))), rows()
    whole = metric.empty().update(truth, outputs).compute()
    assert_same(metric.step((truth, outputs)), whole)
    assert_same(metric.step({"y_true": truth, "y_pred": outputs}), whole)
    assert metric.count == 129


def test_a_head_may_have_no_rows_in_a_batch_and_omits_its_own():
    metric = sm.MultiTask({"a": sm.MaxError(nan_policy="omit"), "b": sm.Accuracy()})
    metric.update({"a": [np.nan], "b": None}, {"a": [1.0]}).update({"a": None, "b": [1]}, {"a": [1.0], "b": [1]})
    metric = sm.from_bytes(metric.to_bytes())
    assert_same(metric.compute(), {"a": np.nan, "b": 1.0})
    assert (metric.omitted, metric["a"].omitted, metric["b"].omitted) == (1, 1, 0)


@pytest.mark.parametrize(
    ("truth", "outputs", "others", "message"),
    [
        ({"a": [1], "b": [np.nan]}, {"a": [1], "b": [1]}, {}, "in the head 'b', y_true holds nan at row 0"),
        ({"a": [1], "b": [[1, 2]]}, {"a": [1], "b": [[1, 2]]}, {}, "in the head 'b', the number of outputs is 2"),
        ({"a": [1], "b": [1]}, {"a": [1]}, {}, "in the head 'b', the batch has no predictions"),
        ({"a": [1], "B": [1]}, {"a": [1], "b": [1]}, {}, "needs each of"),
        ({"a": [1], "b": [1]}, [1], {}, "y_pred must be a dict by head"),
        ({"a": [1], "b": [1]}, {"a": [1], "b": [1]}, {"mask": {"B": [0]}}, "mask has 'B', which is none of the heads"),
        ({"a": [1], "b": [1]}, {"a": [1], "b": [1]}, {"group": ["x"]}, "wrap it in Grouped"),
    ],
)
def test_a_bad_batch_counts_in_no_head(truth, outputs, others, message):
    metric = sm.MultiTask({"a": sm.Accuracy(), "b": sm.MaxError()}).update({"a": [1], "b": [1]}, {"a": [0], "b": [3]})
    before = metric.to_bytes()
    with pytest.raises(sm.DataError, match=message):
        metric.update(truth, outputs, **others)
    assert metric.to_bytes() == before


def test_a_merge_that_one_head_refuses_changes_none():
    empty = sm.MultiTask({"a": sm.Accuracy(), "b": sm.MaxError()})
    one, other = (empty.empty().update(*[{"a": [1], "b": b}] * 2) for b in ([1], [[1, 2]]))
    with pytest.raises(sm.MergeError, match="in the head 'b', the number of outputs"):
        one.merge(other)
    assert one["a"].count == 1


def test_groups_and_windows_go_inside():
    inside = {"cls": sm.Grouped(sm.Accuracy()), "reg": sm.Windowed(sm.MaxError(), 30), "first": sm.MaxError()}
    metric = sm.from_bytes(sm.MultiTask(inside).update(*rows(), group=KEYS, time=np.arange(60)).to_bytes())
    by_key, errors = inside["cls"].update(LABELS, LOGITS, group=KEYS), abs(TARGETS - ESTIMATES)
    expected = {"cls": by_key.compute(), "reg": {0: errors[:30].max(), 30: errors[30:].max()}}
    assert_same(metric.compute(), expected | {"first": errors[:, 0].max()})
    assert_same(metric.scalars(), {"cls": by_key.total().compute(), "reg": errors.max(), "first": errors[:, 0].max()})
    with pytest.raises(TypeError, match="put a Grouped around each head instead"):
        sm.Grouped(sm.MultiTask(heads()))
