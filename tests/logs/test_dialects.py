"""Text from other programs is read as they meant it, or the run stops and names the option that settles it."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import tracemalloc
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

REGRESSION = "--task regression --true y --pred p --metric max_error --json"
BY_DAY = f"{REGRESSION} --time t --window 1d"


def write(content, name="log"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def result(run, options=""):
    done = run(f"evaluate log {REGRESSION} {options}")
    return done.count, pytest.approx(done.overall["max_error"])


def refusal(run, options=REGRESSION):
    """Why the log stops the run, though bad rows may be skipped."""
    done = run(f"evaluate log {options} --skip-bad-rows")
    assert (done.code, done.out) == (2, "")
    return done.err


def counts(done, by):
    return {record[by]: record["count"] for record in done.records[1:]}


@pytest.mark.parametrize(
    "content",
    ["y,p,note\n1,0,9,\n0,0,2,\n", "y,p,\n1,0,9\n0,0,2\n", "y,p,note\n1,1,\n1,0,9,\n", "p,y,note\r\n0,9,1,\r\n"],
)
def test_bare_decimal_commas_stop_the_run(run, content):
    write(content)
    assert "decimal comma" in (message := refusal(run))
    assert "--decimal ." in message
    assert run(f"evaluate log {REGRESSION} --decimal .").code == 0


@pytest.mark.parametrize(
    "content",
    [
        "y,p\n1,3,\n0,0,\n",
        "y,p,note\n1,3,x,\n0,0,y,\n",
        "y,p,age\n1,3,35,\n0,0.5,36,\n",
        'y,p,age\n1,3,35,\n0,"0,5",36,\n',
        "y,p,age\n1,3,35\n0,0,36\n",
    ],
)
def test_trailing_commas_are_not_decimal_commas(run, content):
    write(content)
    assert result(run) == (2, 2)


@pytest.mark.parametrize(
    ("separator", "first", "later", "mark", "error"),
    [
        ("\t", "1.234", "1,5", ",", 1234),
        ("\t", "2.000", "1,5", ",", 2000),
        (";", "1,234", "1.5", ".", 1234),
        ("|", "1.234 €", "1.234.567", ",", 1234567),
    ],
)
def test_a_number_that_contradicts_the_decimal_mark_stops_the_run(run, blocks, separator, first, later, mark, error):
    write("\n".join(f"{y}{separator}{p}" for y, p in [("y", "p"), *[(0, first)] * 99, (0, later)]))
    assert f"log:101: column 'p' holds '{later}'" in (message := refusal(run))
    assert "--decimal" in message
    assert result(run, f"--decimal {mark}") == (100, error)


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("y\tp\n0\t1,5\n" + "0\t1.234\n" * 99, 1234),
        ("y\tp\n" + "0\t1.234\n" * 100, 1.234),
        ("y,p\n" + "0,\uff12\uff0e\uff15\n" * 100, 2.5),
        ("y;p\n" + "0;$4,50\n" * 100, 4.5),
        ("y,p\n" + '0,"$1,234"\n' * 100, 1234),
        ("y,p\n" + '0,"1,23,456.5"\n' * 100, 123456.5),
        ("y,p,file\n" + "0,1,a.png\n" * 99 + "0,2.000,b.png\n", 2),
    ],
    ids=range(7),
)
def test_the_first_fraction_shows_the_decimal_mark(run, blocks, content, error):
    write(content)
    assert result(run) == (100, error)


def test_a_decimal_comma_does_not_apply_to_jsons_own_numbers(run):
    write('{"y": 0, "p": 1.234}\n{"y": 0, "p": "0,5"}\n')
    assert result(run, "--decimal ,") == (2, 1.234)


def test_a_column_of_nulls_under_a_decimal_comma(run):
    write('{"y": 0, "p": null}\n{"y": "0", "p": ""}\n')
    assert "log:1: column 'p' has no value" in run(f"evaluate log {REGRESSION} --decimal ,").err


@pytest.mark.parametrize(
    "content",
    [
        'y\tp\tnote\n1\t1\t"open\n1\t4\tx\n1\t1\tshut"\n',
        'note,y,p\r\n"open,1,1\r\n\r\nx,1,4\r\nshut",1,1\r\n',
        'a\ty\tp\tb\n"open\t1\t1\tx\nx\t1\t4\tx\nx\t1\t1\tshut"\n',
    ],
)
def test_stray_quotes_do_not_swallow_rows(run, content):
    write(content)
    assert "log:2: the line opens a quote" in (message := refusal(run))
    assert "--quotes none" in message
    assert result(run, "--quotes none") == (3, 3)


def test_a_cell_whose_lines_look_like_rows_can_be_read(run):
    write('y,p,note\n1,2,"Dear all\nyes, no, maybe"\n')
    assert "--quotes doubled" in refusal(run)
    assert result(run, "--quotes doubled") == (1, 1)


@pytest.mark.parametrize(
    ("cell", "key"),
    [(r'"say \"hi\", ok"', 'say "hi", ok'), (r'"say \"hi\""', 'say "hi"'), (r'"a\\b, 5\""', 'a\\b, 5"')],
)
def test_sparks_backslashes(run, blocks, cell, key):
    write("y,p,g\n" + f"1,2,{cell}\n1,2,C:\\tmp\n" * 30)
    assert "--quotes backslash" in refusal(run, f"{REGRESSION} --by g")
    assert counts(run(f"evaluate log {REGRESSION} --by g --quotes backslash"), "group") == {key: 30, "C:\\tmp": 30}


def test_sparks_backslashes_in_a_column_that_is_not_read(run):
    write('"y","p","note"\n"1","2","say \\"hi\\", ok"\n"1","2","x"\n')
    assert "log:2:" in (message := refusal(run))
    assert "--quotes backslash" in message
    assert result(run, "--quotes backslash") == (2, 1)


@pytest.mark.parametrize("cell", [r'"C:\tmp\"', r'"{""a"": ""\""b\"", c""}"', r'"say \"hi\" twice"'])
def test_backslashes_that_do_no_harm_need_no_option(run, cell):
    write(f"y,p,note\n1,2,{cell}\n1,3,x\n")
    assert result(run) == (2, 2)


def test_a_quote_after_a_space_is_a_quote(run):
    write('y, p, g\n1, 2, "a, b"\n1, 2,"a, b"\n')
    assert counts(run(f"evaluate log {REGRESSION} --by g"), "group") == {"a, b": 2}


@pytest.mark.parametrize(
    "content",
    [
        '"y","p"\n"1",5,7\n"2",5,5\n',
        '"y"\t"p"\n"Mazda RX4"\t5\t7\n"Fiat"\t5\t5\n',
        '"y" "p" "the note"\n"1" 5 7 "a b"\n"2" 5 5 NA\n',
        '"y" "p"\n5 7\n5 5\n',
        '"y";"p";"note"\n"1";5;7;\n"2";5;5;\n',
        '"","y","p"\n"1",5,7\n"2",5,5\n',
        '"y","p"\n"1","3",\n"5","5",\n',
    ],
    ids=["commas", "tabs", "spaces", "no row names", "empty last value", "write.csv", "trailing commas"],
)
def test_tables_as_r_writes_them(run, content):
    write(content)
    assert result(run) == (2, 2)


def test_one_row_with_a_field_too_many_has_no_row_name(run):
    write('"id","y","p"\n"a",5,7\n"b",5,5,9\n')
    assert "log:3: the line has 4 fields" in run(f"evaluate log {REGRESSION}").err


def test_a_checkpoint_remembers_row_names_and_the_order_of_dates(run):
    first = '"y","p","t"\n"1",5,7,"13/03/2026"\n'
    for content in (first, first + '"2",5,5,"01/04/2026"\n'):
        done = run(f"evaluate {write(content)} {BY_DAY} --checkpoint state")
    assert [window[:10] for window in counts(done, "window")] == ["2026-03-13", "2026-04-01"]


def test_joined_files_whose_columns_differ_in_order_stop_the_run(run, blocks):
    write("y,p\n" + "1,2\n" * 99 + "p,y\n1,2\n")
    assert "log:101: the line is a header with the columns in another order" in refusal(run)


@pytest.mark.parametrize(
    "content",
    ["id,y,p\na,1,2\nb,3,5.5\nTotal,4,7.5\n", 'id;y;p\r\na;0,5;2\r\nb;3;5\r\n"Grand Total";3,5;7\r\n;;\r\n'],
)
def test_a_spreadsheets_totals_are_not_counted_as_a_row(run, content):
    write(content)
    assert "log:4: the line holds the totals" in refusal(run)


def test_a_row_that_is_only_called_total_is_counted(run):
    write("firm,y,p\nBP,1,2\nShell,3,5\nTotal,2,2\n")
    assert result(run) == (3, 2)


def test_keys_padded_with_nuls_are_trimmed(run):
    write("y,p,g\n1,2,a\n1,2,a\0\0\n")
    assert counts(run(f"evaluate log {REGRESSION} --by g"), "group") == {"a": 2}


def test_lists_of_numbers_written_as_text(run):
    write('{"y": [0, 0], "p": ["1", "2.5"]}\n')
    assert result(run) == (1, 2.5)


@pytest.mark.parametrize("content", ["1,2\n3,4\ny,p\n", "1,2\ny,p\n3,4\n", "a,1,2\nb,3,4\nid,y,p\nz,5,6\n"])
def test_rows_above_the_header_are_not_taken_for_a_title(run, content):
    write(content)
    assert "below some of the rows" in refusal(run)


@pytest.mark.parametrize("title", ["Exported,2026\n", "run,12\nepoch,3\n", "2026\n", "1,2\n\n"])
def test_a_title_may_hold_numbers(run, title):
    write(f"{title}y,p\n1,2\n")
    assert result(run) == (1, 1)


def test_a_rotated_log_whose_header_comes_again_after_some_rows(run):
    write("y,p\n1,2\n")
    assert result(run, "--checkpoint state") == (1, 1)
    Path("log").rename("log.1")
    write("1,9\ny,p\n1,3\n")
    assert result(run, "--checkpoint state") == (3, 8)


def test_a_very_wide_header_over_short_rows_costs_no_memory(run):
    write("y,p" + "," * 5000 + "\n1,2\n")
    assert result(run) == (1, 1)
    write("y,p" + "," * 5000 + "\n" + "1,2\n" * 50_000)
    tracemalloc.start()
    try:
        assert result(run) == (50_000, 1)
        assert tracemalloc.get_traced_memory()[1] < 30 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "dates", [["13/03/2026", "01/04/2026"], ["3/13/2026 1:30 PM", "4/1/2026 9:00 AM"], ["13-03-2026", "2026-04-01"]]
)
def test_a_date_shows_whether_the_day_comes_first(run, blocks, dates):
    write("y,p,t\n" + "".join(f"1,2,{date}\n" * 50 for date in dates))
    assert [window[:10] for window in counts(run(f"evaluate log {BY_DAY}"), "window")] == ["2026-03-13", "2026-04-01"]


def test_a_date_in_the_other_order_stops_the_run(run, blocks):
    write("y,p,t\n" + "1,2,13/03/2026\n" * 99 + "1,2,03/14/2026\n")
    assert "log:101: column 't' holds '03/14/2026', which has the month first" in refusal(run, BY_DAY)


@pytest.mark.parametrize("date", ["01/02/2026", "13/03/26"])
def test_dates_that_show_no_order_stop_the_run(run, date):
    write(f"y,p,t\n1,2,{date}\n")
    assert "--time-format" in refusal(run, BY_DAY)


@pytest.mark.parametrize("big", [2**53, 2**63 - 1, 2**64, -(2**63) - 2])
@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_large_integer_keys_stay_apart(run, blocks, format, big):
    keys = [1.0] * 200 + [big, big + 1]
    if format == "csv":
        write("y,p,g\n" + "".join(f"1,2,{key}\n" for key in keys).replace("1.0", "1"))
    else:
        write("".join(json.dumps({"y": 1, "p": 2, "g": key}) + "\n" for key in keys))
    assert counts(run(f"evaluate log {REGRESSION} --by g"), "group") == {"1": 200, str(big): 1, str(big + 1): 1}


@pytest.mark.parametrize("big", [2**53, 2**63 - 1, 2**64])
@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_large_integer_labels_stay_apart(run, format, big):
    if format == "parquet":
        pq.write_table(pa.table({n: pa.array([1, big + (n == "p")], pa.decimal128(38)) for n in "yp"}), "log")
    elif format == "csv":
        write(f"y,p\n1.0,1.0\n{big},{big + 1}\n")
    else:
        write(f'{{"y": 1.0, "p": 1.0}}\n{{"y": {big}, "p": {big + 1}}}\n')
    done = run("evaluate log --task multiclass --true y --pred p --metric accuracy --json")
    assert done.overall == {"accuracy": 0.5}


@pytest.mark.parametrize("later", [{"User": {"Land": "b"}}, {"user.land": "b"}, {"user": {"LAND": "b"}}])
def test_a_key_that_json_lines_spell_otherwise_later_is_still_found(run, blocks, later):
    rows = [{"user": {"land": "a"}}] * 200 + [later]
    write("".join(json.dumps({"y": 1, "p": 2} | row) + "\n" for row in rows))
    assert counts(run(f"evaluate log {REGRESSION} --by user.land"), "group") == {"a": 200, "b": 1}


def test_json_lines_joined_without_a_line_end(run, blocks):
    write('{"y": 1, "p": 2}\n{"y": 1, "p": 2}' * 200)
    assert result(run) == (400, 1)


def test_a_bare_null_where_arrow_begins_a_block(run):
    write('{"y": 1, "p":2}\n' * (1 << 14) + "null\n")
    assert result(run, "--skip-bad-rows") == (1 << 14, 1)


def test_lists_of_labels_beside_a_broken_line(run):
    write('{"y": [1, 0], "p": [1, 1]}\n' * 9 + "{\n")
    done = run("evaluate log --task multilabel --true y --pred p --metric hamming_loss --json --skip-bad-rows")
    assert done.overall == {"hamming_loss": 0.5}


TEXT = b"y,p\n1,2\n1,4\n"
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x01\0\0\0x"
COMPRESSED = {
    "log.csv.bz2": bz2.compress(TEXT[:6]) + bz2.compress(TEXT[6:]),
    "log.csv.xz": lzma.compress(TEXT[:6]) + bytes(8) + lzma.compress(TEXT[6:]),
    "log.csv.lz4": pa.compress(TEXT[:6], "lz4", asbytes=True) + pa.compress(TEXT[6:], "lz4", asbytes=True),
    "log.csv.zst": SKIPPABLE_FRAME + pa.compress(TEXT, "zstd", asbytes=True),
    "log.csv.br": pa.compress(TEXT, "brotli", asbytes=True),
}


@pytest.mark.parametrize("name", COMPRESSED)
def test_compressed_text_is_read_whole_or_refused(run, name):
    done = run(f"evaluate {write(COMPRESSED[name], name)} {REGRESSION}")
    assert (done.count, done.overall) == (2, {"max_error": 3})
    assert f"{name} cannot be read" in run(f"evaluate {write(COMPRESSED[name][:-3], name)} {REGRESSION}").err


def parquet_bytes():
    pq.write_table(pa.table({"y": [1], "p": [2]}), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(tarfile.TarInfo("log.csv").tobuf() + TEXT), "an archive"),
        (gzip.compress(parquet_bytes()), "Parquet"),
        (gzip.compress(gzip.compress(TEXT)), "compressed twice"),
        (pickle.dumps({"y": [1]}), "a pickle"),
        (b"SQLite format 3\0\x10\0", "a database"),
        (b"Obj\x01\x04\x14avro.codec", "Avro"),
    ],
    ids=range(6),
)
def test_another_format_is_named(run, content, name):
    write(content)
    assert f"this is {name}" in (message := refusal(run))
    assert "--encoding" not in message


@pytest.mark.parametrize("first", ["PAR1", "ORCID", "ARROW1", "BZh1", "FEA1", "PARENT"])
def test_a_header_that_begins_like_a_signature_is_text(run, first):
    write(f"{first},y,p\nx,1,2\n")
    assert result(run) == (1, 1)
