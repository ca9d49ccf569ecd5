"""Several outputs or labels in a log, some of them with no true value."""

from pathlib import Path

import numpy as np
import pytest

import streammetrics as sm

PAIRS = "--task regression --true a --pred a_hat --true b --pred b_hat"
LISTS = "--task regression --true y --pred p"
EACH = "--metric mean_absolute_error(multioutput=raw_values) --json"
WHOLE = "a,b,a_hat,b_hat\n1,10,2,30\n3,20,6,60\n"
GAPS = {
    PAIRS: ("log.csv", WHOLE + ",5,9,11\n4,NA,9,\n,,1,1\n"),
    LISTS: (
        "log.jsonl",
        '{"y":[1,10],"p":[2,30]}\n{"y":[3,20],"p":[6,60]}\n{"y":[null,5],"p":[9,11]}\n'
        '{"y":[4,null],"p":[9,null]}\n{"y":null,"p":[1,1]}\n',
    ),
}


def values(done):
    return [(record["value"], record["count"]) for record in done.records]


def test_regression_takes_a_pair_of_columns_for_each_output(run):
    Path("log.csv").write_text(WHOLE)
    assert values(run(f"evaluate log.csv {PAIRS} {EACH}")) == [(2, 2), (30, 2)]
    overall = run(f"evaluate log.csv {PAIRS} --json").overall
    assert (overall["mean_absolute_error"], overall["max_error"]) == (16, 40)


@pytest.mark.parametrize("columns", GAPS)
def test_each_output_keeps_its_own_labelled_rows(run, columns):
    name, text = GAPS[columns]
    Path(name).write_text(text)
    words = f"evaluate {name} {columns} {EACH}"
    refusal = run(words)
    assert refusal.code == 2
    assert "such cells with --skip-unlabelled, or their rows with --skip-bad-rows" in refusal.err
    assert values(run(f"{words} --skip-unlabelled")) == [(3, 4), (22, 4)]
    assert values(run(f"{words} --skip-unlabelled --checkpoint state")) == [(3, 4), (22, 4)]
    Path(name).write_text("".join(text.splitlines(True)[:-2]))
    assert values(run(f"{words} --skip-bad-rows")) == [(2, 2), (30, 2)]


def test_a_labelled_cell_with_no_prediction_is_a_bad_row(run):
    Path("log.csv").write_text(WHOLE + ",5,9,\n")
    words = f"evaluate log.csv {PAIRS} {EACH} --skip-unlabelled"
    assert "log.csv:4: column 'a_hat, b_hat' has no value; leave such rows out with --skip-bad-rows" in run(words).err
    assert values(run(f"{words} --skip-bad-rows")) == [(2, 2), (30, 2)]


def test_a_marker_for_labels_that_nobody_judged(run):
    Path("log.jsonl").write_text('{"y":[1,-1],"s":[0.9,0.9]}\n{"y":[0,1],"s":[0.6,0.7]}\n{"y":[-1,0],"s":[1,0.1]}\n')
    words = "evaluate log.jsonl --task multilabel --true y --score s --na-values -1 --skip-unlabelled --json"
    overall = run(words).overall
    assert (overall["hamming_loss"], overall["precision"], overall["roc_auc"]) == (0.25, 0.75, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--task regression --true a --pred a_hat --pred b_hat", "one --true and one --pred for each output"),
        ("--task binary --true a --pred a_hat --pred b_hat", "--pred takes one value, but is given 2 times"),
        ("--task multiclass --true a --true b --pred a_hat", "--true takes one value, but is given 2 times"),
        (f"{PAIRS} --metric mean", "mean reads one column"),
    ],
)
def test_columns_that_do_not_pair_up_stop_the_run(run, words, message):
    done = run(f"evaluate absent.csv {words}")
    assert (done.code, message in done.err) == (2, True)


def test_a_bad_cell_of_a_forecast_skips_its_own_sample():
    table = {"y_true": np.zeros((3, 2, 2)), "y_pred": np.arange(3.0).repeat(4).reshape(3, 2, 2)}
    table["y_pred"][1, 1, 1] = np.inf
    with pytest.warns(UserWarning, match="skipped 1 row"):
        metric = sm.evaluate(sm.MeanAbsoluteError(), table, skip_bad_rows=True)
    assert (metric.compute(), metric.count) == (1, 8)
