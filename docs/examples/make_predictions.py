"""Write the example logs: out-of-fold predictions of small models on scikit-learn's bundled data sets."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

HERE = Path(__file__).parent


def predict(model, features, target, method="predict"):
    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_predict(make_pipeline(StandardScaler(), model), features, target, cv=folds, method=method)


cancer = datasets.load_breast_cancer(as_frame=True)
malignant = 1 - cancer.target
features = cancer.data[["mean texture", "mean smoothness", "mean radius"]]
order = np.random.default_rng(0).permutation(len(malignant))
table = pd.DataFrame(
    {
        "malignant": malignant,
        "p": predict(LogisticRegression(), features, malignant, "predict_proba")[:, 1].round(6),
        "texture": np.where(features["mean texture"] < features["mean texture"].median(), "fine", "coarse"),
    }
).iloc[order]
# The data has no times. These are made up, to have something to window by.
table.insert(
    0, "time", pd.date_range("2026-01-05 08:00", periods=len(table), freq="25s").strftime("%Y-%m-%dT%H:%M:%SZ")
)
table.to_csv(HERE / "breast_cancer.csv", index=False)

diabetes = datasets.load_diabetes(as_frame=True, scaled=False)
pd.DataFrame(
    {
        "progression": diabetes.target.astype(int),
        "predicted": predict(Ridge(), diabetes.data, diabetes.target).round(3),
        "age": [f"{int(age) // 10 * 10}s" for age in diabetes.data["age"]],
    }
).to_csv(HERE / "diabetes.csv", index=False)

digits = datasets.load_digits()
probabilities = predict(LogisticRegression(C=0.01), digits.data, digits.target, "predict_proba")
pd.DataFrame(
    {"digit": digits.target, "predicted": probabilities.argmax(1), "probabilities": probabilities.round(4).tolist()}
).to_json(HERE / "digits.jsonl", orient="records", lines=True)
