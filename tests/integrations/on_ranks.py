"""Checks that every rank runs: python on_ranks.py NAME. A failed assertion fails the process."""

import os
import sys

import pytest
import torch
import torch.distributed as dist
from sklearn import metrics as sk
from torch.utils.data import DataLoader, TensorDataset

import streammetrics as sm
from streammetrics.integrations.torch import EvalSampler, load_state_dict, state_dict, synced
from streammetrics.testing import assert_same

RANK, RANKS = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
GENERATOR = torch.Generator().manual_seed(0)
X = torch.randn(101, 3, generator=GENERATOR)
Y = (X[:, 0] + torch.randn(101, generator=GENERATOR) > 0).long()


def syncing():
    empty_rank = sm.MeanAbsoluteError().update([0, 0], [2, 4]) if RANK == 0 else sm.MeanAbsoluteError()
    assert synced(empty_rank).compute() == 3

    rows, accuracy = TensorDataset(torch.tensor([1, 1, 1]), torch.tensor([0, 1, 1])), sm.Accuracy()
    for y, p in DataLoader(rows, sampler=EvalSampler(rows)):
        accuracy.update(y, p)
    assert synced(accuracy).compute() == 2 / 3

    accuracy = sm.Accuracy().update([1], [RANK])
    assert synced(accuracy).compute() == 1 / 2
    assert synced(accuracy.update([1], [1])).compute() == 3 / 4

    labels = synced(sm.Recall(average=None).update(["ab"[RANK]], ["a"]))
    assert (labels.classes, list(labels.compute())) == (["a", "b"], [1, 0])

    with pytest.raises(sm.MergeError, match="threshold"):
        synced(sm.Accuracy(threshold=0.3 + RANK / 10))

    dataset, metric = TensorDataset(X, Y), sm.Grouped(sm.binary_metrics(from_logits=True))
    for x, y in DataLoader(dataset, 10, sampler=EvalSampler(dataset)):  # 6 steps on one rank, 5 on the other
        metric.update(y, x[:, 0], group=x[:, 1] > 0)
    total, half = synced(metric), X[:, 1] > 0
    assert_same(total.compute()[True]["roc_auc"], sk.roc_auc_score(Y[half], X[half, 0]))
    assert synced(metric, [dist.new_group([rank]) for rank in range(RANKS)][RANK]).count == metric.count
    print(total.to_bytes().hex())


def first_half():
    dataset, metric = TensorDataset(X, Y), sm.ROCAUC()
    for _, (x, y) in zip(range(3), DataLoader(dataset, 8, sampler=EvalSampler(dataset)), strict=False):
        metric.update(y, x[:, 0])
    checkpoint = {"metric": state_dict(metric), "empty": sm.Mean().state_dict(), "done": 3 * 8 * RANKS}
    if RANK == 0:
        torch.save(checkpoint, "checkpoint.pt")


def second_half():
    checkpoint, dataset = torch.load("checkpoint.pt", weights_only=True), TensorDataset(X, Y)
    metric = load_state_dict(sm.ROCAUC(), checkpoint["metric"])
    for x, y in DataLoader(dataset, 8, sampler=EvalSampler(dataset, start=checkpoint["done"])):
        metric.update(y, x[:, 0])
    total = synced(metric)
    assert total.count == 101
    assert_same(total.compute(), sk.roc_auc_score(Y, X[:, 0]))


if __name__ == "__main__":
    dist.init_process_group("gloo", os.environ["INIT_METHOD"], rank=RANK, world_size=RANKS)
    globals()[sys.argv[1]]()
    dist.barrier()
    dist.destroy_process_group()
