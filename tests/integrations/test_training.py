"""PyTorch on real processes, and tensors of every kind."""

import re
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from sklearn import metrics as sk
from torch.overrides import TorchFunctionMode

import streammetrics as sm
from streammetrics.testing import assert_same

ON_RANKS = Path(__file__).parent / "on_ranks.py"
EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def test_syncing_gives_every_rank_the_same_bytes(ranks):
    one, other = ranks(2, ON_RANKS, "syncing")
    assert one == other != ""


def test_resuming_at_another_world_size(ranks):
    ranks(2, ON_RANKS, "first_half")
    ranks(3, ON_RANKS, "second_half")
    ranks(1, ON_RANKS, "second_half")


def test_the_torch_example(ranks):
    assert all(text.startswith("1001 rows, AUC 0.9") for text in ranks(2, EXAMPLES / "torch_distributed.py"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lightning_module", r"101 rows, AUC 0\.[89]"),
        ("dask_frame", r"569 rows, AUC 0\.9792"),
        ("spark_frame", r"569 rows, AUC 0\.9792, in 4"),
    ],
)
def test_the_other_examples(name, expected, tmp_path):
    assert re.search(
        expected,
        subprocess.check_output([sys.executable, EXAMPLES / f"{name}.py"], text=True, cwd=tmp_path, timeout=240),
    )


FORMS = {
    "float32": torch.tensor,
    "gradients": lambda a: torch.tensor(a, requires_grad=True) * 1,
    "half": lambda a: torch.tensor(a).half(),
    "bfloat16": lambda a: torch.tensor(a).bfloat16(),
    "strided": lambda a: torch.stack([torch.tensor(a)] * 2, -1)[..., 0],
    "list of tensors": lambda a: list(torch.tensor(a, requires_grad=True)),
    "JAX": jnp.asarray,
    "JAX bfloat16": lambda a: jnp.asarray(a, jnp.bfloat16),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_tensors_of_every_kind(form):
    y, scores = np.array([0, 1, 1]), np.float32([[0.75, 0.25], [0.5, 0.5], [0.125, 0.875]])
    for metric, pair in [
        (sm.regression_metrics(), (scores, scores[::-1].copy())),
        (sm.binary_metrics(), (np.float32(y), scores[:, 1].copy())),
        (sm.binary_metrics(), (np.float32(y), scores)),
        (sm.MetricCollection([sm.Accuracy(), sm.ROCAUC(), sm.LogLoss(from_logits=True)]), (np.float32(y), scores)),
    ]:
        assert_same(metric.empty().update(*map(form, pair)).compute(), metric.empty().update(*pair).compute())


def test_bfloat16_softmax_may_miss_one():
    scores = torch.randn(2000, 1000, generator=torch.Generator().manual_seed(0)).mul(3).bfloat16().softmax(1)
    assert sm.LogLoss().update(torch.zeros(2000), scores).count == 2000


class Copies(TorchFunctionMode):
    """Notes the largest tensor that is handed to NumPy."""

    largest = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, np.ndarray):
            self.largest = max(self.largest, result.size)
        return result


@pytest.mark.parametrize("class_axis", [1, -1])
def test_token_logits_are_reduced_by_torch_and_only_one_number_a_token_leaves_it(class_axis):
    # bfloat16 takes the path that a tensor on an accelerator takes.
    generator = torch.Generator().manual_seed(0)
    logits, y = (torch.randn(4, 9, 50, generator=generator).bfloat16(), torch.randint(50, (4, 9), generator=generator))
    y[:, :2], logits[:, 0] = -100, torch.nan
    members = [sm.Accuracy(class_axis=class_axis), sm.LogLoss(from_logits=True)]
    with Copies() as copies:
        got = sm.MetricCollection(members, ignore_index=-100).update(y, logits.movedim(-1, class_axis)).compute()
    assert 0 < copies.largest <= y.numel()
    y, scores = y[:, 2:].ravel(), logits[:, 2:].reshape(-1, 50).double().softmax(1)
    assert_same(
        got, {"accuracy": sk.accuracy_score(y, scores.argmax(1)), "log_loss": sk.log_loss(y, scores, labels=range(50))}
    )


def test_nan_in_logits_left_on_their_device():
    logits = torch.tensor([[0, 1], [torch.nan, 0]]).bfloat16()
    with pytest.raises(sm.DataError, match="row 1"):
        sm.Accuracy().update([1, 1], logits)
    assert sm.Accuracy(nan_policy="omit").update([1, 1], logits).omitted == 1


def test_flat_names():
    metric = sm.Grouped(sm.MetricCollection([sm.Recall(average=None), sm.ConfusionMatrix()]))
    assert metric.update([1, 1], [1, 1], group=["a", None]).scalars("val_", by_key=True) == {
        "val_recall/1": 1,
        "val_recall/a/1": 1,
        "val_recall/None/1": 1,
    }
