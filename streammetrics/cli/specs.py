"""`--metric`: a metric's name, and perhaps settings in brackets."""

import ast
import difflib
import re
import warnings
from typing import Any, NamedTuple

LONGEST_SPEC = 100_000


class Spec(NamedTuple):
    """`name` is the metric's key in results, with its brackets."""

    name: str
    cls: Any
    settings: dict[str, Any]


def parsed(text: str, classes: dict[str, Any]) -> Spec:
    """`name`, or `name(setting=value, ...)`, where the name is one of `classes`."""
    if len(text) > LONGEST_SPEC:
        raise ValueError(f"--metric is longer than the limit of {LONGEST_SPEC:,} characters")
    head, bracket, rest = text.strip().partition("(")
    cls = {name.replace("_", ""): cls for name, cls in classes.items()}.get(re.sub(r"[-_\s]", "", head.lower()))
    if cls is None:
        close = difflib.get_close_matches(head.lower(), classes, 3, 0.5)
        raise ValueError(
            f"there is no metric {head!r:.80}; "
            + (f"did you mean {' or '.join(close)}?" if close else f"the metrics are {', '.join(classes)}")
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's remarks on odd syntax
            call = ast.parse(f"f({rest}" if bracket else "f()", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)) or call.args:
            raise ValueError
        settings = {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}
        if len(settings) < len(call.keywords):
            raise ValueError
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last is how the parser refuses deep nesting
        raise ValueError(
            f"cannot read --metric {text!r:.200}; write it like 'fbeta_score(beta=2)', with each setting once"
        ) from None
    for name, value in settings.items():
        declared = cls.parameters().get(name)
        if declared and isinstance(value, list | dict) and not re.search("Sequence|Mapping|dict", str(declared)):
            raise ValueError(f"--metric {cls.name}: {name} takes one value, not {value!r:.80}")
    return Spec(cls.name + bracket + rest.replace(" ", ""), cls, settings)


def _literal(node: ast.expr) -> Any:
    """A number, a word with or without quotes, or a list of them."""
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        keys = [_literal(key) if isinstance(key, ast.Constant) else None for key in node.keys]
        return dict(zip(keys, map(_literal, node.values), strict=True))
    if isinstance(node, ast.Name):
        return float(node.id) if node.id in ("inf", "nan") else node.id
    if not isinstance(node, ast.Constant | ast.UnaryOp):
        raise ValueError
    if not isinstance(value := ast.literal_eval(node), int | float | str | None):
        raise ValueError
    return value
