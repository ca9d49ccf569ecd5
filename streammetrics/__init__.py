"""Evaluation metrics that stream, merge and stay small: `update(batch)`, `merge(other)`, `compute()`."""

from .batch import Batch
from .compose.collection import MetricCollection
from .compose.grouped import Grouped
from .compose.multitask import MultiTask
from .compose.ready import binary_metrics, multiclass_metrics, regression_metrics
from .compose.windowed import Windowed
from .errors import DataError, FormatError, MergeError, NoIntervalError, StateError
from .kernel import FloatArray
from .logs.evaluation import evaluate
from .metric import Metric, from_bytes, load, merge
from .metrics.aggregates import Max, Min, Sum
from .metrics.calibration import CalibrationCurve, ExpectedCalibrationError
from .metrics.classification_report import ClassificationReport
from .metrics.confusion_matrix import ConfusionMatrix
from .metrics.curves import ConfusionAtThresholds, CurveMetric, DETCurve, PrecisionRecallCurve, ROCCurve
from .metrics.distances import (
    ContinuousRankedProbabilityScore,
    CosineSimilarity,
    JensenShannonDivergence,
    KLDivergence,
    LogCoshError,
    MinkowskiDistance,
)
from .metrics.error_rates import EqualErrorRate, LogAUC
from .metrics.label_ranking import CoverageError, LabelRankingAveragePrecision, LabelRankingLoss
from .metrics.labels import (
    Accuracy,
    BalancedAccuracy,
    CohenKappa,
    HammingLoss,
    LabelMetric,
    LikelihoodRatios,
    MatthewsCorrCoef,
)
from .metrics.losses import Mean, MeanLoss
from .metrics.outcomes import (
    F1Score,
    FalseNegativeRate,
    FalsePositiveRate,
    FBetaScore,
    NegativePredictiveValue,
    OutcomeMetric,
    Precision,
    Recall,
    SelectionRate,
    Specificity,
)
from .metrics.per_sample import Dice, ExactMatch, JaccardScore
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
from .metrics.rank_correlations import KendallRankCorrCoef, SpearmanCorrCoef
from .metrics.ranking import ROCAUC, AveragePrecision, Gini, KolmogorovSmirnov, RankingMetric
from .metrics.regression import (
    ExplainedVariance,
    MaxError,
    MeanAbsoluteError,
    MeanError,
    MeanSquaredError,
    MedianAbsoluteError,
    QuantileAbsoluteError,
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
from .metrics.relative_errors import ConcordanceCorrCoef, NormalizedRootMeanSquaredError, RelativeSquaredError
from .metrics.thresholds import (
    BestFBetaThreshold,
    PrecisionAtRecall,
    RecallAtPrecision,
    SpecificityAtSensitivity,
    ThresholdMetric,
    TPRAtFPR,
)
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
    "ConcordanceCorrCoef",
    "ConfusionAtThresholds",
    "ConfusionMatrix",
    "ContinuousRankedProbabilityScore",
    "CosineSimilarity",
    "Counts",
    "CoverageError",
    "CurveMetric",
    "D2BrierScore",
    "D2LogLossScore",
    "D2TweedieScore",
    "DETCurve",
    "DataError",
    "Dice",
    "EqualErrorRate",
    "ExactMatch",
    "ExpectedCalibrationError",
    "ExplainedVariance",
    "F1Score",
    "FBetaScore",
    "FalseNegativeRate",
    "FalsePositiveRate",
    "FloatArray",
    "FormatError",
    "Gini",
    "Grouped",
    "HammingLoss",
    "HingeLoss",
    "JaccardScore",
    "JensenShannonDivergence",
    "KLDivergence",
    "KendallRankCorrCoef",
    "KolmogorovSmirnov",
    "LabelMetric",
    "LabelRankingAveragePrecision",
    "LabelRankingLoss",
    "LikelihoodRatios",
    "LogAUC",
    "LogCoshError",
    "LogLoss",
    "MatthewsCorrCoef",
    "Max",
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
    "Min",
    "MinkowskiDistance",
    "Moments",
    "MultiTask",
    "NegativePredictiveValue",
    "NoIntervalError",
    "NormalizedRootMeanSquaredError",
    "OutcomeMetric",
    "Outcomes",
    "PearsonCorrCoef",
    "Perplexity",
    "Precision",
    "PrecisionAtRecall",
    "PrecisionRecallCurve",
    "QuantileAbsoluteError",
    "R2Score",
    "ROCCurve",
    "RankingMetric",
    "Recall",
    "RecallAtPrecision",
    "RegressionLoss",
    "RegressionMetric",
    "RelativeSquaredError",
    "RootMeanSquaredError",
    "RootMeanSquaredLogError",
    "ScoreLoss",
    "SelectionRate",
    "SpearmanCorrCoef",
    "Specificity",
    "SpecificityAtSensitivity",
    "StateError",
    "Sum",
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
