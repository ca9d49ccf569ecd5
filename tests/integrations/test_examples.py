"""The training examples and the walkthrough give what scikit-learn or a direct formula gives."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn import metrics as sk
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from streammetrics.testing import assert_same

DOCS = Path(__file__).parents[2] / "docs"
FLOAT32 = 1e-6
"""Lightning and TensorBoard keep values in 32 bits, and a model's output depends that much on its batch."""


def example(name):
    return SimpleNamespace(**runpy.run_path(str(DOCS / f"examples/{name}.py"), run_name="__main__"))


def test_segmentation():
    ran = example("segmentation")
    predicted, known, objects = ran.logits.argmax(1), ran.masks != 255, {"labels": [1, 2, 3], "average": "macro"}
    by_image = [sk.f1_score(y[at], p[at], **objects) for y, p, at in zip(ran.masks, predicted, known, strict=True)]
    expected = {
        "pixel_accuracy": sk.accuracy_score(ran.masks[known], predicted[known]),
        "mean_iou": sk.jaccard_score(ran.masks[known], predicted[known], **objects),
        "dice_by_image": np.mean(by_image),
    }
    assert_same(ran.metrics.compute(), expected)


def test_forecasting():
    ran = example("forecasting")
    errors = (ran.readings.double() - ran.forecasts.double()).abs().numpy()
    assert_same(ran.overall.compute(), {"mae": np.nanmean(errors), "rmse": np.sqrt(np.nanmean(errors**2))})
    assert_same(ran.by_horizon.compute(), np.nanmean(errors, axis=(0, 2)))


def test_partly_labelled():
    ran = example("partly_labelled")
    by_label = [(y[y >= 0], scores[y >= 0]) for y, scores in zip(ran.findings.T, ran.logits.T, strict=True)]
    expected = {
        "auc": np.mean([sk.roc_auc_score(y, scores) for y, scores in by_label]),
        "f1": np.array([sk.f1_score(y, scores >= 0) for y, scores in by_label]),
    }
    assert_same(ran.metrics.compute(), expected)


def test_two_heads():
    ran = example("two_heads")
    x, kind, size = ran.val.dataset.tensors
    kinds, sizes = ran.model.kind(x).argmax(1), ran.model.size(x).detach()
    expected = {
        "val_kind.accuracy": sk.accuracy_score(kind, kinds),
        "val_kind.f1": sk.f1_score(kind, kinds, average="macro"),
        "val_size": sk.mean_absolute_error(size, sizes),
    }
    logged = {name: float(value) for name, value in ran.trainer.callback_metrics.items()}
    assert logged == pytest.approx(expected, rel=FLOAT32)


def test_token_tagging():
    ran = example("token_tagging")
    known = ran.tags != -100
    predicted = ran.model.eval()(ran.tokens).logits.argmax(-1)
    for average in "micro", "macro":
        expected = sk.f1_score(ran.tags[known], predicted[known], labels=[1, 2, 3], average=average)
        assert ran.values[f"eval_{average}_f1"] == pytest.approx(expected, rel=1e-9) != 0


def test_a_causal_language_model():
    ran = example("transformers_trainer")
    with torch.no_grad():
        outputs = ran.model.eval()(ran.tokens, labels=ran.labels)
    assert ran.values["eval_perplexity"] == pytest.approx(float(outputs.loss.exp()), rel=FLOAT32)
    right = outputs.logits[:, 2:-1].argmax(-1) == ran.tokens[:, 3:]
    assert_same(ran.values["eval_accuracy"], float(right.double().mean()))


def test_the_walkthrough():
    names = {"__name__": __name__}
    for block in re.findall(r"^```python3\n(.*?)^```", (DOCS / "training.md").read_text(), re.DOTALL | re.MULTILINE):
        exec(block, names)
    ran = SimpleNamespace(**names)
    x, y = ran.val_loader.dataset.tensors

    def expected(model):
        scores = model(x).detach().double().softmax(1)
        recalls = {f"recall/{at}": one for at, one in enumerate(sk.recall_score(y, scores.argmax(1), average=None))}
        values = {"accuracy": sk.accuracy_score(y, scores.argmax(1)), "log_loss": sk.log_loss(y, scores), **recalls}
        return pytest.approx(values, rel=FLOAT32)

    def last_logged(folder, prefix):
        events = EventAccumulator(folder).Reload()
        series = {tag: events.Scalars(tag) for tag in events.Tags()["scalars"] if tag.startswith(prefix)}
        assert {len(points) for points in series.values()} == {3}
        return {tag.removeprefix(prefix): points[-1].value for tag, points in series.items()}

    assert last_logged("runs/plain", "val/") == expected(ran.model)
    assert ran.total.scalars() == expected(ran.model)
    assert last_logged(ran.logger.log_dir, "val_") == expected(ran.classifier.layer)
    assert list(last_logged(ran.logger.log_dir, "train_")) == ["acc"]
    assert ran.validation.synced().scalars() == expected(ran.model)
    assert {name: ran.values[f"eval_{name}"] for name in ran.total.scalars()} == expected(ran.model)
