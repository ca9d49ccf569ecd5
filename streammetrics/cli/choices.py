"""From arguments to the metric that they describe."""

import ast
import difflib
import re
from typing import Any

import streammetrics

from ..compose.collection import Composite, MetricCollection
from ..compose.ready import BINARY_LABELS, BINARY_SCORES, MULTICLASS, MULTILABEL, REGRESSION, applicable
from ..metric import Metric
from ..metrics.classifier import ClassifierMetric
from ..metrics.labels import LabelMetric
from ..metrics.outcomes import OutcomeMetric


def catalogue() -> dict[str, Any]:
    """The classes that can be asked for by name."""
    exported = (getattr(streammetrics, name) for name in streammetrics.__all__)
    classes = [cls for cls in exported if isinstance(cls, type) and issubclass(cls, Metric)]
    bases = ("Metric", "MeanLoss", "RegressionLoss", "ScoreLoss")
    return {cls.name: cls for cls in classes if not (issubclass(cls, Composite) or cls.__name__.endswith(bases))}


def collection(task: str, specs: list[str], predictions: bool, scores: bool, **settings: Any) -> MetricCollection:
    """The task's usual metrics, or those in `specs`, each given the settings that it takes."""
    settings = {name: value for name, value in settings.items() if value is not None and value is not False}
    if task == "regression":
        if stray := [name for name in settings if name != "capacity"]:
            raise ValueError(f"{stray[0]}= does not apply to regression")
        usual: Any = REGRESSION
    elif task == "binary":
        scores = scores or "threshold" in settings
        settings.setdefault("threshold", None if predictions else 0.5)
        usual = BINARY_LABELS + BINARY_SCORES * scores
    elif task == "multilabel":
        settings |= {"multilabel": True, "threshold": settings.get("threshold", None if predictions else 0.5)}
        usual = MULTILABEL + BINARY_SCORES[:2] * scores
    else:
        if stray := [name for name in settings if name in ("threshold", "pos_label")]:
            raise ValueError(f"{stray[0]}= does not apply to multiclass; use --task binary")
        usual = MULTICLASS
    members = {}
    for name, cls, own in [_parsed(spec) for spec in specs] or [(cls.name, cls, {}) for cls in usual]:
        if cls.name != "mean" and issubclass(cls, ClassifierMetric) == (task == "regression"):
            raise ValueError(f"{name} does not suit --task {task}")
        if issubclass(cls, ClassifierMetric) and not (issubclass(cls, LabelMetric) or scores):
            raise ValueError(f"{name} needs scores; name their column with --score")
        average = {"average": "macro"} if task != "binary" and issubclass(cls, OutcomeMetric) else {}
        try:
            members[name] = cls(**applicable(cls, settings) | average | own)
        except TypeError as error:
            problem = str(error).partition("(): ")[2]
            raise ValueError(
                f"--metric {name}: {problem}; settings go in brackets, as in 'fbeta_score(beta=2)'"
            ) from None
    return MetricCollection(members)


def _parsed(spec: str) -> tuple[str, Any, dict[str, Any]]:
    """`name`, or `name(setting=value, ...)`."""
    classes = catalogue()
    head, bracket, rest = spec.strip().partition("(")
    cls = {name.replace("_", ""): cls for name, cls in classes.items()}.get(re.sub(r"[-_\s]", "", head.lower()))
    if cls is None:
        close = difflib.get_close_matches(head.lower(), classes, 3, 0.5)
        raise ValueError(
            f"there is no metric {head!r}; "
            + (f"did you mean {' or '.join(close)}?" if close else f"the metrics are {', '.join(classes)}")
        )
    try:
        call = ast.parse(f"f({rest}" if bracket else "f()", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError
        settings = {str(k.arg): _literal(k.value) for k in call.keywords}
    except (SyntaxError, ValueError, RecursionError):
        raise ValueError(f"cannot read --metric {spec!r}; write it like 'fbeta_score(beta=2)'") from None
    return cls.name + bracket + rest.replace(" ", ""), cls, settings


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return float(node.id) if node.id in ("inf", "nan") else node.id
    return ast.literal_eval(node)
