"""Stream real models' predictions, merge shards in Python, and run the command line. See `make demo`."""

import csv
import shlex
import subprocess
import sys
from pathlib import Path

import streammetrics as sm

HERE = Path(__file__).parent
OUT = Path("build/demo")
OUT.mkdir(parents=True, exist_ok=True)

print("# Breast cancer: three workers each see a third of the rows, 32 at a time\n")
with open(HERE / "breast_cancer.csv") as file:
    rows = [(int(row["malignant"]), float(row["p"])) for row in csv.DictReader(file)]
saved = []
for worker in range(3):
    own, metrics = rows[worker::3], sm.binary_metrics()
    for start in range(0, len(own), 32):
        metrics.update(*zip(*own[start : start + 32], strict=True))
    saved.append(metrics.to_bytes())
    print(f"worker {worker}: {metrics['roc_auc']!r}, sent as {len(saved[-1]):,} bytes")
auc = sm.merge(map(sm.from_bytes, saved))["roc_auc"]
print("merged:  ", repr(auc), "95% interval {:.4f} to {:.4f}".format(*auc.interval()))

for name, options in [
    ("digits.jsonl", "--task multiclass --true digit --score probabilities"),
    ("diabetes.csv", "--task regression --true progression --pred predicted --intervals"),
    (
        "breast_cancer.csv",
        f"--task binary --true malignant --score p --by texture --time time --window 1h --report {OUT}/report.html",
    ),
]:
    print(f"\n$ streammetrics evaluate {name} {options}\n", flush=True)
    subprocess.run([sys.executable, "-m", "streammetrics", "evaluate", HERE / name, *shlex.split(options)], check=True)
print(f"\nThe report is in {OUT}/report.html")
