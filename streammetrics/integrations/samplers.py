"""Where a `DistributedSampler` puts its padding, among the batches of one loader or of several at once."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from torch.utils.data import BatchSampler, DistributedSampler

from ..errors import DataError
from .padding import Arguments, Padding, sample_count

Path = tuple[Any, ...]
"""The keys that lead to a loader, in nested dicts and lists of them."""


class Layout:
    """The batches that one pass over a loader gives this rank."""

    def __init__(self, loader: Any) -> None:
        # A batch sampler may also be given as the sampler, to a dataset that reads a whole batch at once.
        batches = getattr(loader, "batch_sampler", None)
        batches = getattr(loader, "sampler", None) if batches is None else batches
        sampler = getattr(batches, "sampler", batches)
        self._sizes: list[int] = []
        self._repeat: tuple[int, int] | None = None
        """The batch that holds the repeated sample, and its place there. A rank gets at most one: its last."""
        if not isinstance(sampler, DistributedSampler):
            return
        has_repeat = len(sampler) == len(range(sampler.rank, len(sampler.dataset), sampler.num_replicas)) + 1  # type: ignore[arg-type]
        if batches is sampler or type(batches) is BatchSampler or loader.batch_size is not None:
            size = 1 if batches is sampler else batches.batch_size  # type: ignore[union-attr]
            self._sizes = [min(size, len(sampler) - size * batch) for batch in range(len(loader))]
            self._repeat = divmod(len(sampler) - 1, size) if has_repeat else None
        elif has_repeat:
            self._find_repeat(batches, list(sampler)[-1])

    def _find_repeat(self, batches: Any, repeated: int) -> None:
        """For a batch sampler of the user's own, which may sort its samples, say by length."""
        plan = [list(batch) for batch in batches]
        if plan != [list(batch) for batch in batches]:
            raise DataError(
                f"{type(batches).__name__} gives other batches at each pass, so the sample that pads this rank cannot "
                "be found; seed it by the epoch, or give its DistributedSampler drop_last=True"
            )
        self._sizes = [len(batch) for batch in plan]
        self._repeat = next(((at, batch.index(repeated)) for at, batch in enumerate(plan) if repeated in batch), None)

    @property
    def is_padded(self) -> bool:
        return self._repeat is not None and self._repeat[0] < len(self._sizes)  # a short last batch may be dropped

    def padding(self, fetched: int) -> Padding | None:
        """Of the batch that follows `fetched` others, in a loader that may be cycled. None if its size is unknown."""
        if not self._sizes:
            return None
        batch = fetched % len(self._sizes)
        if self._repeat and self._repeat[0] == batch:
            return Padding(self._sizes[batch], range(self._repeat[1], self._repeat[1] + 1))
        return Padding(self._sizes[batch])


def leaves(loaders: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each loader in nested dicts and lists."""
    if isinstance(loaders, Mapping | list | tuple):
        for key, part in loaders.items() if isinstance(loaders, Mapping) else enumerate(loaders):
            yield from leaves(part, (*path, key))
    else:
        yield path, loaders


class Step(NamedTuple):
    """The padding of each loader that gave this step a batch."""

    paddings: dict[Path, Padding | None]

    def real_rows(self, arguments: Arguments, loader: Any) -> Arguments | None:
        """Less the padding of the loader that they came from: the one named, or else the one of their size."""
        candidates = set(self.paddings.values())
        if loader is not None:
            path = loader if isinstance(loader, tuple) else (loader,)
            if path not in self.paddings:
                raise ValueError(f"loader= is for a step that has several loaders' batches, {self._keys()}")
            candidates = {self.paddings[path]}
        if not any(padding and padding.repeats for padding in candidates):
            return arguments
        if len(candidates) > 1:
            size = sample_count(arguments)
            candidates = {one or Padding(size or 0) for one in candidates if one is None or one.size == size}
        if len(candidates) != 1:
            raise DataError(
                "one loader's batch holds padding, and these rows may be another's; "
                f"call update once for each loader, with loader= {self._keys()}"
            )
        [padding] = candidates
        return padding.removed_from(arguments) if padding else arguments

    def _keys(self) -> str:
        keys = [path[0] if len(path) == 1 else path for path in self.paddings if path]
        return f"naming one of {keys}" if keys else "and this step has one"
