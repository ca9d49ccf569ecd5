"""Lightning: correct epoch values under DDP."""

from typing import Any, Literal

from ..errors import DataError, needs_extra
from ..metric import Metric

with needs_extra("lightning"):
    from lightning.pytorch import Callback, LightningModule, Trainer
    from torch.utils.data import DistributedSampler

from .torch import load_state_dict, state_dict, synced


class EpochMetrics(Callback):
    """A metric that is merged across ranks, logged and reset at the end of each epoch of one `stage`.

    Return it from `configure_callbacks`, and call `update` in that stage's step. The sanity check and the
    rows with which a sampler pads the ranks are left out. Values are logged under `prefix`, by default
    "val_" for "val", and `last` is the whole metric of the last finished epoch.
    """

    def __init__(
        self, metric: Metric, stage: Literal["train", "val", "test"] = "val", prefix: str | None = None
    ) -> None:
        if stage not in ("train", "val", "test"):
            raise ValueError(f"stage must be 'train', 'val' or 'test', not {stage!r}")
        self.metric, self.last = metric.empty(), metric.empty()
        self.stage, self.prefix = stage, f"{stage}_" if prefix is None else prefix
        self._step: tuple[int, int] | bool | None = None
        """Whether the step under way counts; or if it is padded, its real rows and all its rows."""

    def update(self, y_true: Any, y_pred: Any = None, **columns: Any) -> None:
        """Like `Metric.update`. The first axis must run over the batch's samples."""
        if self._step is None:
            raise RuntimeError(
                f"update belongs in the {self.stage} step, with this callback among configure_callbacks()"
            )
        if isinstance(self._step, tuple):
            real, size = self._step
            if real:
                y_true, y_pred, columns = _first((y_true, y_pred, columns), real, size)
                self.metric.update(y_true, y_pred, **columns)
        elif self._step:
            self.metric.update(y_true, y_pred, **columns)

    def _begin(self, stage: str, trainer: Trainer, loaders: Any, batch_index: int, loader_index: int = 0) -> None:
        if stage == self.stage:
            loaders = list(loaders.values()) if isinstance(loaders, dict) else loaders
            loader = loaders[loader_index] if isinstance(loaders, list | tuple) else loaders
            self._step = not trainer.sanity_checking and (_padded(loader, batch_index) or True)

    def _end(self, stage: str, trainer: Trainer, module: LightningModule) -> None:
        if stage == self.stage:
            self._step = None
            if not trainer.sanity_checking:
                self.last = synced(self.metric)
                self.metric.reset()
                # The ranks agree already; Lightning warns unless it is asked to reduce them.
                module.log_dict(self.last.scalars(self.prefix, by_key=True), sync_dist=True, reduce_fx="max")

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        self._begin("train", trainer, trainer.train_dataloader, batch_idx)

    def on_validation_batch_start(
        self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        self._begin("val", trainer, trainer.val_dataloaders, batch_idx, dataloader_idx)

    def on_test_batch_start(
        self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        self._begin("test", trainer, trainer.test_dataloaders, batch_idx, dataloader_idx)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end("train", trainer, pl_module)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end("val", trainer, pl_module)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end("test", trainer, pl_module)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.stage != "train":  # an interrupted pass starts again from its first row
            self.metric.reset()

    on_test_start = on_validation_start

    @property
    def state_key(self) -> str:
        return self._generate_state_key(stage=self.stage, prefix=self.prefix)

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": state_dict(self.metric), "last": self.last.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        load_state_dict(self.metric, state_dict["epoch"])
        self.last.load_state_dict(state_dict["last"])


def _padded(loader: Any, batch_index: int) -> tuple[int, int] | None:
    """A batch's real rows and all its rows, if it ends in a repeat that evens the ranks out."""
    batches = getattr(loader, "batch_sampler", None)
    sampler = getattr(batches, "sampler", None) or getattr(loader, "sampler", None)
    if not isinstance(sampler, DistributedSampler):
        return None
    repeats = len(sampler) - len(range(sampler.rank, len(sampler.dataset), sampler.num_replicas))  # type: ignore[arg-type]
    if repeats <= 0 or batch_index < len(loader) - 1:
        return None
    size = 1 if batches is None else getattr(batches, "batch_size", None) or len(list(batches)[-1])
    left = len(sampler) - batch_index * size if batches is None or hasattr(batches, "batch_size") else size
    return (left - repeats, left) if left <= size else None  # more are left if the loader drops its last batch


def _first(value: Any, real: int, size: int) -> Any:
    """The real rows of every column in an argument."""
    if isinstance(value, dict):
        return {name: _first(part, real, size) for name, part in value.items()}
    if isinstance(value, tuple):
        return tuple(_first(part, real, size) for part in value)
    if value is None or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0:
        return value  # such as a mean loss, from which no row can be taken
    if len(value) != size:
        raise DataError(
            f"this batch of {size} samples ends in padding, but an argument has {len(value)} rows; keep the samples "
            "on the first axis, leaving rows out with mask=, or give the loader an EvalSampler"
        )
    return value[:real]
