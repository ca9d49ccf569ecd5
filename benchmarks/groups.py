"""Very many groups, on 10M rows, from a new metric to a table of results."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl

import streammetrics as sm

from . import peers
from .harness import OURS, Race, best_seconds, duration
from .logs import command
from .peers import batches

ROWS, GROUPS = 10**7, 100_000


def keys(rows, groups):
    return np.random.default_rng(1).integers(0, groups, rows)


def polars(frame, query):
    """Both engines, and the query's own order, which is sorted only to compare the answers."""

    def contender(engine):
        return lambda: query(frame.lazy()).collect(engine=engine).sort("group")["value"].to_numpy()

    return {"Polars, streaming": contender("streaming"), "Polars": contender("in-memory")}


def aggregated(expression):
    return lambda frame: frame.group_by("group").agg(value=expression)


def auc_by_rank(frame):
    ranked = frame.with_columns(rank=pl.col("p").rank().over("group"))
    positives, rank_sum = pl.col("y").sum().cast(pl.Float64), (pl.col("rank") * pl.col("y")).sum()
    return ranked.group_by("group").agg(
        value=(rank_sum - positives * (positives + 1) / 2) / (positives * (pl.len() - positives))
    )


def grouped(make, parts):
    def contender():
        metric = sm.Grouped(make())
        for y_true, y_pred, group in parts:
            metric.update(y_true, y_pred, group=group)
        return metric.to_arrow()["value"].to_numpy()

    return contender


def races():
    error, group = (pl.col("y") - pl.col("p")).abs(), keys(ROWS, GROUPS)
    for work, make, columns, query in [
        ("AUC", sm.ROCAUC, peers.binary(ROWS), auc_by_rank),
        ("MAE", sm.MeanAbsoluteError, peers.regression(ROWS), aggregated(error.mean())),
        ("Accuracy", sm.Accuracy, peers.labels(ROWS, 10), aggregated((pl.col("y") == pl.col("p")).mean())),
        ("Median absolute error", sm.MedianAbsoluteError, peers.regression(ROWS), aggregated(error.median())),
    ]:
        theirs = polars(pl.DataFrame({"y": columns[0], "p": columns[1], "group": group}), query)
        for title, size in (("one batch", ROWS), ("1M-row batches", 10**6)):
            ours = grouped(make, batches(size, *columns, group))
            yield Race(f"{work} in 100,000 groups, {title}", {OURS: ours} | theirs, (ROWS, "row"))


def row(work, seconds, base_work, base_seconds, note=""):
    beside = f"{base_work} {duration(base_seconds)} | **{seconds / base_seconds:.1f}x**"
    print(f"| {work} | {duration(seconds)} | {beside} | {note} |", flush=True)


def small_batches():
    rows = 256 * 2000
    for name, make, columns in [
        ("MSE", sm.MeanSquaredError, peers.regression(rows)),
        ("Macro F1", lambda: sm.F1Score(average="macro"), peers.labels(rows, 10)),
        ("AUC", sm.ROCAUC, peers.binary(rows)),
    ]:
        in_groups = peers.ours(lambda make=make: sm.Grouped(make()), batches(256, *columns, keys(rows, 10)), "group")
        seconds = best_seconds(in_groups, peers.ours(make, batches(256, *columns)))
        row(f"{name}, a 256-row batch in 10 groups", seconds[0] / 2000, "plain", seconds[1] / 2000)


def scaling():
    def job(rows, groups, windows):
        columns = {"group": keys(rows, groups)} | ({"time": np.arange(rows) * windows // rows} if windows else {})
        parts, metric = batches(rows // 10, *peers.binary(rows), *columns.values()), sm.Grouped(sm.binary_metrics())
        metric = sm.Windowed(metric, 1) if windows else metric

        def contender():
            filled = metric.empty()
            for y_true, y_score, *rest in parts:
                filled.update(y_true, y_score, **dict(zip(columns, rest, strict=True)))
            return filled.to_arrow()

        return contender

    for work, whole, fewer_keys in [
        ("a million groups", (10**6, 0), (10**5, 0)),
        ("5,000 groups in 500 windows", (5000, 500), (5000, 50)),
    ]:
        seconds = best_seconds(job(ROWS, *whole), job(ROWS, *fewer_keys), job(ROWS // 10, *fewer_keys))
        row(f"The binary set, {work}", seconds[0], "a tenth of the keys", seconds[1])
        row(f"The binary set, {work}", seconds[0], "a tenth of the keys and rows", seconds[2])


def command_line(folder):
    y, p = peers.binary(ROWS, float)
    users, path = pl.Series(keys(ROWS, GROUPS)), Path(folder, "users.csv")
    pl.DataFrame({"user": users, "label": y, "p": p.round(8)}).with_columns(user=pl.format("u{}", "user")).write_csv(
        path
    )
    by_user, plain = (command(path, *options, metrics=(), read=False) for options in (["--by=user"], []))
    seconds = best_seconds(by_user, plain)
    row(
        "`--task binary --by user --json`, 100,000 users",
        seconds[0],
        "ungrouped",
        seconds[1],
        f"{by_user().peak_mb:.0f} MB",
    )


def saving(folder):
    rows, path = 2_400_000, Path(folder, "state.sm")
    metric = sm.Grouped(sm.ROCAUC()).update(*peers.binary(rows), group=keys(rows, 120_000))
    [seconds] = best_seconds(lambda: (metric.save(path), sm.load(path)))
    tracemalloc.start()
    metric.save(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    note = f"Saving {path.stat().st_size / 2**20:.0f} MB takes {peak / 2**20:.0f} MB more"
    print(f"| Save and load 240,000 sketches | {duration(seconds)} | | | {note} |", flush=True)


def study():
    print("\n### What groups cost, beside our own plain run\n\n| Work | Time | Beside | Multiple | Memory |")
    print("| --- | --- | --- | --- | --- |")
    small_batches()
    scaling()
    with tempfile.TemporaryDirectory() as folder:
        command_line(folder)
        saving(folder)
