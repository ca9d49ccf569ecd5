"""An error names options, never Python's arguments, and what it advises gives the right number."""

import ast
import re
import shlex
from pathlib import Path

import pytest
from pytest import approx

import streammetrics as sm
from streammetrics.cli.choices import catalogue
from streammetrics.cli.spelling import spelled
from streammetrics.messages import Message, Setting

PYTHON = re.compile(r"(?<![\w(-])\w+=|\b(y_true|y_pred|y_score|pos_label|from_logits|sample_weight|ignore_index)\b")
BINARY, MULTICLASS = "--task binary --true y --score s", "--task multiclass --true y"
REGRESSION = "--task regression --true y --pred p"
PAIRS = "y,a,b/0,5,4/0,4,3/0,-1,-.5/1,0,2"

# A log, whose lines end in "/"; options that stop; what to drop from them; what to add; and a result that follows.
CASES = [
    ("y,s/1,2/0,-1", BINARY, "", "--from-logits", "accuracy", 1),
    ("y,s/1,90/0,20", BINARY, "", "--raw-scores --threshold 50", "accuracy", 1),
    ("y,s,p/1,90,1/0,20,1", f"{BINARY} --pred p", "", "--raw-scores", "accuracy", 0.5),
    ("y,s/1,2/0,-1", f"{BINARY} --metric brier_score --metric recall", "", "--from-logits", "recall", 1),
    ("y,s/1,9/0,2", f"{BINARY} --threshold 5 --from-logits", "--from-logits", "--raw-scores", "accuracy", 1),
    ("y,s/1,9/0,2", f"{BINARY} --raw-scores", "", "--threshold 5", "accuracy", 1),
    ("y,s/yes,.9/no,.1", BINARY, "", "--pos-label yes", "roc_auc", 1),
    ("y,s/2,.9/1,.1", BINARY, "", "--pos-label 2", "roc_auc", 1),
    ("y,s/yes,.9/no,.1", f"{BINARY} --pos-label yse", "--pos-label yse", "--pos-label yes", "roc_auc", 1),
    ("y,s/1,.9/0,.1/-1,.95", BINARY, "", "--na-values -1 --skip-unlabelled", "roc_auc", 1),
    ("y,s/1,.9/0,.1/?,.95", BINARY, "", "--na-values ? --skip-unlabelled", "roc_auc", 1),
    ("y,s/b,.9/a,.1/c,.95", f"{BINARY} --pos-label b", "", "--labels a,b --skip-bad-rows", "roc_auc", 1),
    ("y,s/1,.9/0,.1/,.95", BINARY, "", "--skip-unlabelled", "roc_auc", 1),
    ("y,s/1,.9/0,.1/0,", BINARY, "", "--skip-bad-rows", "roc_auc", 1),
    ("y,s/1,.9/0,.1/0,inf", f"{BINARY} --metric roc_auc", "", "--skip-bad-rows", "roc_auc", 1),
    ("y,s/1,.9/0,.1", "--task binary --true y --pred s", "", "--threshold 0.5", "accuracy", 1),
    ("y,s/1,.9/0,.1", f"{MULTICLASS} --pred s", "--task multiclass|--pred s", "--task binary --score s", "recall", 1),
    ("y,s/1,.9/0,.1", f"{MULTICLASS} --score s", "--task multiclass", "--task binary", "recall", 1),
    ("y,p/0,0/1,1/2,2", "--task binary --true y --pred p", "--task binary", "--task multiclass", "recall", 1),
    ("y,p/0,0/1,1", "--task multilabel --true y --pred p", "--task multilabel", "--task binary", "recall", 1),
    ('{"y":[1,0],"p":[1,1]}', f"{MULTICLASS} --pred p", "--task multiclass", "--task multilabel", "recall", 0.5),
    ('y,s/2,"[.1,.2,.7]"', BINARY, "--task binary", "--task multiclass", "accuracy", 1),
    (PAIRS, "--task binary --true y --score a --score b", "", "--from-logits", "roc_auc", 1),
    (PAIRS, f"{MULTICLASS} --score a --score b --metric roc_auc", "", "--from-logits", "roc_auc", 1),
    (PAIRS, f"{MULTICLASS} --score a --score b --metric roc_auc", "", "--raw-scores", "roc_auc", 0.5),
    ("y,a,b/cat,.9,.1/dog,.2,.8", f"{MULTICLASS} --score a --score b", "", "--labels cat,dog", "accuracy", 1),
    ("y,a,b/0,.9,.1/9,.2,.8", f"{MULTICLASS} --score a --score b", "", "--na-values 9 --skip-unlabelled", "recall", 1),
    (
        "y,a,b/1,.9,.1/x,.2,.8",
        f"{MULTICLASS} --score a --score b --labels 1,2",
        "1,2",
        "1,x --text-labels",
        "recall",
        1,
    ),
    ('y,p/1,"[.2,.8]"', f"{MULTICLASS} --pred p", "--pred p", "--score p", "accuracy", 1),
    (
        "y,p/0,0/1,1",
        f"{MULTICLASS} --pred p --metric recall(average=binary) --metric accuracy",
        "--task multiclass",
        "--task binary",
        "accuracy",
        1,
    ),
    ("y,p/1,other", f"{MULTICLASS} --pred p", "", "--text-labels", "accuracy", 0),
    ("y,p/a,a/NA,a", f"{MULTICLASS} --pred p", "", "--na-values NA --skip-unlabelled", "accuracy", 1),
    ("y,p/a,a/a,NULL", f"{MULTICLASS} --pred p", "", "--na-values NULL --skip-bad-rows", "accuracy", 1),
    ("y,p/a,a/NA,a", f"{MULTICLASS} --pred p", "", "--na-values ''", "accuracy", 0.5),
    ("y,p/1,2/3,3", f"{REGRESSION} --by y --max-groups 1", "--max-groups 1", "--max-groups 2", "max_error", 1),
    ("y,p,t/1,2,5", f"{REGRESSION} --time t --window 1h", "", "--time-unit s", "max_error", 1),
    ("y,p,t/1,2,17e11", f"{REGRESSION} --time t --window 1h --time-unit s", "-unit s", "-unit ms", "max_error", 1),
    ("y,p,t/1,2,01-02-2026", f"{REGRESSION} --time t --window 1h", "", "--time-format %d-%m-%Y", "max_error", 1),
    ('y,p/"1,234",0', REGRESSION, "", "--decimal .", "max_error", 1234),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]} {case[3]}")
def test_following_the_advice_gives_the_right_number(run, case):
    content, options, dropped, added, name, value = case
    Path("log").write_text(content.replace("/", "\n") + "\n")
    stopped = run(f"evaluate log {options}")
    assert stopped.code == 2
    assert not PYTHON.search(stopped.err)
    assert [option for option in re.findall(r"--task \w+|-[a-z][a-z-]+", added) if option not in stopped.err] == []
    for words in filter(None, dropped.split("|")):
        options = options.replace(words, "\0")
    mended = options.replace("\0", added, 1).replace("\0", "") if dropped else f"{options} {added}"
    assert run("evaluate log --json", *shlex.split(mended)).overall[name] == approx(value)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('y,p/"[1,2]",3', REGRESSION, "has 2 in --true and 1 in --pred"),
        ('y,p/1,"[1,2]"', REGRESSION, "has 1 in --true and 2 in --pred"),
        ('y,s/"[1,0]","[.1,.2,.3]"', "--task multilabel --true y --score s", "has 2 in --true and 3 in --score"),
        ('{"y":[1,2],"p":[1,2]}/{"y":[1,2],"p":[1,2.5]}', f"{MULTICLASS} --pred p", "log:2: column 'p'"),
        ("y,p/1,2", f"{REGRESSION} --pos-label 1", "--pos-label 1 does not apply"),
        ("y,p/1,2", f"{REGRESSION} --metric mean(ignore_index=2) --metric max_error", "or use --na-values"),
        ("y,p/1,2", f"{REGRESSION} --raw-scores", "--raw-scores does not apply"),
    ],
)
def test_columns_and_options_that_do_not_suit_the_task(run, content, options, message):
    Path("log").write_text(content.replace("/", "\n") + "\n")
    done = run(f"evaluate log {options}")
    assert done.code == 2 and message in done.err and not PYTHON.search(done.err)


def test_a_block_with_no_list_in_it_is_only_unlabelled(run):
    for name, line in (("a", '{"y": [1, 0], "s": [0.9, 0.1]}'), ("b", '{"y": null, "s": [0.9, 0.1]}')):
        Path(f"{name}.jsonl").write_text(line + "\n")
    words = "evaluate a.jsonl b.jsonl --task multilabel --true y --score s --json"
    assert "--skip-unlabelled" in run(words).err
    assert run(f"{words} --skip-unlabelled").count == 1


def test_every_setting_that_a_message_names_is_an_option_or_a_metrics_own(run):
    sources = [path for path in Path(sm.__file__).parent.rglob("*.py") if path.parent.name != "integrations"]
    calls = (node for path in sources for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call))
    firsts = [call.args[0] for call in calls if getattr(call.func, "id", "") == "Setting"]
    names = {first.value for first in firsts if isinstance(first, ast.Constant)}
    options = set(re.findall(r"--[a-z-]+", run("evaluate --help").out))
    own = {name for cls in catalogue().values() for name in cls.parameters()}
    assert len(names) > 10
    for name in names:
        spelling = spelled(Message(Setting(name)))
        assert set(re.findall(r"--[a-z-]+", spelling)) <= options
        assert name in own or not spelling.startswith("--metric"), name


def test_users_text_in_a_message_is_left_as_it_is(run):
    Path("log.csv").write_text("y,p\nkeep= labels=True,1\n")
    assert "'keep= labels=True'" in run(f"evaluate log.csv {REGRESSION}").err


def test_mean_reads_the_true_column_beside_other_metrics(run):
    Path("log.csv").write_text("y,p,loss\nTRUE,0.9,4\nFALSE,0.8,2\n")
    for task in ("regression --pred p --metric max_error", "binary --score p --metric accuracy", "binary"):
        assert run(f"evaluate log.csv --true y --metric Mean --json --task {task}").overall["mean"] == 0.5
    both = sm.MetricCollection([sm.Mean(), sm.ROCAUC()])
    assert sm.evaluate(both, "log.csv", y_true="y", y_score="p", values="loss").compute() == {"mean": 3, "roc_auc": 1}
    assert sm.evaluate(sm.Mean(), "log.csv", values="loss").compute() == 3
    with pytest.raises(ValueError, match="values="):
        sm.evaluate(both, "log.csv", y_true="y", y_score="p")
