"""A causal language model under Transformers. Run with: python transformers_trainer.py"""

import tempfile

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

import streammetrics as sm
from streammetrics.integrations.transformers import compute_metrics

torch.manual_seed(0)
model = GPT2LMHeadModel(GPT2Config(vocab_size=50, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0))
tokens = torch.randint(50, (21, 12))
labels = tokens.masked_fill(torch.arange(12) < 3, -100)  # the prompt is not scored
dataset = [{"input_ids": one, "labels": its_labels} for one, its_labels in zip(tokens, labels, strict=True)]

metrics = sm.MetricCollection([sm.Accuracy(class_axis=-1), sm.Perplexity(from_logits=True)], ignore_index=-100)
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(folder, batch_eval_metrics=True, use_cpu=True, report_to="none")
    trainer = Trainer(model, arguments, eval_dataset=dataset, compute_metrics=compute_metrics(metrics, shift=True))
    values = trainer.evaluate()
print(f"perplexity {values['eval_perplexity']:.2f}")
