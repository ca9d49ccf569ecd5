"""What a task of the command line makes of the score columns."""

import math

import numpy as np

from ..batch import Label
from ..batch.batch import SUM_TOLERANCE
from ..batch.columns import missing
from ..batch.rows import MISSING, all_within
from ..errors import DataError
from ..kernel import Array
from .needs import Needs
from .request import Options
from .typed import TypedRows, as_floats, holding

_OPTIONS = {"y_true": "--true", "y_pred": "--pred", "y_score": "--score"}
_NOT_A_PROBABILITY = (
    "is not a probability; for logits, pass --from-logits, under which a threshold is still a probability; "
    "for other scores, pass --raw-scores, with a --threshold on their scale unless --pred gives the labels"
)
_NOT_A_PAIR = (
    "does not sum to 1; two scores in a binary task are the probabilities of its two classes, so evaluate two models "
    "one at a time; for one model's two logits, pass --from-logits"
)
_ONE_SCORE = "is one score, where each class needs its own; for the positive class's score, use --task binary"
_NOT_A_CLASS = "is not a label; for the positive class's score, use --task binary with --score"


def read_scores(rows: TypedRows, needs: Needs, options: Options) -> None:
    """Refuse predictions that do not suit the task, and leave a binary task the positive class's score alone."""
    argument = rows.scores_argument
    _check_shapes(rows, needs, options)
    if options.task == "multiclass":
        _check_multiclass(rows, needs)
    if options.task not in ("binary", "multilabel") or not needs.scores:
        return
    scores = as_floats(rows.arguments[argument], argument)
    if options.task == "binary" and rows.labels is not None and scores.ndim > 1 and scores.shape[1] > 1:
        scores = rows.arguments[argument] = _positive_scores(rows, scores, needs, options)
    if options.scores == "probabilities" and not all_within(scores.ravel(), 0.0, 1.0):
        outside = ((scores < 0) | (scores > 1)).reshape(len(scores), -1).any(axis=1)
        rows.blame(outside & rows.in_play(needs.ignored), argument, _NOT_A_PROBABILITY)


def _check_shapes(rows: TypedRows, needs: Needs, options: Options) -> None:
    """Lists of true values need lists of as many predictions, and only a classifier's scores outnumber the truth."""
    widths = {name: math.prod(values.shape[1:]) for name, values in rows.arguments.items() if name in _OPTIONS}
    if needs.classes and (widths["y_true"] == 1 or not needs.tokens):
        return
    if len(set(widths.values())) == 1 and (widths["y_true"] > 1 or options.task != "multilabel"):
        return
    for argument, width in widths.items():
        if width == 1 and missing(rows.arguments[argument]).all():  # a block with no list at all shows no length
            return rows.blame(rows.keep, argument, MISSING)
    if options.task == "multilabel" and widths["y_true"] == 1:
        raise DataError(
            "--task multilabel takes lists of 0 and 1; for one label a row, use --task binary or multiclass"
        )
    found = " and ".join(f"{width} in {_OPTIONS[argument]}" for argument, width in widths.items())
    raise DataError(f"a row needs as many predictions as true values, but has {found}")


def _check_multiclass(rows: TypedRows, needs: Needs) -> None:
    for argument in ("y_pred", "y_score"):
        values = rows.arguments.get(argument)
        if values is None or values.shape[1:] not in ((), (1,)):
            continue
        if argument == "y_pred" and isinstance(values, np.ndarray) and values.dtype.kind != "f":
            continue
        numbers = as_floats(values, argument).ravel()
        if argument == "y_score":
            bad, reason = ~np.isnan(numbers), _ONE_SCORE
        else:
            bad, reason = numbers > np.floor(numbers), _NOT_A_CLASS
        if bad.any():
            rows.blame(bad & rows.in_play(needs.ignored), argument, reason, skippable=argument == "y_pred")


def _positive_scores(rows: TypedRows, scores: Array, needs: Needs, options: Options) -> Array:
    if scores.shape[1] > 2:
        raise DataError(f"there are {scores.shape[1]} scores a row; for more than two classes, use --task multiclass")
    place = _positive_place(needs)
    positive, other = scores[:, place], scores[:, 1 - place]
    in_play = rows.in_play(needs.ignored)
    if not needs.pair:
        by_place: list[Label] = [0, 1, -1] if place == 1 else [0, 1]
        reason = "has no column among the two scores; name their classes, in order, with --labels"
        rows.blame(in_play & ~holding(rows.labels, by_place), "y_true", reason)
    with np.errstate(invalid="ignore", over="ignore"):
        if options.scores == "logits":
            return np.subtract(positive, other, dtype=np.float64)
        if options.scores != "raw":
            rows.blame(in_play & (abs(positive + other - 1) > SUM_TOLERANCE), rows.scores_argument, _NOT_A_PAIR)
    return np.where(np.isnan(other), np.nan, positive)


def _positive_place(needs: Needs) -> int:
    positives = set(needs.positives) | ({1} if needs.has_default_positive else set())
    if len(positives) > 1:
        raise DataError("with two scores a row, every metric must have the same positive label; give --pos-label")
    [positive], classes = positives, needs.pair or (0, 1)
    if positive in classes:
        return classes.index(positive)
    if needs.pair:
        raise DataError(f"say with --pos-label which of {classes[0]!r} and {classes[1]!r} is positive")
    raise DataError(f"which of the two scores is that of {positive!r}? Name their classes, in order, with --labels")
