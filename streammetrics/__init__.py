"""Evaluation metrics that stream, merge and stay small: `update(batch)`, `merge(other)`, `compute()`."""

from .compose.collection import MetricCollection
from .compose.grouped import Grouped
from .compose.ready import binary_metrics, multiclass_metrics, regression_metrics
from .compose.windowed import Windowed
from .errors import DataError, FormatError, MergeError, NoIntervalError
from .logs.evaluation import evaluate
from .metric import Metric, from_bytes, load, merge
from .metrics.curves import CurveMetric, PrecisionRecallCurve, ROCCurve
from .metrics.labels import (
    Accuracy,
    CohenKappa,
    ConfusionMatrix,
    F1Score,
    FBetaScore,
    LabelMetric,
    OutcomeMetric,
    Precision,
    Recall,
    Specificity,
)
from .metrics.losses import Mean, MeanLoss
from .metrics.probabilities import LogLoss, ScoreLoss
from .metrics.ranking import ROCAUC, AveragePrecision, Gini, RankingMetric
from .metrics.regression import (
    ExplainedVariance,
    MaxError,
    MeanAbsoluteError,
    MeanSquaredError,
    MeanSquaredLogError,
    MedianAbsoluteError,
    QuantileAbsoluteError,
    R2Score,
    RegressionLoss,
    RegressionMetric,
    RootMeanSquaredError,
)

__all__ = [
    "ROCAUC",
    "Accuracy",
    "AveragePrecision",
    "CohenKappa",
    "ConfusionMatrix",
    "CurveMetric",
    "DataError",
    "ExplainedVariance",
    "F1Score",
    "FBetaScore",
    "FormatError",
    "Gini",
    "Grouped",
    "LabelMetric",
    "LogLoss",
    "MaxError",
    "Mean",
    "MeanAbsoluteError",
    "MeanLoss",
    "MeanSquaredError",
    "MeanSquaredLogError",
    "MedianAbsoluteError",
    "MergeError",
    "Metric",
    "MetricCollection",
    "NoIntervalError",
    "OutcomeMetric",
    "Precision",
    "PrecisionRecallCurve",
    "QuantileAbsoluteError",
    "R2Score",
    "ROCCurve",
    "RankingMetric",
    "Recall",
    "RegressionLoss",
    "RegressionMetric",
    "RootMeanSquaredError",
    "ScoreLoss",
    "Specificity",
    "Windowed",
    "binary_metrics",
    "evaluate",
    "from_bytes",
    "load",
    "merge",
    "multiclass_metrics",
    "regression_metrics",
]
