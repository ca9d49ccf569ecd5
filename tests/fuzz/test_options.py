"""Any `--metric` and any `--require` give a result, or an error of our own."""

import operator
from pathlib import Path

from fuzzing import fuzzed

from streammetrics.cli.choices import catalogue

CLASSES = catalogue()
LOG = 'y,p,q,g,tags,each\n1,0.8,0.2,a,"[1,0]","[0.7,0.3]"\n0,0.6,0.4,a,"[0,1]","[0.2,0.8]"\n'
TASKS = [
    "regression --true y --pred p",
    "binary --true y --score p",
    "binary --true y --score q --score p",
    "multiclass --true y --score each",
    "multilabel --true tags --score each",
]
VALUES = [
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e308",
    "1e999",
    "-inf",
    "nan",
    "99999999999999999999",
    "True",
    "False",
    "None",
    "macro",
    "samples",
    "omit",
    "raw_values",
    "auto",
    "x",
    "''",
    "[]",
    "[0,1]",
    "[1,0]",
    "[a,b]",
    "[[0]]",
    "[None]",
    "(0.5,)",
    "{}",
    "{1:2}",
    "{[1]:2}",
    "{1}",
    "1j",
    "b'x'",
    "...",
    "-x",
    "--1",
    "f()",
    "1if",
]
JUNK = [*"()[]{}<>=,.'\"\\ \n\0*-e1é٣", ">=", "**", "(" * 300, "-" * 5000, " " * 5000, "9" * 5000]
SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def damaged(rng, text):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(JUNK) + text[at + rng.randint(0, 2) :]
    return text


def check(done, codes):
    assert done.code in codes and "Traceback" not in done.err, done.err
    assert (done.code == 2) == done.err.startswith("streammetrics: error: ") == (not done.out), done.err


@fuzzed(count=150)
def test_any_metric_gives_a_result_or_our_own_error(rng, run):
    Path("log.csv").write_text(LOG)
    name = rng.choice(sorted(CLASSES))
    parameters = list(CLASSES[name].parameters())
    settings = ", ".join(f"{setting}={rng.choice(VALUES)}" for setting in rng.sample(parameters, rng.randint(0, 2)))
    spec = damaged(rng, f"{name}({settings})") if rng.random() < 0.3 else f"{name}({settings})"
    task = rng.choice(TASKS[1:]) if "pos_label" in parameters else TASKS[0]
    check(run(f"evaluate log.csv --task {task} {rng.choice(['', '--by g', '--json'])}", f"--metric={spec}"), (0, 2))


@fuzzed(count=100)
def test_any_requirement_is_judged_as_python_would_or_is_our_own_error(rng, run):
    Path("log.csv").write_text(LOG)
    values = {"accuracy": 0.5, "recall(labels=[0, 1], average=None)[1]": 1, "recall(labels=[0,1],average=None)[0]": 0}
    words = f"evaluate log.csv --task {TASKS[1]} --metric accuracy --metric recall(labels=[0,1],average=None) --json"
    (name, value), sign = rng.choice(list(values.items())), rng.choice(list(SIGNS))
    limit = rng.choice(["0", "1", ".5", "5e-1", "+0.50", "-1E3", "1.", f"{rng.random()}"])
    text = rng.choice(["", " "]).join(["", name, sign, limit, ""])
    if rng.random() < 0.5:
        check(run(words, f"--require={damaged(rng, text)}"), (0, 1, 2))
    else:
        check(run(words, f"--require={text}"), [0 if SIGNS[sign](value, float(limit)) else 1])
