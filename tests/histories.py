"""A log that is written and rotated as real ones are, and ways to read it."""

import contextlib
import gzip
import itertools
import os
import shutil
from pathlib import Path

import pytest

import streammetrics as sm
from streammetrics.logs import source
from streammetrics.logs.request import Columns, Options
from streammetrics.logs.run import Run

# Row i has the error i, so the count and the mean together show any row lost or counted twice.
OPTIONS = "--task regression --true y --pred p --metric mean_absolute_error --json"
RESUME = f"evaluate log.csv {OPTIONS} --checkpoint state"


def rows(start, stop, header="y,p\n"):
    return header + "".join(f"0,{i}\n" for i in range(start, stop))


def write(path, text, age=None):
    """Compressed if the name says so, and `age` seconds old if that is given."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    if age is not None:
        os.utime(path, (path.stat().st_mtime - age,) * 2)
    return path


class Log:
    def __init__(self, path="log.csv"):
        self.path, self.rows = Path(path), 0
        self.start()

    def start(self, header="y,p\n"):
        write(self.path, header)

    def add(self, count, path=None):
        with open(path or self.path, "a", newline="") as file:
            file.write(rows(self.rows, self.rows + count, ""))
        self.rows += count

    def older(self, generation):
        return self.path.with_name(f"{self.path.name}.{generation}")

    def generations(self):
        """Oldest first."""
        return sorted(self.path.parent.glob(f"{self.path.name}.[0-9]*"), key=lambda p: -int(p.name.split(".")[2]))

    def shift(self):
        for old in self.generations():
            parts = old.name.split(".")
            old.rename(old.with_name(".".join([*parts[:2], str(int(parts[2]) + 1), *parts[3:]])))

    def rename(self):
        self.shift()
        self.path.rename(self.older(1))
        self.start()

    def copy(self):
        self.shift()
        shutil.copy(self.path, self.older(1))

    def copy_and_truncate(self):
        self.copy()
        self.start("")

    def compress(self):
        self.rename()
        compress(self.older(1))

    def is_counted_by(self, record):
        return (record["count"], record["value"]) == (self.rows, pytest.approx((self.rows - 1) / 2, rel=1e-12))


def compress(path, keep=False):
    """As gzip does, which keeps the file's time."""
    Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
    shutil.copystat(path, f"{path}.gz")
    if not keep:
        path.unlink()


def start(*inputs, notices=None, **settings):
    """A run of mean absolute error, in this process."""
    notify = [].append if notices is None else notices.append
    return Run(sm.MeanAbsoluteError(), [*map(str, inputs)], Columns("y", "p"), Options(), notify=notify, **settings)


def record(metric):
    return {"count": metric.count, "value": metric.compute() if metric.count else -0.5}


def finished(*inputs, **settings):
    run = start(*inputs, **settings)
    for _ in run.steps():
        pass
    return run.result()


@contextlib.contextmanager
def following(*inputs, **settings):
    """Gives a function that lets a followed run catch up, and returns its record."""
    run = start(*inputs, follow=True, **settings)
    with pytest.MonkeyPatch.context() as patch, contextlib.closing(run.steps()) as steps:
        patch.setattr("streammetrics.logs.run._POLL", 0)

        def catch_up():
            for _ in itertools.islice(filter(None, steps), 2):
                pass
            return record(run.result().metric)

        yield catch_up


def without_inodes(patch):
    """As on file systems that have none."""
    described = source._described
    patch.setattr(source, "_described", lambda path, real, status: described(path, real, status)._replace(inode=0))
