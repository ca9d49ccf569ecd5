"""Checks of Accelerate, and of the `Trainer` that is built on it, which each of two ranks runs."""

import itertools
import os

import pytest
import torch
import torch.distributed as dist
from accelerate import Accelerator, DataLoaderConfiguration, skip_first_batches
from sklearn import metrics as sk
from torch.utils.data import BatchSampler, DataLoader, IterableDataset, SubsetRandomSampler
from trainer_parts import RIGHT, Oracle, arguments, examples, language_model, oracle_trainer
from transformers import Seq2SeqTrainer, Seq2SeqTrainingArguments, Trainer

import streammetrics as sm
from streammetrics.integrations.accelerate import PreparedMetric
from streammetrics.integrations.transformers import compute_metrics

RANK = int(os.environ["RANK"])


class Stream(IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return iter(torch.arange(self.rows))


class SizedStream(Stream):
    def __len__(self):
        return self.rows


def accelerator(**settings):
    made = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(**settings))
    assert made.num_processes == 2
    return made


def row_counter(made):
    return PreparedMetric(sm.Grouped(RIGHT), made)


def counted(loader, **settings):
    """How often each row was counted."""
    made = accelerator(**settings)
    metric = row_counter(made)
    for rows in made.prepare(loader):
        metric.update(rows, rows, group=rows)
    return metric.synced().compute()


def once(rows):
    return dict.fromkeys(range(rows), 1)


def check_every_way_of_dealing_batches():
    ways = [{}, {"split_batches": True}, {"even_batches": False}, {"dispatch_batches": True}]
    ways.append({"dispatch_batches": True, "split_batches": True})
    for rows, settings in itertools.product((3, 8, 32, 37, 43), ways):
        assert counted(DataLoader(torch.arange(rows), 8, shuffle=True), **settings) == once(rows), (rows, settings)
    for settings in ways:
        assert counted(DataLoader(torch.arange(37), 8, drop_last=True), **settings) == once(32), settings


def check_samplers_of_the_users_own():
    rows = torch.arange(48)
    assert counted(DataLoader(rows, 8, sampler=SubsetRandomSampler(range(37)))) == once(37)
    assert counted(DataLoader(rows, None, sampler=BatchSampler(range(37), 8, False))) == once(37)
    assert counted(DataLoader(rows, batch_sampler=[[0, 1, 2], [3], [4, 5]])) == once(6)


def check_streams():
    for rows in (5, 32, 37, 43):
        assert counted(DataLoader(Stream(rows), 8)) == once(rows)
        assert counted(DataLoader(SizedStream(rows), 8), dispatch_batches=False) == once(rows)
    assert counted(DataLoader(Stream(37), 8, drop_last=True), dispatch_batches=False) == once(32)
    with pytest.raises(sm.DataError, match="__len__"):
        counted(DataLoader(Stream(37), 8), dispatch_batches=False)


def check_a_loop_inside_a_loop():
    made = accelerator()
    outer, inner = made.prepare(DataLoader(torch.arange(37), 8), DataLoader(torch.arange(21), 4))
    train, val = row_counter(made), row_counter(made)
    for rows in outer:
        val.reset()
        for others in inner:
            val.update(others, others, group=others)
        next(iter(inner))  # Accelerate takes a loader that was left early to be under way still
        train.update(rows, rows, group=rows, loader=outer)
    assert (train.synced().compute(), val.synced().compute()) == (once(37), once(21))


def check_resuming_from_a_checkpoint():
    def start():
        made = accelerator()
        made.register_for_checkpointing(metric := row_counter(made))
        return made, metric, made.prepare(DataLoader(torch.arange(37), 8))

    made, metric, loader = start()
    for rows in itertools.islice(loader, 1):
        metric.update(rows, rows, group=rows)
    made.save_state("state")
    made.wait_for_everyone()
    made, metric, loader = start()
    made.load_state("state")
    assert metric.synced().compute() == once(16)
    for rows in skip_first_batches(loader, 1):
        metric.update(rows, rows, group=rows)
    assert metric.synced().compute() == once(37)


def check_a_language_model():
    model, dataset, labels, scores = language_model()
    y, scores = labels[labels != -100], scores[labels != -100]
    members = [sm.Accuracy(normalize=False, class_axis=-1), sm.LogLoss(from_logits=True)]
    function = compute_metrics(sm.MetricCollection(members, ignore_index=-100), shift=True)
    trainer = Trainer(model, arguments(ddp_backend="gloo"), eval_dataset=dataset, compute_metrics=function)
    assert trainer.args.world_size == 2
    for _ in range(2):
        values = trainer.evaluate()
        assert values["eval_accuracy"] == sk.accuracy_score(y, scores.argmax(1), normalize=False)
        assert values["eval_log_loss"] == pytest.approx(sk.log_loss(y, scores), rel=1e-6)  # the model is float32


def check_an_auxiliary_loss_when_the_last_batch_has_a_sample_for_each_rank():
    model = Oracle(lambda labels: {"aux_loss": torch.ones(())})
    assert oracle_trainer(model, 10, ddp_backend="gloo").evaluate()["eval_accuracy"] == 10


def check_trainer_counts_no_padding_in_a_stream():
    class Examples(SizedStream):
        def __iter__(self):
            return iter(examples(self.rows))

    for is_dispatched in True, False:
        trainer = oracle_trainer(
            Oracle(), 0, ddp_backend="gloo", accelerator_config={"dispatch_batches": is_dispatched}
        )
        assert trainer.evaluate(Examples(13))["eval_accuracy"] == 13


def check_the_sequence_to_sequence_trainer_counts_no_padding():
    settings = arguments(Seq2SeqTrainingArguments, ddp_backend="gloo")
    trainer = Seq2SeqTrainer(Oracle(), settings, eval_dataset=examples(13), compute_metrics=compute_metrics(RIGHT))
    assert trainer.evaluate()["eval_accuracy"] == 13


if __name__ == "__main__":
    dist.init_process_group("gloo", os.environ["INIT_METHOD"], rank=RANK, world_size=2)
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check()
            print(name)
    dist.barrier()
    dist.destroy_process_group()
