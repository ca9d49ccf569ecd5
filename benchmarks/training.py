"""Tensors as a training loop has them."""

from itertools import chain

import torch
import torchmetrics as tm
import torchmetrics.classification as classifiers
from torchmetrics.segmentation import DiceScore

import streammetrics as sm

from .harness import OURS, Race

SEEDED = {"generator": torch.Generator().manual_seed(11)}
UNCHECKED = {"validate_args": False}
VOID, UNKNOWN = 255, -1


def race(work, steps, make, make_peer, batch, peer_update=None, **extras):
    """`steps` updates with one batch. `peer_update` does for the peer what its `update` cannot."""
    y_true, y_pred = batch

    def ours():
        metric = make()
        for _ in range(steps):
            metric.update(y_true, y_pred, **extras)
        return metric.compute()

    @torch.inference_mode()
    def theirs():
        peer = make_peer()
        for _ in range(steps):
            if peer_update:
                peer_update(peer, y_pred, y_true, **extras)
            else:
                peer.update(y_pred, y_true)
        return [each.compute() for each in peer] if isinstance(peer, list) else peer.compute()

    return Race(work, {OURS: ours, "TorchMetrics": theirs}, (steps, "batch"))


def normal(*shape):
    return torch.randn(shape, **SEEDED)


def whole(high, *shape):
    return torch.randint(high, shape, **SEEDED)


def mostly(*shape):
    return torch.rand(shape, **SEEDED) < 0.8


def segmentation():
    truth, logits = whole(21, 8, 256, 256).where(mostly(8, 256, 256), VOID), normal(8, 21, 256, 256)
    yield race(
        "IoU of each class, (8, 21, 256, 256) logits, a void label",
        2,
        lambda: sm.JaccardScore(average=None, class_axis=1, ignore_index=VOID),
        lambda: classifiers.MulticlassJaccardIndex(21, average=None, ignore_index=VOID, **UNCHECKED),
        (truth, logits),
    )
    yield race(
        "Mean IoU, (8, 1, 256, 256) truth",
        2,
        lambda: sm.JaccardScore(average="macro", class_axis=1, ignore_index=VOID),
        lambda: classifiers.MulticlassJaccardIndex(21, ignore_index=VOID, **UNCHECKED),
        (truth[:, None], logits),
        lambda peer, logits, truth: peer.update(logits, truth[:, 0]),
    )
    yield race(
        "Dice of each image, (8, 21, 256, 256) logits, no background",
        2,
        lambda: sm.Dice(average="macro", per_sample=True, exclude=[0], class_axis=1),
        lambda: DiceScore(21, include_background=False, average="macro", input_format="index"),
        (whole(21, 8, 256, 256), logits),
        lambda peer, logits, truth: peer.update(logits.argmax(1), truth),
    )
    yield race(
        "Mean IoU, (8, 21, 256, 256) one-hot truth",
        2,
        lambda: sm.JaccardScore(average="macro", one_hot=True, class_axis=1),
        lambda: classifiers.MulticlassJaccardIndex(21, **UNCHECKED),
        (torch.zeros_like(logits).scatter_(1, whole(21, 8, 1, 256, 256), 1), logits),
        lambda peer, logits, truth: peer.update(logits, truth.argmax(1)),
    )
    yield race(
        "Multilabel IoU, (8, 4, 256, 256) logits",
        2,
        lambda: sm.JaccardScore(average=None, multilabel=True, class_axis=1, threshold=0.5, from_logits=True),
        lambda: classifiers.MultilabelJaccardIndex(4, average=None, **UNCHECKED),
        (whole(2, 8, 4, 256, 256), normal(8, 4, 256, 256)),
    )


def tokens():
    truth, tags = whole(9, 2, 32, 128)

    def tagger():
        return classifiers.MulticlassAccuracy(9, average="micro", **UNCHECKED)

    def weigh(peer, tags, truth, sample_weight):
        # With its checks off, MeanMetric ignores weights. Every batch here has the same, so scaling does as well.
        peer.update((tags == truth) * (sample_weight / sample_weight.mean())[:, None])

    def by_group(peers, tags, truth, group):
        for key, peer in enumerate(peers):
            peer.update(tags[own := group == key], truth[own])

    yield race(
        "Accuracy, (32, 128) tokens, a weight a sample",
        100,
        sm.Accuracy,
        lambda: tm.MeanMetric(nan_strategy="disable"),
        (truth, tags),
        weigh,
        sample_weight=torch.rand(32, **SEEDED),
    )
    yield race(
        "Accuracy, (32, 128) tokens, one of 4 groups a sample",
        100,
        lambda: sm.Grouped(sm.Accuracy()),
        lambda: [tagger() for _ in range(4)],
        (truth, tags),
        by_group,
        group=torch.arange(32) % 4,
    )
    lengths = (8 + whole(120, 32)).tolist()
    ragged = [[row[:length] for row, length in zip(part, lengths, strict=True)] for part in (truth, tags)]
    yield race(
        "Macro F1, 32 ragged lists",
        100,
        lambda: sm.F1Score(average="macro"),
        lambda: classifiers.MulticlassF1Score(9, **UNCHECKED),
        [[row.tolist() for row in part] for part in ragged],
        lambda peer, *pair: peer.update(*(torch.tensor([*chain(*part)]) for part in pair)),
    )
    yield race(
        "Macro F1, 32 ragged tensors",
        100,
        lambda: sm.F1Score(average="macro"),
        lambda: classifiers.MulticlassF1Score(9, **UNCHECKED),
        ragged,
        lambda peer, tags, truth: peer.update(torch.cat(tags), torch.cat(truth)),
    )


def forecasts():
    shape = 64, 12, 207  # samples, steps ahead and sensors
    batch = normal(*shape), normal(*shape)

    def by_step(peer, forecast, truth):
        peer.update(*(part.movedim(1, -1).reshape(-1, 12) for part in (forecast, truth)))

    def each_output(peers, forecast, truth, mask):
        for j, peer in enumerate(peers):
            peer.update(forecast[:, j][mask[:, j]], truth[:, j][mask[:, j]])

    yield race("MAE, (64, 12, 207) cells", 20, sm.MeanAbsoluteError, tm.MeanAbsoluteError, batch)
    yield race(
        "MAE, (64, 12, 207) cells, a mask",
        20,
        sm.MeanAbsoluteError,
        tm.MeanAbsoluteError,
        batch,
        lambda peer, forecast, truth, mask: peer.update(forecast[mask], truth[mask]),
        mask=mostly(*shape),
    )
    yield race(
        "MAE of each step, (64, 12, 207)",
        20,
        lambda: sm.MeanAbsoluteError(output_axis=1, multioutput="raw_values"),
        lambda: tm.MeanAbsoluteError(num_outputs=12),
        batch,
        by_step,
    )
    for own, steps in ((shape, 20), ((256, 8), 100)):
        yield race(
            f"MAE of each output, {own}, missing cells",
            steps,
            lambda: sm.MeanAbsoluteError(output_axis=1, multioutput="raw_values"),
            lambda own=own: [tm.MeanAbsoluteError() for _ in range(own[1])],
            (normal(*own), normal(*own)),
            each_output,
            mask=mostly(*own),
        )


def partly_labelled():
    batch = whole(2, 256, 20).where(mostly(256, 20), UNKNOWN), normal(256, 20).sigmoid()
    yield race(
        "Multilabel macro F1, (256, 20), unknown cells",
        100,
        lambda: sm.F1Score(average="macro", multilabel=True, threshold=0.5, ignore_index=UNKNOWN),
        lambda: classifiers.MultilabelF1Score(20, ignore_index=UNKNOWN, **UNCHECKED),
        batch,
    )
    yield race(
        "Multilabel AUC, (256, 20), unknown cells",
        100,
        lambda: sm.ROCAUC(multilabel=True, ignore_index=UNKNOWN),
        lambda: classifiers.MultilabelAUROC(20, ignore_index=UNKNOWN, **UNCHECKED),
        batch,
    )


def heads():
    yield race(
        "Two heads, accuracy of (256, 10) logits and MAE",
        100,
        lambda: sm.MultiTask({"class": sm.Accuracy(), "size": sm.MeanAbsoluteError()}),
        lambda: tm.MultitaskWrapper(
            {"class": classifiers.MulticlassAccuracy(10, average="micro", **UNCHECKED), "size": tm.MeanAbsoluteError()}
        ),
        ({"class": whole(10, 256), "size": normal(256)}, {"class": normal(256, 10), "size": normal(256)}),
    )


def races():
    for part in (segmentation, tokens, forecasts, partly_labelled, heads):
        yield from part()
