"""Copies, links, partitions and our own outputs: each row of a folder counts once, in every kind of run."""

import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest
from histories import OPTIONS, RESUME, Log, compress, following, rows, without_inodes, write

import streammetrics as sm
from streammetrics.logs.source import FileSource

FOLDER = f"evaluate d {OPTIONS}"
SMALL, LARGE = 5, 1000
both_runs = pytest.mark.parametrize("command", [FOLDER, f"{FOLDER} --checkpoint state"], ids=["plain", "checkpointed"])
both_sizes = pytest.mark.parametrize("size", [SMALL, LARGE])


def refusal(done):
    assert done.code == 2, done.out
    return done.err


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark stream"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_managed_table_is_refused(run, marker, kind):
    write(f"d/table/{marker}", "{}")
    write("d/table/data/k=a/part.csv", rows(0, 4))
    for folder in ("d", "d/table", "d/table/data/k=a"):
        assert kind in refusal(run(f"evaluate {folder} {OPTIONS}"))
    assert run(f"evaluate d/table/data/k=a/part.csv {OPTIONS}").count == 4


def test_a_folder_that_is_merely_called_metadata_is_read(run):
    write("d/metadata/a.csv", rows(0, 4))
    assert run(FOLDER).count == 4


@both_runs
def test_an_archive_of_other_rows_is_read(run, command):
    write("d/log.csv.gz", rows(0, 3))
    write("d/log.csv", rows(3, 5))
    assert run(command).count == 5


@both_runs
@both_sizes
@pytest.mark.parametrize("copy", ["log.csv.gz", "log.csv.1", "log.csv-20260101.gz", "log-2026-01-01.csv", "log.2.csv"])
def test_a_copy_under_a_rotated_name_counts_once(run, command, size, copy):
    write("d/log.csv", rows(0, size))
    write(f"d/{copy}", rows(0, size))
    done = run(command)
    assert done.count == size
    assert f"{copy} holds only rows of" in done.err
    write("d/log.csv", rows(0, size + 3))
    assert run(command).count == size + 3


@both_runs
def test_a_damaged_archive_is_not_taken_for_a_copy(run, command):
    archive = write("d/log.csv.gz", rows(0, 3000))
    archive.write_bytes(archive.read_bytes()[:30])
    os.utime(archive, (0, 0))
    write("d/log.csv", rows(0, 3000))
    assert "log.csv.gz" in refusal(run(command))


@both_runs
@pytest.mark.parametrize(
    ("name", "size"), [("b.csv", LARGE), ("old/a.csv", LARGE), ("b.csv.gz", LARGE), ("b.csv", 900)]
)
def test_a_large_copy_under_another_name_needs_allowing(run, command, name, size):
    write("d/a.csv", rows(0, LARGE))
    write(f"d/{name}", rows(0, size))
    assert "--allow-copies" in refusal(run(command))
    assert run(f"{command} --allow-copies").count == LARGE + size


@pytest.mark.parametrize("remove", [False, True])
def test_a_large_copy_that_comes_later_needs_allowing(run, remove):
    frame, command = pd.DataFrame({"y": 0, "p": range(LARGE)}), f"{FOLDER} --checkpoint state"
    Path("d").mkdir()
    frame.to_parquet("d/a.parquet")
    run(command)
    if remove:
        Path("d/a.parquet").unlink()
        run(command)
    frame.to_parquet("d/b.parquet")
    assert "--allow-copies" in refusal(run(command))
    assert run(f"{command} --allow-copies").count == 2 * LARGE


def test_a_copy_that_was_small_when_first_seen_needs_allowing(run):
    write("d/a.csv", rows(0, LARGE))
    write("d/b.csv", rows(0, 2))
    run(f"{FOLDER} --checkpoint state")
    write("d/b.csv", rows(0, LARGE))
    assert "--allow-copies" in refusal(run(f"{FOLDER} --checkpoint state"))


WIDE = "y,p," + ",".join(f"feature_{i}" for i in range(600)) + "\n"


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"part-0.csv": rows(0, 3), "part-1.csv": rows(0, 3)}, 6),
        ({"k=a/part.csv": rows(0, LARGE), "k=b/part.csv": rows(0, LARGE)}, 2 * LARGE),
        ({"a.csv": rows(0, LARGE) + "0,1\n", "b.csv": rows(0, LARGE) + "0,2\n"}, 2 * LARGE + 2),
        ({"a.csv": WIDE, "b.csv": WIDE, "c.csv": WIDE + "0,1" + ",0" * 600 + "\n"}, 1),
        ({"log.csv": rows(0, 1), "log.csv.1": rows(0, 3)}, 4),
    ],
    ids=["small shards", "partitions", "alike at first", "long headers", "a new log that starts like the old"],
)
def test_files_that_are_merely_alike_all_count(run, files, count):
    for name, text in files.items():
        write(f"d/{name}", text)
    assert run(FOLDER).count == run(f"{FOLDER} --checkpoint state").count == count


@both_sizes
def test_merging_shards_with_equal_contents(run, size):
    for name in "ab":
        run(f"evaluate {write(f'{name}.csv', rows(0, size))} {OPTIONS} --save {name}.sm")
    if size == LARGE:
        assert "--allow-copies" in refusal(run("merge a.sm b.sm"))
    assert run(f"merge a.sm b.sm --json {'--allow-copies' * (size == LARGE)}").count == 2 * size
    assert "twice" in refusal(run("merge a.sm a.sm --allow-copies"))


@pytest.mark.parametrize("size", [1, SMALL, LARGE])
@pytest.mark.parametrize("later", ["log.csv.gz", "log.csv.1", "log-20260101.csv"])
def test_merging_a_log_with_its_later_self(run, size, later):
    run(f"evaluate {write('log.csv', rows(0, size))} {OPTIONS} --save before.sm")
    run(f"evaluate {write(later, rows(0, size + 1))} {OPTIONS} --save after.sm")
    assert "twice" in refusal(run("merge before.sm after.sm"))
    run(f"evaluate {write('log.csv', rows(size, size + 2))} {OPTIONS} --save next.sm")
    assert run("merge before.sm next.sm --json").count == size + 2


def test_merging_a_result_with_its_copy_through_python(run):
    for name, start in (("a", 0), ("b", 5)):
        run(f"evaluate {write(f'{name}.csv', rows(start, start + 5))} {OPTIONS} --save {name}.sm")
    sm.load("a.sm").save("python.sm")
    run("merge a.sm b.sm --save total.sm")
    for pair in ("a.sm python.sm", "python.sm total.sm"):
        assert "twice" in refusal(run(f"merge {pair}"))
    assert run("merge python.sm b.sm --json").count == 10


@pytest.mark.parametrize("rows_meanwhile", [0, 2])
def test_following_a_slow_copy_and_truncate(run, rows_meanwhile):
    log = Log("d/log.csv")
    log.add(3)
    with following("d") as catch_up:
        catch_up()
        for length in (0, 6, None):
            write("d/log-20260101.csv", log.path.read_text()[:length])
            assert log.is_counted_by(catch_up())
        log.add(rows_meanwhile)
        catch_up()
        log.start()
        log.add(2)
        assert log.is_counted_by(catch_up())


def test_following_compressed_copies_of_a_log_that_goes_on(run):
    log = Log("d/log.csv")
    with following("d") as catch_up:
        for _ in range(3):
            log.add(5)
            log.copy()
            compress(log.older(1))
            assert log.is_counted_by(catch_up())
    assert log.is_counted_by(run(FOLDER).records[0])


def test_copy_and_truncate_under_a_writer_that_does_not_append(run, blocks):
    Path("d").mkdir()
    with open("d/log.csv", "wb", buffering=0) as writer, following("d/log.csv") as catch_up:
        writer.write(b"y,p\n")
        for turn in range(3):
            writer.write(rows(200 * turn, 200 * turn + 200, "").encode())
            expected = {"count": 200 * turn + 200, "value": 100 * turn + 99.5}
            assert catch_up() == expected
            assert run(f"evaluate d/log.csv {OPTIONS} --checkpoint state").count == expected["count"]
            assert run(FOLDER).count == expected["count"]
            shutil.copy("d/log.csv", f"d/log.csv-2026010{turn}")
            os.truncate("d/log.csv", 0)


def test_a_file_of_nothing_but_zeros_is_refused(run):
    write("d/a.csv", "\0" * 100)
    assert "a.csv" in refusal(run(FOLDER))


@pytest.mark.parametrize("folder", ["d/dt=2026-01-05", "d"])
@pytest.mark.parametrize("looks_between", [False, True])
def test_a_rewritten_partition_is_refused(run, folder, looks_between):
    command = f"{FOLDER} --checkpoint state --skip-unlabelled"
    old = write(f"{folder}/part-a.csv", "y,p\n,0\n,1\n0,2\n0,3\n")
    assert run(command).count == 2
    old.unlink()
    if looks_between:
        assert run(command).count == 2
    write(f"{folder}/part-b.csv", rows(0, 4))
    for _ in range(2):
        assert "was rewritten" in refusal(run(command))
    assert run(f"{command} --accept-gap").count == run(command).count == 6


@pytest.mark.parametrize("parts", [1, 3])
def test_a_partition_whose_new_files_come_before_the_old_ones_go_is_refused(run, parts):
    command = f"{FOLDER} --checkpoint state"
    old = [write(f"d/dt=1/old-{i}.csv", rows(2 * i, 2 * i + 2), age=600) for i in range(parts)]
    run(command)
    for i in range(parts):
        write(f"d/dt=1/new-{i}.csv", rows(2 * i, 2 * i + 2))
        run(command)
    for path in old:
        path.unlink()
    for _ in range(2):
        assert "was rewritten" in refusal(run(command))
    assert run(f"{command} --accept-gap").count == run(command).count == 4 * parts


def test_a_partition_may_keep_only_its_newest_files(run):
    command, parts = f"{FOLDER} --checkpoint state", []
    for hour in range(4):
        parts.append(write(f"d/k=a/part-{hour}.csv", rows(hour, hour + 1), age=3600 * (4 - hour)))
        run(command)
        if len(parts) > 2:
            parts.pop(0).unlink()
        assert run(command).count == hour + 1


@both_runs
def test_an_archive_that_may_begin_another_by_chance_needs_allowing(run, command):
    write("d/log.csv.2", "y,p\n1,1\n")
    write("d/log.csv.1", "y,p\n1,1\n0,1\n")
    write("d/log.csv.1.gz", "y,p\n1,1\n0,1\n")
    write("d/log.csv", "y,p\n0,0\n")
    assert "--allow-copies" in refusal(run(command))
    for _ in range(2):
        assert run(f"{command} --allow-copies").count == 4


def test_an_archive_of_json_may_begin_another_by_chance(run):
    write("d/log.jsonl.2", '{"y": 1, "p": 1}\n')
    write("d/log.jsonl.1", '{"y": 1, "p": 1}\n' * 2)
    assert "--allow-copies" in refusal(run(FOLDER))
    assert run(f"{FOLDER} --allow-copies").count == 3


def test_an_archive_whose_rows_are_beyond_chance_is_a_copy(run):
    write("d/log.csv.2", rows(0, SMALL))
    write("d/log.csv.1", rows(0, SMALL + 1))
    assert run(FOLDER).count == SMALL + 1
    assert run(f"{FOLDER} --allow-copies").count == 2 * SMALL + 1


@both_runs
@pytest.mark.parametrize(("end", "start"), [("1", "0,5\n"), ("10,5", "5\n")])
def test_a_line_that_rotation_cut_in_two_is_refused(run, command, end, start):
    write("d/log.csv.1", rows(0, 3) + end, age=60)
    write("d/log.csv", start + rows(3, 5, header=""))
    assert "log.csv" in refusal(run(command))


@both_runs
def test_half_a_line_that_passes_for_a_row_can_be_skipped(run, command):
    write("d/log.csv.1", rows(0, 3) + "1", age=60)
    write("d/log.csv", "0,5\n" + rows(3, 5, header=""))
    assert run(f"{command} --skip-bad-rows").count == 5


@both_runs
@pytest.mark.parametrize("start", ["\n", "y,p\n"])
def test_a_generation_may_lack_its_last_line_end(run, command, start):
    write("d/log.csv.1", rows(0, 3).rstrip(), age=60)
    write("d/log.csv", rows(3, 5, header=start))
    assert run(command).count == 5


@both_runs
def test_one_misread_input_is_not_hidden_by_the_others(run, command):
    write("d/a.csv", rows(0, 100))
    write("d/small.csv", "y,p\n0,x\n")
    assert run(f"{command} --skip-bad-rows").count == 100
    write("d/b.csv", rows(0, 3) + "0,x\n" * 9)
    for _ in range(2):
        assert "b.csv: 9 of 12 rows" in refusal(run(f"{command} --skip-bad-rows"))
    with pytest.raises(sm.DataError, match="9 of 12 rows"):
        sm.evaluate(sm.MeanAbsoluteError(), "d", y_true="y", y_pred="p", skip_bad_rows=True)


def test_partitions_may_gain_files_and_lose_their_oldest(run):
    command = f"{FOLDER} --checkpoint state"
    old = [write("d/dt=1/part-a.csv", rows(0, 2), age=30), write("d/dt=2/part-a.csv", rows(2, 4), age=20)]
    write("d/dt=2/part-b.csv", rows(4, 6), age=10)
    run(command)
    for path in old:
        path.unlink()
    write("d/dt=2/part-c.csv", rows(6, 8))
    write("d/dt=3/part-a.csv", rows(0, 2))
    assert run(command).count == 10


@pytest.mark.parametrize("more", [0, 10])
def test_a_file_that_is_changed_in_the_middle_is_refused(run, more):
    write("log.csv", rows(0, 3000), age=60)
    run(RESUME)
    write("log.csv", rows(0, 3000 + more).replace("\n0,1500\n", "\n1,1500\n"))
    assert "--accept-gap goes on and, if the file was written again, counts its earlier rows twice" in refusal(
        run(RESUME)
    )


def test_following_a_file_that_is_written_again(run):
    write("log.csv", rows(0, LARGE))
    with following("log.csv") as catch_up:
        for size in (LARGE, 0, 900, LARGE):
            write("log.csv", rows(0, size))
            assert catch_up()["count"] == LARGE
        write("log.csv", rows(0, LARGE).replace("\n0,500\n", "\n1,500\n"))
        with pytest.raises(sm.DataError, match="written again"):
            catch_up()


def test_a_file_that_leaves_and_comes_back_counts_once(run):
    command = f"{FOLDER} --checkpoint state"
    path = write("d/a.csv", rows(0, 3))
    run(command)
    path.unlink()
    run(command)
    write(path, rows(0, 4))
    assert run(command).count == 4


def test_a_finished_files_last_line_is_in_the_result_but_not_the_checkpoint(run):
    write("log.csv", "y,p\n0,0\n0,1", age=60)
    for _ in range(2):
        done = run(f"{RESUME} --require mean_absolute_error<0.1 --save saved")
        assert (done.code, done.count, sm.load("saved").count, sm.load("state").count) == (1, 2, 2, 1)
    with open("log.csv", "a") as file:
        file.write("0\n")
    assert run(RESUME).overall == {"mean_absolute_error": 5}


def test_a_last_line_outlasts_its_file(run):
    path = write("d/a.jsonl", '{"y": 0, "p": 1}', age=60)
    assert run(f"{FOLDER} --checkpoint state").count == 1
    path.unlink()
    assert run(f"{FOLDER} --checkpoint state").count == 1


@pytest.mark.parametrize(("ending", "age"), [("0,1", 0), ("0,", 60), ("0", 60)])
def test_any_other_last_line_is_held_back(run, ending, age):
    write("log.csv", "y,p\n0,0\n" + ending, age)
    for _ in range(2):
        done = run(f"{RESUME} --skip-bad-rows")
        assert done.count == 1
        assert "log.csv:3 has no line end" in done.err


def test_the_end_of_following_counts_a_finished_last_line(run, monkeypatch):
    write("log.csv", "y,p\n0,0\n0,1", age=60)
    monkeypatch.setattr("streammetrics.logs.run.time.sleep", lambda _: signal.raise_signal(signal.SIGINT))
    assert run(f"evaluate log.csv {OPTIONS} --follow").records[-1]["count"] == 2


@pytest.mark.parametrize("option", ["--save", "--report", "--checkpoint"])
def test_an_input_is_never_overwritten(run, option):
    write("d/a.csv", rows(0, 2))
    write("d/b.csv", rows(2, 4))
    assert "would be overwritten" in refusal(run(f"{FOLDER} {option} d/b.csv"))
    assert Path("d/b.csv").read_text() == rows(2, 4)


def test_our_own_outputs_are_passed_over(run):
    write("d/a.csv", rows(0, 2))
    write("d/saved", "")
    for _ in range(2):
        assert run(f"{FOLDER} --report d/r.html --save d/saved").count == 2
    assert run(FOLDER).count == 2


def test_a_partition_whose_name_starts_with_an_underscore_is_read(run):
    write("d/_source=a/part.csv", rows(0, 2))
    write("d/_source=a/next.csv._COPYING_", rows(2, 4))
    write("d/_temporary/k=a/part.csv", rows(4, 6))
    assert run(f"{FOLDER} --by _source").count == 2


@both_runs
def test_links_lead_to_each_file_once(run, command):
    write("d/k=a/part.csv", rows(0, 2))
    write("elsewhere/b.csv", rows(2, 5))
    for name, target in {"a": ".", "b": ".", "best": "k=a", "c.csv": "k=a/part.csv", "far": "../elsewhere"}.items():
        Path("d", name).symlink_to(target)
    assert run(command).count == 5
    os.link("elsewhere/b.csv", "d/b.csv")
    assert run(command).count == 5


@pytest.mark.parametrize("rotation", [Log.rename, Log.copy_and_truncate, Log.compress])
def test_without_inodes_unix_calls_or_renaming_of_open_files(run, monkeypatch, rotation):
    """As on Windows."""
    for name in ("pread", "preadv", "pwrite", "fork", "getuid", "posix_fadvise", "sched_getaffinity", "fchmod"):
        monkeypatch.delattr(os, name, raising=False)
    for name in ("SIGPIPE", "SIGHUP", "SIGALRM", "SIGKILL", "pthread_sigmask"):
        monkeypatch.delattr(signal, name, raising=False)
    without_inodes(monkeypatch)
    opened = []
    monkeypatch.setattr(FileSource, "may_stay_open", False)
    monkeypatch.setattr(FileSource, "open", lambda _, path: opened.append(open(path, "rb")) or opened[-1])  # noqa: SIM115
    log = Log("d/log.csv")
    with following("d") as catch_up:
        for size in (3, LARGE, 3):
            log.add(size)
            assert log.is_counted_by(catch_up())
            assert log.is_counted_by(run(f"evaluate d/log.csv {OPTIONS} --checkpoint state").records[0])
            assert all(file.closed for file in opened)
            log.add(2)
            rotation(log)
    assert log.is_counted_by(run(FOLDER).records[0])
