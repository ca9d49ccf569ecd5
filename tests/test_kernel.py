"""The ways in which Numba's cache and a thread pool can go wrong."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import streammetrics
from streammetrics.kernel import Array, kernel

PACKAGE = Path(streammetrics.__file__).parent
TOTAL = """
from streammetrics.kernel import Array, kernel
from scale import scaled

@kernel
def total(values: Array) -> float:
    return scaled(values[-1])
"""
SCALE = """
import numpy as np
import units
from streammetrics.kernel import callee, strict

FACTOR, UNUSED = 1, 1
TABLE = np.full(2000, 1)

@callee
def scaled(x):
    return inner(x) * FACTOR * units.UNIT

@callee
def inner(x, by=1):
    return x * 1 * by * TABLE[1000]

@callee
def uncalled(x):
    return x + 1
"""
VALUES = np.arange(11.0)


def start(code, folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment = inherited | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": str(PACKAGE.parent)} | environment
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
    (tmp_path / "scale.py").write_text(SCALE)
    (tmp_path / "units.py").write_text("UNIT = 1")
    return tmp_path


@pytest.fixture
def fresh_total(project, monkeypatch):
    """Imports the project anew, so that its kernel remembers no more than it would in a new process."""
    monkeypatch.syspath_prepend(project)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def forget():
        for path in project.glob("*.py"):
            sys.modules.pop(path.stem, None)

    def fresh_total():
        forget()
        return importlib.import_module("total").total

    yield fresh_total
    forget()


@pytest.fixture
def without_callees(project):
    """Compiles several times as fast."""
    edit(project / "total.py", "scaled(values[-1])", "values[10]")


def machine_code(project):
    """Numba replaces a file each time that it compiles."""
    return {(path, path.stat().st_ino, path.stat().st_mtime_ns) for path in project.glob("__pycache__/*.nbc")}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def totals(*dtypes):
    return f"import numpy, total; print(*(float(total.total(numpy.arange(11, dtype=d))) for d in {dtypes}))"


def test_processes_compiling_at_once_write_one_cache_file_a_signature(project):
    dtypes = "f4", "f8", "i8"
    assert [output(process) for process in [start(totals(d), project) for d in dtypes]] == [["10.0"]] * 3
    written = machine_code(project)
    assert len(written) == 3
    code = totals(*dtypes) + "; import sys; print('numba.np.linalg' in sys.modules)"
    assert output(start(code, project)) == ["10.0"] * 3 + ["False"]  # a warm start leaves the compiler unloaded
    assert machine_code(project) == written


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("scale.py", "inner(x) *", "2 * inner(x) *", 20),
        ("scale.py", "x * 1", "x * 2", 20),
        ("scale.py", "by=1", "by=2", 20),
        ("scale.py", "UNUSED = 1, 1", "UNUSED = 2, 1", 20),
        ("scale.py", "2000, 1)", "2000, 1); TABLE[1000] = 2", 20),
        ("scale.py", "@callee\ndef inner", "@strict\ndef inner", 10),
        ("units.py", "1", "2", 20),
    ],
    ids=["callee", "callee's callee", "default", "constant", "array", "options", "module's attribute"],
)
def test_a_change_to_what_a_kernel_reaches_in_another_file_is_noticed(project, fresh_total, file, old, new, expected):
    assert fresh_total()(VALUES) == 10
    edit(project / file, old, new)
    assert fresh_total()(VALUES) == expected
    assert len(machine_code(project)) == 2


def test_other_edits_imports_and_calls_compile_nothing_again(project, fresh_total):
    total = fresh_total()
    assert total(VALUES) == total(VALUES.astype(int)) == 10
    written = machine_code(project)
    (project / "other.py").write_text(SCALE)
    edit(project / "scale.py", "import units", "import units\nimport other")
    edit(project / "scale.py", "UNUSED = 1, 1", "UNUSED = 1, 2")
    edit(project / "scale.py", "x + 1", "x + 2")
    total = fresh_total()
    assert total(VALUES.astype(int)) == total(VALUES) == 10
    assert machine_code(project) == written


@pytest.mark.usefixtures("without_callees")
def test_each_cpu_has_its_own_cache_files(project, fresh_total):
    assert fresh_total()(VALUES) == 10
    written = machine_code(project)
    assert output(start(totals("f8"), project, NUMBA_CPU_NAME="generic")) == ["10.0"]
    assert len(list(project.glob("__pycache__/*.nbi"))) == 2
    assert written < machine_code(project)


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "garbage": lambda data: data[::-1],
    "a hole": lambda data: data[: len(data) // 8] + bytes(len(data) // 8) + data[len(data) // 8 * 2 :],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbc", "nbi", "crc"])
@pytest.mark.usefixtures("without_callees")
def test_a_damaged_cache_file_is_replaced_once(project, fresh_total, suffix, damage):
    assert fresh_total()(VALUES) == 10
    [path] = project.glob(f"__pycache__/*.{suffix}")
    damaged = DAMAGE[damage](path.read_bytes())
    path.write_bytes(damaged)
    assert fresh_total()(VALUES) == 10
    assert path.read_bytes() != damaged
    mended = machine_code(project)
    assert fresh_total()(VALUES) == 10
    assert machine_code(project) == mended


@pytest.mark.usefixtures("without_callees")
def test_a_cache_file_that_can_be_neither_read_nor_replaced(project, fresh_total):
    assert fresh_total()(VALUES) == 10
    [path] = project.glob("__pycache__/*.nbc")
    path.unlink()
    path.mkdir()
    assert fresh_total()(VALUES) == 10


@pytest.mark.parametrize("error", [AttributeError, KeyError])
@pytest.mark.parametrize(
    "name", ["_cache", "targetctx", "add_overload", "overloads", "disable_compile", "compile", "stats"]
)
@pytest.mark.usefixtures("without_callees")
def test_a_name_that_numba_does_not_publish_may_change(fresh_total, monkeypatch, name, error):
    class Changed:
        """A real dispatcher, on which the name fails for us but still works for Numba."""

        def __init__(self, dispatcher):
            self.dispatcher = dispatcher

        def __call__(self, *args):
            return self.dispatcher(*args)

        def __getattr__(self, asked):
            if asked == name:
                raised.append(asked)
                raise error(asked)
            return getattr(self.dispatcher, asked)

    def changed_njit(*args, **options):
        made = njit(*args, **options)
        return Changed(made) if is_jitted(made) else lambda function: Changed(made(function))

    raised, njit, is_jitted = [], numba.njit, numba.extending.is_jitted
    cold, warm = fresh_total(), fresh_total()
    with_changes = SimpleNamespace(is_jitted=lambda value: isinstance(value, Changed) or is_jitted(value))
    monkeypatch.setattr(
        "streammetrics.kernel.numba", SimpleNamespace(**vars(numba) | {"njit": changed_njit, "extending": with_changes})
    )
    assert [cold(VALUES), cold(VALUES), warm(VALUES), warm(VALUES)] == [10] * 4
    assert raised


@kernel
def two_arrays(values: Array):
    return values + 1, values + 2


def test_an_interrupt_while_a_kernel_returns_stays_an_interrupt():
    def interrupt(frame, event, _):  # a signal's handler runs in the first Python code that Numba calls
        if event == "call" and frame.f_globals.get("__name__", "").startswith("numba"):
            raise KeyboardInterrupt

    values = np.zeros(2)
    two_arrays(values)
    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(interrupt)
        try:
            two_arrays(values)
        finally:
            sys.setprofile(None)


def test_a_fault_in_a_kernel_is_not_hidden():
    @kernel
    def faulty(values: Array) -> float:
        return values.no_such_attribute

    with pytest.raises(numba.TypingError, match="no_such_attribute"):
        faulty(VALUES)


@pytest.mark.usefixtures("without_callees")
def test_read_only_and_writable_arrays_share_one_compilation(project, fresh_total):
    total = fresh_total()
    assert total(VALUES) == total(np.frombuffer(VALUES.tobytes())) == 10
    assert len(machine_code(project)) == 1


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


def test_the_metrics_are_right_without_the_compiler():
    code = "import without_jit; without_jit.check_all()"
    assert output(start(code, Path(__file__).parent, NUMBA_DISABLE_JIT="1")) == ["right"]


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


def test_a_system_without_fork_gets_a_working_pool(tmp_path):
    code = "import os; del os.fork, os.register_at_fork; from streammetrics.kernel import in_parallel"
    assert output(start(f"{code}; print(*in_parallel(abs, [-1, -2]))", tmp_path, NUMBA_NUM_THREADS="2")) == ["1", "2"]
