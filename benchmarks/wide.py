"""Other types, shapes, sizes and ways of calling."""

import io
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import rapidstats.metrics as rapid
import sklearn.metrics as sk
import torch
import torchmetrics.classification as tm
from torcheval import metrics as te

import streammetrics as sm

from . import core, peers
from .harness import OURS, Race, in_process
from .peers import batches, in_memory, ours, torch_peer

N = 10**6
ROW = (N, "row")
RNG = np.random.default_rng(7)


def macro_f1():
    return sm.F1Score(average="macro")


def types():
    yield core.mse("float64", batches(N, *peers.regression(N, float)), ROW)
    yield core.mse("8 outputs", [tuple(c.reshape(-1, 8) for c in peers.regression(N))], ROW, rapidstats=False)
    yield core.auc("float64", batches(N, *peers.binary(N, float)), ROW)
    for dtype in (bool, np.uint8):
        parts = [tuple(column.astype(dtype) for column in peers.labels(N, 2))]
        contenders = {
            OURS: ours(sm.F1Score, parts),
            "TorchMetrics": torch_peer(lambda: tm.BinaryF1Score(validate_args=False), parts),
        }
        contenders |= {
            "TorchEval": torch_peer(te.BinaryF1Score, parts),
            "rapidstats": in_memory(lambda y, p: rapid.confusion_matrix(y, p).fbeta, parts),
        }
        yield Race(f"Binary F1, {np.dtype(dtype)}", contenders, ROW)
    weights, keep = RNG.random(N, np.float32), RNG.random(N) < 0.8
    for size, rows, per in ((256, 256_000, (1000, "batch")), (N, N, ROW)):
        parts = batches(size, *peers.regression(rows), weights[:rows])
        contenders = {
            OURS: ours(sm.MeanSquaredError, parts, "sample_weight"),
            "TorchEval": torch_peer(te.MeanSquaredError, parts, "sample_weight"),
        }
        yield Race(f"MSE, weights, {size:,}-row batches", contenders, per)
        parts = batches(size, *peers.regression(rows), keep[:rows])
        yield Race(
            f"MSE, a mask, {size:,}-row batches",
            {OURS: ours(sm.MeanSquaredError, parts, "mask"), "TorchEval": masked(te.MeanSquaredError, parts)},
            per,
        )
    parts = [(*peers.binary(N), weights)]
    contenders = {
        OURS: ours(sm.ROCAUC, parts, "sample_weight"),
        "TorchEval": torch_peer(te.BinaryAUROC, parts, "weight"),
    }
    yield Race("AUC, weights", contenders | {"rapidstats": in_memory(rapid.roc_auc, parts, "sample_weight")}, ROW)


def masked(make, parts):
    parts = peers.tensors(parts)

    def contender():
        metric = make()
        for y_true, y_pred, keep in parts:
            metric.update(y_pred[keep], y_true[keep])
        return metric.compute()

    return contender


def containers():
    forms = {"lists": np.ndarray.tolist, "pandas": pd.Series, "Polars": pl.Series, "Arrow": pa.array}
    names, rows = np.array([f"class {j}" for j in range(10)]), N // 10
    for name, form in forms.items():
        for work, make, peer, columns in [
            ("MSE", sm.MeanSquaredError, sk.mean_squared_error, peers.regression(rows, float)),
            (
                "Macro F1 of text labels",
                macro_f1,
                lambda y, p: sk.f1_score(y, p, average="macro"),
                names[[*peers.labels(rows, 10)],],
            ),
        ]:
            pair = tuple(map(form, columns))
            contenders = {OURS: ours(make, [pair]), "scikit-learn": lambda peer=peer, pair=pair: peer(*pair)}
            if work == "MSE":
                contenders["rapidstats"] = lambda pair=pair: rapid.mean_squared_error(*pair)
            yield Race(f"{work}, 100,000 rows as {name}", contenders, (rows, "row"))


def sizes():
    for size, count in ((1, 5000), (32, 5000), (4096, 250), (10 * N, 1)):
        rows, title = size * count, f"{size:,}-row batches"
        per = (count, "batch") if count > 1 else (rows, "row")
        yield core.mse(title, batches(size, *peers.regression(rows)), per)
        yield core.macro_f1(title, batches(size, *peers.labels(rows, 10)), per)
        yield core.auc(title, batches(size, *peers.binary(rows)), per)
    y, scores = peers.binary(N, float)
    order = scores.argsort()
    shapes = {
        "sorted": (y[order], scores[order]),
        "tied": (y, scores.round(2)),
        "heavy-tailed": (y, np.tan(np.pi * (scores - 0.5)) ** 9),
    }
    for name, pair in shapes.items():
        race = core.auc(f"{name} scores", [pair], ROW)
        del race.contenders["TorchMetrics"]  # it would take scores outside [0, 1] for logits
        yield race


def classes():
    for count in (2, 1000, 50_000):
        y, p = peers.labels(N, count)
        yield core.macro_f1(f"{count:,} classes", [(y, p)], ROW, count)
        yield core.macro_f1(
            f"{count:,} classes, 256-row batches", batches(256, y[:256_000], p[:256_000]), (1000, "batch"), count
        )
    for rows, count, size in ((N, 10, N), (256_000, 10, 256), (20_480, 1000, 256), (512, 50_000, 512)):
        parts, title = batches(size, *peers.logits(rows, count)), f"({size:,}, {count:,}) logits"
        per = (len(parts), "batch")
        contenders = {OURS: ours(sm.Accuracy, parts), "TorchEval": torch_peer(te.MulticlassAccuracy, parts)}
        yield Race(f"Accuracy, {title}", contenders, per)
        tensors = peers.tensors(parts)

        def by_torch(tensors=tensors, rows=rows):
            return sum(torch.nn.functional.cross_entropy(s, y, reduction="sum") for y, s in tensors) / rows

        contenders = {OURS: ours(lambda: sm.LogLoss(from_logits=True), parts), "PyTorch, float32": by_torch}
        yield Race(f"Log loss, {title}", contenders, per)
    y, logits = peers.logits(N // 10, 10)
    parts = batches(256, y, peers.softmax(logits))
    contenders = {
        OURS: ours(sm.ROCAUC, parts),
        "TorchEval": torch_peer(lambda: te.MulticlassAUROC(num_classes=10), parts),
    }
    contenders["TorchMetrics"] = torch_peer(lambda: tm.MulticlassAUROC(10, validate_args=False), parts)
    yield Race("AUC, (256, 10) probabilities", contenders, (len(parts), "batch"))
    for size in (256, 50_000):
        parts = batches(size, *(column.reshape(-1, 20) for column in peers.binary(N)))
        for work, make, theirs in [
            ("macro F1", lambda: sm.F1Score(average="macro", multilabel=True, threshold=0.5), tm.MultilabelF1Score),
            ("AUC", lambda: sm.ROCAUC(multilabel=True), tm.MultilabelAUROC),
        ]:
            contenders = {
                OURS: ours(make, parts),
                "TorchMetrics": torch_peer(lambda theirs=theirs: theirs(20, validate_args=False), parts),
            }
            yield Race(f"Multilabel {work}, ({size:,}, 20)", contenders, (len(parts), "batch"))


def segments():
    y, p = peers.regression(N, float)
    for count in (10, 1000, 100_000):
        frame = pd.DataFrame({"y_true": y, "y_pred": p, "group": RNG.integers(0, count, N)})
        polars, error = pl.from_pandas(frame), (pl.col("y_true") - pl.col("y_pred")).abs().mean()
        contenders = {
            OURS: lambda frame=frame: np.array([*sm.Grouped(sm.MeanAbsoluteError()).update(frame).compute().values()]),
            "pandas": lambda frame=frame: (frame.y_true - frame.y_pred).abs().groupby(frame.group).mean().to_numpy(),
            "Polars": lambda polars=polars, error=error: (
                polars.group_by("group").agg(error).sort("group")["y_true"].to_numpy()
            ),
        }
        yield Race(f"MAE in {count:,} groups", contenders, ROW)
    y, p = peers.labels(N, 10)
    for count in (10, 1000, 100_000):
        frame = pl.DataFrame({"y_true": y, "y_pred": p, "group": RNG.integers(0, count, N)})
        right = (pl.col("y_true") == pl.col("y_pred")).mean()
        contenders = {
            OURS: lambda frame=frame: np.array([*sm.Grouped(sm.Accuracy()).update(frame).compute().values()]),
            "Polars": lambda frame=frame, right=right: frame.group_by("group").agg(right).sort("group")["y_true"],
        }
        yield Race(f"Accuracy in {count:,} groups", contenders, ROW)
    parts = batches(256, y[:128_000], p[:128_000], RNG.integers(0, 10, 128_000))
    tensors = peers.tensors(parts)

    @torch.inference_mode()
    def one_a_group():
        metrics = [te.MulticlassF1Score(num_classes=10, average="macro") for _ in range(10)]
        for y_true, y_pred, group in tensors:
            for key, metric in enumerate(metrics):
                metric.update(y_pred[own := group == key], y_true[own])
        return [metric.compute() for metric in metrics]

    contenders = {OURS: ours(lambda: sm.Grouped(macro_f1()), parts, "group"), "TorchEval": one_a_group}
    yield Race("Macro F1 in 10 groups, 256-row batches", contenders, (len(parts), "batch"))
    (y, scores), time = peers.binary(N), RNG.integers(0, 600, N)
    frame = pl.DataFrame({"y": y, "s": scores, "t": time, "g": RNG.integers(0, 1000, N)})

    def by_slices():
        rows = frame.sort("t")
        edges = ((max(0, start), start + 60) for start in range(-55, 600, 5))
        parts = (rows[slice(*rows["t"].search_sorted(pl.Series(pair), "left"))] for pair in edges)
        return [rapid.roc_auc(part["y"], part["s"]) for part in parts]

    sliding = ours(lambda: sm.Windowed(sm.ROCAUC(), 60, step=5), [(y, scores, time)], "time")
    yield Race("AUC in sliding windows of 12 steps", {OURS: sliding, "rapidstats": by_slices}, ROW)
    contenders = {
        OURS: ours(lambda: sm.Grouped(sm.ROCAUC()), [(y, scores, frame["g"])], "group"),
        "rapidstats": lambda: [
            rapid.roc_auc(p["y"], p["s"]) for _, p in sorted(frame.partition_by("g", as_dict=True).items())
        ],
    }
    yield Race("AUC in 1,000 groups", contenders, ROW)


def calls():
    rows = 256 * 300
    for work, make, metrics, evaluator, columns in [
        ("MSE", sm.MeanSquaredError, core.tm.MeanSquaredError, te.MeanSquaredError, peers.regression(rows)),
        (
            "Macro F1",
            macro_f1,
            lambda: tm.MulticlassF1Score(10, validate_args=False),
            lambda: te.MulticlassF1Score(num_classes=10, average="macro"),
            peers.labels(rows, 10),
        ),
        ("AUC", sm.ROCAUC, lambda: tm.BinaryAUROC(validate_args=False), te.BinaryAUROC, peers.binary(rows)),
    ]:
        parts = batches(256, *columns)
        swapped, per = [part[::-1] for part in peers.tensors(parts)], (len(parts), "batch")

        def each(make, call, parts):
            def contender():
                metric = make()
                return [call(metric, *part) for part in parts]

            return contender

        def running(metric, *part):
            metric.update(*part)
            return metric.compute()

        yield Race(
            f"{work}, step",
            {OURS: each(make, sm.Metric.step, parts), "TorchMetrics": each(metrics, torch.nn.Module.__call__, swapped)},
            per,
        )
        contenders = {
            OURS: each(make, running, parts),
            "TorchMetrics": each(metrics, running, swapped),
            "TorchEval": each(evaluator, running, swapped),
        }
        yield Race(f"{work}, compute after every batch", contenders, per)

        parts = batches(1000, *(np.resize(column, N) for column in columns))
        shards = [make().update(*part) for part in parts]
        theirs = [evaluator().update(*part[::-1]) for part in peers.tensors(parts)]
        contenders = {
            OURS: lambda shards=shards: sm.merge(shards).compute(),
            "TorchEval": lambda theirs=theirs, new=evaluator: new().merge_state(theirs).compute(),
        }
        yield Race(f"{work}, merging 1,000 shards", contenders, (1000, "shard"))

        whole, other = sm.merge(shards), evaluator().merge_state(theirs)

        def by_torch(other=other, new=evaluator):
            torch.save(other.state_dict(), file := io.BytesIO())
            (loaded := new()).load_state_dict(torch.load(io.BytesIO(file.getvalue())))
            return loaded.compute()

        contenders = {OURS: lambda whole=whole: sm.from_bytes(whole.to_bytes()).compute(), "TorchEval": by_torch}
        contenders["TorchEval, pickled"] = lambda other=other: pickle.loads(pickle.dumps(other)).compute()
        yield Race(f"{work}, save, load and compute after 1M rows", contenders)


def training():
    parts = batches(256, *peers.binary(256_000))

    def theirs():
        labels = [tm.BinaryAccuracy, tm.BinaryPrecision, tm.BinaryRecall, tm.BinaryF1Score]
        members = [cls(validate_args=False) for cls in (*labels, tm.BinaryAUROC, tm.BinaryAveragePrecision)]
        return core.tm.MetricCollection(dict(zip("abcdef", members, strict=True)))

    def six():
        labels = [cls(threshold=0.5) for cls in (sm.Accuracy, sm.Precision, sm.Recall, sm.F1Score)]
        return sm.MetricCollection([*labels, sm.ROCAUC(), sm.AveragePrecision()])

    contenders = {OURS: ours(six, peers.tensors(parts)), "TorchMetrics": torch_peer(theirs, parts)}
    yield Race("Six binary metrics together, 256-row batches of tensors", contenders, (len(parts), "batch"))
    losses = list(torch.from_numpy(RNG.random(2000, np.float32)))

    def mean(make):
        def contender():
            metric = make()
            for loss in losses:
                metric.update(loss)
            return metric.compute()

        return contender

    makers = {OURS: sm.Mean, "TorchEval": te.Mean, "TorchMetrics": lambda: core.tm.MeanMetric(nan_strategy="disable")}
    yield Race("Mean of a loss tensor a step", {name: mean(make) for name, make in makers.items()}, (2000, "step"))


def start_up():
    scripts = {
        OURS: "import streammetrics as sm; print(sm.ROCAUC().update([0, 1], [0.1, 0.9]).compute())",
        "scikit-learn": "from sklearn.metrics import roc_auc_score; print(roc_auc_score([0, 1], [0.1, 0.9]))",
        "rapidstats": "from rapidstats.metrics import roc_auc; print(roc_auc([0, 1], [0.1, 0.9]))",
        "TorchEval": "import torch, torcheval.metrics as te; s = torch.tensor([0., 1])\n"
        "print(te.BinaryAUROC().update(s, s).compute().item())",
    }
    yield Race(
        "Process start to a first AUC",
        {
            name: in_process([sys.executable, "-c", code], lambda lines: float(lines[0]))
            for name, code in scripts.items()
        },
    )


def races():
    for part in (types, containers, sizes, classes, segments, calls, training, start_up):
        yield from part()
