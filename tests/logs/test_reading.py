"""Logs as people really save them give the clean log's result, or a message that names the cause."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.testing import assert_same

RNG, N = np.random.default_rng(0), 240
FRAME = pd.DataFrame(
    {
        "ts": pd.Timestamp("2026-01-02 10:00") + pd.to_timedelta(RNG.integers(0, 7200, N), "s"),
        "country": RNG.choice(["NA", "007", "7", "dé"], N),
        "label": RNG.integers(0, 2, N),
        "p": RNG.random(N).round(3),
        "note": "x",
    }
)
CSV = FRAME.to_csv(index=False)
JSONL = FRAME.to_json(orient="records", lines=True, date_format="iso")
EXPECTED = {
    (hour.tz_localize("UTC").isoformat(), country): sk.roc_auc_score(rows.label, rows.p)
    for (hour, country), rows in FRAME.groupby([FRAME.ts.dt.floor("h"), "country"])
}
KEYED = "--task binary --true label --score p --by country --time ts --window 1h --metric roc_auc --json"
BINARY = "--task binary --true label --score p --json"
REGRESSION = "--task regression --true y --pred p --json"


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def check(done):
    assert (done.code, done.err) == (0, "")
    assert done.count == N
    assert_same({(r["window"], r["group"]): r["value"] for r in done.records[1:]}, EXPECTED)


def csv(sep=",", decimal=".", **changes):
    return FRAME.assign(**changes).to_csv(index=False, sep=sep, decimal=decimal)


def jsonl(change):
    return "".join(json.dumps(change(json.loads(line), i)) + "\n" for i, line in enumerate(JSONL.splitlines()))


def spelled(form):
    return csv(ts=FRAME.ts.dt.strftime(form))


HEADER, BODY = CSV.split("\n", 1)
ORDINARY = {
    "clean.csv": CSV,
    "byte-order mark.csv": "\ufeff" + CSV,
    "CRLF.csv": CSV.replace("\n", "\r\n"),
    "CR.csv": CSV.replace("\n", "\r"),
    "doubled CR.csv": CSV.replace("\n", "\r\r\n"),
    "no last line end.csv": CSV.rstrip(),
    "tabs.tsv": csv("\t"),
    "bars.txt": csv("|"),
    "semicolons.csv": csv(";"),
    "decimal commas.csv": csv(";", ","),
    "tabs and decimal commas.tsv": csv("\t", ","),
    "quoted decimal commas.csv": csv(",", ","),
    "title.csv": 'Model "B", label quality\nExported,2026\n\n' + CSV,
    "sep line.csv": "sep=;\n" + csv(";"),
    "header case.csv": " TS , Country,LABEL ,P,Note\n" + BODY,
    "spaces.csv": CSV.replace(",", ", "),
    "blank rows.csv": CSV.replace("x\n", "x\n\n,,,,\n  \n,,\n", 40),
    "trailing separators.csv": HEADER + "\n" + BODY.replace("\n", ",,\n"),
    "trailing separator in header.csv": HEADER + ",\n" + BODY,
    "joined files.csv": CSV.replace("x\n", f"x\n{HEADER}\n", 3),
    "all quoted.csv": FRAME.to_csv(index=False, quoting=1),
    "quoted newlines.csv": csv(note='a "b",\n2026-01-02 10:00:00,NA,1,0.5,x\r\n'),
    "inches.csv": CSV.replace(",x", ',5" disk'),
    "booleans.csv": csv(label=np.where(FRAME.label, "TRUE", "false")),
    "float labels.csv": csv(label=FRAME.label.astype(float)),
    "savetxt labels.csv": csv(label=FRAME.label.map("{:.18e}".format)),
    "percentages.csv": csv(p=FRAME.p.map("{:.1%}".format)),
    "decomposed accents.csv": CSV.replace("é", "e\u0301", 9),
    "Z.csv": spelled("%Y-%m-%dT%H:%M:%S.123456789Z"),
    "offsets.csv": csv(ts=FRAME.ts.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata")),
    "some offsets.csv": csv(ts=[f"{t}{'+00:00' * (i % 2)}" for i, t in enumerate(FRAME.ts)]),
    "slashes.csv": spelled("%Y/%m/%d %H:%M"),
    "dots.csv": spelled("%d.%m.%Y %H:%M:%S"),
    "month names.csv": spelled("%b %d, %Y %I:%M %p"),
    "UTC suffix.csv": spelled("%Y-%m-%d %H:%M:%S UTC"),
    "packed.csv.gz": gzip.compress(CSV[:999].encode()) + gzip.compress(CSV[999:].encode()),
    "packed.jsonl.zst": pa.compress(JSONL.encode(), "zstd", asbytes=True),
    "clean.jsonl": JSONL,
    "unnamed format.log": JSONL,
    "Windows.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "key case.jsonl": jsonl(lambda r, i: {key.upper(): value for key, value in r.items()}),
    "NaN elsewhere.jsonl": jsonl(lambda r, i: r | {"note": float("nan") if i % 90 == 80 else {"a": [i]}}),
    "changing types.jsonl": jsonl(
        lambda r, i: (
            r
            if i < 100
            else r
            | {"label": bool(r["label"]), "p": str(r["p"]), "country": 7 if r["country"] == "7" else r["country"]}
        )
    ),
    "small groups.parquet": FRAME.to_parquet(row_group_size=7),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_gives_the_clean_result(run, blocks, name):
    check(run(f"evaluate {KEYED}", write(name, ORDINARY[name])))


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        (CSV.encode("cp1252"), "--encoding", "cp1252"),
        (CSV.encode("utf-16"), "--encoding", "utf-16"),
        (JSONL.replace("\\u00e9", "é").encode("cp1252"), "--encoding", "cp1252"),
        (JSONL.encode("utf-16"), "--encoding", "utf-16"),
        (spelled("%d/%m/%Y %H:%M"), "--time-format", "%d/%m/%Y %H:%M"),
        (csv(ts=FRAME.ts.astype("M8[ms]").astype(int)), "--time-unit", "ms"),
        (
            FRAME.assign(ts=FRAME.ts.astype("M8[ns]").astype(int)).to_json(orient="records", lines=True),
            "--time-unit",
            "ns",
        ),
    ],
    ids=range(7),
)
def test_an_ambiguous_file_names_the_option_that_settles_it(run, blocks, content, option, value):
    done = run(f"evaluate {KEYED} --skip-bad-rows", write("log", content))
    assert done.code == 2
    assert option in done.err
    check(run(f"evaluate log {KEYED}", option, value))


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("y;p\n1.234;0,5\n", 1233.5),
        ("y;p\n1.234;0.234\n", 1),
        ("y;p\n1,234;1\n", 0.234),
        ('y,p\n"1,234.5",$4.50\n', 1230),
        ('y,p\n"1,234",0.5\n', 1233.5),
        ("y;p\n1 234,5;(0,5)\n", 1235),
        ("y,p\n" + "0,0\n" * 40_000 + "0,0.4\n", 0.4),
        ("y;p\n" + "0;0\n" * 40_000 + "0;0,4\n", 0.4),
    ],
    ids=range(8),
)
def test_numbers_as_spreadsheets_write_them(run, content, error):
    assert run(f"evaluate {REGRESSION}", write("log.csv", content)).overall["max_error"] == pytest.approx(error)


@pytest.mark.parametrize("content", ['y,p\n"1,234",0\n', "y;p\n1.234;0\n"])
def test_a_fraction_or_a_thousand_is_not_guessed(run, content):
    assert "--decimal" in run(f"evaluate {REGRESSION}", write("log.csv", content)).err
    errors = {run(f"evaluate log.csv {REGRESSION} --decimal {mark}").overall["max_error"] for mark in ".,"}
    assert errors == {1.234, 1234}


GOOD = "1,0.9,a\n0,0.1,a\n" * 50
GOOD_JSON = '{"label": 1, "p": 0.9}\n{"label": 0, "p": 0.1}\n' * 50
BAD = {
    "1,high,a": "column 'p' holds 'high', which is not a number",
    "1,1.5,a": "column 'p' holds 1.5, which is not a probability; for logits, pass --from-logits",
    "1,,a": "column 'p' has no value",
    ",0.5,a": "column 'label' has no value; leave such rows out with --skip-unlabelled",
    ",,a": "column 'label' has no value",
    "2,0.5,a": "column 'label' holds '2', which is",
    "oops,0.5,a": "column 'label' holds 'oops'",
    "1,0.5": "the line has 2 fields, where the header has 3",
    "1,0,5,a": "the line has 4 fields",
    '1,0.5,"never closed': "the line opens a quote that is never closed",
    '{"label": 1, "p": 0.': "the line is not a JSON object",
    "null": "the line is not a JSON object",
    '{"label": 1, "p": {"x": 1}}': "column 'p' holds",
    '{"label": 1, "p": -0.5}': "column 'p' holds -0.5",
    '{"p": 0.5}': "column 'label' has no value",
    '{"p": ' + "[" * 100_000: "the line is not a JSON object",
}


@pytest.mark.parametrize("line", BAD, ids=lambda line: line[:30])
def test_a_bad_row_is_named_by_line_or_skipped_and_counted(run, blocks, line):
    if line[0] in "{n":
        write("log", f"\n\n\n\n{GOOD_JSON}{line}\n{GOOD_JSON}")
    else:
        write("log", f'title\nlabel,p,note\n\n\n{GOOD}{line}\n{GOOD[:-2]}"two\nlines"\n')
    done = run(f"evaluate log {BINARY}")
    assert (done.code, done.out) == (2, "")
    assert f"log:105: {BAD[line]}" in done.err
    done = run(f"evaluate log {BINARY} --skip-bad-rows")
    assert (done.count, done.overall["accuracy"]) == (200, 1)
    assert "skipped 1 row (1: " in done.err


def test_lines_are_counted_through_quoted_newlines(run, blocks):
    write("log.csv", "label,p,note\n" + '1,0.5,"a\nb"\n' * 100 + "1,x,a\n")
    assert "log.csv:202:" in run(f"evaluate log.csv {BINARY}").err


def test_a_bare_null_on_the_first_line(run):
    assert run(f"evaluate {BINARY} --skip-bad-rows", write("log.jsonl", "null\n" + GOOD_JSON)).count == 100


def test_skipping_unlabelled_rows_skips_nothing_else(run):
    write("log.csv", f"label,p,note\n{GOOD},0.5,a\nNA,,a\n")
    done = run(f"evaluate log.csv {BINARY} --skip-unlabelled")
    assert (done.count, done.err) == (100, "streammetrics: skipped 2 rows (2: no label)\n")
    write("log.csv", f"label,p,note\n{GOOD},0.5,a\n1,,a\n")
    assert "log.csv:103: column 'p'" in run(f"evaluate log.csv {BINARY} --skip-unlabelled").err


def test_a_bad_parquet_row_is_named_by_number(run, blocks):
    FRAME.assign(p=FRAME.p.where(FRAME.index != 200, 7)).to_parquet("log.parquet", row_group_size=50)
    assert "log.parquet, row 201: column 'p' holds 7.0" in run(f"evaluate log.parquet {BINARY}").err


@pytest.mark.parametrize("name", ["clean.csv", "clean.jsonl", "small groups.parquet"])
@pytest.mark.parametrize("options", ["--true lable", "--true lable --skip-unlabelled", "--true label --by lable"])
def test_a_mistyped_column_lists_those_that_exist(run, name, options):
    done = run(f"evaluate --task binary --score p {options}", write(name, ORDINARY[name]))
    assert done.code == 2
    assert "no column 'lable'; the columns are 'ts', 'country', 'label', 'p', 'note'" in done.err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("twice.csv", "label,p,p\n1,0.5,0.6\n", "more than one column"),
        ("array.json", FRAME.to_json(orient="records", date_format="iso"), "one JSON document"),
        ("pretty.json", FRAME.to_json(orient="records", indent=2, date_format="iso"), "one JSON document"),
        ("cut.csv.gz", gzip.compress(CSV.encode())[:-40], "cut.csv.gz cannot be read"),
        ("cut.parquet", FRAME.to_parquet()[:-40], "cut.parquet cannot be read"),
        ("long.csv", "label,p\n1,0.5\n1," + "0" * (17 << 20) + "\n", "long.csv:3: the line is longer than"),
        ("book.xlsx", b"PK\x03\x04\x14\0\x06\0", "save it as CSV"),
    ],
    ids=range(7),
)
def test_an_unreadable_file_says_why(run, name, content, message):
    done = run(f"evaluate {BINARY} --skip-bad-rows", write(name, content))
    assert done.code == 2
    assert message in done.err


def test_a_key_column_that_is_an_id_is_refused(run):
    write("log.csv", "label,p,id\n" + "".join(f"1,0.5,{i}\n" for i in range(1_000_001)))
    assert "--max-groups" in run(f"evaluate log.csv {BINARY} --by id").err


def test_a_hive_directory_of_mixed_formats(run):
    writers = [
        lambda f: f.to_csv(index=False),
        lambda f: f.to_parquet(),
        lambda f: f.to_json(orient="records", lines=True, date_format="iso"),
    ]
    for i, (country, rows) in enumerate(FRAME.groupby("country")):
        write(f"logs/country={country.replace('é', '%C3%A9')}/part-{i}", writers[i % 3](rows.drop(columns="country")))
    for marker in ("_SUCCESS", ".part-0.crc", "_temporary/part-9"):
        write(f"logs/{marker}", "not a log")
    check(run(f"evaluate logs logs/country=7/part-1 {KEYED} --save logs/state.sm"))
    check(run(f"evaluate logs {KEYED}"))


@pytest.mark.parametrize("name", ["clean.csv", "packed.jsonl.zst"])
def test_standard_input(name):
    content = ORDINARY[name]
    command = [sys.executable, "-m", "streammetrics", "evaluate", "-", *BINARY.split()]
    out = subprocess.check_output(command, input=content.encode() if isinstance(content, str) else content)
    assert json.loads(out.splitlines()[0])["count"] == N


def test_reading_does_not_import_pandas(tmp_path):
    paths = [
        str(write(tmp_path / name, ORDINARY[name])) for name in ("clean.csv", "clean.jsonl", "small groups.parquet")
    ]
    metric = "sm.Windowed(sm.Grouped(sm.ROCAUC()), '1h')"
    columns = "y_true='label', y_score='p', group='country', time='ts'"
    code = f"import sys, streammetrics as sm; sm.evaluate({metric}, {paths}, {columns})"
    assert (
        subprocess.check_output([sys.executable, "-c", code + "; print('pandas' in sys.modules)"]).strip() == b"False"
    )


def test_nested_fields_and_lists_of_scores(run, blocks):
    labels, scores = RNG.choice(["cat", "dog", "owl"], 60), RNG.dirichlet([1, 1, 1], 60)
    rows = [{"truth": {"label": y}, "s": s} for y, s in zip(labels.tolist(), scores.tolist(), strict=True)]
    write("a.jsonl", "\n".join(map(json.dumps, rows)))
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    pd.json_normalize(rows).assign(a=scores[:, 0], b=scores[:, 1], c=scores[:, 2]).to_csv("a.csv")
    options = "--task multiclass --true truth.label --metric log_loss --metric accuracy --json"
    expected = {
        "log_loss": sk.log_loss(labels, scores),
        "accuracy": np.mean(labels == np.array(["cat", "dog", "owl"])[scores.argmax(1)]),
    }
    for source in (
        "a.jsonl --score s",
        "a.parquet --score s",
        "a.csv --score s",
        "a.csv --score a --score b --score c",
    ):
        assert_same(run(f"evaluate {source} {options} --labels cat,dog,owl").overall, expected)
    assert "--labels" in run(f"evaluate a.jsonl --score s {options}").err
    metric = sm.evaluate(
        sm.LogLoss(labels=["cat", "dog", "owl"]), pl.DataFrame(rows), y_true="truth.label", y_score="s"
    )
    assert_same(metric.compute(), expected["log_loss"])


def test_a_list_of_another_length_is_a_bad_row(run):
    write("a.jsonl", '{"y": 0, "s": [0.6, 0.4]}\n' * 3 + '{"y": 0, "s": [1]}\n')
    assert (
        "a.jsonl:4: column 's' holds [1.0], which is not a list of 2"
        in run("evaluate a.jsonl --task multiclass --true y --score s").err
    )


def test_text_labels(run):
    write("a.csv", "y,p\nFRAUD,0.9\nok,0.1\n")
    assert "--pos-label" in run("evaluate a.csv --task binary --true y --score p").err
    assert run("evaluate a.csv --task binary --true y --score p --pos-label fraud --json").overall["roc_auc"] == 1
    write("b.csv", "y,p\n1,1\nNA,NA\n007,7\nother,1.0\n")
    assert run("evaluate b.csv --task multiclass --true y --pred p --metric accuracy --na-values= --json").overall == {
        "accuracy": 0.5
    }


@pytest.mark.parametrize(
    "source",
    [
        lambda: Path(write("a.csv", CSV)),
        lambda: FRAME,
        lambda: pl.from_pandas(FRAME),
        lambda: pa.table(FRAME).to_reader(50),
        lambda: (FRAME[:9], FRAME[9:9], FRAME[9:]),
    ],
)
def test_evaluate_returns_a_filled_copy(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    metric = sm.Windowed(sm.Grouped(sm.ROCAUC()), "1h")
    filled = sm.evaluate(metric, source(), y_true="label", y_score="p", group="country", time="ts")
    assert metric.count == 0
    assert_same({(r["window"].isoformat(), r["group"]): r["value"] for r in filled.records()}, EXPECTED)


def test_evaluate_names_or_skips_the_bad_rows_of_batches():
    batches = [{"y_true": [1, 2], "y_pred": [1, 2]}, {"y_true": [1, 2], "y_pred": [4, np.inf]}]
    with pytest.raises(sm.DataError, match="row 3: column 'y_pred' holds inf"):
        sm.evaluate(sm.MaxError(), batches)
    with pytest.warns(UserWarning, match="skipped 1 row"):
        assert sm.evaluate(sm.MaxError(), batches, skip_bad_rows=True).compute() == 3


def test_the_first_bad_line_is_the_one_named(run):
    write("log.csv", "label,p\n1,0.5\n1,7\n,0.5\n1,x\n")
    assert "log.csv:3: column 'p' holds '7'" in run(f"evaluate log.csv {BINARY}").err


def test_evaluate_takes_pairs():
    assert sm.evaluate(sm.ROCAUC(), [([0], [0.2]), [[1, 1], [0.1, 0.9]]]).compute() == 0.5


def test_long_lines_under_the_limit_are_read(run):
    note = "x" * (3 << 20)
    for content in (f"label,p,note\n{GOOD}1,0.9,{note}\n", GOOD_JSON + json.dumps({"label": 1, "p": 0.9, "n": note})):
        assert run(f"evaluate {BINARY}", write("log", content)).count == 101
