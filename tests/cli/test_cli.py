"""Arguments, exit codes, saved states and output."""

import csv
import io
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.cli.choices import catalogue
from streammetrics.testing import assert_same

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
CANCER = pd.read_csv(EXAMPLES / "breast_cancer.csv")
BINARY = "--task binary --true malignant --score p"
PROGRAM = [sys.executable, "-m", "streammetrics", "evaluate"]


@pytest.fixture
def run(run):
    CANCER.assign(called=CANCER.p > 0.2, w=CANCER.index % 3).to_csv("all.csv", index=False)
    return run


def test_each_task_on_real_predictions(run):
    y, p = CANCER.malignant, CANCER.p
    got = run(f"evaluate all.csv {BINARY} --threshold 0.3 --weight w --json").overall
    weights = {"sample_weight": CANCER.index % 3}
    assert_same((got["f1_score"], got["log_loss"]), (sk.f1_score(y, p >= 0.3, **weights), sk.log_loss(y, p, **weights)))
    got = run(f"evaluate all.csv {BINARY} --pred called --json").overall
    assert_same((got["recall"], got["roc_auc"]), (sk.recall_score(y, p > 0.2), sk.roc_auc_score(y, p)))
    frame = pd.read_csv(path := EXAMPLES / "diabetes.csv")
    got = run("evaluate --task regression --true progression --pred predicted --json", path).overall
    assert_same(got["r2_score"], sk.r2_score(frame.progression, frame.predicted))
    frame = pd.read_json(path := EXAMPLES / "digits.jsonl", lines=True)
    got = run("evaluate --task multiclass --true digit --pred predicted --json", path).overall
    assert_same(got["f1_score"], sk.f1_score(frame.digit, frame.predicted, average="macro"))


def test_a_metric_with_settings(run):
    done = run(f"evaluate all.csv {BINARY} --json --metric fbeta_score(beta=2) --require fbeta_score(beta=2)>0.5")
    assert_same(done.overall, {"fbeta_score(beta=2)": sk.fbeta_score(CANCER.malignant, CANCER.p >= 0.5, beta=2)})
    assert done.code == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"evaluate missing.csv {BINARY}", "missing.csv: No such file"),
        (f"evaluate all.csv {BINARY} --metric auc_roc", "did you mean"),
        (f"evaluate all.csv {BINARY} --metric r2_score", "does not suit"),
        (f"evaluate all.csv {BINARY} --metric fbeta_score", "beta"),
        (f"evaluate all.csv {BINARY} --metric recall(labels=print(1))", "cannot read"),
        (f"evaluate all.csv {BINARY} --require auc>=0.8", "the metrics are accuracy"),
        (f"evaluate all.csv {BINARY} --require roc_auc=1", "write it like"),
        (f"evaluate all.csv {BINARY} --window 1h", "--time and --window"),
        (f"evaluate all.csv {BINARY} --time time --window 1y", "duration"),
        (f"evaluate all.csv {BINARY} --json --csv", "not both"),
        (f"evaluate all.csv {BINARY} --save all.csv", "overwritten"),
        (f"evaluate all.csv {BINARY} --save nowhere/state", "cannot write"),
        (f"evaluate all.csv {BINARY} --checkpoint other.csv --encoding x", "--encoding"),
        (f"evaluate - {BINARY} --checkpoint state", "pipe"),
        ("evaluate all.csv --task binary --true malignant --pred p", "--threshold"),
        ("evaluate all.csv --task binary --true malignant --pred called --metric roc_auc", "--score"),
        ("evaluate all.csv --task binary --true malignant", "--pred"),
        ("evaluate all.csv", "--task"),
        ("show all.csv", "not a saved"),
    ],
)
def test_bad_usage_exits_2_and_says_why(run, words, message):
    done = run(words)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_saved_shards_merge_to_the_whole(run):
    options = f"{BINARY} --by texture --time time --window 1h --json"
    for name, rows in (("a", CANCER[:200]), ("b", CANCER[200:])):
        rows.to_csv("shard.csv", index=False)  # one path, as on two machines
        run(f"evaluate shard.csv {options} --save {name}.sm")
    whole = run(f"evaluate all.csv {options}").records
    for done in (run("merge a.sm b.sm --save ab.sm --json"), run("show ab.sm --json")):
        for record, expected in zip(done.records, whole, strict=True):
            assert record | {"label": str(record["label"])} == pytest.approx(
                expected | {"label": str(expected["label"])}
            )
    assert sm.load("ab.sm").count == len(CANCER)


def test_merge_refuses_to_count_an_input_twice(run):
    run(f"evaluate all.csv {BINARY} --save a.sm")
    shutil.copy("all.csv", "copy.csv")
    run(f"evaluate copy.csv {BINARY} --save copy.sm")
    with open("all.csv", "a") as file:
        file.write("2026-01-05T08:00:00Z,1,0.5,fine,True,1\n")
    run(f"evaluate all.csv {BINARY} --save grown.sm")
    CANCER.to_parquet("all.parquet")
    run(f"evaluate all.parquet {BINARY} --save parquet.sm")
    sm.load("a.sm").save("python.sm")
    run("merge a.sm --save again.sm")
    for pair in (
        "a.sm a.sm",
        "a.sm copy.sm",
        "grown.sm a.sm",
        "again.sm a.sm",
        "parquet.sm parquet.sm",
        "python.sm python.sm",
    ):
        done = run(f"merge {pair}")
        assert done.code == 2
        assert "would count twice" in done.err


def test_merge_names_the_setting_that_differs(run):
    run(f"evaluate all.csv {BINARY} --save a.sm")
    sm.binary_metrics(0.3).save("b.sm")
    assert "b.sm does not match what came before it: " in run("merge a.sm b.sm").err


def test_require(run):
    assert run(f"evaluate all.csv {BINARY} --by texture --require roc_auc>=0.97 --require log_loss<0.2").code == 0
    done = run(f"evaluate all.csv {BINARY} --require roc_auc>=0.99")
    assert done.code == 1
    assert "roc_auc>=0.99 failed: the value is 0.979" in done.err
    for rows, test in ((CANCER[:0], "log_loss<9"), (CANCER[CANCER.malignant == 1], "roc_auc>=0")):
        rows.to_csv("some.csv")
        assert run(f"evaluate some.csv {BINARY} --require {test}").code == 1


def test_require_tests_the_unfavourable_end_of_the_bounds(run):
    rough = f"evaluate all.csv {BINARY} --metric roc_auc --capacity 16"
    [record] = run(f"{rough} --json").records
    assert record["low"] < record["value"] < record["high"]
    assert run(f"{rough} --require roc_auc>={record['value']}").code == 1
    assert run(f"{rough} --require roc_auc<={record['value']}").code == 1
    assert run(f"{rough} --require roc_auc>={record['low']}").code == 0
    assert f"~{record['value']:.4f}" in run(rough).out


def test_tables(run):
    out = " ".join(run(f"evaluate all.csv {BINARY} --by texture").out.split())
    for part in (
        "Overall, 569 rows",
        "roc_auc 0.9792",
        "0 341 16 1 27 185",
        "1 0.9204 0.8726 0.8959 212",
        "coarse 285",
    ):
        assert part in out


def test_keep_reports_what_it_let_go(run):
    done = run(f"evaluate all.csv {BINARY} --time time --window 1h --keep 1 --json")
    assert done.count == 137
    assert "432 rows" in done.err


def test_users_text_stays_text(run):
    keys = ["\x1b[31mred\x1b]0;title\x07", "[bold]x[/bold]", "=1+1", "-2+3", "a\nb", "\u202eevil", None]
    pd.DataFrame({"y": [str(key) for key in keys], "g": keys}).to_csv("odd.csv")
    words = "evaluate odd.csv --task multiclass --true y --pred y --by g --na-values="
    out = run(words).out
    assert out.replace("\n", "").isprintable()
    assert "[bold]x[/bold]" in out
    cells = [cell for row in csv.reader(io.StringIO(run(f"{words} --csv").out)) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "-", "+", "@")) or not cell.isprintable()]
    groups = [r["group"] for r in run(f"{words} --json --metric accuracy").records]
    assert groups[0] is None and groups[-1] == [None] and set(groups[1:-1]) == set(keys[:-1])
    assert run("evaluate odd.csv --task regression --true y --pred y").err.strip().isprintable()


def test_a_closed_pipe_ends_quietly_and_still_saves(tmp_path):
    words = [
        *PROGRAM,
        EXAMPLES / "breast_cancer.csv",
        *BINARY.split(),
        "--by",
        "time",
        "--json",
        "--save",
        tmp_path / "s",
    ]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert sm.load(tmp_path / "s").count == 569


def test_progress_is_shown_on_a_terminal():
    ours, theirs = pty.openpty()
    words = [*PROGRAM, EXAMPLES / "breast_cancer.csv", *BINARY.split()]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"rows/s" in os.read(ours, 1 << 16)
    assert b"\x1b" not in done.stdout


def test_many_classes_and_groups_make_short_tables(run):
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.integers(0, 1000, (9000, 3)), columns=["y", "p", "g"]).to_csv("wide.csv")
    out = run("evaluate wide.csv --task multiclass --true y --pred p --by g").out
    assert len(out.splitlines()) < 300
    assert "800 more rows not shown" in out


def test_help_has_examples(run):
    assert "Examples:" in run("evaluate --help").out


@pytest.mark.parametrize(
    ("extra", "package"), [("torch", "torch"), ("lightning", "lightning"), ("dask", "dask"), ("spark", "pyspark")]
)
def test_a_missing_extra_gives_the_install_command(extra, package):
    code = f"import sys; sys.modules['{package}'] = None; import streammetrics.integrations.{extra}"
    assert (
        f'pip install ".[{extra}]"'
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


NEED_VECTORS = {  # tests/metrics runs these on logs of lists
    "cosine_similarity",
    "kl_divergence",
    "jensen_shannon_divergence",
    "coverage_error",
    "label_ranking_loss",
    "label_ranking_average_precision",
}


@pytest.mark.parametrize("name", [name for name in catalogue() if name not in NEED_VECTORS])
def test_every_metric_is_reachable_by_name(run, name):
    settings = {
        "fbeta_score": "(beta=2)",
        "quantile_absolute_error": "(q=0.9)",
        "recall_at_precision": "(min_precision=0.9)",
        "tpr_at_fpr": "(max_fpr=0.1)",
        "precision_at_recall": "(min_recall=0.9)",
        "specificity_at_sensitivity": "(min_sensitivity=0.9)",
        "minkowski_distance": "(p=3)",
    }
    if name == "top_k_accuracy":
        source = [EXAMPLES / "digits.jsonl", "--task=multiclass", "--true=digit", "--score=probabilities"]
    elif "pos_label" in catalogue()[name].parameters():
        source = ["all.csv", *BINARY.split(), "--by=texture"]
    else:
        source = [EXAMPLES / "diabetes.csv", "--task=regression", "--true=progression", "--pred=predicted", "--by=age"]
    words = f"evaluate --intervals --metric {name}{settings.get(name, '')}"
    assert all(record["metric"].startswith(name) for record in run(f"{words} --json", *source).records)
    assert run(words, *source).code == 0


def test_multilabel(run):
    Path("tags.jsonl").write_text('{"y": [1, 0], "s": [0.9, 0.6]}\n{"y": [0, 1], "s": [0.2, 0.7]}\n')
    words = "evaluate tags.jsonl --task multilabel --true y --score s --labels news,sport"
    got = run(f"{words} --json").overall
    assert (got["hamming_loss"], got["precision"], got["roc_auc"]) == (0.25, 0.75, 1)
    assert "sport 0.5000 1.0000" in " ".join(run(words).out.split())
