"""A saved state that was altered, with its checksum mended, is refused on loading or else works."""

import contextlib
import json
import struct
from pathlib import Path

import numpy as np
import pytest
from fuzzing import fuzzed
from saved_cases import SAVED

import streammetrics as sm
from streammetrics import storage

FILES = [path for path in sorted(Path(__file__).parents[1].glob("saved/v*/*.sm")) if path.stem in SAVED]
ODD_VALUES = [
    None,
    True,
    False,
    0,
    1,
    -1,
    2,
    3,
    7,
    2**40,
    2**70,
    0.5,
    float("nan"),
    "",
    "a",
    "text",
    [],
    [0],
    ["a"],
    {},
]
ODD_CELLS = [struct.pack("<q", x) for x in (0, 1, -1, 5, 2**40, -(2**63))] + [
    struct.pack("<d", x) for x in (1, -1, np.nan, np.inf, 1e300)
]


def places(node):
    """Each container in a tree, with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def altered(data, rng):
    magic, version, size = storage.PREFIX.unpack_from(data)
    header, arrays = json.loads(data[storage.PREFIX.size :][:size]), bytearray(data[storage.PREFIX.size + size : -4])
    if rng.random() < 0.25:
        at = 8 * rng.randrange(len(arrays) // 8)
        arrays[at : at + 8] = rng.choice(ODD_CELLS)
    else:
        part = rng.choice(
            [header, header, *(value for value in header.values() if value and not isinstance(value, int))]
        )
        node, key = rng.choice(list(places(part)))
        if rng.random() < 0.2:
            del node[key]
        else:
            node[key] = rng.choice(ODD_VALUES)
    text = json.dumps(header).encode()
    return storage.sealed(storage.PREFIX.pack(magic, version, len(text)) + text + arrays)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@fuzzed(count=400)
def test_an_altered_state_is_refused_or_works(rng):
    path = rng.choice(FILES)
    try:
        metric = sm.from_bytes(altered(path.read_bytes(), rng))
    except sm.FormatError:
        return
    names = metric.settings.get("target_names")
    if names and len(names) != len(metric.classes):  # a state that anyone can save, so loading must keep its rows
        with pytest.raises(ValueError, match="target_names"):
            metric.compute()
        return
    metric.compute(), metric.bounds(), metric.records(), metric.scalars()
    assert sm.merge([sm.from_bytes(metric.to_bytes()), metric]).count == 2 * metric.count
    with contextlib.suppress(sm.DataError):  # its settings may now be those of other rows
        metric.update(**SAVED[path.stem].rows(slice(150, 200)))
    metric.compute()


def test_target_names_that_are_no_list_are_refused():
    tree = storage.decode(sm.ClassificationReport(target_names=["a", "b"]).update([0, 1], [0, 1]).to_bytes())
    tree["metric"]["settings"]["target_names"] = 2
    with pytest.raises(sm.FormatError, match="target_names"):
        sm.from_bytes(storage.encode(tree))


def test_a_collection_with_rows_in_only_some_members_is_refused():
    metric = sm.MetricCollection([sm.MeanAbsoluteError(), sm.MedianAbsoluteError()])
    empty, filled = storage.decode(metric.to_bytes()), storage.decode(metric.update([1], [2]).to_bytes())
    filled["state"]["states"] = [empty["state"]["states"][0], filled["state"]["states"][1]]
    with pytest.raises(sm.FormatError, match="only some members"):
        sm.from_bytes(storage.encode(filled))


def test_a_format_1_member_that_is_renamed_into_the_place_of_another_is_refused():
    data = next(path for path in FILES if path.match("v1/shared_losses_in_groups.sm")).read_bytes()
    with pytest.raises(sm.FormatError, match="shape"):
        sm.from_bytes(storage.sealed(data[:-4].replace(b'"pearson_corr_coef"', b'"aearson_corr_coef"')))
