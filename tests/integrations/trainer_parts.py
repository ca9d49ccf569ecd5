"""Tiny models for Transformers' `Trainer`."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

import streammetrics as sm
from streammetrics.integrations.transformers import compute_metrics

RIGHT = sm.Accuracy(normalize=False)


class Oracle(torch.nn.Module):
    """Gets every label right. `before(labels)` gives the outputs that come ahead of the logits."""

    def __init__(self, before=lambda labels: {}):
        super().__init__()
        self.layer, self.before = torch.nn.Linear(1, 1), before

    def forward(self, input_ids, labels):
        return {"loss": torch.zeros(()), **self.before(labels), "logits": torch.eye(3)[labels]}


def arguments(kind=TrainingArguments, **settings):
    usual = {"batch_eval_metrics": True, "per_device_eval_batch_size": 4, "use_cpu": True, "report_to": "none"}
    return kind("out", disable_tqdm=True, **usual | settings)


def examples(count):
    return [{"input_ids": torch.tensor([row]), "labels": torch.tensor(row % 3)} for row in range(count)]


def oracle_trainer(model, count, output=None, **settings):
    function = compute_metrics(RIGHT, output=output)
    return Trainer(model, arguments(**settings), eval_dataset=examples(count), compute_metrics=function)


def language_model():
    """The model, 21 sequences, and the labels and probabilities of their tokens, with a mask of those that count."""
    torch.manual_seed(0)
    config = GPT2Config(vocab_size=7, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
    model, tokens = GPT2LMHeadModel(config).eval(), torch.randint(7, (21, 9))
    labels = torch.where(torch.rand(21, 9) < 0.3, -100, tokens)
    with torch.no_grad():
        scores = model(tokens).logits[:, :-1].double().softmax(-1)
    return model, [{"input_ids": a, "labels": b} for a, b in zip(tokens, labels, strict=True)], labels[:, 1:], scores
