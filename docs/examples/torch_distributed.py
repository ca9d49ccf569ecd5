"""Run with: torchrun --nproc-per-node 2 torch_distributed.py (or with python, on one process)."""

import os

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, TensorDataset

import streammetrics as sm
from streammetrics.integrations.torch import EvalSampler, synced

if "RANK" in os.environ:
    dist.init_process_group(
        "gloo", os.environ.get("INIT_METHOD"), rank=int(os.environ["RANK"]), world_size=int(os.environ["WORLD_SIZE"])
    )

torch.manual_seed(0)
features = torch.randn(1001, 4)
dataset = TensorDataset(features, (features.sum(1) + torch.randn(1001) > 0).long())

metrics = sm.binary_metrics(from_logits=True)
for x, y in DataLoader(dataset, batch_size=64, sampler=EvalSampler(dataset)):
    metrics.update(y, x.sum(1))  # your model's logits

total = synced(metrics)
print(f"{total.count} rows, AUC {total.compute()['roc_auc']:.4f}")
if dist.is_initialized():
    dist.destroy_process_group()
