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
