"""A classification head and a regression head, under Lightning. Run with: python two_heads.py"""

import lightning
import torch
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

import streammetrics as sm
from streammetrics.integrations.lightning import EpochMetrics


class TwoHeads(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.kind, self.size = torch.nn.Linear(4, 3), torch.nn.Linear(4, 1)
        kinds = sm.MetricCollection({"accuracy": sm.Accuracy(), "f1": sm.F1Score(average="macro")})
        self.val = EpochMetrics(sm.MultiTask({"kind": kinds, "size": sm.MeanAbsoluteError()}))

    def configure_callbacks(self):
        return [self.val]

    def validation_step(self, batch, index):
        x, kind, size = batch
        self.val.update({"kind": kind, "size": size}, {"kind": self.kind(x), "size": self.size(x)})

    def training_step(self, batch, index):
        x, kind, size = batch
        return functional.cross_entropy(self.kind(x), kind) + functional.mse_loss(self.size(x)[:, 0], size)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


torch.manual_seed(0)
features = torch.randn(250, 4)
rows = TensorDataset(features, features[:, :3].argmax(1), features.sum(1) + torch.randn(250))
train, val = (DataLoader(TensorDataset(*rows[at]), 16) for at in (slice(200), slice(200, None)))
model = TwoHeads()
trainer = lightning.Trainer(max_epochs=1, accelerator="cpu", logger=False, enable_checkpointing=False)
trainer.fit(model, train, val)
print(trainer.callback_metrics)  # val_kind.accuracy, val_kind.f1 and val_size
