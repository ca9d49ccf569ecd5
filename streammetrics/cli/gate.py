"""`--require`: conditions on the overall result."""

import operator
import re
from typing import NamedTuple

from ..compose.flat import members
from ..metric import Metric

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_FORM = re.compile(
    r"\s*(?P<name>[^<>\[]+?)\s*(?:\[(?P<label>.*)\])?\s*(?P<sign>[<>]=?)\s*(?P<limit>[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)\s*",
    re.IGNORECASE,
)


class Requirement(NamedTuple):
    text: str
    name: str
    label: str | None
    sign: str
    limit: float


def requirements(texts: list[str], total: Metric) -> list[Requirement]:
    names, found = [name for name, _ in members(total.empty())], []
    for text in texts:
        if not (form := _FORM.fullmatch(text)):
            raise ValueError(f"cannot read --require {text!r}; write it like 'roc_auc>=0.8', with >=, >, <= or <")
        name = form["name"].replace(" ", "")
        if name not in names and name.rpartition(".")[0] not in names:
            raise ValueError(f"--require names {name!r}, but the metrics are {', '.join(names)}; see --metric")
        found.append(Requirement(text, name, form["label"], form["sign"], float(form["limit"])))
    return found


def failures(required: list[Requirement], total: Metric) -> list[str]:
    """What is unmet. An approximate value must pass at the unfavourable end of its bounds."""
    records, failed = total.records() if required else [], []
    for text, name, label, sign, limit in required:
        subjects = [r for r in records if r["metric"] == name and label in (None, str(r["label"]))]
        if not total.count or not subjects:
            failed.append(f"{text} failed: " + ("there is no such value" if total.count else "no rows were counted"))
            continue
        for record in subjects:
            worst = record["low" if ">" in sign else "high"]
            if not _COMPARISONS[sign](worst, limit):
                which = "" if record["label"] is None else f" for {record['label']!r}"
                verb = "may be" if record["low"] < record["high"] else "is"
                failed.append(f"{text} failed{which}: the value {verb} {worst:.10g}")
    return failed
