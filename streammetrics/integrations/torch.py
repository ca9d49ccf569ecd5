"""PyTorch: updates that never wait, and merging across ranks.

`update` and `compute` never communicate; the functions here do, on every rank.
"""

import os
from collections.abc import Iterator, Mapping, Sized
from typing import Any, TypeVar, cast

from ..errors import DataError, needs_extra
from ..metric import Metric, from_bytes, merge
from .deferred import Deferred

with needs_extra("torch"):
    import torch
    import torch.distributed as dist
    from torch.utils.data import DistributedSampler

__all__ = ["Deferred", "EvalSampler", "load_state_dict", "state_dict", "synced"]

M = TypeVar("M", bound=Metric)
Holder = TypeVar("Holder", bound=Metric | Deferred[Any])


def _place(group: Any) -> tuple[int, int]:
    """This process's rank, and the number of ranks."""
    if not (dist.is_available() and dist.is_initialized()):
        return 0, 1
    return dist.get_rank(group), dist.get_world_size(group)


def _exchange_device(group: Any) -> torch.device:
    """Where this rank's bytes must be for the group's backend. Under NCCL, no two ranks may choose the same GPU."""
    backend = dist.get_backend(group)
    if "gloo" in backend:
        return torch.device("cpu")
    if bound := (group or dist.group.WORLD).bound_device_id:  # type: ignore[union-attr]
        return cast(torch.device, bound)
    if "nccl" not in backend:
        return torch.accelerator.current_accelerator() or torch.device("cpu")
    gpus = range(torch.cuda.device_count())
    was_used = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
    if was_used and torch.cuda.current_device():  # only 0 can mean that none was set
        return torch.device("cuda", torch.cuda.current_device())
    if torch.cuda.memory_reserved(fullest := max(gpus, key=torch.cuda.memory_reserved)):
        return torch.device("cuda", fullest)
    if (local_rank := int(os.environ.get("LOCAL_RANK", "-1"))) in gpus:
        return torch.device("cuda", local_rank)
    if len(gpus) > 1 and not was_used:
        raise RuntimeError("nothing says which GPU is this rank's; call torch.cuda.set_device before syncing a metric")
    return torch.device("cuda", 0)


def synced(metric: M | Deferred[M], group: Any = None) -> M:
    """A merge of every rank's metric, the same on each. The local metric is left alone.

    Every rank of the process `group` must call it, with or without rows. If their settings differ, all raise.
    """
    if isinstance(metric, Deferred):
        try:
            metric = metric.metric
        except DataError:
            synced(metric, group)  # the bad batch is gone, and the other ranks must not be left waiting
            raise
    ranks = _place(group)[1]
    if ranks == 1:
        return metric.copy()
    device = _exchange_device(group)

    def gathered(tensor: torch.Tensor) -> list[torch.Tensor]:
        parts = [torch.empty_like(tensor, device=device) for _ in range(ranks)]
        dist.all_gather(parts, tensor.to(device), group)
        return parts

    own = bytearray(metric.to_bytes())
    sizes = [int(size) for size in gathered(torch.tensor([len(own)]))]
    states = gathered(torch.frombuffer(own.ljust(max(sizes)), dtype=torch.uint8))
    shards = (from_bytes(state[:size].cpu().numpy().tobytes()) for state, size in zip(states, sizes, strict=True))
    return cast(M, merge(shards))


def state_dict(metric: Metric | Deferred[Any], group: Any = None) -> dict[str, bytes]:
    """Every rank's rows, for a checkpoint. Every rank must call it; any one of them may save the result."""
    return synced(metric, group).state_dict()


def load_state_dict(metric: Holder, state: Mapping[str, bytes], group: Any = None) -> Holder:
    """Resume at any world size: the first rank takes the saved rows, and the others start empty."""
    metric.load_state_dict(state)
    if _place(group)[0]:
        metric.reset()
    return metric


class EvalSampler(DistributedSampler[int]):
    """Deals a dataset's rows out to the ranks in turn, each exactly once: no padding and no shuffling.

    Ranks may get unequal numbers of batches, so the loop must not communicate at each step. After every rank
    has taken the same number of rows, the first `start` of the dataset are done: pass that to resume.
    """

    def __init__(self, dataset: Sized, group: Any = None, start: int = 0) -> None:
        rank, ranks = _place(group)
        super().__init__(cast(Any, dataset), ranks, rank, shuffle=False)
        self.rows = range(start + rank, len(dataset), ranks)
        self.num_samples, self.total_size = len(self.rows), len(dataset)

    def __iter__(self) -> Iterator[int]:
        return iter(self.rows)
