"""Distributions and orders of rows that are hard on a sketch."""

import numpy as np

import streammetrics as sm


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def margins(rng, n, rate=0.3, gap=1.5):
    y = rng.random(n) < rate
    return y, rng.normal(gap * y, 1)


def warped(warp, **settings):
    def shape(rng, n):
        y, z = margins(rng, n, **settings)
        return y, warp(z)

    return shape


def ordered(key):
    def shape(rng, n):
        y, z = margins(rng, n)
        order = np.argsort(key(y, z), kind="stable")
        return y[order], z[order]

    return shape


def tie_in_one_class(rng, n):
    y, z = margins(rng, n)
    return y, np.where(~y & (rng.random(n) < 0.7), 1.5, z)


def narrow_negatives(rng, n):
    y, z = margins(rng, n)
    return y, np.where(y, z, 1.5 + z * 1e-7)


SCORES = {
    "normal": margins,
    "no signal": warped(sigmoid, gap=0),
    "rare positives": warped(sigmoid, rate=0.001),
    "saturated": warped(lambda z: sigmoid(12 * z).astype(np.float32)),
    "crowded near zero": warped(lambda z: 1e-9 * sigmoid(z)),
    "heavy tails": warped(lambda z: np.sinh(20 * z)),
    "five decimals": warped(lambda z: sigmoid(z).round(5)),
    "a heavy tie in one class": tie_in_one_class,
    "negatives in a sliver": narrow_negatives,
    "drifting": warped(lambda z: z + np.linspace(0, 8, len(z))),
    "narrowing": warped(lambda z: z * np.geomspace(1, 1e-9, len(z))),
    "ascending": ordered(lambda y, z: z),
    "outside in": ordered(lambda y, z: -abs(z - 0.5)),
    "sorted by label": ordered(lambda y, z: y),
}

ERRORS = {
    "half-normal": lambda rng, n: abs(rng.normal(size=n)),
    "uniform": lambda rng, n: rng.random(n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "log-normal": lambda rng, n: rng.lognormal(0, 3, n),
    "Cauchy": lambda rng, n: abs(rng.standard_cauchy(n)),
    "two modes": lambda rng, n: abs(rng.normal(np.where(rng.random(n) < 0.45, 1, 1000), 1)),
    "ascending": lambda rng, n: np.sort(rng.exponential(size=n)),
    "descending": lambda rng, n: np.sort(rng.exponential(size=n))[::-1],
    "drifting": lambda rng, n: rng.exponential(size=n) * np.geomspace(1, 1000, n),
    "narrowing": lambda rng, n: 5 + rng.uniform(-1, 1, n) * np.geomspace(4, 1e-6, n),
    "tie of 30%": lambda rng, n: np.where(rng.random(n) < 0.3, 1.0, rng.lognormal(size=n)),
    "tie of 1%": lambda rng, n: np.where(rng.random(n) < 0.01, 1.0, rng.lognormal(size=n)),
    "tie that comes late": lambda rng, n: np.where(np.arange(n) > 0.8 * n, 1.0, rng.lognormal(size=n)),
}


def sharded(metric, y_true, y_pred, shards=64, seed=0):
    """Consecutive shards, each fed in several batches, then merged pairwise at random."""
    rng, parts = np.random.default_rng(seed), []
    for rows in np.array_split(np.arange(len(y_true)), shards):
        batches = [metric.empty().update(y_true[at], y_pred[at]) for at in np.array_split(rows, 3)]
        parts.append(sm.merge(batches))
    while len(parts) > 1:
        taken = parts.pop(rng.integers(len(parts)))
        parts[rng.integers(len(parts))].merge(taken)
    return parts[0]
