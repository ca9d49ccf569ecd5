"""Run with: python lightning_module.py"""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import streammetrics as sm
from streammetrics.integrations.lightning import EpochMetrics


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
        self.val = EpochMetrics(sm.binary_metrics(from_logits=True))

    def configure_callbacks(self):
        return [self.val]

    def validation_step(self, batch, index):
        x, y = batch
        self.val.update(y, self.layer(x))  # logs val_accuracy, val_roc_auc, ...

    def training_step(self, batch, index):
        x, y = batch
        return torch.nn.functional.binary_cross_entropy_with_logits(self.layer(x)[:, 0], y)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.5)


if __name__ == "__main__":
    torch.manual_seed(0)
    features = torch.randn(401, 4)
    labels = (features.sum(1) + torch.randn(401) > 0).float()
    train, val = (DataLoader(TensorDataset(features[at], labels[at]), 16) for at in (slice(300), slice(300, None)))
    model = Classifier()
    trainer = lightning.Trainer(max_epochs=2, accelerator="cpu", logger=False, enable_checkpointing=False)
    trainer.fit(model, train, val)
    print(f"{model.val.last.count} rows, AUC {trainer.callback_metrics['val_roc_auc']:.4f}")
