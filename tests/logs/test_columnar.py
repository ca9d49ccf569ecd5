"""Parquet, Arrow and ORC, in every encoding and type that a column of ours may have."""

import datetime
import itertools
import json
import uuid
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyarrow import feather, orc

import streammetrics as sm
from streammetrics.logs import columnar
from streammetrics.logs.arrow_types import SPARK_VECTOR

pytestmark = pytest.mark.filterwarnings("ignore:.*[Ff]eather.*")
ROWS = pa.table({"y": [1, 2, 3, 4], "p": [1.5, 2.5, 5.0, 6.0], "g": ["a", "a", "b", "b"]})
ERRORS = {"a": 0.5, "b": 2.0}
IDS = [uuid.UUID(int=2**127 + 1), uuid.UUID(int=2**127 + 2)]
DAYS = [datetime.date(2026, 1, 1), datetime.date(2300, 1, 2)]
NOONS = [datetime.datetime.combine(day, datetime.time(12)) for day in DAYS]


def write_ipc(table, path, new=pa.ipc.new_file, **options):
    with new(str(path), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log"


def errors(path, **columns):
    metric = sm.evaluate(sm.Grouped(sm.MeanAbsoluteError()), path, y_true="y", y_pred="p", group="g", **columns)
    return {record["group"]: record["value"] for record in metric.records()}


def with_column(name, values, extension=None):
    """The rows with one column replaced. An extension is named as a writer that has it would name it."""
    name_key, settings_key = "ARROW:extension:name", "ARROW:extension:metadata"
    metadata = extension and {name_key: extension[0], settings_key: "".join(extension[1:])}
    return ROWS.set_column(ROWS.schema.names.index(name), pa.field(name, values.type, metadata=metadata), values)


def twice(values, kind=None):
    return pa.array([value for value in values for _ in range(2)], kind)


WRITERS = {
    "Arrow file": write_ipc,
    "Arrow stream": lambda table, path: write_ipc(table, path, pa.ipc.new_stream),
    "compressed Arrow": lambda table, path: write_ipc(table, path, compression="zstd"),
    "Feather 1": lambda table, path: feather.write_feather(table, str(path), version=1),
    "Arrow from Polars": lambda table, path: pl.from_arrow(table).cast({"g": pl.Categorical}).write_ipc(path),
    "ORC": lambda table, path: orc.write_table(table, str(path), stripe_size=1, batch_size=3),
    "compressed ORC": lambda table, path: orc.write_table(table, str(path), compression="zstd"),
    **{
        f"Parquet in {codec}": lambda table, path, codec=codec: pq.write_table(table, path, 3, compression=codec)
        for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")
    },
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_table_is_known_by_its_first_bytes(path, writer):
    WRITERS[writer](ROWS.add_column(0, "unused", pa.array("wxyz")), path)
    assert errors(path) == ERRORS


@pytest.mark.parametrize(
    ("writer", "format"),
    [("Arrow file", "arrow"), ("Arrow stream", "arrow"), ("ORC", "orc"), ("Parquet in none", "parquet")],
)
def test_a_table_is_read_on_from_any_row(path, writer, format):
    WRITERS[writer](ROWS, path)
    for skip, rows in itertools.product(range(5), (1, 2, 9)):
        with path.open("rb") as file:
            blocks = [block for block, _ in columnar.blocks(file, format, {"y": "number"}, (), skip, rows)]
        assert [y for block in blocks for y in block.columns["y"].to_pylist()] == [1, 2, 3, 4][skip:]
        assert all(block.rows <= rows for block in blocks)


@pytest.mark.parametrize("writer", ["Arrow file", "Arrow stream", "ORC"])
def test_a_table_that_is_cut_short_is_refused(path, writer):
    WRITERS[writer](ROWS, path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(sm.DataError, match="cannot be read"):
        errors(path)


@pytest.mark.parametrize("pages", ["1.0", "2.0"])
@pytest.mark.parametrize(
    "encodings",
    [
        {"y": "PLAIN", "p": "PLAIN", "g": "PLAIN"},
        {"y": "DELTA_BINARY_PACKED", "p": "BYTE_STREAM_SPLIT", "g": "DELTA_BYTE_ARRAY"},
        {"y": "BYTE_STREAM_SPLIT", "g": "DELTA_LENGTH_BYTE_ARRAY", "flag": "RLE"},
    ],
    ids=range(3),
)
def test_every_parquet_encoding(path, encodings, pages):
    table = ROWS.append_column("flag", pa.array([True] * 4))
    pq.write_table(table, path, 3, use_dictionary=False, column_encoding=encodings, data_page_version=pages)
    assert errors(path, sample_weight="flag") == ERRORS


def test_a_parquet_footer_that_counts_no_rows(path):
    pq.write_table(ROWS, path)
    four_rows_then_the_row_groups = b"\x16\x08\x19\x1c"
    before, found, after = path.read_bytes().partition(four_rows_then_the_row_groups)
    path.write_bytes(before + found.replace(b"\x08", b"\0") + after)
    assert pq.read_metadata(path).num_rows == 0
    assert errors(path) == ERRORS


def test_an_empty_row_group_is_passed_over(path):
    with pq.ParquetWriter(path, ROWS.schema) as writer:
        for part in (ROWS[:0], ROWS[:1], ROWS[:0], ROWS[1:]):
            writer.write_table(part)
    assert errors(path) == ERRORS


BIG = [2**64 - 2, 2**64 - 1]
TEXT_TYPES = [pa.large_string(), pa.binary(), pa.large_binary(), pa.binary(1)]
KEYS = {
    **{str(kind): (twice([b"a", b"b"], kind), "ab") for kind in TEXT_TYPES},
    "categories": (twice("ab", pa.large_string()).dictionary_encode(), "ab"),
    "numeric categories": (twice([7, 8]).dictionary_encode(), "78"),
    "hashes": (twice([b"\xff ", b"\xff\n"]), ["ff20", "ff0a"]),
    "uint64": (twice(BIG, pa.uint64()), [*map(str, BIG)]),
    "int64 and null": (twice([2**53 + 1, None]), [str(2**53 + 1), None]),
    "long decimals": (twice(map(Decimal, BIG), pa.decimal128(38, 2)), [*map(str, BIG)]),
    "decimals": (twice([Decimal(0), Decimal("0.5")], pa.decimal256(50, 20)), ["0", "0.5"]),
    "float32": (twice([0.1, 2], pa.float32()), ["0.1", "2"]),
    "float16": (pa.array(np.float16([0.5, 0.5, 2, 2])), ["0.5", "2"]),
    "booleans": (twice([True, False]), ["true", "false"]),
    "dates": (twice(DAYS), [*map(str, DAYS)]),
    "timestamps": (twice(NOONS), [*map(str, NOONS)]),
    "times of day": (twice([0, 3600 * 10**9], pa.time64("ns")), ["00:00:00", "01:00:00"]),
    "durations": (twice([0, 60], pa.duration("s")), ["0:00:00", "0:01:00"]),
}


@pytest.mark.parametrize("write", [pq.write_table, write_ipc])
@pytest.mark.parametrize("name", KEYS)
def test_keys_of_every_type(path, write, name):
    values, spellings = KEYS[name]
    write(with_column("g", values), path)
    assert errors(path) == dict(zip(spellings, ERRORS.values(), strict=True))


@pytest.mark.parametrize("write", [pq.write_table, write_ipc])
@pytest.mark.parametrize(
    ("extension", "values", "spellings"),
    [
        (["arrow.uuid"], twice([id.bytes for id in IDS], pa.binary(16)), [str(id) for id in IDS]),
        (["arrow.json"], twice(["[1]", "{}"]), ["[1]", "{}"]),
        (["arrow.bool8"], twice([2, 0], pa.int8()), ["true", "false"]),
        (["arrow.opaque", json.dumps({"type_name": "t", "vendor_name": "v"})], twice("ab"), "ab"),
        (["some.other"], twice("ab"), "ab"),
    ],
    ids=["uuid", "json", "bool8", "opaque", "unknown"],
)
def test_keys_of_extension_types(path, write, extension, values, spellings):
    write(with_column("g", values, extension), path)
    assert errors(path) == dict(zip(spellings, ERRORS.values(), strict=True))


def test_a_uuid_that_only_parquets_own_schema_names(path):
    pq.write_table(with_column("g", twice([id.bytes for id in IDS], pa.binary(16))), path, store_schema=False)
    content, name = path.read_bytes(), b"\x18\x01g"
    as_uuid = b"\x6c\xec\0\0"  # Thrift for: the logical type is UUID
    footer = int.from_bytes(content[-8:-4], "little") + len(as_uuid)
    path.write_bytes(
        content[:-8].replace(name + b"\0", name + as_uuid + b"\0", 1) + footer.to_bytes(4, "little") + b"PAR1"
    )
    assert pq.read_metadata(path).schema.column(2).logical_type.type == "UUID"
    assert errors(path) == dict(zip(map(str, IDS), ERRORS.values(), strict=True))


@pytest.mark.parametrize(
    "values", [twice("ab", pa.string_view()), twice([b"a", b"b"], pa.binary_view()), pc.run_end_encode(twice("ab"))]
)
def test_keys_in_layouts_that_only_arrow_has(path, values):
    write_ipc(with_column("g", values), path)
    assert errors(path) == ERRORS


@pytest.mark.parametrize("write", [pq.write_table, write_ipc])
@pytest.mark.parametrize(
    "values",
    [
        *(pa.array([1, 2, 3, 4], kind) for kind in ("int8", "uint16", "uint32", "uint64", "float32")),
        *(pa.array(map(Decimal, "1234"), kind) for kind in (pa.decimal128(5, 2), pa.decimal256(60, 30))),
        pa.array(np.float16([1, 2, 3, 4])),
        pa.array([1.0, 2, 3, 4]).dictionary_encode(),
        pa.array([b"1", b"2", b"3", b"4"]),
        pa.array([[1], [2], [3], [4]]),
    ],
    ids=lambda values: str(values.type),
)
def test_numbers_of_every_type(path, write, values):
    write(with_column("y", values), path)
    assert errors(path) == ERRORS


WITH_OFFSET = pa.StructArray.from_arrays(
    [twice(NOONS, pa.timestamp("ms", "UTC")), pa.array([-780] * 4, pa.int16())], ["timestamp", "offset_minutes"]
)


@pytest.mark.parametrize(
    ("values", "extension", "options"),
    [
        (twice(DAYS), None, {}),
        (twice(DAYS, pa.date64()), None, {}),
        (twice(NOONS, pa.timestamp("ms", "-11:00")), None, {}),
        (twice(NOONS), None, {"use_deprecated_int96_timestamps": True, "store_schema": False}),
        (twice(map(str, NOONS), pa.large_string()).dictionary_encode(), None, {}),
        (WITH_OFFSET, ["arrow.timestamp_with_offset"], {}),
    ],
    ids=["date32", "date64", "zone", "INT96", "categories", "with offset"],
)
def test_times_of_every_type(path, values, extension, options):
    pq.write_table(with_column("g", values, extension), path, **options)
    metric = sm.evaluate(sm.Windowed(sm.MeanAbsoluteError(), "1d"), path, y_true="y", y_pred="p", time="g")
    assert {r["window"].date(): r["value"] for r in metric.records()} == dict(zip(DAYS, ERRORS.values(), strict=True))


SCORES = [[0, 0.75, 0.25], [0, 0, 1.0], [0.5, 0, 0.5], [0, 0, 1.0]]
LOG_LOSS = -np.log([0.75, 1, 0.5, 1]).mean()
DENSE = [{"type": 1, "values": row} for row in SCORES]
SPARSE = [
    {"type": 0, "size": 3, "indices": np.flatnonzero(row).tolist(), "values": [score for score in row if score]}
    for row in SCORES
]
VECTORS = {"dense": DENSE, "sparse": SPARSE, "both": DENSE[:3] + SPARSE[3:]}
FIXED = pa.array(SCORES, pa.list_(pa.float32(), 3))
VARIABLE = pa.StructArray.from_arrays(
    [pa.array(SCORES), pa.array([[3]] * 4, pa.list_(pa.int32(), 1))], ["data", "shape"]
)


def log_loss(path, name="p"):
    return sm.evaluate(sm.LogLoss(), path, y_true="y", y_score=name).compute()


def with_scores(values, extension=None):
    return with_column("p", values, extension).set_column(0, "y", pa.array([1, 2, 0, 2]))


@pytest.mark.parametrize(
    ("write", "values", "extension"),
    [
        (pq.write_table, FIXED, None),
        (pq.write_table, pa.array(SCORES, pa.large_list(pa.float64())), None),
        (pq.write_table, pa.array([[Decimal(s) for s in row] for row in SCORES]), None),
        (pq.write_table, FIXED, ["arrow.fixed_shape_tensor", '{"shape": [1, 3]}']),
        (pq.write_table, VARIABLE, ["arrow.variable_shape_tensor", "{}"]),
        (write_ipc, pa.array(SCORES, pa.list_view(pa.float64())), None),
        (write_ipc, pa.array(SCORES, pa.large_list_view(pa.float64())), None),
    ],
    ids=["fixed", "large", "decimals", "tensor", "variable tensor", "view", "large view"],
)
def test_lists_of_every_type(path, write, values, extension):
    write(with_scores(values, extension), path)
    assert log_loss(path) == pytest.approx(LOG_LOSS)


@pytest.mark.parametrize("name", ["p", "p.values"])
@pytest.mark.parametrize("kind", VECTORS)
def test_sparks_vectors(path, kind, name):
    pq.write_table(with_scores(pa.array(VECTORS[kind], SPARK_VECTOR)), path, 3)
    assert log_loss(path, name) == pytest.approx(LOG_LOSS)
    lines = [json.dumps({"y": y, "p": vector}) for y, vector in zip([1, 2, 0, 2], VECTORS[kind], strict=True)]
    for indent in ("", " "):  # an indented line is not given to Arrow
        path.write_text("".join(f"{indent}{line}\n" for line in lines))
        assert log_loss(path, name) == pytest.approx(LOG_LOSS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": 2**31 - 1}, "too long"),
        ({"indices": [3]}, "outside its size"),
        ({"indices": []}, "one index for each"),
    ],
)
def test_a_damaged_sparse_vector_is_refused(path, change, message):
    pq.write_table(with_scores(pa.array([*SPARSE[:3], SPARSE[3] | change], SPARK_VECTOR)), path)
    with pytest.raises(sm.DataError, match=message):
        log_loss(path)


@pytest.mark.parametrize(
    ("name", "values", "extension"),
    [
        ("g", pa.array([[("a", 1)]] * 4, pa.map_(pa.string(), pa.int8())), None),
        ("g", pa.array([[1]] * 4), None),
        ("g", pa.array([(1, 2, 3)] * 4, pa.month_day_nano_interval()), None),
        ("g", pa.UnionArray.from_sparse(pa.array([0] * 4, pa.int8()), [twice("ab")]), None),
        ("p", pa.array([[[1, 2], [3, 4]]] * 4), None),
        ("p", pa.array([[1.0] * 4] * 4, pa.list_(pa.float64(), 4)), ["arrow.fixed_shape_tensor", '{"shape": [2, 2]}']),
        ("p", twice(NOONS), None),
        ("p", twice([1, 2], pa.duration("s")), None),
    ],
    ids=["map", "list as key", "interval", "union", "lists of lists", "matrix", "time as number", "duration"],
)
def test_a_type_with_no_meaning_in_its_role_is_named(path, name, values, extension):
    write_ipc(with_column(name, values, extension), path)
    with pytest.raises(sm.DataError, match=f"column '{name}' has the type .*, which cannot be read as"):
        errors(path)


def test_two_columns_of_one_name_are_refused_only_if_it_is_read(path):
    pq.write_table(pa.table([*ROWS.columns, ROWS["y"], ROWS["y"]], names=list("ypgww")), path)
    assert errors(path) == ERRORS
    with pytest.raises(sm.DataError, match="more than one column"):
        errors(path, sample_weight="w")


@pytest.mark.parametrize("name", ["log.jsonl", "log.parquet"])
def test_text_that_may_be_a_fraction_or_a_thousand_needs_its_decimal_mark(tmp_path, name):
    def error(cells, **settings):
        frame, path = pl.DataFrame({"y": 0.5, "p": cells}), tmp_path / name
        (frame.write_parquet if name == "log.parquet" else frame.write_ndjson)(path)
        return sm.evaluate(sm.MaxError(), path, y_true="y", y_pred="p", **settings).compute()

    with pytest.raises(sm.DataError, match="fraction or a thousand"):
        error(["7", "1,234"])
    assert error(["1,234"], decimal=",") == pytest.approx(0.734)
    assert error(["1,234"], decimal=".") == error(["1,234", "2.5"]) == 1233.5
    assert error(["1.234"]) == pytest.approx(0.734)
