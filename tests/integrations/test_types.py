"""What a user's type checker makes of results."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import streammetrics as sm

accuracy: float = sm.Accuracy().compute()
f1: float = sm.F1Score().step([1], [1])
low, high = sm.LogLoss().interval()
width: float = high - low
by_group: dict[str, float] = sm.Grouped(sm.Accuracy()).compute()
ratio: float = sm.LikelihoodRatios().compute().positive
wrong: str = sm.Accuracy().compute()
also_wrong: str = sm.MeanSquaredError().step([1], [1])
wrong_too: float = sm.Windowed(sm.Mean(), 10).compute()


class Bias(sm.RegressionMetric):
    def _value(self, moments: sm.Moments) -> sm.FloatArray:
        return moments.mean()
"""


def test_results_have_useful_types(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--no-error-summary", program]
    printed = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True).stdout
    wrong = [number for number, line in enumerate(PROGRAM.splitlines(), 1) if "wrong" in line]
    assert [int(line.split(":")[1]) for line in printed.splitlines() if ": error:" in line] == wrong, printed
