"""The docs' examples run, and the reference is complete."""

import doctest
import inspect
import re
import shlex
import sys
import types
from pathlib import Path

import matplotlib
import pytest
import sklearn.metrics

from streammetrics.cli.choices import catalogue

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```py" in page.read_text() or "```console" in page.read_text()],
    ids=lambda page: page.name,
)
def test_examples(page, run, monkeypatch):
    matplotlib.use("agg")
    Path("docs").symlink_to(ROOT / "docs")
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)  # so that an example's classes can be pickled
    names = vars(module)
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if language == "pycon":
            examples = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(examples, clear_globs=False).failed
            names.update(examples.globs)
        elif language == "python":
            exec(block, names)
        elif language == "console":
            command, expected = block.split("\n", 1)
            done = run("", *shlex.split(command)[2:])
            assert done.code == 0
            assert doctest.OutputChecker().check_output(expected, done.out, FLAGS), done.out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, _, anchor in re.findall(r"\]\(([^)#]*)(#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_lists_every_class_and_every_scikit_learn_metric():
    ours, theirs = (ROOT / "docs/metrics.md").read_text().split("## scikit-learn's metrics")
    assert [cls.__name__ for cls in catalogue().values() if f"`{cls.__name__}`" not in ours] == []
    functions = [
        name
        for name, f in inspect.getmembers(sklearn.metrics, inspect.isfunction)
        if re.search("_classification|_regression|_ranking", f.__module__)
    ]
    assert len(functions) > 40
    assert [name for name in functions if f"`{name}`" not in theirs] == []
