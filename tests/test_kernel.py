"""The ways in which Numba's cache and a thread pool can go wrong."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streammetrics

PACKAGE = Path(streammetrics.__file__).parent
TOTAL = """
from streammetrics.kernel import Array, kernel
from scale import scaled

@kernel
def total(values: Array) -> float:
    return scaled(values.sum())
"""
SCALE = "from streammetrics.kernel import callee\n@callee\ndef scaled(x):\n    return x * {}\n"


def start(code, folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment = inherited | {"PYTHONDONTWRITEBYTECODE": "1"} | environment
    return subprocess.Popen(
        [sys.executable, "-c", code], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return text.split()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "total.py").write_text(TOTAL)
    (tmp_path / "scale.py").write_text(SCALE.format(1))
    return tmp_path


def totals(*dtypes):
    return f"import numpy, total; print(*(float(total.total(numpy.arange(5, dtype=d))) for d in {dtypes}))"


def test_processes_compiling_at_once_write_one_cache_file_a_signature(project):
    dtypes = "f4", "f8", "i8"
    assert [output(process) for process in [start(totals(d), project) for d in dtypes]] == [["10.0"]] * 3
    written = {path: path.stat().st_mtime_ns for path in (project / "__pycache__").glob("*.nbi")}
    assert len(written) == 3
    assert output(start(totals(*dtypes), project)) == ["10.0"] * 3
    assert written == {path: path.stat().st_mtime_ns for path in (project / "__pycache__").glob("*.nbi")}


def test_a_change_to_a_callee_in_another_file_is_noticed(project):
    assert output(start(totals("f8"), project)) == ["10.0"]
    (project / "scale.py").write_text(SCALE.format(2))
    assert output(start(totals("f8"), project)) == ["20.0"]


def test_read_only_and_writable_arrays_share_one_compilation(project):
    code = "import numpy, total; a = numpy.ones(3); total.total(a); a.flags.writeable = False; print(total.total(a))"
    assert output(start(code, project)) == ["3.0"]
    assert len(list((project / "__pycache__").glob("*.nbc"))) == 1


def test_no_writable_cache_folder(project):
    # A file in the way stops even root from making the folder.
    (project / "__pycache__").write_text("")
    nowhere = str(project / "__pycache__" / "home")
    assert output(start(totals("f8"), project, HOME=nowhere, XDG_CACHE_HOME=nowhere)) == ["10.0"]


def test_the_package_runs_from_a_wheel_on_the_path(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "tree/streammetrics", ignore=shutil.ignore_patterns("__pycache__"))
    wheel = Path(shutil.make_archive(tmp_path / "package", "zip", tmp_path / "tree")).rename(tmp_path / "package.whl")
    code = "import streammetrics as sm; print('.whl' in sm.__file__, sm.Mean().update([1, 3]).compute())"
    assert output(start(code, tmp_path, PYTHONPATH=str(wheel))) == ["True", "2.0"]


FORK = """
import os, signal, threading, time
from streammetrics.kernel import in_parallel

def meet(barrier):
    return barrier.wait(20)  # returns only if two threads run at once

in_parallel(meet, [threading.Barrier(2)] * 2)
if not os.fork():
    signal.alarm(30)
    os._exit(sum(in_parallel(meet, [threading.Barrier(2)] * 2)) + 6)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_forked_child_gets_a_working_pool(tmp_path):
    assert output(start(FORK, tmp_path, NUMBA_NUM_THREADS="2")) == ["7"]
