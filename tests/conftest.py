import json
import signal
import sys
from dataclasses import dataclass

import pytest

from streammetrics import cli


def pytest_sessionfinish(session):
    """A skipped test has checked nothing, so it fails the run."""
    if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def records(self):
        assert self.code in (0, 1), self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def overall(self):
        return {r["metric"]: r["value"] for r in self.records if r["group"] is None and r["window"] is None}

    @property
    def count(self):
        return self.records[0]["count"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command line, in this process and in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "_quieten_collector", lambda: None)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def run(words, *more):
        monkeypatch.setattr(sys, "argv", ["streammetrics", *words.split(), *map(str, more)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return Finished(stopped.value.code, *capsys.readouterr())

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture(params=[None, 300], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    """Runs a test again with blocks so small that they are cut in every awkward place."""
    if request.param:
        monkeypatch.setattr("streammetrics.logs.blocks.BLOCK_BYTES", (request.param,) * 2)
