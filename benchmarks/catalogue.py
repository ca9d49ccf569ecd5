"""Every metric on 1M rows, beside scikit-learn in memory.

Where scikit-learn lacks the metric, the peer is the reference that the tests use, built on NumPy, SciPy or
scikit-learn's own curves.
"""

import numpy as np
import sklearn.metrics as sk

import streammetrics as sm
from streammetrics.compose.collection import Composite
from tests.catalogue import CASES, KEEPING_ROWS, make_rows

from .harness import OURS, Race

N = 10**6


def from_roc(choose):
    def peer(y, scores):
        fpr, tpr, thresholds = sk.roc_curve(y, scores, drop_intermediate=False)
        merits = np.nan_to_num(choose(tpr * y.sum(), fpr * (1 - y).sum(), tpr, fpr, y.sum()))
        return merits.max(), thresholds[merits.argmax()]

    return peer


# The tests try every threshold in turn, which would be no fair peer.
FASTER = {
    sm.BestFBetaThreshold(): from_roc(lambda tp, fp, tpr, fpr, positives: 2 * tp / (tp + fp + positives)),
    sm.RecallAtPrecision(0.75): from_roc(lambda tp, fp, tpr, fpr, _: tpr * (tp >= 0.75 * (tp + fp))),
    sm.TPRAtFPR(0.25): from_roc(lambda tp, fp, tpr, fpr, _: tpr * (fpr <= 0.25)),
    sm.PrecisionAtRecall(0.75): from_roc(lambda tp, fp, tpr, fpr, _: tp / (tp + fp) * (tpr >= 0.75)),
    sm.SpecificityAtSensitivity(0.75): from_roc(lambda tp, fp, tpr, fpr, _: (1 - fpr) * (tpr >= 0.75)),
}
ROW_BY_ROW = sm.LabelRankingLoss | sm.LabelRankingAveragePrecision
"""scikit-learn loops over the rows in Python, so these get a fiftieth of them."""


def form_of(case):
    if getattr(case.metric, "multilabel", False):
        return "multilabel"
    return "class scores" if "class" in case.kind and not isinstance(case.metric, sm.LabelMetric) else ""


def races():
    chosen = {}
    for case in CASES + KEEPING_ROWS:  # each class's first case on numbers, with its multilabel and class-score forms
        if "text" not in case.kind and getattr(case.metric, "q", 0.9) == 0.9 and not isinstance(case.metric, Composite):
            chosen.setdefault((type(case.metric).__name__, form_of(case)), (case.metric, case.kind, case.reference))
    chosen = {
        key: value
        for key, value in chosen.items()
        if not isinstance(value[0], sm.ThresholdMetric | sm.CurveMetric) or not key[1]
    }
    chosen |= {(type(metric).__name__, ""): (metric, "probabilities", peer) for metric, peer in FASTER.items()}
    rows = {}
    for (name, form), (metric, kind, reference) in sorted(chosen.items()):
        pair = rows[kind] = rows.get(kind) or tuple(map(np.ascontiguousarray, make_rows(kind, N)))
        if isinstance(metric, ROW_BY_ROW):
            pair, form = tuple(part[: N // 50] for part in pair), f"{form}, {N // 50:,} rows"
        contenders = {
            OURS: lambda metric=metric, pair=pair: metric.empty().update(*pair).compute(),
            "scikit-learn or NumPy": lambda reference=reference, pair=pair: reference(*pair),
        }
        yield Race(f"{name}, {form}" if form else name, contenders, (len(pair[0]), "row"), tolerance=1e-3)
