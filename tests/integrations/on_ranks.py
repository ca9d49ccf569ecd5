"""Checks that every rank runs: python on_ranks.py NAME. A failed assertion fails the process."""

import os
import sys

import numpy as np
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


def lightning_epochs():
    import lightning
    from lightning.pytorch.callbacks import ModelCheckpoint
    from lightning.pytorch.plugins.environments import TorchElasticEnvironment
    from lightning.pytorch.strategies import DDPStrategy

    from streammetrics.integrations.lightning import EpochMetrics

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.epochs = torch.nn.Linear(3, 1), []
            metrics = sm.binary_metrics(from_logits=True)
            self.by_stage = {stage: EpochMetrics(metrics, stage) for stage in ("train", "val", "test")}

        def configure_callbacks(self):
            return list(self.by_stage.values())

        def training_step(self, batch, index):
            self.by_stage["train"].update(batch[1], batch[0][:, 0])
            return self.layer(batch[0]).mean()

        def validation_step(self, batch, index):
            self.by_stage["val"].update(batch[1], batch[0][:, 0])

        def test_step(self, batch, index, dataloader_idx):
            self.by_stage["test"].update({"y_true": batch[1], "y_score": batch[0][:, 0]})

        def on_train_epoch_end(self):
            self.epochs.append([self.by_stage[stage].last.count for stage in ("train", "val")])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def loader(rows, size, **settings):
        return DataLoader(TensorDataset(X[:rows], Y[:rows]), size, **settings)

    def trainer(**settings):
        strategy = DDPStrategy(cluster_environment=TorchElasticEnvironment(), process_group_backend="gloo")
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        return lightning.Trainer(accelerator="cpu", devices=RANKS, strategy=strategy, **quiet, **settings)

    model, first = (
        Model(),
        trainer(max_epochs=2, callbacks=[ModelCheckpoint("saved", "{step}", every_n_train_steps=2, save_top_k=-1)]),
    )
    first.fit(model, loader(101, 8, shuffle=True), loader(21, 4))
    assert model.epochs == [[101, 21]] * 2
    assert_same(model.by_stage["train"].last.compute()["roc_auc"], sk.roc_auc_score(Y, X[:, 0]))
    assert float(first.callback_metrics["val_roc_auc"]) == pytest.approx(sk.roc_auc_score(Y[:21], X[:21, 0]))

    own = TensorDataset(X[:7], Y[:7])
    first.test(model, [loader(21, 5), loader(1, 4), DataLoader(own, 2, sampler=EvalSampler(own))], verbose=False)
    assert model.by_stage["test"].last.count == 21 + 1 + 7

    resumed = Model()
    trainer(max_steps=4, enable_checkpointing=False).fit(
        resumed, loader(101, 8), loader(21, 4), ckpt_path="saved/step=2.ckpt", weights_only=True
    )
    train = resumed.by_stage["train"]
    assert train.last.count + synced(train.metric).count == 4 * 8 * RANKS


def transformers_trainer():
    from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

    from streammetrics.integrations.transformers import compute_metrics

    torch.manual_seed(0)
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=7, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
    ).eval()
    tokens = torch.randint(7, (21, 9))
    labels = torch.where(torch.rand(21, 9) < 0.3, -100, tokens)
    with torch.no_grad():
        kept = labels[:, 1:] != -100
        y, scores = labels[:, 1:][kept], model(tokens).logits[:, :-1][kept].double().softmax(1)
    metric = sm.MetricCollection(
        [sm.Accuracy(normalize=False, class_axis=-1), sm.LogLoss(from_logits=True)], ignore_index=-100
    )
    arguments = TrainingArguments(
        "out", batch_eval_metrics=True, per_device_eval_batch_size=4, use_cpu=True, ddp_backend="gloo", report_to="none"
    )
    dataset = [{"input_ids": a, "labels": b} for a, b in zip(tokens, labels, strict=True)]
    trainer = Trainer(model, arguments, eval_dataset=dataset, compute_metrics=compute_metrics(metric, shift=True))
    assert trainer.args.world_size == RANKS
    for _ in range(2):
        values = trainer.evaluate()
        assert values["eval_accuracy"] == sk.accuracy_score(y, scores.argmax(1), normalize=False)
        np.testing.assert_allclose(values["eval_log_loss"], sk.log_loss(y, scores), rtol=1e-6)  # the model is float32


if __name__ == "__main__":
    dist.init_process_group("gloo", os.environ["INIT_METHOD"], rank=RANK, world_size=RANKS)
    globals()[sys.argv[1]]()
    dist.barrier()
    dist.destroy_process_group()
