"""Every exported metric with its options, rows that suit it, and an independent reference."""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import sklearn.metrics as sk
from scipy.spatial.distance import jensenshannon
from scipy.special import expit, softmax
from scipy.stats import entropy, kendalltau, ks_2samp
from sklearn.calibration import calibration_curve

import streammetrics as sm

NAMES = np.array(["pear", "apple", "fig", "cherry"])


def make_rows(kind, n=120, seed=0):
    rng = np.random.default_rng(seed)
    binary, classes, matrix = rng.integers(0, 2, n), rng.integers(0, 4, n), rng.integers(0, 2, (n, 3))
    margin = (rng.normal(size=n) + binary - 0.5).round(1)  # rounded, for ties
    logits = rng.normal(size=(n, 4)) + np.eye(4)[classes]
    guess = np.where(rng.random(n) < 0.6, classes, rng.integers(1, 5, n))  # 4 is only ever predicted
    target = rng.gamma(2, 2, (n, 3))
    estimate = target * rng.lognormal(0, 0.3, (n, 3))
    margins = (rng.normal(size=(n, 3)) + matrix - 0.5).round(1)
    return {
        "numbers": (target[:, 0], estimate[:, 0]),
        "outputs": (target, estimate),
        "counts": (np.floor(target[:, 0]), estimate[:, 0]),
        "tied class scores": (classes, logits.round()),
        "ensembles": (target[:, 0], estimate),
        "sequences": (matrix + 2, np.where(margins > -0.5, matrix + 2, 1)),  # 1 is only ever predicted
        "masks": (matrix, (margins > 0).astype(int)),
        "values": (target[:, 0],),
        "binary labels": (binary, (margin > 0).astype(int)),
        "binary text": (NAMES[binary], NAMES[(margin > 0).astype(int)]),
        "labels": (classes, guess),
        "text": (NAMES[classes], NAMES[guess % 4]),
        "probabilities": (binary, expit(margin)),
        "text probabilities": (NAMES[binary], expit(margin)),
        "logits": (binary, margin),
        "class probabilities": (classes, softmax(logits, 1)),
        "text class probabilities": (NAMES[classes], softmax(logits, 1)),
        "class logits": (classes, logits),
        "indicators": (matrix, (margins > 0).astype(int)),
        "indicator probabilities": (matrix, expit(margins)),
        "indicator logits": (matrix, margins),
        "mixed indicator logits": (np.column_stack([matrix[:, :2], 1 - matrix[:, 0]]), margins),  # each row has both
    }[kind]


@dataclass
class Case:
    metric: sm.Metric
    kind: str
    reference: object  # (y_true, y_pred, sample_weight=None) -> the right value

    def __str__(self):
        return f"{self.metric!r:.150} on {self.kind}"


CASES = []


def add(cls, kinds, function, prepare=None, fixed=(), **options):
    """One case for each kind of rows and combination of options, which `function` is given too."""
    for kind, values in product(kinds.split(", "), product(*options.values())):
        chosen = dict(zip(options, values, strict=True))

        def reference(*pair, sample_weight=None, chosen=chosen):
            return function(*(prepare(*pair) if prepare else pair), sample_weight=sample_weight, **chosen)

        CASES.append(Case(cls(**chosen, **dict(fixed)), kind, reference))


def per_output(function):
    def reference(y, p, sample_weight, multioutput="uniform_average", **options):
        y, p = y.reshape(len(y), -1), p.reshape(len(y), -1)
        values = np.array([function(a, b, sample_weight, **options) for a, b in zip(y.T, p.T, strict=True)])
        if multioutput == "raw_values":
            return values
        return np.average(values, weights=None if multioutput == "uniform_average" else multioutput)

    return reference


def error_quantile(y, p, w, q):
    if w is None:
        return np.quantile(abs(y - p), q, method="averaged_inverted_cdf")
    return np.quantile(abs(y - p), q, method="inverted_cdf", weights=w)


def regression(cls, function, *extra, **options):
    add(cls, "numbers", function, **options)
    add(cls, "outputs", function, multioutput=["uniform_average", "raw_values", [1, 0, 3], *extra], **options)


regression(sm.MeanAbsoluteError, sk.mean_absolute_error)
regression(sm.MeanSquaredError, sk.mean_squared_error)
regression(sm.RootMeanSquaredError, sk.root_mean_squared_error)
regression(sm.MeanSquaredLogError, sk.mean_squared_log_error)
regression(sm.MedianAbsoluteError, sk.median_absolute_error)
regression(sm.QuantileAbsoluteError, per_output(error_quantile), q=[0, 0.25, 0.9, 1])
regression(sm.MaxError, per_output(lambda y, p, w: sk.max_error(y, p)))
add(sm.MaxError, "outputs", lambda y, p, sample_weight: abs(y - p).max())
regression(sm.R2Score, sk.r2_score, "variance_weighted", force_finite=[True, False])
regression(sm.ExplainedVariance, sk.explained_variance_score, "variance_weighted")
add(sm.Mean, "values", lambda values, sample_weight: np.average(values, weights=sample_weight))


def thresholded(y, scores):
    return y, (scores >= 0.4).astype(int)


def label_inputs(cls, function, **options):
    """Each way of giving predicted labels."""
    add(cls, "labels, text", function, **options)
    add(cls, "class logits", function, lambda y, s: (y, s.argmax(1)), **options)
    add(cls, "probabilities", function, thresholded, {"threshold": 0.4}, **options)
    logits = {"threshold": 0.4, "from_logits": True}
    add(cls, "logits", function, lambda y, s: thresholded(y, expit(s)), logits, **options)


def from_matrices(ratio):
    """A reference for a ratio of (tn, fp, fn, tp) that scikit-learn lacks, from its per-class matrices."""

    def reference(y, p, sample_weight, average="binary", labels=None, pos_label=1, zero_division=0):
        def divided(cells):
            top, bottom = ratio(*cells)
            return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), zero_division)

        if average == "samples":
            values = divided(sk.multilabel_confusion_matrix(y, p, samplewise=True).reshape(-1, 4).T)
            defined = ~np.isnan(values)
            return np.average(values[defined], weights=None if sample_weight is None else sample_weight[defined])
        labels = [pos_label] if average == "binary" else labels
        cells = sk.multilabel_confusion_matrix(y, p, sample_weight=sample_weight, labels=labels).reshape(-1, 4).T
        if average in ("binary", "micro"):
            return divided(cells.sum(1))
        values, weights = (divided(cells), cells[2] + cells[3] if average == "weighted" else np.ones(cells.shape[1]))
        return values if average is None else np.average(values[values == values], weights=weights[values == values])

    return reference


OUTCOME_METRICS = [
    (sm.Precision, sk.precision_score),
    (sm.Recall, sk.recall_score),
    (sm.F1Score, sk.f1_score),
    (sm.JaccardScore, sk.jaccard_score),
    (sm.NegativePredictiveValue, from_matrices(lambda tn, fp, fn, tp: (tn, tn + fn))),
    (sm.Specificity, from_matrices(lambda tn, fp, fn, tp: (tn, tn + fp))),
]
MULTILABEL = {"multilabel": True}
AVERAGES = ["micro", "macro", "weighted", None]

for cls, function in OUTCOME_METRICS:
    label_inputs(cls, function, average=["macro"])
    add(cls, "binary labels", function, pos_label=[0, 1])
    add(cls, "binary text", function, pos_label=["pear"])
    undefined = [0, 1] if function is sk.jaccard_score else [0, 1, np.nan]
    add(cls, "labels", function, average=AVERAGES, labels=[None, [4, 0, 9]], zero_division=undefined)
    add(cls, "indicators", function, None, MULTILABEL, average=[*AVERAGES, "samples"], zero_division=undefined[-2:])
    add(
        cls,
        "indicator probabilities",
        function,
        thresholded,
        MULTILABEL | {"threshold": 0.4},
        average=["macro"],
        labels=[[2, 0]],
    )
add(sm.FBetaScore, "labels", sk.fbeta_score, beta=[0, 0.5, 2, np.inf], average=AVERAGES)
label_inputs(sm.Accuracy, sk.accuracy_score, normalize=[True, False])
label_inputs(sm.ConfusionMatrix, sk.confusion_matrix)
add(
    sm.ConfusionMatrix, "labels", sk.confusion_matrix, normalize=[None, "true", "pred", "all"], labels=[None, [3, 9, 1]]
)
label_inputs(sm.CohenKappa, sk.cohen_kappa_score, weights=[None, "linear", "quadratic"])
add(sm.CohenKappa, "labels", sk.cohen_kappa_score, weights=[None, "linear", "quadratic"], labels=[[3, 0, 9, 1]])


def coded(y, scores):
    return (y[:, None] == NAMES).argmax(1), scores


def binary_inputs(cls, function, **options):
    add(cls, "probabilities", function, **options)
    add(cls, "logits", function, lambda y, s: (y, expit(s)), {"from_logits": True}, **options)
    add(cls, "text probabilities", function, lambda y, s: (y == "pear", s), {"pos_label": "pear"}, **options)


def class_inputs(cls, function, **options):
    add(cls, "class probabilities", function, **options)
    add(cls, "class logits", function, lambda y, s: (y, softmax(s, 1)), {"from_logits": True}, **options)
    add(cls, "text class probabilities", function, coded, {"labels": NAMES}, **options)


def one_vs_rest(function):
    def reference(y, s, sample_weight, **options):
        return {j: function(y == j, s[:, j], sample_weight=sample_weight, **options) for j in range(4)}

    return reference


auc = partial(sk.roc_auc_score, multi_class="ovr")
RANKING_METRICS = [
    (sm.ROCAUC, auc),
    (sm.Gini, lambda *pair, **options: 2 * auc(*pair, **options) - 1),
    (sm.AveragePrecision, sk.average_precision_score),
]
for cls, function in RANKING_METRICS:
    binary_inputs(cls, function)
    class_inputs(cls, function, average=AVERAGES)
    add(cls, "indicator logits", function, None, MULTILABEL, average=AVERAGES)
    add(cls, "mixed indicator logits", function, None, MULTILABEL, average=["samples"])
add(sm.AveragePrecision, "indicator logits", sk.average_precision_score, None, MULTILABEL, average=["samples"])
CURVES = [
    (sm.ROCCurve, sk.roc_curve),
    (sm.PrecisionRecallCurve, sk.precision_recall_curve),
    (sm.DETCurve, sk.det_curve),
]
for cls, function in CURVES:
    binary_inputs(cls, function, drop_intermediate=[True, False])
    add(cls, "class probabilities", one_vs_rest(function))
    add(cls, "class logits", one_vs_rest(function), lambda y, s: (y, softmax(s, 1)), {"from_logits": True})
binary_inputs(sm.LogLoss, sk.log_loss, normalize=[True, False])
class_inputs(sm.LogLoss, sk.log_loss)


def pair_of_errors(y, p, sample_weight):
    functions = {"mean_absolute_error": sk.mean_absolute_error, "median_absolute_error": sk.median_absolute_error}
    return {name: function(y, p, sample_weight=sample_weight) for name, function in functions.items()}


CASES.append(
    Case(
        sm.MetricCollection([sm.MeanAbsoluteError(), sm.MedianAbsoluteError()]),
        "numbers",
        partial(pair_of_errors, sample_weight=None),
    )
)


def mean_of(loss):
    return per_output(lambda y, p, w: np.average(loss(y, p), weights=w))


def correlation(y, p, w):
    covariance = np.cov(y, p, aweights=w)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


regression(sm.MeanAbsolutePercentageError, sk.mean_absolute_percentage_error)
regression(sm.SymmetricMeanAbsolutePercentageError, mean_of(lambda y, p: abs(y - p) / ((abs(y) + abs(p)) / 2)))
regression(
    sm.WeightedMeanAbsolutePercentageError,
    per_output(lambda y, p, w: np.average(abs(y - p), weights=w) / np.average(y, weights=w)),
)
add(
    sm.WeightedMeanAbsolutePercentageError,
    "outputs",
    lambda y, p, sample_weight: (
        np.average(abs(y - p).sum(1), weights=sample_weight) / np.average(y.sum(1), weights=sample_weight)
    ),
)
regression(sm.RootMeanSquaredLogError, sk.root_mean_squared_log_error)
regression(sm.MeanError, mean_of(lambda y, p: p - y))
regression(sm.MeanPinballLoss, sk.mean_pinball_loss, alpha=[0.1, 1])
regression(sm.PearsonCorrCoef, per_output(correlation))
add(sm.MeanPoissonDeviance, "numbers, counts", sk.mean_poisson_deviance)
add(sm.MeanGammaDeviance, "numbers", sk.mean_gamma_deviance)
for cls, function in ((sm.MeanTweedieDeviance, sk.mean_tweedie_deviance), (sm.D2TweedieScore, sk.d2_tweedie_score)):
    add(cls, "numbers", function, power=[-1, 0, 1, 1.5, 2, 3])
    add(cls, "counts", function, power=[1, 1.5])

label_inputs(sm.BalancedAccuracy, sk.balanced_accuracy_score, adjusted=[False, True])
label_inputs(sm.MatthewsCorrCoef, sk.matthews_corrcoef)
label_inputs(sm.HammingLoss, sk.hamming_loss)
add(sm.HammingLoss, "indicators", sk.hamming_loss, None, MULTILABEL)
add(sm.Accuracy, "indicators", sk.accuracy_score, None, MULTILABEL, normalize=[True, False])
add(
    sm.FBetaScore,
    "indicators",
    sk.fbeta_score,
    None,
    MULTILABEL,
    beta=[2],
    average=["samples", "micro"],
    labels=[[1, 2]],
)
add(sm.ConfusionMatrix, "indicators", sk.multilabel_confusion_matrix, None, MULTILABEL, labels=[None, [2, 0]])
add(sm.ConfusionMatrix, "text", sk.multilabel_confusion_matrix, None, {"one_vs_rest": True})
add(sm.LikelihoodRatios, "binary labels", sk.class_likelihood_ratios, labels=[None, [1, 0]])
report = partial(sk.classification_report, output_dict=True)
add(sm.ClassificationReport, "indicators", report, None, MULTILABEL)
add(sm.ClassificationReport, "labels", report, labels=[[3, 1]], target_names=[None, ["three", "one"]])
add(sm.ClassificationReport, "labels, text", report, zero_division=[0, 1])

add(sm.TopKAccuracy, "tied class scores", sk.top_k_accuracy_score, k=[1, 3], normalize=[True, False])
add(sm.HingeLoss, "logits, class logits", sk.hinge_loss)
add(
    sm.LogLoss,
    "indicator probabilities",
    lambda y, s, sample_weight: np.mean([sk.log_loss(y[:, j], s[:, j], sample_weight=sample_weight) for j in range(3)]),
    None,
    MULTILABEL,
)
for inputs in (binary_inputs, class_inputs):
    inputs(sm.BrierScore, sk.brier_score_loss, scale_by_half=["auto", True, False])
    inputs(sm.Perplexity, lambda *pair, **options: np.exp(sk.log_loss(*pair, **options)))
    inputs(sm.D2LogLossScore, sk.d2_log_loss_score)
    inputs(sm.D2BrierScore, sk.d2_brier_score)


def reliability(y, p, sample_weight, n_bins, strategy="uniform"):
    """Each filled bin's share of positives, mean probability and weight."""
    y, p = (p.argmax(1) == y, p.max(1)) if p.ndim > 1 else (y, p)
    w, edges = np.ones(len(y)) if sample_weight is None else sample_weight, np.linspace(0, 1, n_bins + 1)
    if strategy == "quantile":
        edges = np.quantile(p, (np.floor(edges * (len(y) - 1)) + 1e-6) / len(y), weights=w, method="inverted_cdf")
    at = np.digitize(p, edges[1:-1], right=True)
    return np.transpose(
        [[*np.average([y[at == j], p[at == j]], 1, w[at == j]), w[at == j].sum()] for j in np.unique(at)]
    )


def calibration(y, p, sample_weight, **options):
    if sample_weight is None and p.ndim == 1:
        return calibration_curve(y, p, **options)
    return tuple(reliability(y, p, sample_weight, **options)[:2])


def calibration_error(y, p, sample_weight, norm):
    true, pred, weight = reliability(y, p, sample_weight, 15)
    gaps, shares = abs(true - pred), weight / weight.sum()
    return {"l1": shares @ gaps, "l2": np.sqrt(shares @ gaps**2), "max": gaps.max()}[norm]


binary_inputs(sm.CalibrationCurve, calibration, n_bins=[4, 10], strategy=["quantile", "uniform"])
class_inputs(sm.CalibrationCurve, calibration, n_bins=[5])
for inputs in (binary_inputs, class_inputs):
    inputs(sm.ExpectedCalibrationError, calibration_error, norm=["l1", "l2", "max"])


def largest_gap(y, s, sample_weight):
    if sample_weight is None:
        return ks_2samp(s[y == 1], s[y == 0]).statistic
    fpr, tpr, _ = sk.roc_curve(y, s, sample_weight=sample_weight)
    return abs(tpr - fpr).max()


def by_trying_every_threshold(merit):
    def reference(y, s, sample_weight, **options):
        w = np.ones(len(y)) if sample_weight is None else sample_weight
        thresholds, y = [np.inf, *np.unique(s)[::-1]], y == 1
        merits = [
            merit(w[y & (s >= t)].sum(), w[~y & (s >= t)].sum(), w[y].sum(), w[~y].sum(), **options) for t in thresholds
        ]
        return max(merits), thresholds[np.argmax(np.round(merits, 11))]

    return reference


binary_inputs(sm.ROCAUC, sk.roc_auc_score, max_fpr=[0.01, 0.3, 1])
binary_inputs(sm.KolmogorovSmirnov, largest_gap)
binary_inputs(sm.ConfusionAtThresholds, sk.confusion_matrix_at_thresholds)
best_f = by_trying_every_threshold(lambda tp, fp, p, n, beta: (1 + beta**2) * tp / (beta**2 * p + tp + fp))
add(sm.BestFBetaThreshold, "class probabilities", one_vs_rest(best_f), beta=[1])
binary_inputs(sm.BestFBetaThreshold, best_f, beta=[0.5, 1])
recall = by_trying_every_threshold(lambda tp, fp, p, n, min_precision: tp / p * (tp >= min_precision * (tp + fp)))
binary_inputs(sm.RecallAtPrecision, recall, min_precision=[0.75, 1])
binary_inputs(
    sm.TPRAtFPR,
    by_trying_every_threshold(lambda tp, fp, p, n, max_fpr: tp / p * (fp <= max_fpr * n)),
    max_fpr=[0, 0.25],
)
precision = by_trying_every_threshold(
    lambda tp, fp, p, n, min_recall: tp / (tp + fp) if tp >= min_recall * p * (1 - 1e-12) else 0
)
add(sm.PrecisionAtRecall, "probabilities", precision, min_recall=[0.75])
specificity = by_trying_every_threshold(
    lambda tp, fp, p, n, min_sensitivity: 1 - fp / n if tp >= min_sensitivity * p * (1 - 1e-12) else -1
)
add(sm.SpecificityAtSensitivity, "probabilities", specificity, min_sensitivity=[0.75])


def equal_error_rate(y, s, sample_weight):
    fpr, tpr, _ = sk.roc_curve(y, s, sample_weight=sample_weight)
    return np.interp(1, fpr + tpr, fpr)


def log_area(y, s, sample_weight, fpr_range):
    """By Gauss's rule on each straight piece of the curve."""
    fpr, tpr, _ = sk.roc_curve(y, s, sample_weight=sample_weight)
    (nodes, weights), edges = np.polynomial.legendre.leggauss(20), np.log(np.unique(fpr.clip(*fpr_range)))
    halves = np.diff(edges) / 2
    heights = np.interp(np.exp(edges[:-1, None] + halves[:, None] * (nodes + 1)), fpr, tpr)
    return halves @ heights @ weights / (edges[-1] - edges[0])


add(sm.EqualErrorRate, "probabilities", equal_error_rate)
add(sm.LogAUC, "probabilities", log_area, fpr_range=[(0.01, 0.5)])
add(sm.CoverageError, "indicator logits", sk.coverage_error)
add(sm.LabelRankingLoss, "indicator logits", sk.label_ranking_loss)
add(sm.LabelRankingAveragePrecision, "indicator logits", sk.label_ranking_average_precision_score)

add(sm.Min, "values", lambda values, sample_weight: values.min())
add(sm.Max, "values", lambda values, sample_weight: values.max())
add(sm.Sum, "values", lambda values, sample_weight: np.sum(values * (1 if sample_weight is None else sample_weight)))
add(sm.FalsePositiveRate, "binary labels", from_matrices(lambda tn, fp, fn, tp: (fp, fp + tn)))
add(sm.FalseNegativeRate, "labels", from_matrices(lambda tn, fp, fn, tp: (fn, fn + tp)), average=["macro"])
add(sm.SelectionRate, "binary labels", lambda y, p, sample_weight: np.average(p, weights=sample_weight))
add(sm.Dice, "labels", sk.f1_score, average=["macro"])


def without_class_0(y, p, sample_weight):
    return sk.f1_score(y, p, sample_weight=sample_weight, labels=np.setdiff1d([y, p], 0), average="macro")


def overlap(y, p, label, weight_of_both):
    """For each sample, Dice's score if the overlap weighs 2, and Jaccard's if 1; nan if neither side has the label."""
    both = weight_of_both * ((y == label) & (p == label)).sum(1)
    with np.errstate(invalid="ignore"):
        return both / (both + ((y == label) != (p == label)).sum(1))


def over_samples(of_each):
    def reference(y, p, sample_weight):
        return np.ma.average(np.ma.masked_invalid(of_each(y, p)), 0, sample_weight)

    return reference


add(sm.F1Score, "labels", without_class_0, None, {"average": "macro", "exclude": [0]})
add(sm.Dice, "masks", over_samples(lambda y, p: overlap(y, p, 1, 2)), None, {"per_sample": True})
add(
    sm.JaccardScore,
    "sequences",
    over_samples(lambda y, p: np.ma.masked_invalid([overlap(y, p, label, 1) for label in (1, 3)]).mean(0)),
    None,
    {"per_sample": True, "average": "macro", "exclude": [2]},
)
add(sm.ExactMatch, "sequences", over_samples(lambda y, p: (y == p).all(1) * 1.0))
add(sm.ExactMatch, "indicators", sk.accuracy_score, None, MULTILABEL)


def concordance(y, p, w):
    covariance, bias = np.cov(y, p, aweights=w, ddof=0), np.average(p - y, weights=w)
    return 2 * covariance[0, 1] / (covariance.trace() + bias**2)


def normalised_error(y, p, sample_weight, normalization):
    mean = np.average(y, weights=sample_weight)
    scale = mean if normalization == "mean" else np.sqrt(np.average((y - mean) ** 2, weights=sample_weight))
    return sk.root_mean_squared_error(y, p, sample_weight=sample_weight) / scale


def minkowski(y, estimate, sample_weight, p):
    return ((abs(y - estimate) ** p).T * (1 if sample_weight is None else sample_weight)).sum() ** (1 / p)


def ranked_probability_score(y, members):
    return abs(members - y[:, None]).mean(1) - abs(members[:, None] - members[:, :, None]).mean((1, 2)) / 2


def cosines(y, p):
    return (y * p).sum(1) / np.linalg.norm(y, axis=1) / np.linalg.norm(p, axis=1)


add(sm.ConcordanceCorrCoef, "numbers", per_output(concordance))
add(sm.RelativeSquaredError, "numbers", lambda *pair, **options: 1 - sk.r2_score(*pair, **options))
add(sm.NormalizedRootMeanSquaredError, "numbers", normalised_error, normalization=["mean", "std"])
add(sm.LogCoshError, "numbers", mean_of(lambda y, p: np.log(np.cosh(p - y))))
add(sm.MinkowskiDistance, "outputs", minkowski, p=[3])
add(sm.CosineSimilarity, "outputs", over_samples(cosines))
add(sm.KLDivergence, "outputs", over_samples(partial(entropy, axis=1)))
add(sm.JensenShannonDivergence, "outputs", over_samples(lambda y, p: jensenshannon(y, p, axis=1) ** 2))
add(sm.ContinuousRankedProbabilityScore, "ensembles", over_samples(ranked_probability_score))


def spearman(y, p, w):
    def ranks(values):
        codes = np.unique(values, return_inverse=True)[1]
        tied = np.bincount(codes, w)
        return (tied.cumsum() - tied / 2)[codes]

    return correlation(ranks(y), ranks(p), w)


def kendall(y, p, w):
    if w is None:
        return kendalltau(y, p).statistic
    true, pred = (np.sign(side[:, None] - side) for side in (y, p))
    return w @ (true * pred) @ w / np.sqrt((w @ true**2 @ w) * (w @ pred**2 @ w))


KEEPING_ROWS = [
    Case(sm.SpearmanCorrCoef(), "counts", partial(per_output(spearman), sample_weight=None)),
    Case(sm.KendallRankCorrCoef(), "counts", partial(per_output(kendall), sample_weight=None)),
]
"""Their `capacity` is a limit, and not that of a sketch."""
