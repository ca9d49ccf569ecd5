"""Lightning: correct epoch values under DDP."""

import contextlib
import functools
import inspect
import operator
import traceback
import warnings
from typing import Any, Literal

from ..batch.tracing import untraced
from ..compose.views import formulas
from ..errors import DataError, FormatError, MergeError, needs_extra
from ..metric import Metric, merge

with needs_extra("lightning"):
    import torch.distributed as dist
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.utilities import CombinedLoader

from .padding import Arguments, named
from .samplers import Layout, Path, Step, leaves
from .torch import Deferred, load_state_dict, state_dict, synced

_STEPS = {"train": "training_step", "val": "validation_step", "test": "test_step"}
LoaderIndex = int | None
"""Lightning's `dataloader_idx`: None unless several loaders are run one after another."""


class EpochMetrics(Callback):
    """A metric that is merged across ranks, logged and reset at the end of each epoch of one `stage`.

    Return it from `configure_callbacks`, and call `update` in that stage's step. The sanity check, the tuner's
    trials and the rows with which a sampler pads the ranks are left out. Values are logged under `prefix`, by
    default "val_" for "val", and a lone metric under `name` if that is given. `prog_bar` shows them all in the
    progress bar, or those of a list of logged names.
    """

    def __init__(
        self,
        metric: Metric,
        stage: Literal["train", "val", "test"] = "val",
        prefix: str | None = None,
        *,
        name: str | None = None,
        prog_bar: bool | list[str] = False,
    ) -> None:
        if stage not in _STEPS:
            raise ValueError(f"stage must be 'train', 'val' or 'test', not {stage!r}")
        self.stage, self.prefix = stage, f"{stage}_" if prefix is None else prefix
        titles = [title for title, formula in formulas(metric) if not formula.is_bulky]
        if name is not None and len(titles) != 1:
            raise ValueError(f"name= is for a lone metric, and this one logs {titles}; name members in a dict")
        self._renaming = ("", "") if name is None else (titles[0], name)
        self._names = sorted(map(self._logged_name, titles))
        if not isinstance(prog_bar, bool) and not set(prog_bar) <= set(self._names):
            raise ValueError(f"prog_bar must be True, False or a list of names among {self._names}, not {prog_bar!r}")
        self.prog_bar = prog_bar
        self.last_by_loader: dict[LoaderIndex, Metric] = {}
        """Each loader's metric in the last finished epoch, by `dataloader_idx`; under None if there is but one."""
        self._empty, self._is_set_up = metric.empty(), False
        self._start_pass()

    def _start_pass(self) -> None:
        self._running: dict[LoaderIndex, Deferred[Metric]] = {}
        self._layouts: dict[LoaderIndex, dict[Path, Layout]] = {}
        self._skipped: dict[Path, int] = {}
        """Batches that Lightning's index counts, but a loader that was restarted has not given."""
        self._loader: LoaderIndex = None
        self._step: Step | None = None
        self._is_sanity_check = False

    @property
    def last(self) -> Metric:
        """The metric of the last finished epoch, over all its loaders."""
        return merge([self._empty, *self.last_by_loader.values()])

    @property
    def metric(self) -> Metric:
        """This rank's rows so far, of the loader under way."""
        return self._running[self._loader].metric if self._loader in self._running else self._empty.empty()

    @untraced
    def update(self, y_true: Any = None, y_pred: Any = None, *, loader: Any = None, **columns: Any) -> None:
        """Like `Metric.update`. The first axis must run over the batch's samples.

        Where a step has batches of several loaders, `loader` is the key of the one that these rows came from.
        """
        if real := self._rows_that_count(named(y_true, y_pred, columns), loader):
            self._counter().update(**real)

    @untraced
    def step(self, y_true: Any = None, y_pred: Any = None, *, loader: Any = None, **columns: Any) -> Any:
        """`update`, and return the value of this rank's batch alone, for `self.log` or `self.log_dict`."""
        arguments = named(y_true, y_pred, columns)
        if real := self._rows_that_count(arguments, loader):
            return self._counter().step(**real)
        return self._empty.empty().step(**arguments)  # every rank must log at every step, and nan would spread

    def _counter(self) -> Deferred[Metric]:
        if self._loader not in self._running:
            self._running[self._loader] = Deferred(self._empty.empty())
        return self._running[self._loader]

    def _rows_that_count(self, arguments: Arguments, loader: Any) -> Arguments | None:
        if self._step is not None:
            return None if self._is_sanity_check else self._step.real_rows(arguments, loader)
        if (trainer := _calling_trainer()) is None:
            return arguments  # a step called by hand, as in a unit test
        if self._is_set_up and self not in _ours(trainer):
            return None  # the tuner sets every callback aside during its trials
        raise RuntimeError(f"update belongs in {_STEPS[self.stage]}, with this callback among configure_callbacks()")

    # Lightning's hooks.

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._is_set_up = True
        for other in _ours(trainer):
            in_one_run = (self.stage == "test") == (other.stage == "test")
            if other is not self and in_one_run and (shared := sorted({*self._names} & {*other._names})):
                raise ValueError(f"two EpochMetrics would both log {shared}; give one of them another prefix=")

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._step = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._layouts = {}

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._step = None
        if self.stage != "train":  # an interrupted pass starts again from its first row
            self._start_pass()
            self._is_sanity_check = trainer.sanity_checking

    on_test_start = on_validation_start

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        if self.stage != "train":
            return
        batch_idx = trainer.fit_loop.batch_idx  # the one that is given lags behind, in a step with `dataloader_iter`
        if batch_idx == 0:  # Lightning skips an epoch's own hooks when it resumes from the epoch's last step
            self._start_pass()
        elif not self._running:
            warnings.warn(f"this epoch's {self._names} cover only the batches from {batch_idx} on", stacklevel=1)
        if not self._layouts:
            # On resuming, Lightning goes on with its index, but restarts every loader that keeps no state.
            loaders = leaves(trainer.train_dataloader)
            self._skipped = {path: batch_idx for path, loader in loaders if not hasattr(loader, "load_state_dict")}
        self._begin(pl_module, trainer.train_dataloader, batch, batch_idx, None)

    def on_validation_batch_start(
        self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: LoaderIndex = None
    ) -> None:
        if self.stage == "val":
            self._begin(pl_module, trainer.val_dataloaders, batch, batch_idx, dataloader_idx)

    def on_test_batch_start(
        self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int, dataloader_idx: LoaderIndex = None
    ) -> None:
        if self.stage == "test":
            self._begin(pl_module, trainer.test_dataloaders, batch, batch_idx, dataloader_idx)

    def _begin(
        self, module: LightningModule, loaders: Any, batch: Any, batch_index: int, loader_index: LoaderIndex
    ) -> None:
        if loader_index not in self._layouts:
            if loader_index is not None:
                loaders = CombinedLoader(loaders).flattened[loader_index]
            layouts = {path: Layout(loader) for path, loader in leaves(loaders)}
            if loader_index is not None or any(layout.is_padded for layout in layouts.values()):
                _check_is_given_its_batch(getattr(module, _STEPS[self.stage]))
            self._layouts[loader_index] = layouts
        paddings = {
            path: layout.padding(batch_index - self._skipped.get(path, 0))
            for path, layout in self._layouts[loader_index].items()
            if not _has_run_out(batch, path)
        }
        self._loader, self._step = loader_index, Step(paddings)
        if loader_index is None:  # of several loaders, only those that the step feeds are logged
            self._counter()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end("train", pl_module)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end("val", pl_module)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._end("test", pl_module)

    def _end(self, stage: str, module: LightningModule) -> None:
        if stage != self.stage:
            return
        running, is_sanity_check = self._running, self._is_sanity_check
        self._start_pass()
        if is_sanity_check:
            return
        # A resumed run may end a training epoch for a second time, with no step. Its values stand.
        if (loaders := _on_any_rank(list(running))) or stage != "train":
            self.last_by_loader = {index: synced(running.get(index, self._empty)) for index in loaders}
        self._log(module)

    def _log(self, module: LightningModule) -> None:
        # The ranks agree already; Lightning warns unless it is asked to reduce them.
        log = functools.partial(module.log, sync_dist=True, reduce_fx="max", batch_size=1)
        for index, metric in self.last_by_loader.items():
            suffix = "" if index is None else f"/dataloader_idx_{index}"
            for key, value in metric.scalars(by_key=True).items():
                name = self._logged_name(key)
                is_shown = self.prog_bar if isinstance(self.prog_bar, bool) else name in self.prog_bar
                log(name + suffix, value, prog_bar=is_shown, add_dataloader_idx=False)

    def _logged_name(self, key: str) -> str:
        title, name = self._renaming
        return self.prefix + name + key.removeprefix(title)

    # Checkpoints. Callbacks of one stage and prefix share a key, and Lightning's `state_dict` would keep only one.

    @property
    def state_key(self) -> str:
        return self._generate_state_key(stage=self.stage, prefix=self.prefix)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        saved: dict[str, Any] = {"loaders": {index: one.state_dict() for index, one in self.last_by_loader.items()}}
        if self.stage == "train" and _on_any_rank(list(self._running)):
            saved["epoch"] = state_dict(self.metric)
        checkpoint["callbacks"].setdefault(self.state_key, {})[repr(self._names)] = saved

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        entry = checkpoint["callbacks"].get(self.state_key, {})
        is_first_layout = "last" in entry
        saved = entry | {"loaders": {None: entry["last"]}} if is_first_layout else entry.get(repr(self._names), {})
        self._start_pass()
        self.last_by_loader = {}
        # The rows of a metric that has since been changed are of no use, and must not keep the model from loading.
        with contextlib.suppress(MergeError, FormatError):
            loaders = saved.get("loaders", {})
            self.last_by_loader = {index: self._empty.empty().load_state_dict(one) for index, one in loaders.items()}
            if "epoch" in saved:
                self._running[None] = Deferred(load_state_dict(self._empty.empty(), saved["epoch"]))


def _ours(trainer: Any) -> list[EpochMetrics]:
    return [callback for callback in trainer.callbacks if isinstance(callback, EpochMetrics)]


def _calling_trainer() -> Trainer | None:
    """Found on the stack, since a callback that was never registered has been given none."""
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    return next((caller for caller in callers if isinstance(caller, Trainer)), None)


def _check_is_given_its_batch(step: Any) -> None:
    if "dataloader_iter" in inspect.signature(step).parameters:
        raise DataError(
            "a step that takes dataloader_iter does not tell EpochMetrics which batch it has; "
            "take the batch as an argument, or use one loader whose sampler does not pad"
        )


def _has_run_out(batch: Any, path: Path) -> bool:
    """Whether a loader gave None, as the shorter ones do in a `CombinedLoader` of mode "max_size"."""
    try:
        return functools.reduce(operator.getitem, path, batch) is None
    except (LookupError, TypeError):  # a hook has reshaped the batch
        return False


def _on_any_rank(own: list[LoaderIndex]) -> list[LoaderIndex]:
    """The loaders that any rank has met, in one order. With an `EvalSampler`, a rank may have met fewer."""
    by_rank = [own]
    if dist.is_available() and dist.is_initialized():
        by_rank *= dist.get_world_size()
        dist.all_gather_object(by_rank, own)
    return sorted({index for indexes in by_rank for index in indexes}, key=lambda index: index or 0)
