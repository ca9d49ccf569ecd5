"""The commonest work, on small batches and on large."""

import fastdigest
import numpy as np
import rapidstats.metrics as rapid
import river.metrics
import sklearn.metrics as sk
import tdigest
import torchmetrics as tm
from torcheval import metrics as te

import streammetrics as sm

from . import peers
from .harness import OURS, Race
from .peers import batches, in_memory, ours, torch_peer

SHAPES = [
    ("256-row batches", 256, 256 * 2000, (2000, "batch")),
    ("1M-row batches", 10**6, 4 * 10**6, (4 * 10**6, "row")),
]


def whole_only(per):
    """A function of all the rows has no cost a batch to compare, though its total is still shown."""
    return ("scikit-learn", "rapidstats") if per[1] == "batch" else ()


def mse(title, parts, per, feed=list, rapidstats=True):
    contenders = {
        OURS: ours(sm.MeanSquaredError, feed(parts)),
        "TorchEval": torch_peer(te.MeanSquaredError, parts),
        "TorchMetrics": torch_peer(tm.MeanSquaredError, parts),
        "scikit-learn": in_memory(sk.mean_squared_error, parts),
    }
    if rapidstats:
        contenders["rapidstats"] = in_memory(rapid.mean_squared_error, parts)
    return Race(f"MSE, {title}", contenders, per, unranked=whole_only(per))


def five(title, parts, per):
    def theirs():
        members = [tm.MeanSquaredError(), tm.MeanSquaredError(squared=False), tm.MeanAbsoluteError()]
        return tm.MetricCollection(dict(zip("abcde", [*members, tm.R2Score(), tm.ExplainedVariance()], strict=True)))

    classes = (sm.MeanSquaredError, sm.RootMeanSquaredError, sm.MeanAbsoluteError, sm.R2Score, sm.ExplainedVariance)
    contenders = {
        OURS: ours(lambda: sm.MetricCollection([cls() for cls in classes]), parts),
        "TorchMetrics": torch_peer(theirs, parts),
    }
    return Race(f"MSE, RMSE, MAE, R2 and explained variance, {title}", contenders, per, tolerance=1e-3)


def macro_f1(title, parts, per, classes=10):
    contenders = {
        OURS: ours(lambda: sm.F1Score(average="macro"), parts),
        "TorchEval": torch_peer(lambda: te.MulticlassF1Score(num_classes=classes, average="macro"), parts),
        "scikit-learn": in_memory(sk.f1_score, parts, average="macro"),
    }
    if classes <= 1000:  # beyond that, its K x K count takes gigabytes
        make = tm.classification.MulticlassF1Score
        contenders["TorchMetrics"] = torch_peer(lambda: make(classes, validate_args=False), parts)
    return Race(f"Macro F1, {title}", contenders, per, unranked=whole_only(per))


def auc(title, parts, per):
    contenders = {
        OURS: ours(sm.ROCAUC, parts),
        "TorchEval": torch_peer(te.BinaryAUROC, parts),
        "TorchMetrics": torch_peer(lambda: tm.classification.BinaryAUROC(validate_args=False), parts),
        "scikit-learn": in_memory(sk.roc_auc_score, parts),
        "rapidstats": in_memory(rapid.roc_auc, parts),
    }
    return Race(f"AUC, {title}", contenders, per, unranked=whole_only(per))


def log_loss(title, parts, per):
    return Race(
        f"Log loss, {title}", {OURS: ours(sm.LogLoss, parts), "scikit-learn": in_memory(sk.log_loss, parts)}, per
    )


def median(title, parts, per, slow_peer=False):
    def digested(digest, read):
        for y_true, y_pred in parts:
            digest.batch_update(np.abs(y_true - y_pred))
        return read(digest)

    contenders = {
        OURS: ours(sm.MedianAbsoluteError, parts),
        "fastdigest": lambda: digested(fastdigest.TDigest(), lambda digest: digest.median()),
        "scikit-learn": in_memory(sk.median_absolute_error, parts),
    }
    if slow_peer:
        contenders["tdigest"] = lambda: digested(tdigest.TDigest(), lambda digest: digest.percentile(50))
    return Race(
        f"Median absolute error, {title}",
        contenders,
        per,
        unranked=("scikit-learn",),
        looser={"fastdigest": 1e-2, "tdigest": 1e-2},
    )


def one_row(rows=50_000):
    for work, make, theirs, columns in [
        ("MSE", sm.MeanSquaredError, river.metrics.MSE, peers.regression(rows, float)),
        ("Macro F1", lambda: sm.F1Score(average="macro"), river.metrics.MacroF1, peers.labels(rows, 10)),
        ("Log loss", sm.LogLoss, river.metrics.LogLoss, peers.binary(rows, float)),
    ]:
        pairs = list(zip(*(column.tolist() for column in columns), strict=True))
        yield Race(
            f"{work}, one row a call", {OURS: ours(make, pairs), "River": peers.river(theirs, pairs)}, (rows, "row")
        )


def races():
    for title, size, rows, per in SHAPES:
        numbers, scores = batches(size, *peers.regression(rows)), batches(size, *peers.binary(rows))
        yield mse(title, numbers, per)
        yield mse(f"{title} of tensors", numbers, per, peers.tensors)
        yield five(title, numbers, per)
        yield macro_f1(title, batches(size, *peers.labels(rows, 10)), per)
        yield auc(title, scores, per)
        yield log_loss(title, scores, per)
        yield median(title, numbers, per)
    yield median("20,000 rows", batches(20_000, *peers.regression(20_000)), (20_000, "row"), slow_peer=True)
    yield from one_row()
