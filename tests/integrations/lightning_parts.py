"""A model whose steps do whatever a test says, and data whose rows tell which they are."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import streammetrics as sm

GENERATOR = torch.Generator().manual_seed(0)
SCORES = torch.randn(200, generator=GENERATOR)
LABELS = (SCORES + torch.randn(200, generator=GENERATOR) > 0).long()
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}


def numbered(rows, start=0):
    return TensorDataset(torch.arange(start, start + rows))


def loader(rows, size, start=0, **settings):
    return DataLoader(numbered(rows, start), size, **settings)


def row_counter():
    """A metric from which `rows_in` can tell how often each row was counted."""
    return sm.Grouped(sm.Accuracy(normalize=False))


def count_rows(callback, batch, **settings):
    [rows] = batch
    callback.update(rows, rows, group=rows, **settings)


def rows_in(metric):
    return sorted(row for row, times in metric.compute().items() for _ in range(int(times)))


class Model(lightning.LightningModule):
    """Each step calls `feed(callback, batch)` for the callbacks of its stage."""

    def __init__(self, *callbacks, feed=count_rows):
        super().__init__()
        self.layer, self.ours, self.feed = torch.nn.Linear(1, 1), callbacks, feed
        self.lr, self.batch_size = 0.1, 2

    def configure_callbacks(self):
        return list(self.ours)

    def feed_stage(self, stage, batch):
        for callback in self.ours:
            if callback.stage == stage:
                self.feed(callback, batch)

    def training_step(self, batch, index):
        self.feed_stage("train", batch)
        return self.layer(torch.ones(1)).square().sum()

    def validation_step(self, batch, index, dataloader_idx=0):
        self.feed_stage("val", batch)

    def test_step(self, batch, index, dataloader_idx=0):
        self.feed_stage("test", batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.lr)


def saving_every_step(folder):
    return lightning.pytorch.callbacks.ModelCheckpoint(folder, "{step}", every_n_train_steps=1, save_top_k=-1)
