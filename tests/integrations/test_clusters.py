"""Dask and Spark, on real workers."""

import os
import signal
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.integrations import dask, spark
from streammetrics.testing import assert_same

RNG, N = np.random.default_rng(0), 2003
FRAME = pd.DataFrame(
    {"label": RNG.integers(0, 2, N), "p": RNG.random(N), "w": RNG.random(N), "g": RNG.choice(["a", "b"], N)}
)
FRAME["ts"] = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(RNG.integers(0, 7200, N), "s")
COLUMNS = {"y_true": "label", "y_score": "p", "sample_weight": "w", "group": "g", "time": "ts"}
METRIC = sm.Windowed(sm.Grouped(sm.MetricCollection([sm.ROCAUC(), sm.F1Score(threshold=0.5)])), "1h")


def check(metric):
    expected = {}
    for (hour, group), rows in FRAME.groupby([FRAME.ts.dt.floor("h"), "g"]):
        expected.setdefault(hour, {})[group] = {
            "roc_auc": sk.roc_auc_score(rows.label, rows.p, sample_weight=rows.w),
            "f1_score": sk.f1_score(rows.label, rows.p >= 0.5, sample_weight=rows.w),
        }
    assert (metric.count, METRIC.count) == (N, 0)
    assert_same(metric.compute(), expected)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_dask(client):
    frame = dd.from_pandas(FRAME, 21)
    check(dask.evaluate(METRIC, dd.concat([frame, frame[frame.p > 1]]), **COLUMNS))
    assert dask.evaluate(METRIC, frame[frame.p > 1], **COLUMNS).compute() == {}
    assert dask.evaluate(sm.Mean().update([1]), frame, y_true="p").count == N + 1
    with pytest.raises(sm.DataError, match="no column 'lable'"):
        dask.evaluate(sm.Mean(), frame, y_true="lable")
    with pytest.raises(sm.DataError, match="not a label"):
        dask.evaluate(sm.Accuracy(), frame, y_true="label", y_pred="p")


def test_killing_a_dask_worker_leaves_the_answer_unchanged(client, tmp_path):
    def die_once_midway(rows):
        if len(list(tmp_path.iterdir())) >= 12 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        (tmp_path / str(rows.index[0])).touch()
        return rows

    check(dask.evaluate(METRIC, dd.from_pandas(FRAME, 40).map_partitions(die_once_midway, meta=FRAME), **COLUMNS))
    assert (tmp_path / "died").exists()


def test_the_command_line_on_a_cluster(client, run, tmp_path):
    (tmp_path / "logs").mkdir()
    for i, rows in enumerate(np.array_split(np.arange(N), 11)):
        FRAME.iloc[rows].to_csv(f"logs/{i}.csv")
    (tmp_path / "logs/bad.jsonl").write_text('{"label": 1}\n')
    words = "evaluate logs --task binary --true label --score p --weight w --by g --time ts --window 1h"
    words += f" --metric roc_auc --metric f1_score --scheduler {client.scheduler.address}"
    done = run(words)
    assert done.code == 2
    assert "bad.jsonl" in done.err
    assert "skipped 1 row" in run(f"{words} --skip-bad-rows --save state").err
    check(sm.load("state"))
    assert "would count twice" in run("merge state state").err


@pytest.fixture(scope="module")
def session():
    local = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
    local |= {"spark.sql.session.timeZone": "Asia/Kolkata", "spark.ui.showConsoleProgress": "false"}
    with SparkSession.builder.master("local[2]").config(map=local).getOrCreate() as session:
        yield session


def test_spark(session):
    frame = session.createDataFrame(FRAME).repartition(7)
    check(spark.evaluate(METRIC, frame, **COLUMNS))
    check(spark.evaluate(METRIC, frame.repartition(12, "g"), **COLUMNS))  # most partitions are empty
    assert spark.evaluate(METRIC, frame.limit(0), **COLUMNS).compute() == {}


def test_spark_vectors_decimals_and_nested_fields(session):
    rows = [
        ((0,), Vectors.dense([0.7, 0.2, 0.1]), Decimal("0.30")),
        ((2,), Vectors.sparse(3, {1: 0.6, 2: 0.4}), Decimal("1.25")),
        ((1,), Vectors.sparse(3, {1: 1.0}), Decimal("2.00")),
    ]
    frame = session.createDataFrame(rows, ["truth", "probability", "the.weight"])
    metric = spark.evaluate(sm.LogLoss(), frame, y_true="truth._1", y_score="probability", sample_weight="the.weight")
    scores = [row[1].toArray() for row in rows]
    assert_same(metric.compute(), sk.log_loss([0, 2, 1], scores, sample_weight=[0.3, 1.25, 2]))
