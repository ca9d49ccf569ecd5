"""Tensors on an accelerator give the values and errors of arrays, for one wait or none."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from integrations.pretend_gpu import GPU, Memory, on_gpu, pretending

import streammetrics as sm
from streammetrics.batch import reducing
from streammetrics.integrations import deferred
from streammetrics.integrations.torch import Deferred, load_state_dict, state_dict, synced
from streammetrics.metrics.probabilities import ScoreLoss

RANDOM = np.random.default_rng(0)
CLASSES, SHAPE = 200, (4, 30)
LOGITS = RANDOM.normal(size=(*SHAPE, CLASSES)).astype(np.float32)
TRUTH = np.where(RANDOM.random(SHAPE) < 0.2, -100, RANDOM.integers(CLASSES, size=SHAPE))
EXTRAS = {"mask": RANDOM.random(SHAPE) < 0.9, "sample_weight": RANDOM.random(SHAPE[0])}
TOKENS = {"class_axis": -1, "ignore_index": -100}
OF_LOGITS = TOKENS | {"from_logits": True}
LOSSES = sm.LogLoss, sm.BrierScore, sm.D2LogLossScore, sm.HingeLoss, sm.TopKAccuracy, sm.ExpectedCalibrationError
REDUCING = {
    "accuracy": sm.Accuracy(**TOKENS),
    "log loss": sm.LogLoss(**OF_LOGITS),
    "accuracy and perplexity": sm.MetricCollection([sm.Accuracy(**TOKENS), sm.Perplexity(**OF_LOGITS)]),
    "every loss": sm.MetricCollection([loss(**OF_LOGITS) for loss in LOSSES]),
    "each sample": sm.MetricCollection([sm.Dice(average="macro", per_sample=True, **TOKENS), sm.ExactMatch(**TOKENS)]),
    "columns in another order": sm.LogLoss(labels=RANDOM.permutation(CLASSES).tolist(), **OF_LOGITS),
}


@pytest.fixture
def gpu(monkeypatch):
    with pretending(monkeypatch) as pretend:
        yield pretend


def moved(arguments):
    return {name: on_gpu(value) for name, value in arguments.items()}


def assert_alike(got, expected):
    assert got.count == expected.count > 0
    assert got.scalars(by_key=True) == pytest.approx(expected.scalars(by_key=True), rel=1e-9, nan_ok=True)


@pytest.mark.parametrize(
    "wait",
    [
        lambda x: x.cpu(),
        lambda x: x.sum().item(),
        lambda x: bool(x.any()),
        lambda x: x.nonzero(),
        lambda x: x[x > 0],
        lambda x: torch.ones(2).to(GPU),
        lambda x: torch.tensor([1], device=x.device),
    ],
)
def test_the_pretend_gpu_counts_each_way_of_waiting(gpu, wait):
    wait(on_gpu([1, 2]) + 1)
    assert gpu.waits == 1


@pytest.mark.parametrize("block", [150, 1000, 13_000, 10**6])
@pytest.mark.parametrize("metric", REDUCING.values(), ids=REDUCING)
def test_an_update_waits_once_and_leaves_the_logits_behind(gpu, monkeypatch, metric, block):
    monkeypatch.setattr(reducing, "DEVICE_BLOCK", block)
    metric = sm.Grouped(metric)
    arguments = {"y_true": TRUTH, "y_pred": LOGITS, "group": np.array([5, 7, 5, 9]), **EXTRAS}
    got = metric.empty().update(**moved(arguments))
    assert gpu.waits == len(gpu.transfers) == 1
    assert gpu.transfers[0] < LOGITS.nbytes / 10
    assert_alike(got, metric.update(**arguments))


FLAT = {"y_true": TRUTH.ravel() % 5, "y_pred": torch.tensor(LOGITS.reshape(-1, CLASSES)[:, :5]).softmax(1).numpy()}
FORMS = {
    "a pair": lambda y, p: {"y_true": (on_gpu(y), on_gpu(p))},
    "a dict": lambda y, p: {"y_true": {"y_true": on_gpu(y), "y_score": on_gpu(p), "pixels": on_gpu(LOGITS)}},
    "labels on the host": lambda y, p: {"y_true": y.tolist(), "y_pred": on_gpu(p)},
    "scores on the host": lambda y, p: {"y_true": on_gpu(y), "y_pred": p},
    "a list of labels": lambda y, p: {"y_true": list(on_gpu(y)), "y_pred": on_gpu(p)},
    "lists of rows": lambda y, p: {"y_true": list(on_gpu(y)), "y_pred": list(on_gpu(p))},
    "a column of floats": lambda y, p: {"y_true": on_gpu(y).float()[:, None], "y_pred": on_gpu(p).requires_grad_()},
    "a mask alone": lambda y, p: {"y_true": y, "y_pred": p, "mask": on_gpu(y >= 0)},
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_batch_waits_once(gpu, form):
    metric = sm.MetricCollection([sm.Accuracy(), sm.LogLoss(), sm.BrierScore(), sm.ExpectedCalibrationError()])
    got = metric.empty().update(**form(*FLAT.values()))
    assert gpu.waits == 1
    assert gpu.transfers[0] < LOGITS.nbytes / 10
    assert_alike(got, metric.update(**FLAT))


def test_text_labels_with_scores_on_the_device(gpu):
    metric, truth = sm.LogLoss(labels=list("edcba")), np.array(list("abcde"))[FLAT["y_true"]]
    got = metric.empty().update(truth, on_gpu(FLAT["y_pred"]))
    assert gpu.waits == 1
    assert_alike(got, metric.update(truth, FLAT["y_pred"]))


class Spread(ScoreLoss):
    def _class_loss(self, codes, scores):
        return np.ptp(scores, axis=1)


@pytest.mark.parametrize("other", [sm.ROCAUC(), Spread(), sm.CalibrationCurve(), sm.BrierScore(labels=[4, 3, 2, 1, 0])])
def test_what_needs_the_scores_themselves_gets_them_in_the_same_transfer(gpu, other):
    metric = sm.MetricCollection([sm.Accuracy(), sm.LogLoss(), other])
    got = metric.empty().update(**moved(FLAT))
    assert gpu.waits == 1
    assert_alike(got, metric.update(**FLAT))


def test_labels_on_the_device_with_planes_of_scores_on_the_host(gpu):
    metric, planes = sm.Accuracy(class_axis=1, ignore_index=-100), LOGITS.swapaxes(1, 2).copy()
    got = Deferred(metric.empty()).update(on_gpu(TRUTH), planes)
    assert gpu.waits == 0
    assert_alike(got, metric.update(TRUTH, planes))


def test_ragged_samples_wait_once(gpu):
    metric = REDUCING["accuracy and perplexity"]
    truth, logits = ([part[0, :7], part[1]] for part in (TRUTH, LOGITS))
    got = metric.empty().update(list(map(on_gpu, truth)), list(map(on_gpu, logits)))
    assert gpu.waits == 1
    assert_alike(got, metric.empty().update(truth, logits))


def test_regression_and_a_mean_wait_once(gpu):
    metric = sm.MetricCollection([sm.MeanAbsoluteError(), sm.Mean()])
    arguments = {"y_true": LOGITS[0], "y_pred": LOGITS[1], "values": LOGITS[2, :, 0]}
    got = metric.empty().update(**moved(arguments))
    assert gpu.waits == 1
    assert_alike(got, metric.update(**arguments))


@pytest.mark.parametrize("class_axis", [1, -1])
def test_no_copy_of_the_logits_is_made(gpu, monkeypatch, class_axis):
    monkeypatch.setattr(reducing, "DEVICE_BLOCK", 1 << 13)
    logits, truth = on_gpu(torch.randn(4, 129, 2000))[:, :-1], on_gpu(torch.randint(-1, 3, (4, 128)))
    members = [sm.Accuracy(class_axis=class_axis), *(loss(from_logits=True) for loss in LOSSES)]
    with Memory() as memory:
        sm.MetricCollection(members, ignore_index=-1).update(truth, logits.movedim(-1, class_axis))
    assert 0 < memory.peak < logits.nbytes / 10


@pytest.mark.parametrize("from_logits", [True, False])
@pytest.mark.parametrize(
    ("label", "row"),
    [
        (0, [0, np.nan, 1]),
        (0, [0, np.inf, 1]),
        (0, [-np.inf] * 3),
        (3, [0, 0, 1]),
        (np.nan, [0, 0, 1]),
        (0.5, [0, 0, 1]),
    ],
)
def test_a_bad_row_is_refused_as_it_is_on_the_host_unless_it_is_masked(gpu, label, row, from_logits):
    metric = sm.MetricCollection([sm.LogLoss(from_logits=from_logits), sm.Accuracy()], ignore_index=-1)
    arguments = {"y_true": np.array([-1, 1, label]), "y_pred": np.array([[np.nan] * 3, [0, 1, 0], row])}
    with pytest.raises(sm.DataError, match="row 2") as on_host:
        metric.update(**arguments)
    with pytest.raises(sm.DataError) as on_device:
        metric.update(**moved(arguments))
    assert str(on_device.value) == str(on_host.value)
    assert metric.update(**moved(arguments), mask=on_gpu([1, 1, 0])).count == 1


@pytest.mark.parametrize(("row", "fault"), [([0, 2.0, 1], "2.0 .* not a probability"), ([0.5] * 3, "1.5 .* sum to 1")])
def test_scores_that_are_not_probabilities(gpu, row, fault):
    with pytest.raises(sm.DataError, match=f"{fault}.*from_logits"):
        sm.LogLoss().update(on_gpu([0]), on_gpu([row]))


def test_missing_scores_are_omitted(gpu):
    metric = sm.Accuracy(nan_policy="omit").update(on_gpu([0, 2]), on_gpu([[1, np.nan, 0], [-np.inf, 0, 1]]))
    assert (metric.compute(), metric.omitted, gpu.waits) == (1, 1, 1)


def test_deferred_never_waits_in_update_and_lets_buffers_be_reused(gpu):
    metric, gpu.is_busy = REDUCING["accuracy and perplexity"], True
    expected, got = metric.empty(), Deferred(metric.empty())
    truth, logits, weights = on_gpu(TRUTH[:1]), on_gpu(LOGITS[:1]), np.ones((1, SHAPE[1]))
    for step in range(2 * deferred.MOST_STEPS + 3):
        rows = slice(step % 4, step % 4 + 1)
        truth[:], logits[:], weights[:] = on_gpu(TRUTH[rows]), on_gpu(LOGITS[rows]), step + 1
        got.update(truth, logits, sample_weight=weights)
        expected.update(TRUTH[rows], LOGITS[rows], sample_weight=weights)
    assert (gpu.waits, len(gpu.transfers)) == (0, 2)
    assert_alike(got, expected)
    assert (gpu.waits, len(gpu.transfers)) == (1, 3)


def test_deferred_holds_bounded_memory(gpu, monkeypatch):
    monkeypatch.setattr(deferred, "MOST_BYTES", 20_000)
    metric, values = Deferred(sm.MeanAbsoluteError()), on_gpu(np.ones(500))
    with Memory() as memory:
        for _ in range(100):
            metric.update(values, values)
    assert memory.peak < 8 * deferred.MOST_BYTES  # of which the host's copies are half
    assert (metric.count, gpu.waits) == (50_000, 0)


def test_deferred_names_bad_steps_and_counts_the_good(gpu):
    metric = Deferred(sm.Mean())
    compute = metric.compute
    for value in (1.0, np.nan, 3.0, np.inf):
        metric.update(on_gpu([value]))
    metric.update([5.0])
    with pytest.raises(sm.DataError, match=r"step 1: y_true holds nan at row 0.*refused: 3\)"):
        compute()
    assert compute() == 3
    assert metric.update(on_gpu([np.nan])).reset().update(on_gpu([7.0])).compute() == 7
    with pytest.raises(sm.DataError, match="step 1"):
        metric.update([np.nan])


def test_deferred_is_saved_synced_and_merged_with_what_waits(gpu):
    def waiting():
        return Deferred(sm.MetricCollection([sm.Mean()])).update(on_gpu([1.0, 3.0]))

    assert synced(waiting()).count == pickle.loads(pickle.dumps(waiting())).count == waiting()["mean"].count == 2
    assert load_state_dict(waiting(), state_dict(waiting())).count == 2
    assert waiting().merge(waiting()).count == 4
    metric = waiting()
    assert (metric.step(on_gpu([8.0])), metric.compute()) == ({"mean": 8}, {"mean": 4})
    with pytest.raises(sm.DataError, match="step 1"):
        synced(waiting().update(on_gpu([np.nan])))


def test_the_example_in_the_docs(capsys):
    page = (Path(__file__).parents[2] / "docs/devices.md").read_text()
    exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], {})
    assert "log_loss" in capsys.readouterr().out


def test_several_heads_wait_once_or_not_at_all(gpu):
    heads = sm.MultiTask({"tokens": REDUCING["log loss"], "depth": sm.MeanAbsoluteError(), "none": sm.Accuracy()})
    truths, outputs = {"tokens": TRUTH, "depth": LOGITS[0, 0]}, {"tokens": LOGITS, "depth": LOGITS[0, 1]}
    later = Deferred(heads.empty()).update(moved(truths) | {"none": None}, moved(outputs))
    got = heads.empty().update(moved(truths) | {"none": None}, moved(outputs))
    assert gpu.waits == 1
    assert gpu.transfers[0] < LOGITS.nbytes / 10
    assert_alike(got, heads.update(truths | {"none": None}, outputs))
    assert_alike(later, heads)
    assert Deferred(sm.MultiTask({"loss": sm.Mean()})).update({"loss": on_gpu(2.0)}).compute() == {"loss": 2}
