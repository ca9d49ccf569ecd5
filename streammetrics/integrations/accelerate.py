"""Accelerate: a metric for loops over prepared loaders."""

from collections.abc import Mapping, Sized
from typing import Any, Generic, Self, TypeVar

from ..batch.tracing import untraced
from ..errors import DataError, needs_extra
from ..metric import Metric

with needs_extra("accelerate"):
    from accelerate import Accelerator
    from accelerate.data_loader import BatchSamplerShard, DataLoaderDispatcher, IterableDatasetShard, SkipBatchSampler

from .padding import Padding, named
from .torch import Deferred, load_state_dict, state_dict, synced

M = TypeVar("M", bound=Metric)


class PreparedMetric(Generic[M]):
    """A metric that leaves out the samples with which a prepared loader fills its last batches.

    It takes only the settings of `metric`. Give `update` this process's own rows, not gathered ones. It can be
    passed to `register_for_checkpointing`. Every process must call `synced`, and `save_state`.
    """

    def __init__(self, metric: M, accelerator: Accelerator) -> None:
        self._own, self._accelerator = Deferred(metric.empty()), accelerator

    @untraced
    def update(self, y_true: Any = None, y_pred: Any = None, *, loader: Any = None, **columns: Any) -> Self:
        """Like `Metric.update`. The first axis must run over the batch's samples.

        `loader` is the prepared loader that gave the batch: by default, the last to start that has not finished.
        """
        loader = self._accelerator.gradient_state.active_dataloader if loader is None else loader
        arguments, padding = named(y_true, y_pred, columns), self._padding(loader)
        if real := padding.removed_from(arguments) if padding else arguments:
            self._own.update(**real)
        return self

    def synced(self) -> M:
        """A metric with every process's rows, the same on each."""
        return synced(self._own)

    def reset(self) -> Self:
        """Forget every row."""
        self._own.reset()
        return self

    def state_dict(self) -> dict[str, bytes]:
        """Every process's rows."""
        return state_dict(self._own)

    def load_state_dict(self, state: Mapping[str, bytes]) -> None:
        """Resume on any number of processes."""
        load_state_dict(self._own, state)

    def _padding(self, loader: Any) -> Padding | None:
        rank, ranks = self._accelerator.process_index, self._accelerator.num_processes
        if loader is None or ranks == 1:
            return None
        # A prepared loader's `__class__` is that of the loader inside it.
        if issubclass(type(loader), DataLoaderDispatcher):
            if not loader.end_of_dataloader or loader.drop_last or getattr(loader.batch_sampler, "drop_last", False):
                return None
            return _share(loader.remainder, -(-loader.remainder // ranks), rank)
        if isinstance(loader.dataset, IterableDatasetShard):
            left = samples_left(loader)
            return (
                _share(left, _batch_size(loader.dataset), loader.dataset.process_index)
                if loader.end_of_dataloader
                else None
            )
        shard = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
        while isinstance(shard, SkipBatchSampler):
            shard = shard.batch_sampler
        is_padded = isinstance(shard, BatchSamplerShard) and shard.even_batches and not shard.drop_last
        return _of_batches(shard, loader.dataset) if is_padded and loader.end_of_dataloader else None


def samples_left(loader: Any) -> int:
    """The real samples in the ranks' last batches together; 0 or less if those batches need no padding.

    A loader's own `remainder` goes by the length of its dataset, which for a shard of a stream includes the padding.
    """
    shard = loader.dataset
    if not isinstance(shard, IterableDatasetShard):
        return loader.remainder
    if shard.drop_last:
        return 0
    if not isinstance(shard.dataset, Sized):
        raise DataError(
            "Accelerate pads an iterable dataset without saying by how much, unless the dataset has a length; "
            "give it __len__, or leave dispatch_batches at its default"
        )
    return len(shard.dataset) % (_batch_size(shard) * shard.num_processes)


def _of_batches(shard: Any, dataset: Sized) -> Padding | None:
    if shard.batch_size is None:  # batches of no one size are repeated whole
        return _share(len(shard.batch_sampler) % shard.num_processes, 1, shard.process_index)
    samples = len(getattr(shard.batch_sampler, "sampler", dataset))  # which may take only some of the dataset
    return _share(samples % (_batch_size(shard) * shard.num_processes), _batch_size(shard), shard.process_index)


def _batch_size(shard: Any) -> int:
    return shard.batch_size // shard.num_processes if shard.split_batches else shard.batch_size


def _share(left: int, size: int, rank: int) -> Padding | None:
    """The last `left` samples go to the ranks in order, `size` to each, and repeats fill the rest."""
    return Padding(size, range(min(max(left - rank * size, 0), size), size)) if left else None
