"""A checkpoint with a field altered, and its checksum mended, is refused on loading or works."""

import contextlib
import shutil
from pathlib import Path

import pandas as pd
import pytest
from fuzzing import fuzzed
from histories import finished, rows, write

import streammetrics as sm
from streammetrics import storage
from streammetrics.logs.result import RunResult, merged

VALUES = [None, True, 0, 1, -1, 5000, 2**40, 2**63, -(2**70), 10**400, 0.5, float("nan"), "", "x", ",", "\0", "\ud800"]
VALUES += ["csv", "jsonl", "parquet", [], [1], [0, 0], [-1, 1], ["", ","], ['"', ","], [[]], {}, {"a": 1}, {"p": None}]
FIRST_RELEASE = Path(__file__).parents[1] / "saved/v1/rotated_checkpoint.sm"


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    """With a file of each kind, and one that is gone."""
    monkeypatch.chdir(tmp_path)
    write("logs/gone.csv", rows(0, 3))
    write("logs/k=a/log.csv", rows(3, 900) + "0,9", age=60)
    write("logs/k=a/log.csv.1.gz", rows(900, 905))
    write("logs/b.jsonl", '{"y": 0, "p": 1}\n{"y": 0, "p": 2}', age=60)
    pd.DataFrame({"y": [0], "p": [1]}).to_parquet("logs/c.parquet")
    finished("logs", checkpoint="whole")
    Path("logs/gone.csv").unlink()
    finished("logs", checkpoint="whole")
    with open("logs/k=a/log.csv", "a") as file:
        file.write("9\n0,5\n")
    shutil.copy("logs/k=a/log.csv", "logs/k=a/log.csv.2")
    return Path("whole").read_bytes()


def altered(data, rng):
    tree = node = storage.decode(data)
    key = "log"
    if "cursors" in tree[key] and rng.random() < 0.7:  # most fields are here
        node, key = tree[key], "cursors"
    while isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        node = node[key]
        key = rng.choice([*node] if isinstance(node, dict) else range(len(node)))
    if rng.random() < 0.1:
        del node[key]
    else:
        node[key] = rng.choice(VALUES)
    return storage.encode(tree)


@fuzzed(count=400)
def test_an_altered_checkpoint_is_refused_or_works(rng, checkpoint):
    original = rng.choice([checkpoint, checkpoint, FIRST_RELEASE.read_bytes()])
    Path("state").write_bytes(altered(original, rng))
    Path("original").write_bytes(original)
    try:
        result = RunResult.load("state")
    except sm.FormatError:
        return
    assert all(isinstance(name, str) and count >= 0 for name, count in result.rows_by_input)
    result.save("again")
    with contextlib.suppress(sm.MergeError):
        merged([("state", result), ("original", RunResult.load("original"))])
    with contextlib.suppress(sm.DataError):  # it may well no longer match its files
        assert finished("logs", checkpoint="state").metric.count >= result.metric.count
