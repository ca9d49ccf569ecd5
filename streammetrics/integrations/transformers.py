"""Hugging Face `Trainer`, one batch at a time."""

import weakref
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import DataError, needs_extra
from ..metric import Metric

with needs_extra("transformers"):
    from accelerate.state import GradientState

from .accelerate import samples_left
from .padding import Arguments, with_each_column
from .torch import Deferred

_PREDICTIONS = ("y_pred", "y_score")


def compute_metrics(
    metric: Metric, *, shift: bool = False, output: int | None = None
) -> Callable[..., dict[str, float]]:
    """The `compute_metrics` argument of a `Trainer` that has `batch_eval_metrics=True`.

    The metric is given the labels and the model's first output that has a row for each sample, or the one at
    place `output`, not counting the loss. `shift` pairs each position's logits with the next label, as causal
    language models need. `Trainer` has gathered the ranks' rows already, so nothing is synced. Columns that
    `Trainer` does not pass on, such as groups, can come from its `preprocess_logits_for_metrics`: have that
    return a dict of the arguments of `update`.
    """
    return _Evaluation(metric, shift, output)


class _Evaluation:
    def __init__(self, metric: Metric, shift: bool, output: int | None) -> None:
        self._running, self._shift, self._given_output = Deferred(metric.empty()), shift, output
        self._start(None)

    def _start(self, this_pass: object) -> None:
        self._running.reset()
        self._pass, self._output = this_pass, self._given_output

    def __call__(self, prediction: Any, compute_result: bool | None = None) -> dict[str, float]:
        """Without `batch_eval_metrics`, `Trainer` calls this once, with every row and no `compute_result`."""
        loaders = GradientState()
        if (this_pass := _pass_under_way(loaders)) != self._pass:
            self._start(this_pass)  # the one before was interrupted
        is_finished = True
        try:
            columns = self._columns(prediction.predictions, prediction.label_ids)
            left = samples_left(loaders.active_dataloader) if this_pass and compute_result is not None else 0
            if compute_result and left > 0:
                # The samples that fill the last batches are left in by `Seq2SeqTrainer`, and in shards of a stream.
                columns = with_each_column(columns, lambda name, column: column[:left])
            self._running.update(**with_each_column(columns, _shifted) if self._shift else columns)
            is_finished = compute_result is not False
            return self._running.scalars(by_key=True) if is_finished else {}
        finally:
            if is_finished:  # after an error too, since the next evaluation starts again
                self._start(None)

    def _columns(self, outputs: Any, labels: Any) -> Arguments:
        if isinstance(outputs, Mapping) and "y_true" in outputs:
            return dict(outputs)
        if isinstance(labels, tuple):
            raise DataError(
                f"Trainer found {len(labels)} columns of labels; choose one with its label_names=, or have "
                "preprocess_logits_for_metrics return a dict of the arguments of update, with y_true"
            )
        if isinstance(outputs, Mapping):
            return {"y_true": labels, **outputs}
        outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
        if self._output is None:  # chosen once, since a short last batch may be as long as a loss from each rank
            self._output = _place_of_predictions(outputs, labels)
        if not -len(outputs) <= self._output < len(outputs):
            raise DataError(f"output={self._output} is not among the model's {len(outputs)}, counted from 0 after loss")
        return {"y_true": labels, "y_pred": outputs[self._output]}


def _pass_under_way(loaders: Any) -> object:
    """Equal throughout one pass over a loader. An interrupted pass stays on Accelerate's list of those under way."""
    loader = loaders.active_dataloader
    if loader is None:
        return None
    return weakref.ref(loader), loader.iteration, loaders.dataloader_references.count(loader)


def _place_of_predictions(outputs: Any, labels: Any) -> int:
    """Passes over auxiliary losses, which have no row for each sample."""
    places = [at for at, one in enumerate(outputs) if getattr(one, "shape", ())[:1] == (len(labels),)]
    if len(places) > 1 and outputs[places[0]].ndim == 1:
        raise DataError(
            f"the model's output {places[0]} has one number a sample, so it may be a loss or the predictions; "
            f"give compute_metrics output=, one of {places}"
        )
    return places[0] if places else 0


def _shifted(argument: str, column: Any) -> Any:
    if getattr(column, "ndim", 1) == 1:
        return column  # one group or weight for each sequence
    return column[:, :-1] if argument in _PREDICTIONS else column[:, 1:]
