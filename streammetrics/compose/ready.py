"""The usual metrics for each task."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ..batch import Label
from ..metrics.confusion_matrix import ConfusionMatrix
from ..metrics.labels import Accuracy, CohenKappa, HammingLoss
from ..metrics.outcomes import F1Score, Precision, Recall, Specificity
from ..metrics.probabilities import LogLoss
from ..metrics.ranking import ROCAUC, AveragePrecision
from ..metrics.regression import (
    ExplainedVariance,
    MaxError,
    MeanAbsoluteError,
    MeanSquaredError,
    MedianAbsoluteError,
    R2Score,
    RootMeanSquaredError,
)
from .collection import MetricCollection

NanPolicy = Literal["raise", "omit", "omit_cells"]

REGRESSION = (
    MeanAbsoluteError,
    MeanSquaredError,
    RootMeanSquaredError,
    MedianAbsoluteError,
    MaxError,
    R2Score,
    ExplainedVariance,
)
BINARY_LABELS = (Accuracy, Precision, Recall, Specificity, F1Score, CohenKappa, ConfusionMatrix)
BINARY_SCORES = (ROCAUC, AveragePrecision, LogLoss)
MULTILABEL = (Accuracy, HammingLoss, Precision, Recall, F1Score, ConfusionMatrix)
MULTICLASS = (Accuracy, Precision, Recall, F1Score, CohenKappa, ConfusionMatrix)


def _collection(
    classes: Sequence[Any], nan_policy: NanPolicy, ignore_index: Label | None, **settings: Any
) -> MetricCollection:
    members = [cls(**applicable(cls, settings)) for cls in classes]
    return MetricCollection(members, nan_policy=nan_policy, ignore_index=ignore_index)


def applicable(cls: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Those of the settings that a class takes."""
    return {name: value for name, value in settings.items() if name in cls.parameters()}


def regression_metrics(
    *, multioutput: str | Sequence[float] | None = None, output_axis: int | None = None, nan_policy: NanPolicy = "raise"
) -> MetricCollection:
    """MAE, MSE, RMSE, the median and largest absolute error, R2 and explained variance.

    Without `multioutput`, each has its own default for several outputs: the largest error, and the mean of the rest.

    >>> regression_metrics().update([1, 2, 3], [1, 2, 4]).compute()["r2_score"]
    0.5
    """
    said = {} if multioutput is None else {"multioutput": multioutput}
    return _collection(REGRESSION, nan_policy, None, output_axis=output_axis, **said)


def binary_metrics(
    threshold: float = 0.5,
    pos_label: Label = 1,
    from_logits: bool | None = None,
    *,
    multilabel: Literal[False] | None = None,
    one_hot: bool = False,
    ignore_index: Label | None = None,
    nan_policy: NanPolicy = "raise",
) -> MetricCollection:
    """From probabilities or logits: accuracy, precision, recall, specificity, F1, kappa and the confusion
    matrix at the threshold, then ROC AUC, average precision and log loss.

    >>> binary_metrics().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).compute()["roc_auc"]
    0.75
    """
    settings = {"threshold": threshold, "pos_label": pos_label, "from_logits": from_logits}
    return _collection(
        BINARY_LABELS + BINARY_SCORES, nan_policy, ignore_index, multilabel=multilabel, one_hot=one_hot, **settings
    )


def multiclass_metrics(
    *,
    average: Literal["micro", "macro", "weighted"] | None = "macro",
    labels: Sequence[Label] | None = None,
    exclude: Sequence[Label] | None = None,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    class_axis: int | None = None,
    multilabel: Literal[False] | None = None,
    one_hot: bool = False,
    ignore_index: Label | None = None,
    nan_policy: NanPolicy = "raise",
) -> MetricCollection:
    """From labels or `(n, K)` scores: accuracy, precision, recall, F1, kappa and the confusion matrix.

    `exclude` leaves classes out of the averages of precision, recall and F1.

    >>> multiclass_metrics().update([0, 1, 2, 2], [0, 1, 2, 0]).compute()["accuracy"]
    0.75
    """
    return _collection(
        MULTICLASS,
        nan_policy,
        ignore_index,
        average=average,
        labels=labels,
        exclude=exclude,
        class_names=class_names,
        class_axis=class_axis,
        multilabel=multilabel,
        one_hot=one_hot,
    )
