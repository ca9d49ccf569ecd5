"""Run with: python spark_frame.py (needs Java 17 or later)."""

from pathlib import Path

from pyspark.sql import SparkSession

import streammetrics as sm
from streammetrics.integrations.spark import evaluate

local = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
with SparkSession.builder.master("local[2]").config(map=local).getOrCreate() as spark:
    frame = spark.read.csv(str(Path(__file__).parent / "breast_cancer.csv"), header=True, inferSchema=True)
    auc = evaluate(sm.Windowed(sm.ROCAUC(), "1h"), frame, y_true="malignant", y_score="p", time="time")
print(f"{auc.count} rows, AUC {auc.total().compute():.4f}, in {len(auc.compute())} windows")
