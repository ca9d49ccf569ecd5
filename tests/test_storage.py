"""The saved format."""

import os
import pickle
import struct
import tracemalloc

import numpy as np
import pytest

import streammetrics as sm
from streammetrics import storage
from streammetrics.metric import to_tree

SAVED = sm.binary_metrics().update([0, 1, 1], [0.2, 0.9, 0.4]).to_bytes()


def sealed(header, version=1):
    return storage.sealed(storage.MAGIC + struct.pack("<IQ", version, len(header)) + header)


def test_every_truncation_is_refused():
    for length in range(len(SAVED)):
        with pytest.raises(sm.FormatError, match="truncated"):
            sm.from_bytes(SAVED[:length])


def test_every_altered_byte_is_refused():
    for at in range(len(SAVED)):
        with pytest.raises(sm.FormatError):
            sm.from_bytes(SAVED[:at] + bytes([SAVED[at] ^ 4]) + SAVED[at + 1 :])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (sealed(b"{}", version=3), "format 3.*upgrade"),
        (pickle.dumps(sm.Accuracy()), "not a saved"),
        (sealed(b'{"$array": ["<f8", [1000000000000]]}'), "malformed"),
        (sealed(b'{"$array": ["|O", [0]]}'), "malformed"),
        (sealed(b"[" * 100_000), "malformed"),
        (sealed(b"[]"), "malformed"),
        (sealed(b'{"metric": {"class": "os.system", "settings": {}}}'), "import the module"),
    ],
    ids=["newer", "pickle", "huge array", "object array", "deep", "no metric", "unknown class"],
)
def test_a_foreign_file_gets_a_clear_error(data, message):
    with pytest.raises(sm.FormatError, match=message):
        sm.from_bytes(data)


def test_an_array_of_the_wrong_shape_never_reaches_a_kernel():
    tree = to_tree(sm.MaxError().update(1, 2))
    tree["state"] = np.zeros((1, 1, 2))
    with pytest.raises(sm.FormatError, match="shape"):
        sm.from_bytes(storage.encode(tree))


def test_a_failed_save_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    path = tmp_path / "state.sm"
    sm.MaxError().update(0, 1).save(path)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*state\.sm"):
        sm.MaxError().update(0, 2).save(path)
    assert sm.load(path).compute() == 1
    assert list(tmp_path.iterdir()) == [path]


def test_saving_keeps_a_files_permissions(tmp_path):
    path = tmp_path / "state.sm"
    path.touch(0o600)
    sm.MaxError().save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("inner", [sm.MaxError, sm.Accuracy, sm.MedianAbsoluteError])
@pytest.mark.parametrize("keys", [["a"], ["a", "a"], [0, "b"]])
def test_saved_groups_must_match_their_keys(inner, keys):
    tree = to_tree(sm.Grouped(inner()).update([0, 1], [1, 1], group=["a", "b"]))
    tree["state"]["keys"]["names"] = keys
    with pytest.raises(sm.FormatError, match="malformed"):
        sm.from_bytes(storage.encode(tree))


def test_a_members_state_is_saved_under_its_name():
    metric = sm.MetricCollection({"$array": sm.MaxError(), "b": sm.MedianAbsoluteError(), "c": sm.R2Score()})
    tree = to_tree(metric.update([0, 0, 1], [1, 2, 7]))
    tree["state"]["states"].reverse()
    assert sm.from_bytes(storage.encode(tree)).compute() == metric.compute()


@pytest.mark.parametrize("inner", [sm.regression_metrics(), sm.binary_metrics()], ids=["regression", "binary"])
def test_saving_takes_no_more_memory_than_the_file_has(inner, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "state.sm"
    metric = sm.Grouped(inner).update(
        rng.integers(0, 2, 400_000), rng.random(400_000), group=rng.integers(0, 20_000, 400_000)
    )
    metric.save(path)
    tracemalloc.start()
    try:
        metric.save(path)
        assert tracemalloc.get_traced_memory()[1] <= path.stat().st_size
    finally:
        tracemalloc.stop()


def test_an_array_that_is_shorter_than_its_bytes_is_refused():
    body = storage.encode([np.zeros(3)])[:-4].replace(b"[3]", b"[2]")
    with pytest.raises(sm.FormatError, match="belong to no array"):
        storage.decode(storage.sealed(body))
