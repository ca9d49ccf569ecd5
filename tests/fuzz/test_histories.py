"""Whatever happens to a log, every way of reading it counts the rows that it could have seen, each once."""

import contextlib
import shutil
import warnings
from pathlib import Path

import pytest
from fuzzing import fuzzed
from histories import Log, compress, finished, following, record, without_inodes

import streammetrics as sm
from streammetrics.logs.result import RunResult, merged


class History(Log):
    """`held` models the folder: the rows in each file, whose generations are numbered or dated."""

    def __init__(self, rng):
        super().__init__("logs/log.csv")
        self.rng, self.dated, self.day = rng, rng.random() < 0.3, 0
        self.sizes = rng.choice([(0, 1, 2, 5), (1, 20, 900), (0, 3, 900)])
        self.held = {self.path: range(0)}

    def start(self):
        super().start("y,p,id\n")

    def add(self, count):
        """With an id in each row, so that no copy can be mistaken for chance."""
        with open(self.path, "a", newline="") as file:
            file.writelines(f"0,{i},request-{i:08}\n" for i in range(self.rows, self.rows + count))
        self.rows += count

    def archive_name(self):
        if self.dated:
            self.day += 1
            return self.path.with_name(f"log-2026{self.day:04}.csv")
        for old in self.generations():
            _, _, number, *suffix = old.name.split(".")
            new = self.older(".".join([str(int(number) + 1), *suffix]))
            self.held[old.rename(new)] = self.held.pop(old)
        return self.older(1)

    def append(self):
        self.add(self.rng.choice(self.sizes))
        self.held[self.path] = range(self.held[self.path].start, self.rows)

    def truncate(self):
        self.start()
        self.held[self.path] = range(self.rows, self.rows)

    def rename(self):
        self.held[self.path.rename(self.archive_name())] = self.held[self.path]
        self.truncate()

    def copy(self):
        shutil.copy(self.path, name := self.archive_name())
        self.held[name] = self.held[self.path]

    def copy_and_truncate(self):
        self.copy()
        self.truncate()

    def compress(self):
        if plain := [path for path in self.held if path != self.path and path.suffix != ".gz"]:
            compress(path := self.rng.choice(plain), keep := self.rng.random() < 0.3)
            self.held[Path(f"{path}.gz")] = self.held[path] if keep else self.held.pop(path)

    def delete(self):
        """Only once every reader has caught up, or rows would be lost."""
        if archives := [path for path in self.held if path != self.path]:
            self.held.pop(path := self.rng.choice(archives))
            path.unlink()

    def on_disk(self):
        present = set().union(*self.held.values())
        return {"count": len(present), "value": pytest.approx(sum(present) / len(present) if present else -0.5)}


@fuzzed(count=40)
def test_every_way_of_reading_counts_the_same_rows(rng, tmp_path):
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as followers:
        shutil.rmtree(folder := tmp_path / "history", ignore_errors=True)
        folder.mkdir()
        patch.chdir(folder)
        if rng.random() < 0.5:
            without_inodes(patch)
        log = History(rng)
        watched = rng.choice(["logs", log.path])
        catch_up, saved = followers.enter_context(following(watched, checkpoint="followed")), []
        catch_up()
        finished(watched, checkpoint="resumed")
        events = [log.append] * 4 + [log.rename, log.copy, log.copy_and_truncate, log.compress]
        for turn in range(rng.randint(2, 5)):
            for event in rng.choices(events, k=rng.randint(1, 6)):
                event()
                if rng.random() < 0.3:
                    assert log.is_counted_by(catch_up())
            if rng.random() < 0.3:
                followers.close()
                catch_up = followers.enter_context(following(watched, checkpoint="followed"))
            assert log.is_counted_by(catch_up())
            assert log.is_counted_by(record(finished(watched, checkpoint="resumed").metric))
            finished("logs", remember=True).save(f"{turn}.sm")
            assert record(sm.load(f"{turn}.sm")) == log.on_disk()
            saved.append((f"{turn}.sm", set().union(*log.held.values())))
            if rng.random() < 0.4:
                log.delete()
        with warnings.catch_warnings(action="ignore"):
            assert record(sm.evaluate(sm.MeanAbsoluteError(), "logs", y_true="y", y_pred="p")) == log.on_disk()
        check_merge(*rng.sample(saved, 2))


def check_merge(one, other):
    parts = [(name, RunResult.load(name)) for name, _ in (one, other)]
    if one[1] & other[1]:
        with pytest.raises(sm.MergeError, match="twice"):
            merged(parts)
    else:
        assert merged(parts).metric.count == len(one[1] | other[1])


def test_an_empty_live_log_still_shows_merge_that_dated_files_are_its_generations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    Path("logs/log.csv").write_text("y,p\n")
    for day in (1, 2):
        (archive := Path(f"logs/log-2026010{day}.csv")).write_text("y,p\n0,1\n0,2\n")
        finished("logs", remember=True).save(f"{day}.sm")
        archive.rename(f"moved-{day}")  # which keeps its inode from being used again
    check_merge(("1.sm", {1, 2}), ("2.sm", {1, 2}))
