"""What each task makes of its score columns."""

import json

import pandas as pd
import pytest
from pytest import approx

import streammetrics as sm

BINARY = "evaluate log.csv --task binary --true y --json"
MULTICLASS = "evaluate log.csv --task multiclass --true y --json"
Y, P = [0, 0, 0, 1, 0], [0.1, 0.2, 0.3, 0.4, 0.7]
Q = [1 - p for p in P]


def log(name="log.csv", **columns):
    pd.DataFrame(columns).to_csv(name, index=False)


def stops(done, *parts):
    assert (done.code, done.out) == (2, "")
    assert [part for part in parts if part not in done.err] == [], done.err


@pytest.mark.parametrize("scores", ["--score q --score p", "--score both", "--pred both --threshold 0.5"])
def test_a_binary_task_reads_the_positive_of_two_columns(run, scores):
    log(y=Y, p=P, q=Q, both=[json.dumps(pair) for pair in zip(Q, P, strict=True)])
    done = run(f"{BINARY} {scores} --require average_precision>0.6")
    assert (done.code, done.overall["average_precision"]) == (1, 0.5)
    assert done.records == run(f"{BINARY} --score p").records


@pytest.mark.parametrize(
    ("truth", "options"),
    [
        ([1 - y for y in Y], "--score p --score q --pos-label 0"),
        ([2 * y - 1 for y in Y], "--score q --score p"),
        ([y + 1 for y in Y], "--score q --score p --labels 1,2 --pos-label 2"),
        (["ny"[y] for y in Y], "--score p --score q --labels y,n --pos-label y"),
        (["qp"[y] for y in Y], "--score p --score q --pos-label p"),
    ],
)
def test_the_positive_column_follows_the_labels(run, truth, options):
    log(y=truth, p=P, q=Q)
    assert run(f"{BINARY} {options}").overall["average_precision"] == 0.5


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--score p", "--pos-label"),
        ("--score p --skip-bad-rows", "--pos-label"),
        ("--score q --score p --pos-label 1", "--labels"),
        ("--score q --score p --pos-label 2", "--labels"),
        ("--score q --score p --labels 1,2 --metric roc_auc --metric recall(pos_label=2)", "same positive label"),
        ("--score q --score p --score y --pos-label 2", "--task multiclass"),
    ],
)
def test_labels_1_and_2_are_not_guessed_at(run, options, named):
    log(y=[y + 1 for y in Y], p=P, q=Q)
    stops(run(f"{BINARY} {options}"), named)


def test_a_run_of_two_columns_merges_with_a_run_of_one(run):
    log(y=Y, p=P, q=Q)
    run(f"{BINARY} --score q --score p --save two.sm")
    log(y=[1], p=[0.9])
    run(f"{BINARY} --score p --save one.sm")
    assert run("merge one.sm two.sm --json").overall["roc_auc"] == 7 / 8


@pytest.mark.parametrize("options", ["", "--metric roc_auc", "--threshold 5", "--skip-bad-rows"])
def test_two_models_are_not_two_classes(run, options):
    log(y=[0, 1, 0, 1], old=[0.1, 0.9, 0.2, 0.8], new=[0.1, 0.9, 0.2, 0.8])
    stops(run(f"{BINARY} --score old --score new {options}"), "does not sum to 1")


def test_rounded_probabilities_logits_and_raw_scores_are_two_classes(run):
    log(y=[0, 0, 0, 1], a=[0.66, 0.8, 0.9, 0.33], b=[0.33, 0.2, 0.1, 0.66], c=[5, 4, -1, 0], d=[4, 3, -0.5, 2])
    assert run(f"{BINARY} --score a --score b").overall["roc_auc"] == 1
    assert run(f"{BINARY} --score c --score d --from-logits").overall["roc_auc"] == 1
    assert run(f"{BINARY} --score c --score d --raw-scores --metric roc_auc").overall["roc_auc"] == approx(1 / 3)


def test_the_default_threshold_needs_probabilities(run):
    log(y=[1, 0, 1, 0], s=[90, 20, 60, 6], tags=["[1, 0]"] * 4, each=["[90, 20]"] * 4)
    stops(run(f"{BINARY} --score s --metric accuracy"), "log.csv:2", "is not a probability")
    stops(run("evaluate log.csv --task multilabel --true tags --score each"), "is not a probability")
    stops(run(f"{BINARY} --score s --raw-scores"), "--threshold")
    for options in ("accuracy --threshold 50", "accuracy(threshold=50)", "roc_auc"):
        assert list(run(f"{BINARY} --score s --metric {options}").overall.values()) == [1]


@pytest.mark.parametrize(("shift", "options"), [(0, "--threshold 5"), (-5, "--threshold 0 --raw-scores")])
def test_scores_on_another_scale_get_the_usual_metrics_less_those_of_probabilities(run, shift, options):
    log(y=[0, 0, 1, 1], s=[score + shift for score in (1, 4, 5, 10)])
    got = run(f"{BINARY} --score s {options}").overall
    assert (got["accuracy"], got["roc_auc"], set(sm.binary_metrics()) - set(got)) == (1, 1, {"log_loss"})
    stops(run(f"{BINARY} --score s {options} --metric log_loss"), "needs probabilities or logits")
    stops(run(f"{BINARY} --score s --threshold {5 + shift} --from-logits"), "--threshold is a probability")


def test_one_score_is_not_a_class(run):
    log(y=[0, 1, 2], s=[1, 2, 3])
    stops(run(f"{MULTICLASS} --score s"), "--task binary")
    assert run(f"{MULTICLASS} --pred s").overall["accuracy"] == 0


def perfect(truth, classes, form):
    """A table whose column for each class is named by `form`."""
    columns = {form.format(name): [0.1 + 0.7 * (y == name) for y in truth] for name in classes}
    return pd.DataFrame({"y": truth} | columns), list(columns)


NAMED = [
    (["VF", "F", "M"], "{}"),
    (["cow", "cat", "cod"], "prob_{}"),
    (["b", "c", "a"], "P({})"),
    (["NA", "EU", "AS"], "{}_score"),
    ([1, 2, 3], "p{}"),
    ([2, 0, 1], "p_{}"),
    ([12, 10, 11], "{}"),
]


@pytest.mark.parametrize(("classes", "form"), NAMED, ids=str)
def test_columns_named_for_the_classes_are_the_labels(run, classes, form):
    frame, names = perfect(sorted(classes), classes, form)
    frame.to_csv("log.csv", index=False)
    words = f"{MULTICLASS} --metric accuracy --metric recall(average=None) --score {' --score '.join(names)}"
    assert [(r["label"], r["value"]) for r in run(words).records] == [(None, 1), *((name, 1) for name in classes)]
    assert run(words, "--labels", ",".join(map(str, classes))).overall["accuracy"] == 1
    stops(run(words, "--labels", ",".join(map(str, classes[::-1]))), "--labels", "named for another")
    for source in ("log.csv", frame, [frame[:0], frame[::-1]]):
        assert sm.evaluate(sm.Accuracy(), source, y_true="y", y_score=names).compute() == 1
        with pytest.raises(ValueError, match="named for another"):
            sm.evaluate(sm.Accuracy(labels=classes[::-1]), source, y_true="y", y_score=names)


@pytest.mark.parametrize("names", [["cow", "cat", "cod"], ["p1", "p2", "p3"], ["p0", "p1", "p2"]], ids=str)
def test_classes_numbered_from_0_keep_their_places(run, names):
    frame, _ = perfect([0, 1, 2], [0, 1, 2], "{}")
    frame.set_axis(["y", *names], axis=1).to_csv("log.csv", index=False)
    for labels in ("", "--labels 0,1,2"):
        assert run(f"{MULTICLASS} --score {' --score '.join(names)} {labels}").overall["accuracy"] == 1


def test_columns_numbered_from_1_stop_while_the_labels_fit_both_ways(run):
    perfect([1, 2], [1, 2, 3], "p{}")[0].to_csv("log.csv", index=False)
    stops(run(f"{MULTICLASS} --score p1 --score p2 --score p3"), "--labels 1,2,3 or --labels 0,1,2")
