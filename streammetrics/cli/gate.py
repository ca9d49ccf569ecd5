"""`--require`: conditions on the overall result."""

import operator
import re
from typing import Any, NamedTuple

from ..compose import views
from ..logs.labels import label, trimmed
from ..metric import Metric, Request

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_LIMIT = re.compile(r"(?P<equal>=?)\s*(?P<number>[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?)", re.ASCII)


class Requirement(NamedTuple):
    text: str
    name: str
    label: str | None
    sign: str
    limit: float


def requirements(texts: list[str], total: Metric) -> list[Requirement]:
    names = [name for name, _ in views.formulas(total)]
    return [_parsed(text, names) for text in texts]


def _parsed(text: str, names: list[str]) -> Requirement:
    at = max(text.rfind("<"), text.rfind(">"))  # the last, since a label such as >50K may hold one
    if at < 0 or not (limit := _LIMIT.fullmatch(text[at + 1 :].rstrip())):
        raise ValueError(f"cannot read --require {text!r:.200}; write it like 'roc_auc>=0.8', with >=, >, <= or <")
    subject = text[:at].strip()
    # Square brackets hold a label, unless they are among the settings in a metric's name.
    settings_end = subject.find(")") if "(" in subject.partition("[")[0] else 0
    bracket = subject.find("[", settings_end) if subject.endswith("]") else -1
    name, which = (subject, None) if bracket < 0 else (subject[:bracket], trimmed(subject[bracket + 1 : -1]))
    name = name if name in names else name.replace(" ", "")
    if name not in names and name.rpartition(".")[0] not in names:
        raise ValueError(f"--require names {name!r:.200}, but the metrics are {', '.join(names)}; see --metric")
    return Requirement(text, name, which, text[at] + limit["equal"], float(limit["number"]))


def failures(required: list[Requirement], total: Metric) -> list[str]:
    """What is unmet. An approximate value must pass at the unfavourable end of its bounds."""
    named = {part for requirement in required for part in (requirement.name, requirement.name.rpartition(".")[0])}
    records, failed = views.results(total, Request(wants=lambda name, _: name in named)).records(), []
    for text, name, which, sign, limit in required:
        subjects = [record for record in records if record["metric"] == name and _is_named(record["label"], which)]
        if not total.count or not subjects:
            failed.append(f"{text} failed: " + ("there is no such value" if total.count else "no rows were counted"))
            continue
        for record in subjects:
            worst = record["low" if ">" in sign else "high"]
            if not _COMPARISONS[sign](worst, limit):
                of_label = "" if record["label"] is None else f" for {record['label']!r}"
                verb = "may be" if record["low"] < record["high"] else "is"
                failed.append(f"{text} failed{of_label}: the value {verb} {worst:.10g}")
    return failed


def _is_named(own: Any, which: str | None) -> bool:
    return which is None or (own is not None and trimmed(str(own)) in (which, str(label(which))))
