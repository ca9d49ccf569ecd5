"""Labels that are missing, keys that look alike, and rows that a result must not lose unawares."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.test_scores import BINARY, MULTICLASS, log, stops

import streammetrics as sm

SCORES = [0.9, 0.1, 0.95, 0.2, 0.99, 0.97]


@pytest.mark.parametrize("skip", ["", "--skip-bad-rows"])
@pytest.mark.parametrize(
    ("truth", "options", "named"),
    [
        ([1, 0, -1, 0, -1, -1], "--score p", "-1, 0 and 1"),
        ([1, 0, -1, 0, -1, -1], "--pred y --metric accuracy", "-1, 0 and 1"),
        (["yes", "no", "?", "no", "?", "?"], "--score p --pos-label yes", "'?', 'no' and 'yes'"),
    ],
)
def test_a_third_label_stops_a_binary_task_until_it_is_named(run, truth, options, named, skip):
    log(y=truth, p=SCORES)
    stops(run(f"{BINARY} {options} {skip}"), "log.csv:4", named, "--na-values")
    done = run(f"{BINARY} {options} --na-values={truth[2]} --skip-unlabelled")
    assert (done.count, done.overall["accuracy"], done.overall.get("roc_auc", 1)) == (3, 1, 1)


def test_a_third_label_is_seen_across_blocks(run):
    batches = [{"y_true": [1, -1], "y_score": [0.9, 0.9]}, {"y_true": [0], "y_score": [0.1]}]
    with pytest.raises(ValueError, match=r"row 2.*-1, 0 and 1"):
        sm.evaluate(sm.ROCAUC(), batches, skip_bad_rows=True)
    with pytest.warns(UserWarning, match="1: no label"):
        assert sm.evaluate(sm.ROCAUC(), batches, na_values=-1, skip_unlabelled=True).compute() == 1


def test_a_third_label_is_a_bad_row_once_the_two_are_named(run):
    log(y=["yes", "no", "?", "yes", "?", "yes"], p=SCORES)
    done = run(f"{BINARY} --score p --pos-label yes --labels no,yes --skip-bad-rows")
    assert (done.count, done.overall["roc_auc"]) == (4, 1)


def test_a_third_label_that_does_not_count_is_no_fault():
    table = {"y_true": [1, 0, -1], "y_score": [0.9, 0.1, 0.95], "w": [1, 1, 0]}
    assert sm.evaluate(sm.ROCAUC(), table, sample_weight="w").compute() == 1
    assert sm.evaluate(sm.ROCAUC(ignore_index=-1), table).compute() == 1
    assert sm.evaluate(sm.ROCAUC(), table | {"y_true": np.ma.masked_less([1, 0, -1], 0)}).compute() == 1


@pytest.mark.parametrize("truth", [["1.5", "-999.0", "?"], [1.5, -999, None]], ids=["text", "numbers"])
def test_markers_of_a_missing_value_in_regression(run, truth):
    frame = pd.DataFrame({"y": truth, "p": [2, 0, 0]})
    frame.to_csv("log.csv")
    frame.to_parquet("log.parquet")
    for name in ("log.csv", "log.parquet"):
        done = run(f"evaluate {name} --task regression --true y --pred p --na-values -999,? --skip-unlabelled --json")
        assert (done.count, done.overall["max_error"]) == (1, 0.5)


@pytest.mark.parametrize("marker", ["NA", "NULL", "\\N", "nan"])
def test_text_that_may_mean_no_label_stops_until_a_setting_says(run, marker):
    log(y=["cat", marker, "dog", marker], p=["cat", "cat", "dog", "dog"])
    words = f"{MULTICLASS} --pred p --metric accuracy --skip-unlabelled"
    stops(run(f"{words} --skip-bad-rows"), "log.csv:3", "--na-values")
    meanings = {
        f"--na-values={marker}": 1,
        "--labels=cat,dog": 1,
        "--na-values=": 0.5,
        f"--labels=cat,dog,{marker}": 0.5,
    }
    assert {option: run(words, option).overall["accuracy"] for option in meanings} == meanings
    with pytest.raises(ValueError, match=r"na_values=\[\]"):
        sm.evaluate(sm.Accuracy(), "log.csv", y_true="y", y_pred="p")
    assert sm.evaluate(sm.Accuracy(), "log.csv", y_true="y", y_pred="p", na_values=[]).compute() == 0.5


def test_a_checkpoint_takes_the_setting_that_its_run_stopped_for(run):
    words = f"{MULTICLASS} --pred p --checkpoint state"
    Path("log.csv").write_text("y,p\ncat,cat\n")
    run(words)
    with open("log.csv", "a") as file:
        file.write("NA,cat\ndog,dog\n")
    stops(run(words), "--na-values NA")
    stops(run(f"{words} --na-values cat --skip-unlabelled"), "--checkpoint")
    assert run(f"{words} --na-values NA --skip-unlabelled").count == 2
    stops(run(f"{words} --na-values="), "--checkpoint")


def test_spaces_around_a_label_matter_nowhere(run):
    Path("log.csv").write_text("y,p\n >50K,0.9\n <=50K,0.1\n")
    words = f"{BINARY} --score p --metric recall(average=None)"
    done = run(words, "--pos-label", " >50K", "--labels", " <=50K, >50K", "--require", "recall(average=None)[ >50K]>=1")
    assert (done.code, [r["value"] for r in done.records]) == (0, [1, 1])
    assert sm.evaluate(sm.ROCAUC(pos_label=" >50K"), "log.csv", y_true="y", y_score="p").compute() == 1


def test_labels_past_64_bits_stay_apart(run):
    log(y=[2**63, 2**63 + 1], p=[2**63, 2**63])
    assert run(f"{MULTICLASS} --pred p").overall["accuracy"] == 0.5


@pytest.mark.parametrize(
    "keys", [("7", "7.0"), ("LYON", "Lyon"), ("New  York", "New York"), ("2.5", "2.50"), ("a", "\uff41")], ids=str
)
def test_keys_that_look_alike_get_a_notice_and_can_be_folded(run, keys):
    log(y=[1, 2, 3], g=[*keys, "007"], h="x", t=0)
    words = "evaluate log.csv --task regression --true y --metric mean --json --by g"
    for done in (run(f"{words} --save state"), run(f"{words} --by h --time t --window 5"), run("show state --json")):
        assert len(done.records) == 4
        assert f"{keys[0]!r} and {keys[1]!r}" in done.err and "--fold-keys" in done.err
    done = run(f"{words} --fold-keys")
    assert (sorted(r["count"] for r in done.records), done.err) == ([1, 2, 3], "")
    for source in ("log.csv", pd.read_csv("log.csv", dtype={"g": str})):
        with pytest.warns(UserWarning, match="fold_keys=True"):
            sm.evaluate(sm.Grouped(sm.Mean()), source, y_true="y", group="g")
        folded = sm.evaluate(sm.Grouped(sm.Mean()), source, y_true="y", group="g", fold_keys=True)
        assert sorted(folded.compute().values()) == [1.5, 3]


def test_skipping_most_rows_for_one_reason_stops(run):
    log(y=[1, 0, 1, 0], p=[0.9, 20, 60, 6])
    stops(run(f"{BINARY} --score p --skip-bad-rows --checkpoint state"), "3 of 4 rows", "is not a probability")
    assert run("show state --require accuracy>0").code == 2
    filled = sm.LogLoss().update([0] * 9, [0.5] * 9)
    with pytest.raises(ValueError, match="3 of 4 rows"):
        sm.evaluate(filled, pd.read_csv("log.csv"), y_true="y", y_score="p", skip_bad_rows=True)
    log(y=[1, 0, 1, 0], p=[0.9, 0.2, 60, 6])
    assert run(f"{BINARY} --score p --skip-bad-rows").count == 2


def test_most_rows_may_be_unlabelled(run):
    log(y=[1, None, None, None], p=0.9)
    assert run(f"{BINARY} --score p --skip-unlabelled --skip-bad-rows").count == 1


NOW = datetime.now(UTC)
PAST, FUTURE = [NOW - timedelta(hours=hours) for hours in (3, 2, 1)], NOW + timedelta(days=26_000)
WINDOWED = "evaluate log.csv --task regression --true y --metric mean --time t --json"


@pytest.mark.parametrize("windows", ["--window 24h --step 1h --keep 24", "--window 1d --keep 1"])
@pytest.mark.parametrize("in_seconds", [False, True])
def test_a_row_from_the_future_does_not_evict_the_present(run, windows, in_seconds):
    log(y=[1, 9], t=[time.timestamp() if in_seconds else time for time in (PAST[0], FUTURE)])
    words = f"{WINDOWED} {windows} {'--time-unit s' * in_seconds} --require mean>5"
    stops(run(words), "log.csv:3", "ahead of the clock", "--keep")
    done = run(f"{words} --skip-bad-rows")
    assert (done.code, done.overall) == (1, {"mean": 1})


@pytest.mark.parametrize("nest", [lambda metric: metric, sm.Grouped], ids=["alone", "in groups"])
def test_the_future_cannot_evict_rows_that_come_after_it(nest):
    ahead = sm.evaluate(nest(sm.Windowed(sm.Mean(), "1h", keep=1)), {"y_true": [9], "time": [FUTURE], "group": ["a"]})
    with pytest.raises(ValueError, match="would be evicted"):
        sm.evaluate(ahead, {"y_true": [1], "time": [PAST[0].isoformat()], "group": ["a"]}, skip_bad_rows=True)


@pytest.mark.parametrize(
    ("times", "options", "count"),
    [
        ([*PAST, FUTURE], "--keep 24", 4),
        ([*PAST, FUTURE], "", 4),
        ([*PAST, NOW + timedelta(hours=14)], "--keep 1", 1),
        ([FUTURE, FUTURE + timedelta(days=1)], "--keep 1", 1),
    ],
    ids=["room for the present", "all kept", "a time zone ahead", "a simulation"],
)
def test_other_rows_ahead_of_the_clock_count(run, times, options, count):
    log(y=1, t=times)
    assert run(f"{WINDOWED} --window 1h {options}").count == count
