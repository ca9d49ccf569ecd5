import os
import subprocess
import sys

import pytest

# Scripts for the `ranks` fixture, which the search for doctests would import.
collect_ignore_glob = ["*on_ranks.py"]

os.environ.update(
    GLOO_SOCKET_IFNAME="lo" if sys.platform == "linux" else "lo0",
    SPARK_LOCAL_IP="127.0.0.1",
    PYSPARK_PYTHON=sys.executable,
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    JAX_PLATFORMS="cpu",
)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    """Trainers write their checkpoints and logs to the current one."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ranks(tmp_path):
    """Runs a script on real processes, which meet through a file, and returns what each printed."""

    def run(count, script, *arguments):
        meeting = tmp_path / f"meeting-{len(list(tmp_path.iterdir()))}"
        shared = {
            "INIT_METHOD": meeting.as_uri(),
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": "0",
            "OMP_NUM_THREADS": "1",
        }
        shared |= {"WORLD_SIZE": str(count), "LOCAL_WORLD_SIZE": str(count)}
        processes = [
            subprocess.Popen(
                [sys.executable, script, *arguments],
                env=os.environ | shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)},
                cwd=tmp_path,
                stdout=subprocess.PIPE,
                text=True,
            )
            for rank in range(count)
        ]
        try:
            printed = [process.communicate(timeout=240)[0] for process in processes]
        finally:
            for process in processes:
                process.kill()
        assert [process.returncode for process in processes] == [0] * count
        return printed

    return run
