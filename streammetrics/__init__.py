"""Evaluation metrics that stream, merge and stay small: `update(batch)`, `merge(other)`, `compute()`."""

from .batch import Batch
from .compose.collection import MetricCollection
from .compose.grouped import Grouped
from .compose.ready import binary_metrics, multiclass_metrics, regression_metrics
from .compose.windowed import Windowed
from .errors import DataError, FormatError, MergeError, NoIntervalError, StateError
from .kernel import FloatArray
from .logs.evaluation import evaluate
from .metric import Metric, from_bytes, load, merge
from .metrics.calibration import CalibrationCurve, ExpectedCalibrationError
from .metrics.classification_report import ClassificationReport
from .metrics.confusion_matrix import ConfusionMatrix
from .metrics.curves import ConfusionAtThresholds, CurveMetric, DETCurve, PrecisionRecallCurve, ROCCurve
from .metrics.labels import (
    Accuracy,
    BalancedAccuracy,
    CohenKappa,
    HammingLoss,
    LabelMetric,
    LikelihoodRatios,
    MatthewsCorrCoef,
)
from .metrics.means import Mean, MeanLoss
from .metrics.outcomes import (
    F1Score,
    FBetaScore,
    JaccardScore,
    NegativePredictiveValue,
    OutcomeMetric,
    Precision,
    Recall,
    Specificity,
)
from .metrics.probabilities import (
    BrierScore,
    D2BrierScore,
    D2LogLossScore,
    HingeLoss,
    LogLoss,
    Perplexity,
    ScoreLoss,
    TopKAccuracy,
)
from .metrics.quantiles import MedianAbsoluteError, QuantileAbsoluteError
from .metrics.ranking import ROCAUC, AveragePrecision, Gini, KolmogorovSmirnov, RankingMetric
from .metrics.regression import (
    ExplainedVariance,
    MaxError,
    MeanAbsoluteError,
    MeanError,
    MeanSquaredError,
    R2Score,
    RegressionMetric,
    RootMeanSquaredError,
)
from .metrics.regression_losses import (
    D2TweedieScore,
    MeanAbsolutePercentageError,
    MeanGammaDeviance,
    MeanPinballLoss,
    MeanPoissonDeviance,
    MeanSquaredLogError,
    MeanTweedieDeviance,
    PearsonCorrCoef,
    RegressionLoss,
    RootMeanSquaredLogError,
    SymmetricMeanAbsolutePercentageError,
    WeightedMeanAbsolutePercentageError,
)
from .metrics.thresholds import BestFBetaThreshold, RecallAtPrecision, ThresholdMetric, TPRAtFPR
from .report.page import write_report
from .states.counts import Counts, Outcomes
from .states.moments import Moments
from .states.rankings import Sweep

__version__ = "0.1.0"

__all__ = [
    "ROCAUC",
    "Accuracy",
    "AveragePrecision",
    "BalancedAccuracy",
    "Batch",
    "BestFBetaThreshold",
    "BrierScore",
    "CalibrationCurve",
    "ClassificationReport",
    "CohenKappa",
    "ConfusionAtThresholds",
    "ConfusionMatrix",
    "Counts",
    "CurveMetric",
    "D2BrierScore",
    "D2LogLossScore",
    "D2TweedieScore",
    "DETCurve",
    "DataError",
    "ExpectedCalibrationError",
    "ExplainedVariance",
    "F1Score",
    "FBetaScore",
    "FloatArray",
    "FormatError",
    "Gini",
    "Grouped",
    "HammingLoss",
    "HingeLoss",
    "JaccardScore",
    "KolmogorovSmirnov",
    "LabelMetric",
    "LikelihoodRatios",
    "LogLoss",
    "MatthewsCorrCoef",
    "MaxError",
    "Mean",
    "MeanAbsoluteError",
    "MeanAbsolutePercentageError",
    "MeanError",
    "MeanGammaDeviance",
    "MeanLoss",
    "MeanPinballLoss",
    "MeanPoissonDeviance",
    "MeanSquaredError",
    "MeanSquaredLogError",
    "MeanTweedieDeviance",
    "MedianAbsoluteError",
    "MergeError",
    "Metric",
    "MetricCollection",
    "Moments",
    "NegativePredictiveValue",
    "NoIntervalError",
    "OutcomeMetric",
    "Outcomes",
    "PearsonCorrCoef",
    "Perplexity",
    "Precision",
    "PrecisionRecallCurve",
    "QuantileAbsoluteError",
    "R2Score",
    "ROCCurve",
    "RankingMetric",
    "Recall",
    "RecallAtPrecision",
    "RegressionLoss",
    "RegressionMetric",
    "RootMeanSquaredError",
    "RootMeanSquaredLogError",
    "ScoreLoss",
    "Specificity",
    "StateError",
    "Sweep",
    "SymmetricMeanAbsolutePercentageError",
    "TPRAtFPR",
    "ThresholdMetric",
    "TopKAccuracy",
    "WeightedMeanAbsolutePercentageError",
    "Windowed",
    "binary_metrics",
    "evaluate",
    "from_bytes",
    "load",
    "merge",
    "multiclass_metrics",
    "regression_metrics",
    "write_report",
]
