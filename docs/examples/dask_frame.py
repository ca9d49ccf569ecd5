"""Run with: python dask_frame.py"""

from pathlib import Path

import dask.dataframe as dd
from distributed import Client, LocalCluster

import streammetrics as sm
from streammetrics.integrations.dask import evaluate

if __name__ == "__main__":
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster):
        frame = dd.read_csv(Path(__file__).parent / "breast_cancer.csv", blocksize=4000)
        auc = evaluate(sm.Grouped(sm.ROCAUC()), frame, y_true="malignant", y_score="p", group="texture")
    print(f"{auc.count} rows, AUC {auc.total().compute():.4f}, by texture {auc.compute()}")
