"""Every form that a batch may take, and the errors for those it may not."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same

Y, P = np.array([0, 1, 1, 0, 1]), np.array([0, 1, 0, 0, 1])


def read_only(values):
    values = values.astype(float)
    values.flags.writeable = False
    return values


FORMS = {
    "list": np.ndarray.tolist,
    "tuple": lambda a: tuple(a.tolist()),
    "Decimal": lambda a: [Decimal(int(x)) for x in a],
    **{
        name: lambda a, name=name: a.astype(name)
        for name in [
            "?",
            "i1",
            "u1",
            "i2",
            "u2",
            "i4",
            "u4",
            "q",
            "u8",
            "f2",
            "f4",
            "g",
            "O",
            ">i4",
            ">i8",
            ">f4",
            ">f8",
        ]
    },
    "read-only": read_only,
    "strided": lambda a: a.repeat(3)[::3],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "unaligned": lambda a: np.frombuffer(b"x" + a.astype(float).tobytes(), float, offset=1),
    "column vector": lambda a: a[:, None],
    "masked array": np.ma.array,
    "pandas": lambda a: pd.Series(a, index=[9, 8, 7, 6, 5]),
    "pandas nullable": lambda a: pd.Series(a, dtype="Int64"),
    "pandas categorical": lambda a: pd.Series(pd.Categorical(a, categories=[7, 1, 0])),
    "pandas frame": lambda a: pd.DataFrame({"x": a}),
    "Polars": pl.Series,
    "Polars boolean": lambda a: pl.Series(a == 1),
    "Arrow slice": lambda a: pa.array([9, *a])[1:],
    "Arrow boolean slice": lambda a: pa.array([True] * 11 + (a == 1).tolist())[11:],
    "Arrow chunks": lambda a: pa.chunked_array([a[:2], a[2:]]),
    "Arrow decimal": lambda a: pa.array([Decimal(int(x)) for x in a]),
    "Arrow half": lambda a: pa.array(a.astype(np.float16)),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_answer(form):
    for metric in (sm.regression_metrics(), sm.multiclass_metrics(), sm.binary_metrics()):
        assert_same(metric.empty().update(form(Y), form(P)).compute(), metric.empty().update(Y, P).compute())
    assert sm.Mean().update(P, sample_weight=form(Y)).compute() == approx(2 / 3)
    assert sm.Mean().update(P, mask=form(Y)).compute() == approx(2 / 3)


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        lambda a: np.array(a, "S"),
        lambda a: np.array(a, "T"),
        pd.Series,
        lambda a: pd.Series(a, dtype=object),
        lambda a: pd.Categorical(a, categories=["unused", "b", "a"]),
        pl.Series,
        lambda a: pl.Series(a, dtype=pl.Categorical),
        pa.array,
        lambda a: pa.chunked_array([pa.array(a[:1]).dictionary_encode(), pa.array(a[1:]).dictionary_encode()]),
    ],
)
def test_text_labels_are_reported_sorted(form):
    metric = sm.Recall(average=None).update(form(["b", "a", "b"]), form(["b", "a", "a"]))
    assert (metric.classes, list(metric.compute())) == (["a", "b"], [1, 0.5])


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.asfortranarray,
        pd.DataFrame,
        pd.Series,
        pl.Series,
        pa.array,
        lambda s: pl.DataFrame(np.array(s)),
        lambda s: pa.array(s, pa.list_(pa.float32(), 2)),
    ],
)
def test_class_scores(form):
    assert sm.Accuracy().update([0, 1, 1], form([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]])).compute() == approx(2 / 3)


@pytest.mark.parametrize(
    "form", [dict, pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch, lambda d: pd.DataFrame(d).to_records()]
)
def test_a_batch_as_one_table(form):
    table = form({"y_true": [0, 1], "y_pred": [1, 1], "y_score": [0.2, 0.6], "sample_weight": [1, 3], "id": [7, 8]})
    assert sm.MetricCollection([sm.Accuracy(), sm.ROCAUC()]).update(table).compute() == {"accuracy": 0.75, "roc_auc": 1}


def test_a_batch_as_a_pair_and_as_one_row():
    assert sm.MaxError().update((Y, P)).compute() == 1
    assert sm.Mean().update((1, 2)).compute() == 1.5
    assert sm.Accuracy().update(2, [0.1, 0.2, 0.7]).update(np.int8(1), np.float32(0)).compute() == 0.5


@pytest.mark.parametrize("empty", [[], np.zeros((0, 3)), pa.array([], pa.string()), pd.Series([], dtype=object)])
def test_an_empty_batch_is_a_no_op(empty):
    for metric in (sm.regression_metrics(), sm.binary_metrics(), sm.multiclass_metrics()):
        assert metric.empty().update([], empty).to_bytes() == metric.to_bytes()


def test_true_and_one_are_one_label():
    assert sm.Recall(average=None).update([True, False], [1.0, 0.0]).update([1], [True]).classes == [0, 1]


def test_masked_entries_drop_their_rows():
    assert (
        sm.MaxError().update(np.ma.array([1, 2, 99], mask=[0, 0, 1]), np.ma.masked_invalid([np.nan, 3, 0])).compute()
        == 1
    )


def test_rows_are_dropped_before_they_are_checked():
    metric = sm.LogLoss(ignore_index=-100)
    metric.update(
        [1, -100, "x", 0], [0.5, np.nan, 7, 0.5], mask=[True, True, False, True], sample_weight=[1, -1, None, 1]
    )
    assert (metric.count, metric.compute()) == (2, approx(np.log(2)))


def test_errors_number_rows_as_the_caller_did():
    with pytest.raises(sm.DataError, match=r"y_score holds 1.5 at row 3.*from_logits") as caught:
        sm.LogLoss(ignore_index=9).update([0, 9, 0, 1, 1], [0.1, 2, 2, 1.5, -1], mask=[1, 1, 0, 1, 1])
    assert (caught.value.argument, caught.value.rows) == ("y_score", [3, 4])


@pytest.mark.parametrize(
    "form", [list, pd.Series, pl.Series, pa.array, lambda a: pd.Series(a, dtype=object).convert_dtypes()]
)
@pytest.mark.parametrize("labels", [[1, None, 0], ["a", None, "b"], [True, None, False]])
def test_nulls_are_errors_or_omitted(form, labels):
    predictions = [labels[0]] * 3
    with pytest.raises(sm.DataError, match=r"y_true .* row 1, which is missing"):
        sm.Accuracy().update(form(labels), predictions)
    metric = sm.Accuracy(nan_policy="omit").update(form(labels), predictions)
    assert (metric.compute(), metric.count, metric.omitted) == (0.5, 2, 1)
    assert sm.from_bytes(sm.merge([metric, metric]).to_bytes()).omitted == 2


def test_omit_drops_whole_rows_but_not_infinities():
    metric = sm.MaxError(nan_policy="omit", multioutput="raw_values").update([[0, 0], [0, 0]], [[9, np.nan], [1, 2]])
    assert list(metric.compute()) == [1, 2]
    with pytest.raises(sm.DataError, match="infinite"):
        metric.update([[0, 0]], [[0, np.inf]])
    assert sm.Accuracy(nan_policy="omit").update([0, 1], pa.array([None, [0.1, 0.9]])).count == 1


@pytest.mark.parametrize("class_axis", [1, -1])
def test_tokens_and_pixels(class_axis):
    rng = np.random.default_rng(0)
    y, logits, mask = (rng.integers(0, 4, (2, 4, 4)), rng.normal(size=(2, 4, 4, 4)), rng.random((2, 4, 4)) < 0.7)
    best = logits.argmax(class_axis)
    expected = sk.f1_score(y[mask], best[mask], average="macro")
    metric = sm.F1Score(average="macro", class_axis=class_axis)
    assert metric.step(y, logits, mask=mask) == metric.step(y, best, mask=mask) == approx(expected)


def test_two_columns_of_scores_suit_binary_metrics():
    scores = np.array([0.2, 0.7, 0.4, 0.6, 0.9])
    expected = sm.binary_metrics().update(Y, scores).compute()
    columns = np.column_stack([1 - scores, scores])
    assert_same(sm.binary_metrics().update(Y, columns).compute(), expected)
    assert_same(sm.binary_metrics(from_logits=True).update(Y, np.log(columns) + 3).compute(), expected)


def test_columns_follow_labels_in_the_order_given():
    metric = sm.Recall(labels=["z", "a"], average=None).update(["z", "a", "a"], [[1, 0], [0, 1], [1, 0]])
    assert list(metric.compute()) == [1, 0.5]


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (sm.Accuracy(), ([0, 1], [0, 0.73]), "y_pred holds 0.73 at row 1, which is not a label; pass threshold="),
        (sm.Accuracy(), ([0, 1], [0]), "nothing is broadcast"),
        (sm.Accuracy(), ([0, 1], 0), "nothing is broadcast"),
        (sm.Accuracy(), (np.zeros((2, 3)), np.zeros((2, 3, 4))), "class_axis="),
        (sm.Accuracy(), (np.uint64([2**63]), [0]), "too large"),
        (sm.Accuracy(), ([3], [[0.5, 0.5]]), "no column"),
        (sm.Accuracy(labels=[1, 2, 3]), ([1], [[0.5, 0.5]]), "2 columns, but labels= names 3"),
        (sm.Accuracy(labels=["a"]), ([1], [1]), "kind of label"),
        (sm.Accuracy(), ([0, 1],), "no predictions"),
        (sm.Accuracy(), ({"label": [0], "y_pred": [0]},), "no y_true"),
        (sm.Accuracy(), (iter([0]), [0]), "iterator"),
        (sm.Accuracy(threshold=0.5), ([0], [[0.2, 0.3, 0.5]]), "3 columns"),
        (sm.F1Score(), ([0, 1, 0, 2], [0, 1, 0, 0]), "2 at row 3, which is a third label.*average="),
        (sm.ROCAUC(), ([[0, 1], [1, 0]], [[0.1, 0.9], [0.9, 0.1]]), "multilabel=True"),
        (sm.ROCAUC(pos_label=1), (["a"], [0.1]), "positive label is 1, but the labels are text"),
        (sm.LogLoss(), ([0], [[0.5, 0.3]]), "does not sum to 1"),
        (sm.MaxError(), ([1, 2], ["1", "2"]), "'1' at row 0, which is not a number"),
        (sm.MaxError(), ([[1, 2]], [[1], [2]]), "shape"),
        (sm.MaxError(), ([[1, 2], [3]], [1, 2]), "y_true is not an array"),
        (sm.MaxError(), ([1j], [1]), "complex"),
        (sm.MaxError(multioutput=[1, 2]), ([1], [1]), "number of outputs"),
        (sm.Mean(), ([1], [1]), "sample_weight="),
        (sm.MetricCollection([sm.Accuracy(), sm.ROCAUC()]), ([0, 1], [0, 1]), "both as predicted labels and as scores"),
    ],
)
def test_a_bad_batch_says_what_is_wrong(metric, arguments, message):
    with pytest.raises(sm.DataError, match=message):
        metric.update(*arguments)
    assert metric.count == 0


@pytest.mark.parametrize(
    ("columns", "message"), [({"mask": [0.5]}, "mask"), ({"group": ["a"]}, "Grouped"), ({"time": [1]}, "Windowed")]
)
def test_a_bad_extra_column_says_what_is_wrong(columns, message):
    with pytest.raises(sm.DataError, match=message):
        sm.MaxError().update([1], [1], **columns)


def test_import_loads_no_reader_plotting_or_framework_package():
    heavy = "pyarrow", "pandas", "polars", "matplotlib", "torch", "typer", "rich", "sklearn"
    code = f"import sys, streammetrics as sm; sm.Accuracy().update(['a'], ['a']); print(sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
