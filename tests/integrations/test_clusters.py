"""Dask and Spark, on real workers."""

import os
import signal
import warnings
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask import config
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


@pytest.mark.parametrize(
    ("metric", "truth", "predictions"),
    [
        (sm.Accuracy(), [0, 1], [[0.9, 0.1], [0.8, 0.2]]),
        (sm.Accuracy(), [0, 1], list(np.array([[9.0, 1.0], [8.0, 2.0]]))),
        (sm.HammingLoss(multilabel=True), [[1, 0], [0, 1]], [[1, 1], [1, 1]]),
    ],
)
def test_lists_that_dask_turned_into_text_stop_with_advice_that_works(client, metric, truth, predictions):
    rows = pd.DataFrame({"y_true": truth, "y_pred": predictions})
    with pytest.raises(sm.DataError, match="convert-string"):
        dask.evaluate(metric, dd.from_pandas(rows, 2))
    with config.set({"dataframe.convert-string": False}):
        assert dask.evaluate(metric, dd.from_pandas(rows, 2)).compute() == 0.5


def test_labels_in_brackets_are_not_taken_for_lists(client):
    rows = pd.DataFrame({"y_true": ["[PAD]", "(0, 10]", "[0, 10)", "[TAG]"], "y_pred": ["[PAD]"] * 4, "g": "[1, 2]"})
    assert dask.evaluate(sm.Grouped(sm.Accuracy()), dd.from_pandas(rows, 4), group="g").compute() == {"[1, 2]": 0.25}
    rows = pd.DataFrame({"y_true": ["[0, 5]", "[6, 9]"], "y_pred": ["[0, 5]"] * 2})
    assert dask.evaluate(sm.Accuracy(), dd.from_pandas(rows, 2).astype("category")).compute() == 0.5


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


@pytest.fixture(params=["dask", "spark"])
def on_workers(request):
    """An engine's `evaluate`, given a pandas frame, which it cuts in order into ten partitions."""
    if request.param == "dask":
        request.getfixturevalue("client")
        return lambda metric, rows, **options: dask.evaluate(metric, dd.from_pandas(rows, 10), **options)
    session = request.getfixturevalue("session")

    def evaluate(metric, rows, **options):
        records = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
        frame = session.createDataFrame(session.sparkContext.parallelize(records, 10), rows.columns.tolist())
        return spark.evaluate(metric, frame, **options)

    return evaluate


def with_warnings(evaluate, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        metric = evaluate(*arguments, **options)
    return metric, [str(warning.message) for warning in caught if warning.filename == __file__]


@pytest.mark.parametrize("fold_keys", [False, True])
def test_rows_are_skipped_and_counted_as_in_one_process(on_workers, fold_keys):
    rows = FRAME[["label", "p", "w", "g"]][:200].assign(loss=np.arange(200.0))
    rows.loc[20:59, "p"] = np.nan  # two whole partitions
    rows.loc[70:72, "w"] = -1.0
    rows.loc[100::10, "label"] = -1
    rows.loc[180:, "g"] = "A"  # no partition has both spellings
    metric = sm.Grouped(sm.MetricCollection([sm.ROCAUC(), sm.Mean()]))
    options = {"y_true": "label", "y_score": "p", "sample_weight": "w", "group": "g", "values": "loss"}
    options |= {"na_values": -1, "skip_unlabelled": True, "skip_bad_rows": True, "fold_keys": fold_keys}
    got, said = with_warnings(on_workers, metric, rows, **options)
    expected, expected_said = with_warnings(sm.evaluate, metric, rows, **options)
    assert_same(got.compute(), expected.compute())
    assert (got.count, len(got.compute())) == (147, 2 if fold_keys else 3)
    assert said == expected_said
    assert said[0].startswith("skipped 53 rows (40: p ")
    assert len(said) == (1 if fold_keys else 2)


def test_over_half_of_a_frame_skipped_for_one_reason_stops(on_workers):
    rows = pd.DataFrame({"y_true": 1.0, "y_pred": np.where(np.arange(100) < 49, 2.0, np.inf)})
    with pytest.raises(sm.DataError, match="51 of 100 rows were skipped for one reason"):
        on_workers(sm.MeanAbsoluteError(), rows, skip_bad_rows=True)
    rows.loc[49, "y_pred"] = 2.0
    with pytest.warns(UserWarning, match="skipped 50 rows"):
        assert on_workers(sm.MeanAbsoluteError(), rows, skip_bad_rows=True).count == 50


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
