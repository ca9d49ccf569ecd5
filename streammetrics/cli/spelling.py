"""How the command line spells the settings that messages name."""

import dataclasses
import shlex

from ..messages import Setting, for_command_line
from .options import Measuring, Parsing, Running, Splitting

_OPTIONS = {
    field.name: "--" + field.name.replace("_", "-")
    for record in (Measuring, Splitting, Parsing, Running)
    for field in dataclasses.fields(record)
} | {
    "y_true": "--true",
    "y_pred": "--pred",
    "y_score": "--score",
    "sample_weight": "--weight",
    "group": "--by",
    "size": "--window",
    "unit": "--time-unit",
    "inputs": "the inputs",
}
_PHRASES = {
    Setting("from_logits", False): "--raw-scores",
    Setting("multilabel", True): "--task multilabel",
    Setting("mask"): "--skip-bad-rows",
    Setting("nan_policy", "omit"): "--skip-bad-rows",
    Setting("ignore_index"): "--na-values and --skip-unlabelled",
}


def spelled(message: str) -> str:
    return for_command_line(message, _spelling)


def _spelling(setting: Setting) -> str:
    """An option if there is one; any other setting is a metric's, and goes in its brackets."""
    name, value = setting.name, setting.value
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    elif setting in _PHRASES:
        return _PHRASES[setting]
    if name not in _OPTIONS:
        return f"--metric 'NAME({name}={'...' if value is None else value})'"
    return _OPTIONS[name] if value is None or value is True else f"{_OPTIONS[name]} {shlex.quote(str(value))}"
