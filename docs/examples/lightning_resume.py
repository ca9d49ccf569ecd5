"""Two validation loaders on two ranks, resumed in the middle of an epoch. Run with: python lightning_resume.py"""

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader, TensorDataset

import streammetrics as sm
from streammetrics.integrations.lightning import EpochMetrics


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
        self.train_metrics = EpochMetrics(sm.LogLoss(from_logits=True), "train", name="loss")
        self.val_metrics = EpochMetrics(sm.ROCAUC(from_logits=True), name="auc")

    def configure_callbacks(self):
        return [self.train_metrics, self.val_metrics]

    def training_step(self, batch, index):
        x, y = batch
        logits = self.layer(x)[:, 0]
        self.train_metrics.update(y, logits)
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, y)

    def validation_step(self, batch, index, dataloader_idx):
        x, y = batch
        self.val_metrics.update(y, self.layer(x))  # logs val_auc/dataloader_idx_0 and val_auc/dataloader_idx_1

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.5)


def loader(rows, noise):
    features = torch.randn(rows, 4)
    return DataLoader(TensorDataset(features, (features.sum(1) + noise * torch.randn(rows) > 0).float()), 8)


if __name__ == "__main__":
    torch.manual_seed(0)
    train, clean, noisy = loader(101, noise=1), loader(21, noise=0), loader(35, noise=4)
    settings = {"accelerator": "cpu", "devices": 2, "strategy": "ddp", "logger": False, "enable_progress_bar": False}

    saving = ModelCheckpoint("checkpoints", "third_step", every_n_train_steps=3, enable_version_counter=False)
    lightning.Trainer(max_steps=3, callbacks=[saving], **settings).fit(Classifier(), train, [clean, noisy])

    model, trainer = Classifier(), lightning.Trainer(max_epochs=1, enable_checkpointing=False, **settings)
    trainer.fit(model, train, [clean, noisy], ckpt_path="checkpoints/third_step.ckpt")
    trainer.print(trainer.callback_metrics)
