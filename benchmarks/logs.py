"""The command line on a 10M-row log, whole process.

Each contender computes accuracy, precision, recall, F1, ROC AUC and average precision.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from . import peers
from .harness import OURS, Race, in_process

METRICS = ["accuracy", "precision", "recall", "f1_score", "roc_auc", "average_precision"]
PANDAS = """
import sys, pandas as pd, sklearn.metrics as sk
path, by = sys.argv[1], sys.argv[2:]
columns = ["label", "p", *by]
if path.endswith("csv"):
    frame = pd.read_csv(path, usecols=columns, engine="pyarrow")
elif path.endswith("jsonl"):
    frame = pd.read_json(path, lines=True, engine="pyarrow")
else:
    frame = pd.read_parquet(path, columns=columns)
def scores(y, p):
    called = p >= 0.5
    labels = [sk.accuracy_score(y, called), *sk.precision_recall_fscore_support(y, called, average="binary")[:3]]
    return [*labels, sk.roc_auc_score(y, p), sk.average_precision_score(y, p)]
print(*scores(frame.label.to_numpy(), frame.p.to_numpy()))
if by:
    for _, rows in frame.groupby(by):
        print(*scores(rows.label.to_numpy(), rows.p.to_numpy()))
"""
POLARS = """
import sys, polars as pl, rapidstats.metrics as rapid
path, by = sys.argv[1], sys.argv[2:]
scan = {"csv": pl.scan_csv, "jsonl": pl.scan_ndjson, "parquet": pl.scan_parquet}[path.rpartition(".")[2]]
frame = scan(path).select("label", "p", *by).collect()
def scores(y, p):
    m = rapid.confusion_matrix(y, p >= 0.5)
    return m.acc, m.precision, m.tpr, m.fbeta, rapid.roc_auc(y, p), rapid.average_precision(y, p)
print(*scores(frame["label"], frame["p"]))
if by:
    for _, rows in sorted(frame.partition_by(by, as_dict=True).items()):
        print(*scores(rows["label"], rows["p"]))
"""


def write_logs(folder, rows):
    y, p = peers.binary(rows, float)
    segment = np.random.default_rng(1).integers(0, 1000, rows)
    frame = pl.DataFrame({"id": np.arange(rows), "segment": segment, "label": y, "p": p.round(8)})
    frame = frame.with_columns(segment=pl.format("s{}", pl.col("segment").cast(str).str.zfill(3)))
    paths = {kind: Path(folder, f"log{rows}.{kind}") for kind in ("csv", "jsonl", "parquet")}
    frame.write_csv(paths["csv"]), frame.write_ndjson(paths["jsonl"]), frame.write_parquet(paths["parquet"])
    return paths


def command(path, *options, metrics=METRICS, read=True):
    words = [sys.executable, "-m", "streammetrics", "evaluate", path, "--task", "binary", "--true", "label"]
    words += ["--score", "p", "--json", *(f"--metric={name}" for name in metrics), *options]
    return in_process(words, (lambda lines: [json.loads(line)["value"] for line in lines]) if read else None)


def race(work, path, *by):
    contenders = {OURS: command(path, *(f"--by={name}" for name in by))}
    for name, script in (("Polars with rapidstats", POLARS), ("pandas with scikit-learn", PANDAS)):
        words = [sys.executable, "-c", script, path, *by]
        contenders[name] = in_process(words, lambda lines: [float(x) for line in lines for x in line.split()])
    return Race(work, contenders)


def races():
    with tempfile.TemporaryDirectory() as folder:
        paths = write_logs(folder, 10**7)
        for kind, path in paths.items():
            yield race(f"{kind}, 10M rows", path)
        yield race("csv, 10M rows in 1,000 groups", paths["csv"], "segment")
        for kind, path in write_logs(folder, 10**6).items():
            yield race(f"{kind}, 1M rows", path)
        yield race("csv, 1,000 rows (start-up)", write_logs(folder, 1000)["csv"])
