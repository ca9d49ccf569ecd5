"""How close the sketches come, past their capacity."""

import fastdigest
import numpy as np
import tdigest
from sklearn.metrics import average_precision_score, roc_auc_score

import streammetrics as sm
from tests.shapes import ERRORS, SCORES, sharded

ROWS = 2_000_000


def study():
    print(f"\n### Ranking: {ROWS:,} rows in 64 shards, merged in random order\n")
    print("| Scores | AUC error | AUC bounds, width | Average precision error | Saved MB |\n" + "| --- " * 5 + "|")
    for name, shape in SCORES.items():
        y, scores = shape(np.random.default_rng(0), ROWS)
        both = sharded(sm.MetricCollection([sm.ROCAUC(), sm.AveragePrecision()]), y, scores)
        (auc, precision), (low, high) = both.compute().values(), both["roc_auc"].bounds()
        errors = abs(auc - roc_auc_score(y, scores)), abs(precision - average_precision_score(y, scores))
        print(f"| {name} | {errors[0]:.0e} | {high - low:.0e} | {errors[1]:.0e} | {len(both.to_bytes()) / 1e6:.1f} |")
    print("\n### Median: relative error on the same terms (tdigest on the first 20,000 rows)\n")
    print("| Errors | Ours | Our bounds, width | fastdigest | tdigest |\n" + "| --- " * 5 + "|")
    for name, shape in ERRORS.items():
        errors = shape(np.random.default_rng(0), ROWS)
        median, exact = sharded(sm.MedianAbsoluteError(), np.zeros(ROWS), errors), np.median(errors)
        fast = fastdigest.merge_all([fastdigest.TDigest.from_values(part) for part in np.array_split(errors, 64)])
        slow = tdigest.TDigest()
        slow.batch_update(errors[:20_000])
        misses = median.compute() - exact, np.diff(median.bounds())[0], fast.median() - exact
        cells = [*np.divide(misses, exact), slow.percentile(50) / np.median(errors[:20_000]) - 1]
        print(f"| {name} | " + " | ".join(f"{abs(cell):.0e}" if cell else "0" for cell in cells) + " |")
