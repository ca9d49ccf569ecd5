"""Token tagging, scored without the "O" class, under Transformers. Run with: python token_tagging.py"""

import tempfile

import torch
from transformers import BertConfig, BertForTokenClassification, Trainer, TrainingArguments

import streammetrics as sm
from streammetrics.integrations.transformers import compute_metrics

TAGS = ["O", "PERSON", "PLACE", "DATE"]

torch.manual_seed(0)
sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
model = BertForTokenClassification(BertConfig(vocab_size=50, num_labels=len(TAGS), **sizes))
tokens, tags = torch.randint(50, (21, 12)), torch.randint(len(TAGS), (21, 12))
tags[torch.rand(21, 12) < 0.3] = -100  # padding, and the later pieces of words
dataset = [{"input_ids": one, "labels": its_tags} for one, its_tags in zip(tokens, tags, strict=True)]

# An "O" that is tagged as something else is still a false positive. These score tokens, not whole entities.
of_entities = {"exclude": [TAGS.index("O")], "class_axis": -1}
metrics = sm.MetricCollection(
    {"micro_f1": sm.F1Score(average="micro", **of_entities), "macro_f1": sm.F1Score(average="macro", **of_entities)},
    ignore_index=-100,
)
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(folder, batch_eval_metrics=True, use_cpu=True, report_to="none")
    values = Trainer(model, arguments, eval_dataset=dataset, compute_metrics=compute_metrics(metrics)).evaluate()
print(values)
