"""Peak memory against rows, for ROC AUC. It also draws docs/memory.png."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from streammetrics.report.canvas import dress, pen

from .harness import in_process

FEED = """
import sys, numpy as np
rng = np.random.default_rng(0)
def batches():
    for _ in range(int(sys.argv[1]) // 100_000):
        y = (rng.random(100_000) < 0.3).astype(np.int64)
        yield y, rng.random(100_000, np.float32) * (0.5 + 0.5 * y).astype(np.float32)
"""
TORCH = "for y, s in batches(): m.update(torch.from_numpy(s), torch.from_numpy(y))\nm.compute()"
WHOLE = "score(*map(np.concatenate, zip(*batches())))"
SCRIPTS = {
    "streammetrics": "import streammetrics as sm; m = sm.ROCAUC()\nfor y, s in batches(): m.update(y, s)\nm.compute()",
    "TorchMetrics": f"import torch, torchmetrics as tm; m = tm.AUROC('binary', validate_args=False)\n{TORCH}",
    "TorchEval": f"import torch, torcheval.metrics as te; m = te.BinaryAUROC()\n{TORCH}",
    "scikit-learn": f"from sklearn.metrics import roc_auc_score as score\n{WHOLE}",
    "rapidstats": f"from rapidstats.metrics import roc_auc as score\n{WHOLE}",
}
ROWS = [10**5, 10**6, 10**7, 10**8]


def study():
    print("\n### Peak memory of the whole process in MB: ROC AUC in batches of 100,000\n")
    print("| Rows | " + " | ".join(f"{rows:,}" for rows in ROWS) + " |\n" + "| --- " * (len(ROWS) + 1) + "|")
    ax = Figure((6.4, 4), layout="constrained").subplots()
    in_process([sys.executable, "-c", FEED + SCRIPTS["streammetrics"], ROWS[1]], len)()  # fills the kernel cache
    for name, script in SCRIPTS.items():
        peaks = [in_process([sys.executable, "-c", FEED + script, rows], len)().peak_mb for rows in ROWS]
        print(f"| {name} | " + " | ".join(f"{peak:,.0f}" for peak in peaks) + " |", flush=True)
        ax.loglog(ROWS, peaks, marker="o", markersize=4, label=name, **pen(ax))
    ax.set_yticks(ticks := [100, 200, 500, 1000, 2000, 5000, 10_000], [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    dress(ax, "Memory to compute ROC AUC", "Rows", "Peak MB, whole process")
    ax.figure.savefig(Path(__file__).parents[1] / "docs/memory.png", dpi=100)
