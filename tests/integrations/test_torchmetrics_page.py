"""The page for users of TorchMetrics covers all its metrics, and ours give the values that the page promises."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import torch
import torchmetrics as tm
from torchmetrics import classification as tc
from torchmetrics import regression as tr
from torchmetrics.segmentation import DiceScore

import streammetrics as sm

PAGE = (Path(__file__).parents[2] / "docs/torchmetrics.md").read_text()


def test_the_page_names_every_classification_and_regression_metric():
    classes = [cls for module in (tc, tr) for _, cls in inspect.getmembers(module, inspect.isclass)]
    families = {re.sub("^(Binary|Multiclass|Multilabel)", "", cls.__name__) for cls in classes}
    theirs = " ".join(re.findall(r"^\| (.*?) \|", PAGE, re.MULTILINE))
    named = set(re.findall(r"`(?:Binary|Multiclass|Multilabel)?(\w+)", theirs))
    assert len(families) > 50
    assert families - named == set()


def make_rows(n=2000):
    rng = np.random.default_rng(0)
    binary, classes, flags = rng.integers(0, 2, n), rng.integers(0, 4, n), rng.integers(0, 2, (n, 3))
    target, tokens = rng.gamma(2, 2, (n, 3)), rng.integers(0, [2, 3, 3, 3], (n, 4))
    estimate, logits = target * rng.lognormal(0, 0.3, (n, 3)), rng.normal(size=(n, 4)) + np.eye(4)[classes]
    return {
        "binary": (binary, 1 / (1 + np.exp(rng.normal(size=n) - binary + 0.5))),
        "classes": (classes, np.exp(logits) / np.exp(logits).sum(1, keepdims=True)),
        "flags": (flags, 1 / (1 + np.exp(rng.normal(size=(n, 3)) - flags + 0.5))),
        "tokens": (tokens, np.where(rng.random((n, 4)) < 0.8, tokens, 0)),
        "images": (tokens.reshape(-1, 10, 4), np.roll(tokens, 1, 0).reshape(-1, 10, 4)),
        "numbers": (target[:, 0], estimate[:, 0]),
        "outputs": (target, estimate),
        "ensembles": (target[:, 0], estimate),
    }


ROWS = make_rows()
HALF, MACRO, TAGS = {"threshold": 0.5}, {"average": "macro"}, {"multilabel": True, "threshold": 0.5}
PAIRS = {
    "binary": [
        (sm.Accuracy(**HALF), tc.BinaryAccuracy()),
        (sm.ROCAUC(max_fpr=0.3), tc.BinaryAUROC(max_fpr=0.3)),
        (sm.AveragePrecision(), tc.BinaryAveragePrecision()),
        (sm.ExpectedCalibrationError(), tc.BinaryCalibrationError()),
        (sm.F1Score(**HALF), tc.BinaryF1Score()),
        (sm.LogAUC(), tc.BinaryLogAUC()),
        (sm.EqualErrorRate(), tc.BinaryEER()),
        (sm.HingeLoss(), tc.BinaryHingeLoss()),
        (sm.PrecisionAtRecall(0.8), tc.BinaryPrecisionAtFixedRecall(0.8)),
        (sm.RecallAtPrecision(0.8), tc.BinaryRecallAtFixedPrecision(0.8)),
        (sm.TPRAtFPR(0.2), tc.BinarySensitivityAtSpecificity(0.8)),
        (sm.SpecificityAtSensitivity(0.8), tc.BinarySpecificityAtSensitivity(0.8)),
        (sm.ROCCurve(drop_intermediate=False), tc.BinaryROC()),
        (sm.PrecisionRecallCurve(), tc.BinaryPrecisionRecallCurve()),
    ],
    "classes": [
        (sm.Accuracy(), tm.Accuracy("multiclass", num_classes=4)),
        (sm.Recall(**MACRO), tc.MulticlassAccuracy(4)),
        (sm.TopKAccuracy(k=2), tc.MulticlassAccuracy(4, top_k=2, average="micro")),
        (sm.ROCAUC(), tc.MulticlassAUROC(4)),
        (sm.AveragePrecision(), tc.MulticlassAveragePrecision(4)),
        (sm.ExpectedCalibrationError(), tc.MulticlassCalibrationError(4)),
        (sm.CohenKappa(weights="quadratic"), tc.MulticlassCohenKappa(4, weights="quadratic")),
        (sm.ConfusionMatrix(), tc.MulticlassConfusionMatrix(4)),
        (sm.F1Score(average="micro"), tm.F1Score("multiclass", num_classes=4)),
        (sm.F1Score(**MACRO), tc.MulticlassF1Score(4)),
        (sm.FBetaScore(2, **MACRO), tc.MulticlassFBetaScore(2.0, 4)),
        (sm.HammingLoss(), tc.MulticlassHammingDistance(4, average="micro")),
        (sm.FalseNegativeRate(**MACRO), tc.MulticlassHammingDistance(4)),
        (sm.HingeLoss(), tc.MulticlassHingeLoss(4)),
        (sm.JaccardScore(**MACRO), tc.MulticlassJaccardIndex(4)),
        (sm.MatthewsCorrCoef(), tc.MulticlassMatthewsCorrCoef(4)),
        (sm.NegativePredictiveValue(**MACRO), tc.MulticlassNegativePredictiveValue(4)),
        (sm.Precision(**MACRO), tc.MulticlassPrecision(4)),
        (sm.Recall(**MACRO), tc.MulticlassRecall(4)),
        (sm.Specificity(**MACRO), tc.MulticlassSpecificity(4)),
    ],
    "flags": [
        (sm.ExactMatch(**TAGS), tc.MultilabelExactMatch(3)),
        (sm.HammingLoss(**TAGS), tc.MultilabelHammingDistance(3)),
        (sm.F1Score(**TAGS, **MACRO), tc.MultilabelF1Score(3)),
        (sm.ConfusionMatrix(**TAGS), tc.MultilabelConfusionMatrix(3)),
        (sm.CoverageError(), tc.MultilabelCoverageError(3)),
        (sm.LabelRankingAveragePrecision(), tc.MultilabelRankingAveragePrecision(3)),
        (sm.LabelRankingLoss(), tc.MultilabelRankingLoss(3)),
    ],
    "tokens": [(sm.ExactMatch(ignore_index=2), tc.MulticlassExactMatch(3, ignore_index=2))],
    "images": [
        (
            sm.Dice(per_sample=True, exclude=[0], **MACRO),
            DiceScore(3, include_background=False, average="macro", input_format="index"),
        )
    ],
    "numbers": [
        (sm.ConcordanceCorrCoef(), tr.ConcordanceCorrCoef()),
        (sm.ExplainedVariance(), tr.ExplainedVariance()),
        (sm.KendallRankCorrCoef(), tr.KendallRankCorrCoef()),
        (sm.LogCoshError(), tr.LogCoshError()),
        (sm.MeanSquaredLogError(), tr.MeanSquaredLogError()),
        (sm.NormalizedRootMeanSquaredError(), tr.NormalizedRootMeanSquaredError()),
        (sm.NormalizedRootMeanSquaredError(normalization="std"), tr.NormalizedRootMeanSquaredError("std")),
        (sm.NormalizedRootMeanSquaredError(normalization="l2"), tr.NormalizedRootMeanSquaredError("l2")),
        (sm.PearsonCorrCoef(), tr.PearsonCorrCoef()),
        (sm.RelativeSquaredError(squared=False), tr.RelativeSquaredError(squared=False)),
        (sm.RootMeanSquaredError(), tr.MeanSquaredError(squared=False)),
        (sm.SpearmanCorrCoef(), tr.SpearmanCorrCoef()),
        (sm.MeanTweedieDeviance(power=1.5), tr.TweedieDevianceScore(1.5)),
    ],
    "outputs": [
        (sm.CosineSimilarity(), tr.CosineSimilarity("mean")),
        (sm.JensenShannonDivergence(), tr.JensenShannonDivergence()),
        (sm.KLDivergence(), tr.KLDivergence()),
        (sm.MeanAbsoluteError(), tr.MeanAbsoluteError()),
        (sm.MeanAbsolutePercentageError(), tr.MeanAbsolutePercentageError()),
        (sm.MeanSquaredError(), tr.MeanSquaredError()),
        (sm.RootMeanSquaredError(multioutput="raw_values"), tr.MeanSquaredError(squared=False, num_outputs=3)),
        (sm.MinkowskiDistance(3), tr.MinkowskiDistance(3)),
        (sm.R2Score(), tr.R2Score()),
        (sm.RelativeSquaredError(), tr.RelativeSquaredError(3)),
        (sm.SymmetricMeanAbsolutePercentageError(), tr.SymmetricMeanAbsolutePercentageError()),
        (sm.WeightedMeanAbsolutePercentageError(), tr.WeightedMeanAbsolutePercentageError()),
    ],
    "ensembles": [(sm.ContinuousRankedProbabilityScore(), tr.ContinuousRankedProbabilityScore())],
}
# The page says how these differ. The others agree as far as the 32-bit sums of TorchMetrics allow.
DIFFERENCES = {sm.EqualErrorRate: 1e-3, sm.ConcordanceCorrCoef: 1e-5}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("kind", "ours", "theirs"),
    [(kind, *pair) for kind, pairs in PAIRS.items() for pair in pairs],
    ids=lambda part: f"{part!s:.50}",
)
def test_ours_gives_their_value(kind, ours, theirs):
    truth, prediction = map(torch.as_tensor, ROWS[kind])
    takes_truth_first = isinstance(theirs, tr.KLDivergence)
    theirs.update(*((truth, prediction) if takes_truth_first else (prediction, truth)))
    got, right = ours.update(truth, prediction).compute(), theirs.compute()
    pairs = zip(got[:2], right[:2], strict=True) if isinstance(got, tuple) else [(got, right)]
    for one, other in pairs:
        np.testing.assert_allclose(one, other.numpy(), rtol=1e-5, atol=DIFFERENCES.get(type(ours), 0))
