"""Checks that each of two ranks runs, all in one process since it is slow to start."""

import logging
import os
import random
import runpy
import warnings
from pathlib import Path

import lightning
import pytest
import torch.distributed as dist
from lightning.pytorch.plugins.environments import TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import CombinedLoader
from lightning_parts import (
    LABELS,
    QUIET,
    SCORES,
    Model,
    count_rows,
    loader,
    numbered,
    row_counter,
    rows_in,
    saving_every_step,
)
from sklearn import metrics as sk
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler
from torchdata.stateful_dataloader import StatefulDataLoader

import streammetrics as sm
from streammetrics.integrations.lightning import EpochMetrics
from streammetrics.integrations.samplers import Layout
from streammetrics.integrations.torch import EvalSampler

RANK = int(os.environ["RANK"])


def trainer(**settings):
    strategy = DDPStrategy(cluster_environment=TorchElasticEnvironment(), process_group_backend="gloo")
    settings = {"max_epochs": 1, "enable_checkpointing": "callbacks" in settings} | settings
    return lightning.Trainer(devices=2, strategy=strategy, **QUIET, **settings)


def counted(stage, loaders, feed=count_rows, **settings):
    callback = EpochMetrics(row_counter(), stage)
    run = {"train": "fit", "val": "validate", "test": "test"}[stage]
    getattr(trainer(**settings), run)(
        Model(callback, feed=feed), loaders, **({} if run == "fit" else {"verbose": False})
    )
    return callback


def check_values_of_every_stage():
    train, val = (EpochMetrics(sm.binary_metrics(from_logits=True), stage) for stage in ("train", "val"))
    model = Model(train, val, feed=lambda callback, batch: callback.update((LABELS[batch[0]], SCORES[batch[0]])))
    run = trainer(max_epochs=2)
    run.fit(model, loader(101, 8, shuffle=True), loader(21, 4))
    for callback, rows in (train, 101), (val, 21):
        expected = sk.roc_auc_score(LABELS[:rows], SCORES[:rows])
        assert callback.last.count == rows
        assert callback.last.compute()["roc_auc"] == pytest.approx(expected, rel=1e-9)
        assert float(run.callback_metrics[f"{callback.stage}_roc_auc"]) == pytest.approx(expected)


def check_nested_loaders_of_every_kind():
    def sampler(rows):
        return DistributedSampler(numbered(rows), shuffle=False)

    class Backwards:
        def __init__(self, sampler):
            self.sampler = sampler

        def __len__(self):
            return 2

        def __iter__(self):
            rows = list(self.sampler)
            return iter([rows[:1:-1], rows[:2]])

    loaders = {
        "plain": [loader(rows, 4, sampler=sampler(rows)) for rows in (21, 1, 8)],
        "unpadded": {"few": DataLoader(numbered(7), 2, sampler=EvalSampler(numbered(7)))},
        "own": [
            DataLoader(numbered(9), batch_sampler=Backwards(sampler(9))),
            DataLoader(numbered(9), None, sampler=BatchSampler(sampler(9), 2, False)),
            DataLoader(numbered(9), 2, sampler=sampler(9), drop_last=True),
        ],
    }
    found = counted("test", loaders, use_distributed_sampler=False).last_by_loader
    assert [rows_in(found[at]) for at in range(7)] == [list(range(rows)) for rows in (21, 1, 8, 7, 9, 9, 8)]

    class Shuffling(Backwards):
        def __iter__(self):
            return iter([random.sample(batch, len(batch)) for batch in super().__iter__()])

    if RANK == 1:
        with pytest.raises(sm.DataError, match="drop_last=True"):
            Layout(DataLoader(numbered(99), batch_sampler=Shuffling(sampler(99))))


def check_a_dict_of_training_loaders():
    for key, rows in ("a", 65), ("b", 72):
        loaders = {"a": loader(65, 8), "b": loader(72, 8)}
        found = counted("train", loaders, lambda callback, batch, key=key: count_rows(callback, batch[key]))
        assert rows_in(found.last) == list(range(rows))


def check_a_cycled_loader_loses_its_padding_in_every_cycle():
    def feed(callback, batch):
        count_rows(callback, batch["short"][0], loader=("short", 0))
        count_rows(callback, batch["long"], loader="long")

    found = counted("train", {"short": [loader(7, 2)], "long": loader(16, 2, start=100)}, feed)
    assert rows_in(found.last) == sorted([*range(7), *range(7), *range(100, 116)])


def check_validation_loaders_side_by_side():
    def feed(callback, batch):
        for part in filter(None, batch):
            count_rows(callback, part)

    found = counted("val", CombinedLoader([loader(5, 2), loader(15, 2, start=100)], "max_size"), feed)
    assert rows_in(found.last_by_loader[None]) == [*range(5), *range(100, 115)]


def check_rows_of_an_unknown_loader_stop():
    def feed(callback, batch):
        if RANK == 1:
            with pytest.raises(sm.DataError, match=r"loader= naming one of \['a', 'b'\]"):
                count_rows(callback, batch["a"])
            with pytest.raises(sm.DataError, match="mask="):
                count_rows(callback, [batch["a"][0][:1]], loader="a")
        count_rows(callback, batch["a"], loader="a")

    assert rows_in(counted("train", {"a": loader(7, 4), "b": loader(8, 4)}, feed).last) == list(range(7))


def check_keys_of_text_and_of_several_columns_lose_their_padding():
    def feed(callback, batch):
        [rows] = batch
        callback.update(rows, rows, group=([str(int(row)) for row in rows], rows))

    assert rows_in(counted("val", loader(7, 2), feed).last) == [(str(row), row) for row in range(7)]


def check_resuming_in_the_middle_of_an_epoch():
    def resumed(kind, step):
        train, val = EpochMetrics(row_counter(), "train"), EpochMetrics(row_counter())
        rows = kind(numbered(101), 8, sampler=DistributedSampler(numbered(101), shuffle=False))
        run = trainer(callbacks=[saving_every_step(kind.__name__)]) if step is None else trainer()
        path = step and f"{kind.__name__}/step={step}.ckpt"
        run.fit(Model(train, val), rows, [loader(21, 4), loader(5, 4)], ckpt_path=path)
        assert [rows_in(val.last_by_loader[at]) for at in (0, 1)] == [list(range(21)), list(range(5))]
        return rows_in(train.last)

    assert resumed(DataLoader, None) == resumed(StatefulDataLoader, None) == list(range(101))
    # Lightning restarts a plain loader, and takes the five steps that were left from its first rows.
    assert resumed(DataLoader, 2) == sorted([*range(2 * 16), *range(5 * 16)])
    assert resumed(StatefulDataLoader, 2) == list(range(101))


def check_step_values_leave_out_padding():
    values = []
    callback = EpochMetrics(sm.Mean())
    model = Model(callback, feed=lambda callback, batch: values.append(callback.step(batch[0])))
    trainer().validate(model, [loader(7, 4), loader(1, 4, start=9)], verbose=False)
    assert values == [3, 9]  # rows 0, 2, 4 and 6 on one rank, and 1, 3 and 5 on the other
    assert [one.count for one in callback.last_by_loader.values()] == [7, 1]


def check_the_example():
    path = Path(__file__).parents[2] / "docs/examples/lightning_resume.py"
    ran = runpy.run_path(str(path), run_name="__main__")
    model, logged = ran["model"], ran["trainer"].callback_metrics
    assert model.train_metrics.last.count == 7 * 16  # three steps were saved, and four more take the first rows again
    for at, name in enumerate(("clean", "noisy")):
        x, y = ran[name].dataset.tensors
        assert model.val_metrics.last_by_loader[at].count == len(y)
        expected = sk.roc_auc_score(y, model.layer(x).detach())
        assert float(logged[f"val_auc/dataloader_idx_{at}"]) == pytest.approx(expected)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    dist.init_process_group("gloo", os.environ["INIT_METHOD"], rank=RANK, world_size=2)
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check()
            print(name)
    dist.barrier()
    dist.destroy_process_group()
