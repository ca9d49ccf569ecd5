"""How often an interval from 500 rows holds the value of the population that they were drawn from."""

import numpy as np
from scipy.special import expit

import streammetrics as sm

POPULATION, ROWS = 400_000, 500


def binary(rng, n):
    y = rng.random(n) < 0.3
    return y, expit(rng.normal(1.5 * y - 1))


def classes(rng, n):
    y = rng.choice(5, n, p=[0.4, 0.25, 0.15, 0.1, 0.1])
    return y, rng.normal(1.5 * np.eye(5)[y])


def indicators(rng, n):
    y = rng.random((n, 4)) < 0.4
    return y, rng.normal(1.5 * y + rng.normal(size=(n, 1))) > 0.7


def numbers(rng, n):
    y = rng.uniform(5, 15, n)
    return y, y + rng.normal(0.2, 1, n)


HALF = {"threshold": 0.5}
STUDIES = [
    *[(cls(**HALF), binary) for cls in (sm.Accuracy, sm.Precision, sm.Recall, sm.F1Score, sm.MatthewsCorrCoef)],
    (sm.ROCAUC(), binary),
    (sm.LogLoss(), binary),
    (sm.F1Score(average="macro"), classes),
    (sm.CohenKappa(weights="quadratic"), classes),
    (sm.BalancedAccuracy(), classes),
    (sm.TopKAccuracy(), classes),
    (sm.F1Score(average="samples", multilabel=True), indicators),
    (sm.HammingLoss(multilabel=True), indicators),
    (sm.MeanAbsoluteError(), numbers),
    (sm.RootMeanSquaredError(), numbers),
    (sm.WeightedMeanAbsolutePercentageError(), numbers),
    (sm.MedianAbsoluteError(), numbers),
    (sm.QuantileAbsoluteError(0.9), numbers),
]


def coverage(metric, population, weighted, trials):
    rng = np.random.default_rng(0)
    y_true, y_pred = population(rng, POPULATION)
    weights = 10 * rng.exponential(size=POPULATION)

    def of(rows):
        return metric.empty().update(y_true[rows], y_pred[rows], sample_weight=weights[rows] if weighted else None)

    truth = of(slice(None)).compute()
    intervals = np.array([of(rng.integers(POPULATION, size=ROWS)).interval() for _ in range(trials)])
    return np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))
