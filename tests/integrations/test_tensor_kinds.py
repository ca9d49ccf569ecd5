"""Unusual tensors are read, or refused with the conversion named; and each rank exchanges on its own GPU."""

from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist
from integrations.pretend_gpu import on_gpu, pretending
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

import streammetrics as sm
from streammetrics.integrations import torch as adapter
from streammetrics.testing import assert_same

TRUTH = torch.tensor([0, 1, 2, 2])
SCORES = torch.tensor([[0.5, 0.25, 0.25], [0, 0.25, 0.75], [0, 0, 1], [0.125, 0.375, 0.5]])
KINDS = {
    "float8 e4m3": lambda x: x.to(torch.float8_e4m3fn),
    "float8 e5m2": lambda x: x.to(torch.float8_e5m2),
    "sparse": lambda x: x.to_sparse(),
    "compressed rows": lambda x: x.to_sparse_csr() if x.ndim > 1 else x,
    "quantized": lambda x: torch.quantize_per_tensor(x, 0.125, 0, torch.quint8),
    "parameter": torch.nn.Parameter,
}
CASES = [
    (sm.MetricCollection([sm.Accuracy(), sm.LogLoss()]), TRUTH.float(), SCORES),
    (sm.ROCAUC(), TRUTH.float(), SCORES),
    (sm.MeanAbsoluteError(), SCORES, SCORES.flip(0)),
    (sm.MeanAbsoluteError(), SCORES[:, 0], SCORES[:, 1]),
]


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize(("metric", "truth", "scores"), CASES)
def test_other_dtypes_and_layouts_are_read(kind, metric, truth, scores):
    expected = metric.empty().update(truth, scores).compute()
    assert_same(metric.empty().update(kind(truth), kind(scores)).compute(), expected)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("metric", "truth", "scores"), CASES)
def test_narrow_floats_are_read_from_a_device(monkeypatch, dtype, metric, truth, scores):
    with pretending(monkeypatch) as gpu:
        got = metric.empty().update(on_gpu(truth.to(dtype)), on_gpu(scores.to(dtype)))
    assert gpu.waits == 1
    assert_same(got.compute(), metric.empty().update(truth, scores).compute())


@pytest.mark.parametrize("layout", [torch.strided, torch.jagged])
@pytest.mark.parametrize("metric", [sm.Accuracy(class_axis=-1), sm.ROCAUC(class_axis=-1)])
def test_a_nested_tensor_names_its_conversion(layout, metric):
    truth, scores = (torch.nested.nested_tensor([x[:1], x[1:]], layout=layout) for x in (TRUTH, SCORES))
    for pair in [(truth, scores), (TRUTH, scores), (truth, SCORES)]:
        with pytest.raises(sm.DataError, match=r"list\(tensor.unbind\(\)\)"):
            metric.update(*pair)
    assert metric.empty().update(list(truth.unbind()), list(scores.unbind())).count == 4


def test_a_dtensor_names_its_conversions():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        truth, scores = (distribute_tensor(x, init_device_mesh("cpu", (1,)), [Shard(0)]) for x in (TRUTH, SCORES))
        for pair in [(truth, SCORES), (TRUTH, scores), (truth, truth)]:
            with pytest.raises(sm.DataError, match=r"to_local.*full_tensor"):
                sm.Accuracy().update(*pair)
        assert sm.Accuracy().update(truth.to_local(), scores.full_tensor()).compute() == 0.75
    finally:
        dist.destroy_process_group()


def test_a_meta_tensor_is_refused():
    with pytest.raises(sm.DataError, match="holds no values"):
        sm.Mean().update(torch.ones(2, device="meta"))


def exchange_gpu(monkeypatch, bound=None, current=None, holding=None, local_rank=None, gpus=4):
    """The GPU that a rank would choose under NCCL, on a machine that answers so."""
    monkeypatch.setattr(dist, "get_backend", lambda group: "nccl")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: not (current is holding is None))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current or 0)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda gpu: 2**20 * (gpu == holding))
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    if local_rank is not None:
        monkeypatch.setenv("LOCAL_RANK", str(local_rank))
    return adapter._exchange_device(SimpleNamespace(bound_device_id=bound)).index


@pytest.mark.parametrize(
    ("facts", "gpu"),
    [
        ({"bound": torch.device("cuda", 3), "local_rank": 1}, 3),
        ({"current": 2, "holding": 0, "local_rank": 1}, 2),
        ({"holding": 2, "local_rank": 1}, 2),
        ({"holding": 0, "local_rank": 1}, 0),
        ({"local_rank": 1}, 1),
        ({"local_rank": 3, "gpus": 1}, 0),
        ({"current": 0}, 0),
    ],
)
def test_each_rank_exchanges_on_its_own_gpu(monkeypatch, facts, gpu):
    assert exchange_gpu(monkeypatch, **facts) == gpu


def test_a_rank_with_no_known_gpu_says_what_to_call(monkeypatch):
    with pytest.raises(RuntimeError, match="set_device"):
        exchange_gpu(monkeypatch)
