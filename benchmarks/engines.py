"""A two-process validation loop, and Spark."""

import os
import sys
import tempfile
import time

import sklearn.metrics as sk
import torch
import torch.distributed as dist
import torchmetrics as tm

import streammetrics as sm
from streammetrics.integrations.torch import synced

from . import peers

BATCHES = 400


def ours(parts):
    metrics = sm.MetricCollection([sm.Accuracy(threshold=0.5), sm.F1Score(threshold=0.5), sm.ROCAUC()])
    for y, scores in parts:
        metrics.update(y, scores)
    return list(synced(metrics).compute().values())


def theirs(parts):
    classes = {"a": tm.Accuracy, "b": tm.F1Score, "c": tm.AUROC}
    metrics = tm.MetricCollection({name: cls("binary", validate_args=False) for name, cls in classes.items()})
    for y, scores in parts:
        metrics.update(scores, y)
    return [float(value) for value in metrics.compute().values()]


def timed(contenders, rounds, before=lambda: None):
    """Each contender's value and best time, taking turns."""
    values, times = {}, {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            before()
            start = time.perf_counter()
            values[name] = run()
            times[name].append(time.perf_counter() - start)
    return values.values(), map(min, times.values())


def on_rank(rank, meeting):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", meeting, rank=rank, world_size=2)
    parts = peers.tensors(peers.batches(256, *peers.binary(256 * BATCHES, seed=rank)))
    with torch.inference_mode():
        values, (own, other) = timed({"ours": lambda: ours(parts), "theirs": lambda: theirs(parts)}, 6, dist.barrier)
    torch.testing.assert_close(*values, rtol=1e-4, atol=0)
    if rank == 0:
        work = f"Accuracy, F1 and AUC: {BATCHES} batches of 256 on each of 2 ranks, with sync"
        print(
            f"| {work} | {own * 1e3:.1f} ms | TorchMetrics {other * 1e3:.1f} ms | **{other / own:.1f}x** | |",
            flush=True,
        )
    dist.destroy_process_group()


def on_spark(folder):
    import polars as pl
    from pyspark.ml.evaluation import BinaryClassificationEvaluator
    from pyspark.sql import SparkSession

    from streammetrics.integrations.spark import evaluate

    y, scores = peers.binary(10**7, float)
    pl.DataFrame({"label": y.astype(float), "p": scores}).write_parquet(f"{folder}/log.parquet")
    local = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
    local |= {"spark.driver.memory": "8g", "spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    with SparkSession.builder.master("local[2]").config(map=local).getOrCreate() as spark:
        frame = spark.read.parquet(f"{folder}/log.parquet")
        contenders = {
            "ours": lambda: evaluate(sm.ROCAUC(), frame, y_true="label", y_score="p").compute(),
            "MLlib": lambda: BinaryClassificationEvaluator(rawPredictionCol="p").evaluate(frame),
        }
        contenders["ours"]()
        BinaryClassificationEvaluator(rawPredictionCol="p").evaluate(frame.limit(10**6))  # warm-up
        values, (own, other) = timed(contenders, 1)
    exact = sk.roc_auc_score(y, scores)
    errors = " / ".join(f"{abs(value - exact):.0e}" for value in values)
    cells = f"{own:.2f} s | MLlib {other:.1f} s | **{other / own:.1f}x** | {errors}"
    print(f"| AUC of 10M rows in Spark, local[2] | {cells} |")


def study():
    os.environ.update(
        GLOO_SOCKET_IFNAME="lo" if sys.platform == "linux" else "lo0",
        SPARK_LOCAL_IP="127.0.0.1",
        PYSPARK_PYTHON=sys.executable,
    )
    print(
        "\n### Training loops and clusters\n\n| Work | Ours | Peer | Ratio | Error, ours / peer |\n"
        + "| --- " * 5
        + "|",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(on_rank, (f"file://{folder}/meeting",), nprocs=2)
        on_spark(folder)
