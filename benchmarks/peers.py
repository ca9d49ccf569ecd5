"""Each library's way from batches to a value, with its validation off and every core allowed."""

import numpy as np
import sklearn
import torch

sklearn.set_config(assume_finite=True, skip_parameter_validation=True)


def batches(size, *columns):
    return [tuple(column[i : i + size] for column in columns) for i in range(0, len(columns[0]), size)]


def tensors(parts):
    return [tuple(torch.from_numpy(np.ascontiguousarray(column)) for column in part) for part in parts]


def ours(make, parts, *names):
    """`names` are the keywords of the columns after the first two."""

    def contender():
        metric = make()
        if names:
            for y_true, y_pred, *rest in parts:
                metric.update(y_true, y_pred, **dict(zip(names, rest, strict=True)))
        else:
            for y_true, y_pred in parts:
                metric.update(y_true, y_pred)
        return metric.compute()

    return contender


def torch_peer(make, parts, *names):
    """TorchMetrics or TorchEval, given tensors made beforehand."""
    parts = tensors(parts)

    @torch.inference_mode()
    def contender():
        metric = make()
        for y_true, y_pred, *rest in parts:
            metric.update(y_pred, y_true, **dict(zip(names, rest, strict=True)))
        return metric.compute()

    return contender


def in_memory(function, parts, *names, **settings):
    """Keep every batch, join them, and call a function once."""

    def contender():
        y_true, y_pred, *rest = (np.concatenate(c) if len(c) > 1 else c[0] for c in zip(*parts, strict=True))
        return function(y_true, y_pred, **dict(zip(names, rest, strict=True)), **settings)

    return contender


def river(make, rows):
    def contender():
        metric = make()
        for y_true, y_pred in rows:
            metric.update(y_true, y_pred)
        return metric.get()

    return contender


def regression(rows, dtype=np.float32, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(10, 3, rows)
    return y.astype(dtype), (y + rng.normal(0, 1, rows)).astype(dtype)


def labels(rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, classes, rows)
    return y, np.where(rng.random(rows) < 0.7, y, rng.integers(0, classes, rows))


def binary(rows, dtype=np.float32, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.3).astype(np.int64)
    return y, (1 / (1 + np.exp(1 - 1.5 * y - rng.normal(0, 1, rows)))).astype(dtype)


def logits(rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    y, scores = rng.integers(0, classes, rows), rng.standard_normal((rows, classes), np.float32)
    scores[np.arange(rows), y] += 2
    return y, scores


def softmax(scores):
    return torch.from_numpy(scores).softmax(1).numpy()
