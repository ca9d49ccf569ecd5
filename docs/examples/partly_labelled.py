"""Several labels a sample, some of them unknown. Run with: python partly_labelled.py"""

import torch
from torch.utils.data import DataLoader, TensorDataset

import streammetrics as sm

UNKNOWN = -1

torch.manual_seed(0)
findings = torch.randint(2, (90, 4))
logits = torch.randn(90, 4) + 2 * findings - 1  # your model's output
findings[torch.rand(90, 4) < 0.3] = UNKNOWN

metrics = sm.MetricCollection(
    {
        "auc": sm.ROCAUC(multilabel=True, average="macro", from_logits=True),
        "f1": sm.F1Score(multilabel=True, average=None, threshold=0.5, from_logits=True),
    },
    ignore_index=UNKNOWN,
)
for finding, output in DataLoader(TensorDataset(findings, logits), batch_size=16):
    metrics.update(finding, output)  # each label is judged on the samples where it is known
print(metrics.scalars())
