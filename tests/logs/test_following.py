"""Checkpoints, rotation and following: each complete line counts exactly once."""

import itertools
import json
import os
import queue
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import pytest
from histories import OPTIONS, RESUME, Log

import streammetrics as sm
from streammetrics.logs.source import FileSource


def test_a_second_run_adds_only_new_complete_lines(run, blocks):
    log = Log()
    log.add(500)
    assert run(RESUME).count == run(RESUME).count == 500
    with open("log.csv", "a") as file:
        file.write("0,5")
    done = run(RESUME)
    assert done.count == 500
    assert "log.csv:502 has no line end" in done.err
    with open("log.csv", "a") as file:
        file.write("00\n")
    log.rows += 1
    assert log.is_counted_by(run(RESUME).records[0])
    assert sm.load("state").count == 501


@pytest.mark.parametrize("rotation", [Log.rename, Log.copy_and_truncate, Log.compress])
@pytest.mark.parametrize("before", [0, 3, 2000])
@pytest.mark.parametrize("rotations", [1, 3])
def test_rotation_while_we_were_down(run, rotation, before, rotations):
    log = Log()
    log.older(7).write_text("y,p\n0,999\n")  # rotated long before the first run, so not asked for
    os.utime(log.older(7), (0, 0))
    log.add(before)
    run(RESUME)
    for _ in range(2):
        for _ in range(rotations):
            log.add(803)
            rotation(log)
        log.add(10)
        assert log.is_counted_by(run(RESUME).records[0])


def test_rotation_to_a_dated_name_leaves_other_logs_alone(run):
    log = Log("shard1.csv")
    log.add(5)
    resume = f"evaluate shard1.csv {OPTIONS} --checkpoint state"
    run(resume)
    for day in (1, 2):
        log.add(5)
        log.path.rename(f"shard1-2026010{day}.csv")
        Path(f"shard2-2026010{day}.csv").write_text("y,p\n0,999\n")
        log.start()
    assert log.is_counted_by(run(resume).records[0])


def test_a_rotated_file_that_is_still_written_to(run):
    log = Log()
    log.add(5)
    run(RESUME)
    log.rename()
    run(RESUME)
    log.add(5, log.older(1))
    assert log.is_counted_by(run(RESUME).records[0])
    log.older(1).unlink()
    assert log.is_counted_by(run(RESUME).records[0])


@pytest.mark.parametrize("remove", [False, True], ids=["truncated", "replaced"])
def test_a_gap_is_an_error_until_it_is_accepted(run, remove):
    log = Log()
    log.add(5)
    run(RESUME)
    if remove:
        log.path.unlink()  # the new file may well get the same inode
    log.start()
    log.add(50)
    done = run(RESUME)
    assert done.code == 2
    assert "after line 6" in done.err
    assert "--accept-gap" in done.err
    assert log.is_counted_by(run(f"{RESUME} --accept-gap").records[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("--weight p", "--weight (None, not ['p'])"),
        ("--metric max_error", "metrics differs"),
        ("--decimal ,", "decimal"),
    ],
)
def test_changed_arguments_are_refused(run, change, message):
    Log().add(5)
    run(RESUME)
    before = Path("state").read_bytes()
    done = run(f"{RESUME} {change}")
    assert done.code == 2
    assert message in done.err
    assert Path("state").read_bytes() == before


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "utf-16.csv"])
def test_resuming_from_the_middle_after_a_bad_row(run, monkeypatch, name):
    monkeypatch.setattr("streammetrics.logs.blocks.BLOCK_BYTES", (400, 400))
    frame, encoding = (
        pd.DataFrame({"y": 0, "p": [*range(900), None, *range(900, 1000)]}),
        "utf-16" if "16" in name else "utf-8",
    )
    frame.to_parquet(name, row_group_size=333) if "parquet" in name else frame.to_csv(name, encoding=encoding)
    resume = f"evaluate {name} {OPTIONS} --checkpoint state --encoding {encoding}"
    assert run(resume).code == 2
    assert 0 < sm.load("state").count <= 900
    done = run(f"{resume} --skip-bad-rows")
    assert (done.count, done.overall["mean_absolute_error"]) == (1000, 499.5)


def test_a_rotated_file_lost_before_it_was_drained_is_a_gap(run):
    log = Log()
    log.add(5)
    run(RESUME)
    with open(log.path, "a") as file:
        file.write("0,bad\n0,6\n")
    log.rename()
    assert "bad" in run(RESUME).err
    log.older(1).unlink()
    assert "--accept-gap" in run(f"{RESUME} --skip-bad-rows").err


@pytest.mark.parametrize("moment", range(48))
@pytest.mark.parametrize("rotation", [Log.rename, Log.compress, Log.copy_and_truncate])
def test_a_rotation_at_any_moment_while_files_are_being_found(run, monkeypatch, rotation, moment):
    log, calls = Log(), itertools.count()
    log.add(5)
    run(RESUME)
    log.add(5)
    log.rename()
    log.add(5)

    def interrupted(method):
        def call(*arguments):
            if next(calls) == moment:
                rotation(log)
                log.add(5)
            return method(*arguments)

        return call

    with monkeypatch.context() as patch:
        for name in ("listed", "entry", "beside", "open"):
            patch.setattr(FileSource, name, interrupted(getattr(FileSource, name)))
        assert run(RESUME).code == 0
    assert log.is_counted_by(run(RESUME).records[0])


@pytest.mark.parametrize(("name", "count"), [("unrelated.csv", 0), ("log.csv.old", 5), ("log.csv.1", 5)])
def test_an_unread_files_inode_is_followed_only_to_a_name_like_its_own(run, name, count):
    """To a reader, a rename looks the same as a deletion whose inode some other file has taken."""
    log = Log()
    log.start("")
    run(RESUME)
    log.start()
    log.add(5)
    log.path.rename(name)
    log.start()
    assert ("--accept-gap" in run(RESUME).err) == (not count)
    assert run(f"{RESUME} --accept-gap").count == count


def test_a_directory_that_gains_and_loses_files(run):
    Path("logs").mkdir()
    log, resume = Log("logs/a.csv"), f"evaluate logs {OPTIONS} --checkpoint logs/state"
    log.add(5)
    run(resume)
    log.path.unlink()
    log.path = Path("logs/b.csv")
    log.start()
    log.add(7)
    assert log.is_counted_by(run(resume).records[0])


class Follower:
    """The command line in a process of its own."""

    def __init__(self, words, start=("-m", "streammetrics")):
        command = [sys.executable, *start, *words.split()]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=lambda: [self.lines.put(line) for line in self.process.stdout])
        self.reader.start()

    def until(self, condition):
        while not condition(record := json.loads(self.lines.get(timeout=60))):
            pass
        return record

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.reader.join()


def test_following_through_rotations_and_ctrl_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = Log()
    log.add(3)
    with Follower(f"evaluate log.csv {OPTIONS} --follow --save saved") as follower:
        follower.until(log.is_counted_by)
        for rotation in (Log.rename, Log.copy_and_truncate, Log.compress, lambda log: (log.path.unlink(), log.start())):
            log.add(100)
            rotation(log)
            log.add(7)
            follower.until(log.is_counted_by)
        log.start("")
        log.add(200)
        follower.until(log.is_counted_by)
        follower.process.send_signal(signal.SIGINT)
        assert follower.process.wait(60) == 0
        follower.until(log.is_counted_by)
    assert sm.load("saved").count == log.rows


def test_a_slow_pipe_prints_each_changed_window_and_holds_back_half_a_line():
    with Follower(f"evaluate - {OPTIONS} --time t --window 10") as follower:
        for text, window, value in [("t,y,p\n1,0,2\n11,0,4", 0, 2), ("0\n", 10, 40), ("2,0,4\n", 0, 3)]:
            follower.process.stdin.write(text)
            follower.process.stdin.flush()
            record = follower.until(lambda record: True)
            assert (record["window"], record["value"]) == (window, value)
        follower.process.send_signal(signal.SIGINT)
        assert follower.until(lambda record: record["window"] is None)["count"] == 3
        assert follower.process.wait(60) == 0


# It saves so often that a kill is likely to fall in the middle of saving.
HURRIED = "from streammetrics import cli, logs; logs.run._POLL = logs.run._CHECKPOINT_EVERY = 0.002; cli.main()"


def test_killed_at_random_moments_with_rotation(run):
    log, rng, writing = Log(), random.Random(0), threading.Event()

    def write():
        while not writing.wait(0.002):
            log.add(rng.randrange(1, 300))
            if rng.random() < 0.01:
                log.rename()

    run(RESUME)
    writer = threading.Thread(target=write)
    writer.start()
    counts = []
    try:
        for delay in random.Random(1).sample(range(0, 900, 10), 8):
            before, deadline = sm.load("state").count, time.monotonic() + 60
            with Follower(f"{RESUME} --follow", ("-c", HURRIED)):
                while delay % 40 and sm.load("state").count == before:  # the others are killed while they start
                    assert time.monotonic() < deadline, "the checkpoint has not moved"
                    time.sleep(0.02)
                time.sleep(delay / 5000)
            counts.append(sm.load("state").count)
    finally:
        writing.set()
        writer.join()
    assert len(set(counts)) > 3
    assert log.older(3).exists()
    assert log.is_counted_by(run(RESUME).records[0])
