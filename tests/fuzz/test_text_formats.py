"""Our CSV and JSON Lines parsers against Python's, and against themselves with the blocks cut elsewhere."""

import csv
import io
import json

import pytest
from fuzzing import fuzzed

from streammetrics import DataError, MeanAbsoluteError, evaluate
from streammetrics.logs.formats import Dialect, TextFormat
from streammetrics.logs.request import Options
from streammetrics.logs.values import as_text

CSV_PIECES = ["a", "é", "1", "0.5", " ", ",", ";", "\t", '"', '""', "\n", "\r\n", "\\", '\\"', "NA"]
JSON_VALUES = [
    0,
    1,
    -7,
    1.0,
    0.25,
    2**53,
    2**53 + 1,
    2**63,
    2**64 + 1,
    10**30,
    True,
    None,
    "a",
    "é\n",
    "",
    [1],
]


def parse(data, format, names, rng=None, **options):
    """The line and cells of each row, and the broken lines; with `rng`, from bytes that arrive a few at a time."""
    text = TextFormat(Dialect(format), dict.fromkeys(names, "key"), (), Options(**options), at_start=True)
    rows, broken, buffer, line = [], [], b"", 0
    while data:
        size = rng.randint(1, 60) if rng else len(data)
        buffer, data = buffer + data[:size], data[size:]
        while buffer and (cut := text.cut(buffer, final=not data))[0]:
            used, parse_block = cut
            if parse_block:
                block = parse_block()
                columns = [block.columns[n].to_pylist() if n in block.columns else [None] * block.rows for n in names]
                for at, *cells in zip(block.lines() if block.rows else [], *columns, strict=True):
                    rows.append((line + at, [as_text(cell) for cell in cells]))
                broken += [line + at for at, _ in block.broken]
            line, buffer = line + buffer.count(text.newline, 0, used), buffer[used:]
    assert not buffer
    return rows, broken


def noise(rng, most):
    return "".join(rng.choices(CSV_PIECES, k=rng.randint(0, most)))


def random_header(rng):
    header = [f"c{i}" for i in range(rng.randint(2, 5))]
    return header, rng.sample(header, rng.randint(1, len(header))), rng.choice(",;\t|")


@fuzzed(count=100)
def test_what_pythons_csv_writes_is_read_back(rng):
    header, names, separator = random_header(rng)
    rows = [["x" + noise(rng, 4), *(noise(rng, 4) for _ in header[1:])] for _ in range(rng.randint(0, 12))]
    quotes = rng.choice(["doubled", "backslash"])
    style = {"quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
    if quotes == "backslash":
        style = {"quoting": csv.QUOTE_ALL, "doublequote": False, "escapechar": "\\"}
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n"]), **style).writerows([header, *rows])
    found, broken = parse(file.getvalue().encode(), "csv", names, rng.choice([rng, None]), quotes=quotes)
    assert [cells for _, cells in found] == [[row[header.index(name)] for name in names] for row in rows]
    assert not broken


@fuzzed(count=150)
def test_damaged_csv_has_pythons_rows_wherever_it_is_cut(rng):
    header, names, separator = random_header(rng)
    lines = [separator.join(noise(rng, rng.choice([1, 1, 3])) for _ in header) for _ in range(rng.randint(1, 10))]
    text = "\n".join([separator.join(header), *lines])
    quotes = rng.choice([None, "doubled", "backslash", "none"])
    rows, broken = parse(text.encode(), "csv", names, quotes=quotes)
    assert parse(text.encode(), "csv", names, rng, quotes=quotes) == (rows, broken)
    if quotes == "backslash" or (quotes != "none" and separator != "\t" and "\t" in text):
        return  # Python's reader takes a backslash to escape anything, and passes over no tab before a quote
    style = {"skipinitialspace": True, "quoting": csv.QUOTE_NONE if quotes == "none" else csv.QUOTE_MINIMAL}
    for line, cells in rows:
        fields = next(csv.reader(io.StringIO(text, newline="").readlines()[line:], delimiter=separator, **style))
        assert [cell.lstrip() for cell in cells] == [fields[header.index(name)].lstrip() for name in names]


def random_json_line(rng, usual):
    record = {key: rng.choice(JSON_VALUES) if rng.random() < 0.1 else value for key, value in usual.items()}
    record = {key.upper() if rng.random() < 0.03 else key: value for key, value in record.items() if rng.random() < 0.9}
    line = json.dumps(record, ensure_ascii=rng.random() < 0.5)
    return rng.choices([line, "", "null", "[]", line[: rng.randrange(len(line))], f" {line}\r"], [100, 3, 1, 1, 1, 1])[
        0
    ]


@fuzzed(count=100)
def test_json_lines_have_pythons_values_wherever_they_are_cut(rng):
    usual = {"a": rng.choice(JSON_VALUES), "b": rng.choice(JSON_VALUES), "note": "x" * rng.choice([0, 1500])}
    lines = [json.dumps(usual), *(random_json_line(rng, usual) for _ in range(rng.randint(0, 12)))]
    rows, broken = [], []
    for number, line in enumerate(lines):
        try:
            record = {key.lower(): value for key, value in json.loads(line).items()}
            rows.append((number, [as_text(record.get(name)) for name in "ab"]))
        except (ValueError, AttributeError):
            broken += [number] * bool(line)
    small_pieces = rng.choice([rng, None]) if len(usual["note"]) < 100 else None
    assert parse("\n".join(lines).encode(), "jsonl", "ab", small_pieces) == (rows, broken)


@fuzzed(count=150)
def test_any_bytes_give_rows_or_our_own_error(rng):
    format = rng.choice(["csv", "jsonl"])
    data = bytearray(b'a,b\n1,"x"\n2,y\n' if format == "csv" else b'{"a": 1, "b": "x"}\n{"a": [2], "b": {"c": 3}}\n')
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data))
        data[at : at + rng.randint(0, 2)] = rng.choice([rng.randbytes(1), data[:at], b"[" * 2000, b"\\ud800", b"\r"])
        data += b"\n"
    try:
        rows, broken = parse(bytes(data), format, "ab", rng.choice([rng, None]))
    except DataError:
        return
    assert all(0 <= line <= data.count(b"\n") + data.count(b"\r") for line in [*dict(rows), *broken])


SPELLINGS = ["2", "17", "2.000", "1.234", "1,234", "3,000", "0.5", "0,5", "1.234,5", "$1,234", "1e3", "0x10", "NA", "x"]


@pytest.mark.filterwarnings("ignore:skipped")
@fuzzed(count=120)
def test_a_result_never_depends_on_where_blocks_are_cut(rng, tmp_path, monkeypatch):
    separator, spellings = rng.choice(",;\t"), ["1", "1", "1", *rng.sample(SPELLINGS, 3)]
    rows = [["1", cell, "a.png"] for cell in rng.sample(spellings, len(spellings))]
    with (path := tmp_path / "log.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["y", "p", "note"], *rows])
    results = set()
    for size in (1 << 20, 12, 40):
        monkeypatch.setattr("streammetrics.logs.blocks.BLOCK_BYTES", (size, size))
        try:
            metric = evaluate(MeanAbsoluteError(), path, y_true="y", y_pred="p", skip_bad_rows=True)
        except DataError:
            continue
        results.add((metric.count, f"{metric.compute():.9g}"))
    assert len(results) <= 1, path.read_text()
