"""PyTorch distributed. `update` and `compute` never communicate; the functions here do, on every rank."""

from collections.abc import Iterator, Mapping, Sized
from typing import Any, TypeVar, cast

from ..errors import needs_extra
from ..metric import Metric, from_bytes, merge

with needs_extra("torch"):
    import torch
    import torch.distributed as dist
    from torch.utils.data import DistributedSampler

M = TypeVar("M", bound=Metric)


def _place(group: Any) -> tuple[int, int]:
    """This process's rank, and the number of ranks."""
    if not (dist.is_available() and dist.is_initialized()):
        return 0, 1
    return dist.get_rank(group), dist.get_world_size(group)


def synced(metric: M, group: Any = None) -> M:
    """A merge of every rank's metric, the same on each. The local metric is left alone.

    Every rank of the process `group` must call it, with or without rows. If their settings differ, all raise.
    """
    ranks = _place(group)[1]
    if ranks == 1:
        return metric.copy()
    device = "cpu" if "gloo" in dist.get_backend(group) else torch.accelerator.current_accelerator()

    def gathered(tensor: torch.Tensor) -> list[torch.Tensor]:
        parts = [torch.empty_like(tensor, device=device) for _ in range(ranks)]
        dist.all_gather(parts, tensor.to(device), group)
        return parts

    own = bytearray(metric.to_bytes())
    sizes = [int(size) for size in gathered(torch.tensor([len(own)]))]
    states = gathered(torch.frombuffer(own.ljust(max(sizes)), dtype=torch.uint8))
    shards = (from_bytes(state[:size].cpu().numpy().tobytes()) for state, size in zip(states, sizes, strict=True))
    return cast(M, merge(shards))


def state_dict(metric: Metric, group: Any = None) -> dict[str, bytes]:
    """Every rank's rows, for a checkpoint. Every rank must call it; any one of them may save the result."""
    return synced(metric, group).state_dict()


def load_state_dict(metric: M, state: Mapping[str, bytes], group: Any = None) -> M:
    """Resume at any world size: the first rank takes the saved rows, and the others start empty."""
    metric.load_state_dict(state)
    return metric.reset() if _place(group)[0] else metric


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
