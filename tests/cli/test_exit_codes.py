"""Exit 1 means a failed requirement, whatever else goes wrong."""

import os
import sys
from pathlib import Path

import pytest

import streammetrics as sm
from streammetrics.cli.commands import evaluate

WORDS = "evaluate log.csv --task regression --true y --pred p --skip-bad-rows --save state"


@pytest.fixture
def run(run):
    Path("log.csv").write_text("y,p\n1,2\n1,2\n1,x\n")
    return run


def reader_gone():
    reading, writing = os.pipe()
    os.close(reading)
    return open(writing, "w", buffering=1)


@pytest.mark.parametrize("name", ["stdout", "stderr"])
@pytest.mark.parametrize("closed", [lambda: None, reader_gone], ids=["from the start", "by its reader"])
@pytest.mark.parametrize(
    ("more", "code"), [("--require max_error<2", 0), ("--require max_error<1", 1), ("--nonsense", 2), ("--by x", 2)]
)
def test_a_closed_stream_changes_no_exit_code(run, monkeypatch, name, closed, more, code):
    with monkeypatch.context() as patch:
        patch.setattr(sys, name, closed())
        done = run(f"{WORDS} {more}")
        getattr(sys, name).close()
    assert done.code == code
    assert "streammetrics" not in done.out
    assert code == 2 or sm.load("state").count == 2


@pytest.mark.parametrize("error", [RuntimeError, MemoryError, EOFError, OSError(28, "No space left on device")])
def test_a_crash_is_no_failed_requirement_and_the_state_is_saved(run, monkeypatch, error):
    def crash(*_):
        raise error

    monkeypatch.setattr("streammetrics.report.terminal.render", crash)
    done = run(WORDS)
    assert (done.code, sm.load("state").count) == (2, 2)
    assert done.err


def test_version(run):
    done = run("--version")
    assert (done.code, done.out) == (0, f"streammetrics {sm.__version__}\n")


@pytest.mark.parametrize("name", [name for name in evaluate.__annotations__ if name != "inputs"])
def test_an_option_that_takes_one_value_is_refused_twice(run, name):
    option, kind = "--" + name.replace("_", "-"), evaluate.__annotations__[name].__origin__
    given = option if kind is bool else f"{option} 1"
    done = run(f"evaluate absent.csv {given} {given}")
    assert done.code == 2
    assert (f"{option} takes one value" in done.err) == (kind not in (bool, list[str], list[str] | None))


def test_merge_refuses_a_second_file_to_save_to(run):
    assert "--save takes one value" in run("merge state --save a --save b").err
