"""`torch.compile` breaks its graph once at an update, and traces none of our code."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import json, sys
{imports}
from torch._dynamo.utils import counters
from streammetrics.integrations.torch import Deferred

def counted(count):
    torch._dynamo.reset()
    counters.clear()

    @torch.compile(backend="eager")
    def step(y, x):
        logits = x * 2
        count(y, logits)
        return logits.sum()

    for _ in range(6):
        step(torch.tensor([0, 1]), torch.eye(2, 3))
    return sum(counters["graph_break"].values()), counters["frames"]["total"], counters["stats"]["unique_graphs"]

deferred = Deferred(metric)
calls = [metric.update, metric.step, deferred.update, deferred.step, lambda y, x: metric.update(y, x)]
found = [counted(call) for call in calls]
nothing = torch.compiler.disable(lambda y, x: None)
ideal = [counted(call) for call in [nothing] * 4 + [lambda y, x: nothing(y, x)]]
print(json.dumps([found, ideal, metric.count]))
"""
OURS = "import streammetrics as sm; metric = sm.MetricCollection([sm.Accuracy(), sm.LogLoss(from_logits=True)])"


@pytest.mark.parametrize(
    "imports",
    [f"{OURS}; assert 'torch' not in sys.modules; import torch", f"import torch, torch._dynamo; {OURS}"],
    ids=["ours first", "PyTorch first"],
)
def test_an_update_is_one_graph_break(imports):
    command = [sys.executable, "-c", PROGRAM.format(imports=imports)]
    printed = subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, check=True).stdout
    found, ideal, rows = json.loads(printed)
    assert found == ideal
    assert found[0] == [1, 2, 2]  # one break; the frames and graphs before and after it
    assert rows == 5 * 6 * 2
