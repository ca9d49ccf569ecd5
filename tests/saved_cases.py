"""The metrics whose states are kept under `saved/`, and the rows that each was given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import streammetrics as sm

SAVED_ROWS = slice(0, 150)


def noise(seed, *shape):
    """Numbers from 0 to 1 that no change to NumPy's generators can alter."""
    steps = np.arange(1, np.prod(shape) + 1, dtype=np.int64) + 1000 * seed
    return (steps * steps * 7919 % 10007 / 10007).reshape(shape)


N = 300
BINARY, CLASSES = (noise(1, N) < 0.4).astype(int), (noise(2, N) * 3).astype(int)
SCORE, LOGITS = 0.3 * BINARY + 0.7 * noise(3, N), 4 * noise(4, N, 3) + np.eye(3)[CLASSES]
PROBABILITIES = np.exp(LOGITS) / np.exp(LOGITS).sum(1, keepdims=True)
TARGETS = 1 + 9 * noise(5, N, 2) * [1, 100]
ESTIMATES = TARGETS * (0.5 + noise(6, N, 2))
INDICATORS, NAMES = (noise(7, N, 3) < 0.5).astype(int), np.array(["cat", "dog", "owl"])
WEIGHT, GROUP = 0.5 + noise(8, N), np.array(["de", "fr", None], object)[(noise(9, N) * 3).astype(int)]
STEP = np.arange(N) // 3 + (noise(10, N) * 9).astype(int)
TIME = np.datetime64("2026-01-05T08:00") + STEP.astype("m8[m]")
NUMBERS = {"y_true": TARGETS[:, 0], "y_pred": ESTIMATES[:, 0]}


@dataclass
class Saved:
    build: Callable[..., sm.Metric]
    columns: dict
    meant: dict | None = None
    """The settings that now say what the state meant, where its rows have two usual meanings."""

    def rows(self, span):
        return cut(self.columns, span)


def cut(column, span):
    if isinstance(column, dict):
        return {name: cut(part, span) for name, part in column.items()}
    return tuple(part[span] for part in column) if isinstance(column, tuple) else column[span]


SAVED = {
    "windows_in_groups": Saved(
        lambda: sm.Grouped(sm.Windowed(sm.binary_metrics(), "20m", keep=2)),
        {"y_true": BINARY, "y_score": SCORE, "group": GROUP, "time": TIME},
    ),
    "sliding_windows_kept": Saved(
        lambda: sm.Windowed(sm.Grouped(sm.regression_metrics()), 12, step=4, keep=5),
        NUMBERS | {"group": (GROUP, CLASSES), "time": STEP},
    ),
    "shared_losses": Saved(
        lambda: sm.MetricCollection(
            [
                sm.Perplexity(),
                sm.D2LogLossScore(),
                sm.LogLoss(),
                sm.BrierScore(),
                sm.TopKAccuracy(),
                sm.ExpectedCalibrationError(),
                sm.CalibrationCurve(n_bins=15),
            ]
        ),
        {"y_true": CLASSES, "y_score": PROBABILITIES},
    ),
    "shared_losses_in_groups": Saved(
        lambda: sm.Grouped(
            sm.MetricCollection(
                [
                    sm.RootMeanSquaredLogError(),
                    sm.MeanSquaredLogError(),
                    sm.MeanGammaDeviance(),
                    sm.MeanPoissonDeviance(),
                    sm.PearsonCorrCoef(),
                    sm.D2TweedieScore(power=1.5),
                    sm.MeanAbsoluteError(),
                ]
            )
        ),
        NUMBERS | {"group": GROUP},
    ),
    "weighted_sketches_in_groups": Saved(
        lambda: sm.Grouped(sm.MetricCollection([sm.ROCAUC(), sm.MedianAbsoluteError(capacity=500)])),
        {"y_true": BINARY, "y_pred": SCORE, "sample_weight": WEIGHT, "group": GROUP},
    ),
    "compressed_sketches_in_groups": Saved(
        lambda: sm.Grouped(sm.MetricCollection([sm.ROCAUC(capacity=16), sm.MedianAbsoluteError(capacity=16)])),
        {"y_true": BINARY, "y_pred": SCORE, "sample_weight": WEIGHT, "group": CLASSES > 0},
    ),
    "multiclass_sketches_in_groups": Saved(
        lambda: sm.Grouped(
            sm.MetricCollection(
                [sm.ROCAUC(labels=NAMES), sm.F1Score(labels=NAMES, average=None), sm.D2BrierScore(labels=NAMES)]
            )
        ),
        {"y_true": NAMES[CLASSES], "y_pred": PROBABILITIES.astype("f"), "group": GROUP},
    ),
    "multilabel_in_groups": Saved(
        lambda: sm.Grouped(
            sm.MetricCollection(
                [
                    sm.ClassificationReport(multilabel=True, threshold=0.3),
                    sm.F1Score(multilabel=True, threshold=0.3, average="macro"),
                    sm.Accuracy(multilabel=True, threshold=0.3),
                    sm.AveragePrecision(multilabel=True),
                ]
            )
        ),
        {"y_true": INDICATORS, "y_score": PROBABILITIES, "group": GROUP},
    ),
    "keyed_members": Saved(
        lambda: sm.MetricCollection(
            {
                "all": sm.MeanAbsoluteError(),
                "by_group": sm.Grouped(sm.MeanAbsoluteError(), max_groups=10),
                "by_step": sm.Windowed(sm.MedianAbsoluteError(), 25),
                "inner": sm.MetricCollection([sm.R2Score(), sm.MedianAbsoluteError()]),
            }
        ),
        NUMBERS | {"group": GROUP, "time": STEP},
    ),
    "several_outputs": Saved(
        lambda **meant: sm.MetricCollection(
            [sm.MaxError(**meant), sm.WeightedMeanAbsolutePercentageError(**meant), sm.MedianAbsoluteError()]
        ),
        {"y_true": TARGETS, "y_pred": ESTIMATES},
        meant={"multioutput": "uniform_average"},
    ),
    "binary_tokens": Saved(
        lambda **meant: sm.F1Score(average="macro", **meant),
        {"y_true": INDICATORS, "y_pred": (PROBABILITIES > 0.3).astype(int)},
        meant={"multilabel": False},
    ),
    "raw_class_scores": Saved(sm.ROCAUC, {"y_true": CLASSES, "y_score": LOGITS}, meant={"from_logits": False}),
    "two_score_columns": Saved(
        sm.AveragePrecision,
        {"y_true": BINARY, "y_score": np.column_stack([1 - SCORE, SCORE])},
        meant={"average": "macro"},
    ),
    "extents_and_ranks_in_groups": Saved(
        lambda: sm.Grouped(sm.MetricCollection([sm.Min(), sm.Sum(), sm.SpearmanCorrCoef()])),
        NUMBERS | {"values": SCORE, "sample_weight": WEIGHT, "group": GROUP},
    ),
    "missing_cells": Saved(
        lambda: sm.MetricCollection([sm.R2Score(), sm.MedianAbsoluteError()], nan_policy="omit_cells"),
        {"y_true": np.where(noise(11, N, 2) < 0.2, np.nan, TARGETS), "y_pred": ESTIMATES},
    ),
    "heads": Saved(
        lambda: sm.MultiTask(
            {"tags": sm.Dice(per_sample=True, average="macro", multilabel=False), "size": sm.MeanAbsoluteError()}
        ),
        {
            "y_true": {"tags": INDICATORS, "size": TARGETS},
            "y_pred": {"tags": (PROBABILITIES > 0.3).astype(int), "size": ESTIMATES},
        },
    ),
}
