"""Keeps `torch.compile` out of our code, without importing PyTorch and at no cost to a call.

`torch.compiler.disable` would need the import, and its wrapper takes half as long as a small update.
"""

import contextlib
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_COMPILER = "torch._dynamo"
_untraced: list[CodeType] = []


def untraced(function: F) -> F:
    """The compiler breaks its graph at a call of this function, and runs all that it calls as plain Python."""
    vars(function)["_torchdynamo_disable"] = True
    _untraced.append(function.__code__)
    if _COMPILER in sys.modules:
        _skip(function.__code__)
    return function


def _skip(code: CodeType) -> None:
    # These names are not public. Without them the compiler traces further, which is slow but gives the same values.
    with contextlib.suppress(AttributeError, KeyError, TypeError):
        frames = vars(sys.modules["torch"])["_C"]._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))


class _CompilerWatch:
    """An import finder that finds nothing. It only notices the compiler being imported after us."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name == _COMPILER:
            for code in _untraced:
                _skip(code)


if _COMPILER not in sys.modules:
    sys.meta_path.insert(0, _CompilerWatch())
