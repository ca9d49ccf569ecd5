"""From the options to the metrics that they describe, and the columns that feed them."""

from collections.abc import Collection
from typing import Any, NamedTuple

import streammetrics

from ..batch import Label
from ..compose.collection import Composite, MetricCollection
from ..compose.ready import BINARY_LABELS, BINARY_SCORES, MULTICLASS, MULTILABEL, REGRESSION, applicable
from ..logs.labels import label, trimmed
from ..logs.request import Columns, Names, ScoreKind
from ..messages import Message, Setting, message_of
from ..metric import Metric
from ..metrics.aggregates import Aggregate
from ..metrics.calibration import CalibrationCurve, ExpectedCalibrationError
from ..metrics.classifier import ClassifierMetric
from ..metrics.labels import LabelMetric
from ..metrics.losses import Mean
from ..metrics.outcomes import OutcomeMetric
from ..metrics.probabilities import TopKAccuracy
from ..metrics.ranking import RankingMetric
from .options import Measuring, Splitting
from .specs import Spec, parsed

DEFAULT_THRESHOLD = 0.5
_RULES_FOR_ALL = {"ignore_index": "--na-values and --skip-unlabelled", "nan_policy": "--skip-bad-rows"}
_NOT_FOR_TASK = {
    "regression": ("threshold", "pos_label", "labels", "from_logits"),
    "multiclass": ("threshold", "pos_label"),
}


class Plan(NamedTuple):
    collection: MetricCollection
    columns: Columns
    scores: ScoreKind | None


def catalogue() -> dict[str, Any]:
    """The classes that can be asked for by name."""
    exported = (getattr(streammetrics, name) for name in streammetrics.__all__)
    classes = [cls for cls in exported if isinstance(cls, type) and issubclass(cls, Metric)]
    bases = ("Metric", "MeanLoss", "RegressionLoss", "ScoreLoss")
    return {cls.name: cls for cls in classes if not (issubclass(cls, Composite) or cls.__name__.endswith(bases))}


def plan(given: Measuring, splitting: Splitting) -> Plan:
    """The task's usual metrics, or those asked for, each given the settings that it takes."""
    asked = [parsed(text, catalogue()) for text in given.metric or ()]
    compares = not asked or not all(_takes_values(spec.cls) for spec in asked)
    _check_columns(given, compares)
    settings = _settings(given)
    specs = asked or [Spec(cls.name, cls, {}) for cls in _usual(given)]
    for name, option in _RULES_FOR_ALL.items():
        if len({repr(spec.settings.get(name)) for spec in specs}) > 1:
            raise ValueError(f"the metrics read the same rows, so drop rows in every --metric alike, or use {option}")
    collection = MetricCollection({spec.name: _built(spec, given, settings) for spec in specs})
    pred, score = (_names(given.pred), given.score) if compares else (None, None)
    of_values = [spec.name for spec in specs if _takes_values(spec.cls)]
    if of_values and len(given.true) > 1:
        raise ValueError(f"{of_values[0]} reads one column, but --true is given {len(given.true)} times")
    values = given.true[0] if compares and of_values else None
    columns = Columns(_names(given.true), pred, score, given.weight, splitting.by, splitting.time, values)
    return Plan(collection, columns, _score_kind(given, specs))


def is_usual(names: Collection[str]) -> bool:
    """Whether these metrics are a task's usual ones, which nobody asked for one by one."""
    return any({cls.name for cls in usual} <= set(names) for usual in (BINARY_LABELS, MULTICLASS, MULTILABEL))


def listed(text: str) -> list[str]:
    """The items of an option such as `A,B`."""
    return [item for item in map(trimmed, text.split(",")) if item]


def _takes_values(cls: Any) -> bool:
    """Whether it reads one column of numbers, and no predictions."""
    return issubclass(cls, Mean | Aggregate)


def _names(columns: list[str] | None) -> Names:
    return columns[0] if columns and len(columns) == 1 else columns


def _check_columns(given: Measuring, compares: bool) -> None:
    for option, names in (("--true", given.true), ("--pred", given.pred or [])):
        if len(names) > 1 and given.task != "regression":
            raise ValueError(f"{option} takes one value, but is given {len(names)} times")
    if given.pred and len(given.pred) != len(given.true):
        raise ValueError(
            f"--true names {len(given.true)} and --pred names {len(given.pred)} columns; "
            "give one --true and one --pred for each output, in the same order"
        )
    if given.task == "regression" and given.score:
        raise ValueError("--task regression takes --pred, not --score")
    if compares and not (given.pred or given.score):
        scores = "" if given.task == "regression" else ", or the scores' with --score"
        raise ValueError(f"name the predictions' column with --pred{scores}")
    if given.score and len(set(given.score)) < len(given.score):
        raise ValueError("--score names one column twice; give each class's once")


def _settings(given: Measuring) -> dict[str, Any]:
    """What the options set for every metric that takes it."""
    if given.from_logits and given.raw_scores:
        raise ValueError("give --from-logits or --raw-scores, not both")
    if given.from_logits and given.threshold is not None and not 0 < given.threshold < 1:
        raise ValueError(
            "with --from-logits, --threshold is a probability between 0 and 1, and 0.5 is the logit 0; "
            "to cut the scores as they are, pass --raw-scores in its place"
        )
    said: dict[str, Any] = {
        "threshold": given.threshold,
        "pos_label": _labels([trimmed(given.pos_label)], given.text_labels)[0] if given.pos_label else None,
        "labels": _labels(listed(given.labels), given.text_labels) if given.labels else None,
        "from_logits": given.from_logits if given.from_logits or given.raw_scores else None,
        "capacity": given.capacity,
    }
    settings = {name: value for name, value in said.items() if value is not None}
    for name in _NOT_FOR_TASK.get(given.task, ()):
        if name in settings:
            mend = "; for two classes, use --task binary" if given.task == "multiclass" else ""
            raise ValueError(Message(Setting(name, settings[name]), f" does not apply to --task {given.task}{mend}"))
    if given.task in ("binary", "multilabel"):
        settings.setdefault("threshold", None if given.pred else DEFAULT_THRESHOLD)
    if isinstance(settings.get("labels", [0])[0], str) and "pos_label" in settings:
        settings["pos_label"] = str(settings["pos_label"])
    return settings | ({"multilabel": True} if given.task == "multilabel" else {})


def _labels(texts: list[str], as_text: bool) -> list[Label]:
    """Labels as the cells that spell them are read: all numbers, or all text."""
    if not texts:
        raise ValueError("--labels names no label; write it like cat,dog")
    labels = [label(text) for text in texts]
    return list(map(str, labels)) if as_text or str in map(type, labels) else labels


def _has_scores(given: Measuring) -> bool:
    return bool(given.score) or (given.task == "binary" and given.threshold is not None)


def _are_raw(given: Measuring) -> bool:
    """Whether the options show that the scores are neither probabilities nor logits."""
    return given.raw_scores or (given.threshold is not None and not 0 <= given.threshold <= 1)


def _takes_probabilities(cls: Any) -> bool:
    return issubclass(cls, ExpectedCalibrationError | CalibrationCurve) or getattr(cls, "takes_probabilities", False)


def _usual(given: Measuring) -> list[Any]:
    usual: dict[str, tuple[Any, ...]] = {
        "regression": REGRESSION,
        "binary": BINARY_LABELS + BINARY_SCORES * _has_scores(given),
        "multiclass": MULTICLASS,
        "multilabel": MULTILABEL + BINARY_SCORES[:2] * _has_scores(given),
    }
    return [cls for cls in usual[given.task] if not (_are_raw(given) and _takes_probabilities(cls))]


def _built(spec: Spec, given: Measuring, settings: dict[str, Any]) -> Metric:
    name, cls, task = spec.name, spec.cls, given.task
    classifies = issubclass(cls, ClassifierMetric)
    if (not _takes_values(cls) and classifies == (task == "regression")) or (
        cls is TopKAccuracy and task != "multiclass"
    ):
        raise ValueError(f"{name} does not suit --task {task}")
    if task == "multiclass" and (spec.settings.get("average") == "binary" or "threshold" in spec.settings):
        raise ValueError(f"{name} is of two classes, and so needs --task binary")
    if classifies and not (issubclass(cls, LabelMetric) or _has_scores(given)):
        raise ValueError(f"{name} needs scores; name their column with --score")
    if _are_raw(given) and _takes_probabilities(cls) and not spec.settings.get("from_logits"):
        why = "--raw-scores" if given.raw_scores else f"--threshold {given.threshold:g}"
        raise ValueError(f"{name} needs probabilities or logits, but {why} says that the scores are neither")
    if given.raw_scores and _cuts_at_default(spec, given):
        raise ValueError(f"{name} cuts the scores at a threshold; with --raw-scores, give it with --threshold")
    average = {"average": "macro"} if task != "binary" and issubclass(cls, OutcomeMetric | RankingMetric) else {}
    try:
        return cls(**applicable(cls, settings) | average | spec.settings)
    except TypeError as error:
        problem = str(error).removeprefix(f"{cls.__name__}(): ")
        raise ValueError(f"--metric {name}: {problem}; settings go in brackets, as in 'fbeta_score(beta=2)'") from None
    except ValueError as error:
        raise ValueError(Message(f"{name}: ", message_of(error))) from None


def _cuts_at_default(spec: Spec, given: Measuring) -> bool:
    """Whether a metric turns scores into labels at a threshold that nobody chose."""
    chosen = given.threshold is not None or given.pred or "threshold" in spec.settings
    return given.task in ("binary", "multilabel") and issubclass(spec.cls, LabelMetric) and not chosen


def _score_kind(given: Measuring, specs: list[Spec]) -> ScoreKind | None:
    scored = [spec for spec in specs if issubclass(spec.cls, ClassifierMetric)]
    others = [spec for spec in scored if not spec.settings.get("from_logits", given.from_logits)]
    if not others or given.raw_scores:
        return "raw" if others else "logits"
    if any(_takes_probabilities(spec.cls) for spec in others):
        # Where one was asked for by name, its own refusal has the right advice: raw scores would not do.
        return None if given.metric else "probabilities"
    return "probabilities" if any(_cuts_at_default(spec, given) for spec in others) else None
