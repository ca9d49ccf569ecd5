"""Hugging Face `Trainer`, one batch at a time."""

from collections.abc import Callable
from typing import Any

from ..metric import Metric


def compute_metrics(metric: Metric, *, shift: bool = False) -> Callable[..., dict[str, float]]:
    """The `compute_metrics` argument of a `Trainer` that has `batch_eval_metrics=True`.

    The metric is given the labels and the model's first output. `shift` pairs each position's logits with
    the next label, as causal language models need. `Trainer` has gathered the ranks' rows already, so nothing
    is synced. Columns that `Trainer` does not pass on, such as groups, can come from its
    `preprocess_logits_for_metrics`: have that return a dict of the arguments of `update`.
    """
    running = metric.empty()

    def add_batch(prediction: Any, compute_result: bool = True) -> dict[str, float]:
        outputs = prediction.predictions
        columns = (
            dict(outputs)
            if isinstance(outputs, dict)
            else {"y_pred": outputs[0] if isinstance(outputs, tuple | list) else outputs}
        )
        columns.setdefault("y_true", prediction.label_ids)
        if shift:
            columns = {name: c[:, :-1] if name in ("y_pred", "y_score") else c[:, 1:] for name, c in columns.items()}
        finished = True
        try:
            running.update(columns)
            finished = compute_result
            return running.scalars(by_key=True) if finished else {}
        finally:
            if finished:  # after an error too, since the next evaluation starts again
                running.reset()

    return add_batch
