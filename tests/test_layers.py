"""Imports point one way."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "streammetrics"
LAYERS = [
    {"errors", "messages"},
    {"kernel"},
    {"batch", "storage", "settings"},
    {"states"},
    {"results", "accumulator"},
    {"metric"},
    {"metrics", "testing"},
    {"compose"},
    {"logs", "report"},
    {"integrations"},
    {"cli"},
    {"__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


@pytest.mark.parametrize("path", [path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*.py"))], ids=str)
def test_a_module_imports_only_from_its_own_layer_and_those_below(path):
    own = path.parts[0].removesuffix(".py")
    for node in ast.walk(ast.parse((PACKAGE / path).read_text())):
        if isinstance(node, ast.ImportFrom) and node.level == len(path.parts):
            for name in [node.module.partition(".")[0]] if node.module else [alias.name for alias in node.names]:
                assert name == own or LEVEL[name] < LEVEL[own], f"{path} imports {name}"
        elif isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            assert own == "cli" or "streammetrics" not in ast.unparse(node)


def private_reaches(tree):
    """Each private name that is imported, or read from anything but the object or class at hand."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (alias.name for alias in node.names if is_private(alias.name))
        elif isinstance(node, ast.Attribute) and is_private(node.attr):
            if ast.unparse(node.value) not in ("self", "cls", "super()", "type(self)"):
                yield node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
            name = node.args[1]
            if isinstance(name, ast.Constant) and is_private(name.value):
                yield name.value


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in NAMED_TUPLE_METHODS


def defined(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.id if isinstance(node, ast.Name) else node.attr


NAMED_TUPLE_METHODS = {"_fields", "_replace", "_make", "_asdict"}
# `compose` and the families of formulas are made of `Metric`, which is made of `Configured`.
MADE_OF = {"compose": ["metric", "settings"], "metrics": ["metric", "settings"], "metric": ["settings"]}


def test_no_package_reaches_into_anothers_private_names():
    trees = {}
    for path in PACKAGE.rglob("*.py"):
        trees.setdefault(path.relative_to(PACKAGE).parts[0].removesuffix(".py"), []).append(ast.parse(path.read_text()))
    names = {package: {name for tree in own for name in defined(tree)} for package, own in trees.items()}
    ours, found = set().union(*names.values()), set()
    for package, own in trees.items():
        allowed = names[package].union(*(names[base] for base in MADE_OF.get(package, ())))
        found |= {(package, name) for tree in own for name in private_reaches(tree) if name in ours - allowed}
    assert found == set()
    assert list(private_reaches(ast.parse("from a import _b; m._rows; getattr(m, '_c'); self._d"))) == [
        "_b",
        "_rows",
        "_c",
    ]
