"""Draw the README's picture."""

from pathlib import Path

import matplotlib.pyplot as plt

import streammetrics as sm

HERE = Path(__file__).parent
cancer = sm.evaluate(
    sm.Grouped(sm.ROCAUC()), HERE / "breast_cancer.csv", y_true="malignant", y_score="p", group="texture"
)
digits = sm.evaluate(sm.ConfusionMatrix(), HERE / "digits.jsonl", y_true="digit", y_pred="predicted")
diabetes = sm.evaluate(
    sm.Grouped(sm.MeanAbsoluteError()), HERE / "diabetes.csv", y_true="progression", y_pred="predicted", group="age"
)

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.7), layout="constrained")
for texture, auc in cancer.items():
    auc.plot(left, label=texture)
digits.plot(middle)
diabetes.plot(right)
figure.savefig(HERE.parent / "plots.png", dpi=100)
