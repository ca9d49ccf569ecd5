"""Accelerate, and `compute_metrics` under a real `Trainer`."""

from pathlib import Path

import pytest
import torch
from accelerate import Accelerator
from integrations.pretend_gpu import on_gpu, pretending
from integrations.trainer_parts import RIGHT, Oracle, arguments, examples, language_model, oracle_trainer
from transformers import EvalPrediction, Trainer

import streammetrics as sm
from streammetrics.integrations.accelerate import PreparedMetric
from streammetrics.integrations.transformers import compute_metrics


def test_accelerate_and_trainer_on_two_ranks(ranks):
    for printed in ranks(2, Path(__file__).parent / "accelerate_on_ranks.py"):
        assert "check_the_sequence_to_sequence" in printed


@pytest.mark.parametrize("settings", [{}, {"dataloader_persistent_workers": True, "dataloader_num_workers": 1}])
def test_an_interrupted_evaluation_leaves_nothing_behind(settings):
    calls = iter(range(100))

    def interrupt_twice(labels):
        if next(calls) in (2, 5):
            raise KeyboardInterrupt
        return {}

    trainer = oracle_trainer(Oracle(interrupt_twice), 14, **settings)  # persistent workers keep their loader
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            trainer.evaluate()
    assert [trainer.evaluate()["eval_accuracy"] for _ in range(2)] == [14, 14]


@pytest.mark.parametrize("in_batches", [True, False])
def test_an_auxiliary_loss_is_passed_over(in_batches):
    model = Oracle(lambda labels: {"aux_loss": torch.ones(())})
    assert oracle_trainer(model, 14, batch_eval_metrics=in_batches).evaluate()["eval_accuracy"] == 14


def test_an_output_that_may_be_a_loss_or_predictions_stops_until_one_is_chosen():
    model = Oracle(lambda labels: {"each_loss": torch.zeros(len(labels))})
    with pytest.raises(sm.DataError, match=r"output=, one of \[0, 1\]"):
        oracle_trainer(model, 14).evaluate()
    with pytest.raises(sm.DataError, match="output=2 is not among"):
        oracle_trainer(model, 14, output=2).evaluate()
    assert [oracle_trainer(model, 14, output=at).evaluate()["eval_accuracy"] for at in (0, 1)] == [5, 14]


def test_several_columns_of_labels_stop_until_one_is_chosen():
    def evaluate(**settings):
        both, function = arguments(label_names=["input_ids", "labels"]), compute_metrics(RIGHT)
        return Trainer(Oracle(), both, eval_dataset=examples(14), compute_metrics=function, **settings).evaluate()

    with pytest.raises(sm.DataError, match="preprocess_logits_for_metrics"):
        evaluate()
    chosen = evaluate(preprocess_logits_for_metrics=lambda logits, labels: {"y_true": labels[1], "y_pred": logits})
    assert chosen["eval_accuracy"] == 14


@pytest.mark.parametrize("for_each_token", [False, True])
def test_shifting_with_groups(for_each_token):
    def columns(logits, labels):
        return {"y_pred": logits, "group": labels > 3 if for_each_token else labels[:, 0] > 3}

    model, dataset, labels, scores = language_model()
    metric = sm.Grouped(sm.Accuracy(normalize=False, class_axis=-1, ignore_index=-100))
    function = compute_metrics(metric, shift=True)
    values = Trainer(
        model, arguments(), eval_dataset=dataset, compute_metrics=function, preprocess_logits_for_metrics=columns
    ).evaluate()
    group = labels > 3 if for_each_token else torch.stack([row["labels"][:1] > 3 for row in dataset])
    right = scores.argmax(-1) == labels
    assert (values["eval_accuracy/True"], values["eval_accuracy/False"]) == (
        (right & group).sum(),
        (right & ~group).sum(),
    )


def test_batches_on_an_accelerator_are_waited_for_only_at_the_end(monkeypatch):
    function, prepared = compute_metrics(RIGHT), PreparedMetric(RIGHT, Accelerator(cpu=True))
    with pretending(monkeypatch) as gpu:
        gpu.is_busy = True
        batch = EvalPrediction(on_gpu(torch.eye(3)), on_gpu([0, 1, 1]))
        for _ in range(3):
            function(batch, compute_result=False)
            prepared.update(batch.label_ids, batch.predictions)
        assert gpu.waits == 0
        assert (function(batch, compute_result=True), prepared.synced().compute()) == ({"accuracy": 8}, 6)
        assert gpu.waits == 2
