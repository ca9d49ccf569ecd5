"""Results as Arrow, as a flat dict for a logger, and as JSON Lines and CSV: all the same as `records()`."""

import csv
import io
import json
import math
from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest
from catalogue import CASES, make_rows

import streammetrics as sm
from streammetrics.compose import views
from streammetrics.metric import Request
from streammetrics.report import export
from streammetrics.testing import assert_same

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize("case", {(type(case.metric), case.kind): case for case in CASES}.values(), ids=str)
def test_arrow_and_json_hold_the_records(case):
    metric = sm.Grouped(case.metric).update(*make_rows(case.kind), group=np.arange(120) % 2)
    records, table, text = metric.records(), metric.to_arrow(), io.StringIO()
    assert table.column_names == list(records[0])
    for name in ("value", "low", "high", "count", "group"):
        assert_same(table[name].to_numpy(), [record[name] for record in records], rtol=0, atol=0)
    assert table["metric"].to_pylist() == [record["metric"] for record in records]
    export.write_json(views.result_parts(metric, Request()), text)
    assert repr(list(map(json.loads, text.getvalue().splitlines()))) == repr(list(map(in_json, records)))


def in_json(value):
    if isinstance(value, dict):
        return {name: in_json(part) for name, part in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return list(map(in_json, value)) if isinstance(value, tuple) else value


@pytest.mark.parametrize(
    ("keys", "kind", "expected"),
    [
        ([7, None], pa.int64(), [7, None]),
        (["b", "a"], pa.string(), ["a", "b"]),
        ([True, False], pa.bool_(), [False, True]),
        ([date(2026, 1, 2), None], pa.date32(), [date(2026, 1, 2), None]),
        ([("a", "x"), ("b", None)], pa.list_(pa.string()), [["a", "x"], ["b", None]]),
        ([("a", 1), ("b", 2)], pa.string(), ['["a", 1]', '["b", 2]']),
        ([1, "a"], pa.string(), ["1", "a"]),
        ([1, 2**70], pa.string(), ["1", str(2**70)]),
        ([0.5, 2**53 + 1], pa.string(), ["0.5", str(2**53 + 1)]),
    ],
)
def test_keys_keep_their_type_in_arrow_where_they_share_one(keys, kind, expected):
    table = sm.Windowed(sm.Grouped(sm.Mean()), "1h").update([1, 2], group=keys, time=[NOON] * 2).to_arrow(0.95)
    assert (table["group"].type, table["group"].to_pylist()) == (kind, expected)
    assert table["window"].to_pylist() == [NOON] * 2
    assert table.column_names[-2:] == ["interval_low", "interval_high"]


def test_no_results_make_an_empty_table():
    assert sm.Grouped(sm.Mean()).to_arrow().shape == (0, 8)


def test_scalars_leave_out_matrices_and_give_each_groups_total():
    members = [sm.Recall(average=None), sm.Accuracy(), sm.ConfusionMatrix()]
    metric = sm.Grouped(sm.MetricCollection(members)).update([0, 1], [0, 0], group=["a", "b"])
    totals = {"val/recall/0": 1, "val/recall/1": 0, "val/accuracy": 0.5}
    assert metric.scalars("val/") == totals
    each = {"val/recall/a/0": 1, "val/accuracy/a": 1, "val/recall/b/0": 0, "val/recall/b/1": 0, "val/accuracy/b": 0}
    assert metric.scalars("val/", by_key=True) == totals | each
    assert {type(value) for value in metric.scalars().values()} == {float}


def test_numbers_of_every_size_are_written_exactly():
    rng = np.random.default_rng(0)
    special = [0.0, -3.0, 1e9, 9_999_999_999.0, 1e10, 1e10 + 1, 1e15, 1e22, 1e-7, 5e-324, 1.7e308]
    values = np.concatenate([special, rng.normal(size=40_000) * 10.0 ** rng.integers(-20, 20, 40_000)])
    metric, lines, rows = (
        sm.Grouped(sm.Mean()).update(values, group=np.arange(len(values))),
        io.StringIO(),
        io.StringIO(),
    )
    export.write_json([views.results(metric, Request(0.95))], lines)
    export.write_csv(views.result_parts(metric, Request(0.95)), rows)
    records = list(map(json.loads, lines.getvalue().splitlines()))
    assert repr([record["value"] for record in records]) == repr(values.tolist())
    assert {record["interval_low"] for record in records} == {None}
    assert [float(row["high"]) for row in csv.DictReader(io.StringIO(rows.getvalue()))] == values.tolist()


@pytest.mark.parametrize(("last", "shown"), [(None, None), (20_000, 20_000), ("other", "other")])
def test_a_column_has_one_type_however_many_parts_it_is_made_in(last, shown):
    keys = list(range(20_000))
    metric = sm.Grouped(sm.Mean()).update(keys, group=keys).update([-1], group=[last])
    table = metric.to_arrow()
    assert table["group"].num_chunks > 1
    assert table["group"].to_pylist() == [*(map(str, keys) if last == "other" else keys), shown]
    assert table["high"].to_pylist() == [*keys, -1]
