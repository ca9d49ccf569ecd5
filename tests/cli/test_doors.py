"""Every task's usual metrics are the same from the command line and from Python, whatever holds the scores."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same

RNG, N = np.random.default_rng(0), 90
TWO, THREE, TAGS = RNG.integers(0, 2, N), RNG.integers(0, 3, N), RNG.integers(0, 2, (N, 3))
LOGITS = RNG.normal(size=(N, 3))
CLASSES, MARGIN = softmax(LOGITS, axis=1), LOGITS[:, 1] - LOGITS[:, 0]
P, PETS, ANSWERS = expit(MARGIN), ["owl", "cat", "dog"], ["no", "yes"]
COLUMNS = {
    "two": TWO,
    "answer": np.array(ANSWERS)[TWO],
    "three": THREE,
    "pet": np.array(PETS)[THREE],
    "guess": np.array(PETS)[LOGITS.argmax(1)],
    "tags": TAGS,
    "tagged": (LOGITS >= 0).astype(int),
    "chances": expit(LOGITS),
    "margin": MARGIN,
    "p_yes": P,
    "p_no": 1 - P,
    "pair": np.column_stack([1 - P, P]),
    "logit_pair": LOGITS[:, :2],
    "classes": CLASSES,
    "logits": LOGITS,
    **{f"z{j}": LOGITS[:, j] for j in range(3)},
    **{f"p_{pet}": CLASSES[:, j] for j, pet in enumerate(PETS)},
}
ROWS = pd.DataFrame({name: values.tolist() for name, values in COLUMNS.items()})


def multilabel(threshold, from_logits=None):
    settings = {"multilabel": True} | ({"from_logits": True} if from_logits else {})
    labels = [cls(threshold=threshold, **settings) for cls in (sm.Accuracy, sm.HammingLoss, sm.ConfusionMatrix)]
    means = [cls(threshold=threshold, average="macro", **settings) for cls in (sm.Precision, sm.Recall, sm.F1Score)]
    ranks = [cls(average="macro", **settings) for cls in (sm.ROCAUC, sm.AveragePrecision) if threshold]
    return sm.MetricCollection(labels + means + ranks)


BINARY = {"average_precision": sk.average_precision_score(TWO, P), "f1_score": sk.f1_score(TWO, P >= 0.5)}
BINARY["log_loss"] = sk.log_loss(TWO, P)
MULTICLASS = {"f1_score": sk.f1_score(THREE, LOGITS.argmax(1), average="macro")}
TAGGED = {"f1_score": sk.f1_score(TAGS, LOGITS >= 0, average="macro")}
RANKED = TAGGED | {"average_precision": sk.average_precision_score(TAGS, LOGITS)}
YES, NAMES = {"pos_label": "yes"}, [f"p_{pet}" for pet in PETS]

# The task and its options, the truth, the predictions, the same metrics in Python, and what scikit-learn gives.
SHAPES = [
    ("regression", "z0", "--pred z1", sm.regression_metrics(), {"r2_score": sk.r2_score(*LOGITS.T[:2])}),
    ("regression", "classes", "--pred logits", sm.regression_metrics(), {"r2_score": sk.r2_score(CLASSES, LOGITS)}),
    ("binary", "two", "--score p_yes", sm.binary_metrics(), BINARY),
    ("binary", "two", "--score pair", sm.binary_metrics(), BINARY),
    ("binary", "two", "--score p_no --score p_yes", sm.binary_metrics(), BINARY),
    ("binary --from-logits", "two", "--score margin", sm.binary_metrics(from_logits=True), BINARY),
    ("binary --from-logits", "two", "--score logit_pair", sm.binary_metrics(from_logits=True), BINARY),
    ("binary --from-logits", "two", "--score z0 --score z1", sm.binary_metrics(from_logits=True), BINARY),
    ("binary --pos-label yes", "answer", "--score p_yes", sm.binary_metrics(**YES), BINARY),
    ("binary --pos-label yes", "answer", "--score p_yes --score p_no", sm.binary_metrics(**YES), BINARY),
    ("multiclass", "pet", "--pred guess", sm.multiclass_metrics(), MULTICLASS),
    ("multiclass", "three", "--score classes", sm.multiclass_metrics(), MULTICLASS),
    ("multiclass", "three", "--score z0 --score z1 --score z2", sm.multiclass_metrics(), MULTICLASS),
    ("multiclass --from-logits", "three", "--score logits", sm.multiclass_metrics(), MULTICLASS),
    ("multiclass --labels owl,cat,dog", "pet", "--score classes", sm.multiclass_metrics(labels=PETS), MULTICLASS),
    ("multiclass", "pet", "--score " + " --score ".join(NAMES), sm.multiclass_metrics(), MULTICLASS),
    ("multilabel", "tags", "--pred tagged", multilabel(None), TAGGED),
    ("multilabel", "tags", "--score chances", multilabel(0.5), RANKED),
    ("multilabel --from-logits", "tags", "--score logits", multilabel(0.5, True), RANKED),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doors")
    ROWS.to_csv(folder / "log.csv", index=False)
    (folder / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS.to_dict("records")))
    ROWS.to_parquet(folder / "log.parquet", row_group_size=40)
    return sorted(folder.iterdir())


def by_name(records):
    return {(record["metric"], json.dumps(record["label"])): record["value"] for record in records}


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: " ".join(shape[:3]))
def test_every_door_gives_the_same_numbers(run, files, shape):
    task, truth, predictions, metric, reference = shape
    option, *names = predictions.replace(" --score", "").split()
    columns = {"y_true": truth, "y_pred" if option == "--pred" else "y_score": names}
    results = [run(f"evaluate --task {task} --true {truth} {predictions} --json", path).records for path in files]
    tables = [ROWS, pl.from_pandas(ROWS), pa.table(ROWS).to_batches(40)]
    results += [sm.evaluate(metric, source, **columns).records() for source in (*files, *tables)]
    first, *others = map(by_name, results)
    assert_same({name: first[name, "null"] for name in reference}, reference)
    for other in others:
        assert_same(dict(sorted(other.items())), dict(sorted(first.items())))


@pytest.mark.parametrize(
    "lazy", [pl.scan_parquet, ds.dataset, lambda path: ds.dataset(path).scanner()], ids=["Polars", "dataset", "scanner"]
)
def test_a_lazy_table_is_streamed(lazy, files, monkeypatch):
    monkeypatch.setattr("streammetrics.logs.tables._BLOCK_ROWS", 40)
    sizes = []

    class Sizes(sm.RegressionLoss):
        def _error(self, y_true, y_pred):
            sizes.append(len(y_true))
            return abs(y_true - y_pred)

    got = sm.evaluate(Sizes(), lazy(files[-1]), y_true="z0", y_pred="z1").compute()
    assert_same(got, sk.mean_absolute_error(*LOGITS.T[:2]))
    assert sum(sizes) == N > max(sizes)


def test_a_lazy_table_is_asked_only_for_the_named_columns(files):
    frame = pl.scan_parquet(files[-1]).with_columns(fails=pl.col("pet").cast(pl.Int64))
    assert sm.evaluate(sm.MaxError(), frame, y_true="z0", y_pred="z0").compute() == 0
    with pytest.raises(ValueError, match="there is no column 'z9'"):
        sm.evaluate(sm.MaxError(), frame, y_true="z0", y_pred="z9")


def test_a_frame_is_not_taken_for_a_dataset_by_its_columns():
    frame = pd.DataFrame({"y_true": [1], "y_pred": [3], "scanner": ["MRI"]})
    assert sm.evaluate(sm.MaxError(), frame).compute() == 2
