"""Compiling Numba kernels with a safe cache, and spreading large jobs over threads."""

import contextlib
import functools
import inspect
import itertools
import os
import sys
import threading
import types
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FloatArray = NDArray[np.float64]
Out = Annotated[Array, "written to"]
"""Marks the arguments that a kernel writes to. Every other array is compiled as read-only."""

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

# Reordering lets sums vectorise. `nnan` and `ninf` would let the compiler delete our input checks.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_callee_modules: set[str] = set()


def callee(function: F) -> F:
    """Compile a function that only kernels call."""
    _callee_modules.add(function.__module__)
    return cast(F, numba.njit(**_OPTIONS)(function))


def strict(function: F) -> F:
    """Compile a callee whose arithmetic the compiler may not reorder, because it would cancel or underflow."""
    _callee_modules.add(function.__module__)
    return cast(F, numba.njit(**_OPTIONS | {"fastmath": False})(function))


def kernel(function: F) -> F:
    """Compile a function on first use, once for each combination of dtypes.

    Arrays must be contiguous and in native byte order, and a scalar argument must keep one type.
    """
    dispatcher = numba.njit(function)
    compiled: dict[tuple[Any, ...], Any] = {}

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        if compiled:
            try:
                return dispatcher(*args)
            except TypeError:
                pass  # no overload for these dtypes yet
        return first_call(args)

    def first_call(args: tuple[Any, ...]) -> Any:
        signature = tuple(map(_numba_type, args, function.__annotations__.values()))
        with _compiling:
            if signature not in compiled:
                owner, overload = _compile(function, signature)
                dispatcher.add_overload(overload)
                dispatcher.disable_compile()
                compiled[signature] = owner  # the machine code lives as long as its owner
        return dispatcher(*args)

    return cast(F, call)


def _numba_type(value: Any, annotation: Any) -> Any:
    if isinstance(value, np.ndarray):
        return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C", readonly=annotation != Out)
    return numba.typeof(value)


def _compile(function: Any, signature: tuple[Any, ...]) -> tuple[Any, Any]:
    # Numba names cache files by __qualname__. Processes that add different signatures to one file at once
    # corrupt it, and Numba does not notice a change to a callee in another file, so both go in the name.
    twin = types.FunctionType(function.__code__, function.__globals__, function.__name__)
    sources = [_checksum(name) for name in sorted({__name__, *_callee_modules})]
    twin.__qualname__ = f"{function.__name__}_{zlib.crc32(f'{signature}{sources}'.encode()):08x}"
    try:
        owner = numba.njit(cache=True, **_OPTIONS)(twin)
        if overload := _from_cache(owner, signature):
            return owner, overload
        owner.compile(signature)
    except (RuntimeError, OSError):  # no folder that a cache can be written to
        owner = numba.njit([signature], **_OPTIONS)(twin)
    return owner, owner.overloads[signature]


@functools.cache
def _checksum(module: str) -> int:
    return zlib.crc32(inspect.getsource(sys.modules[module]).encode())


def _from_cache(owner: Any, signature: tuple[Any, ...]) -> Any:
    """Numba's own way to its cache first imports the whole compiler, which costs 0.3 s and 50 MB."""
    with contextlib.suppress(AttributeError, ImportError, OSError):  # these names are not public
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.runtime import rtsys

        with global_compiler_lock:
            rtsys.initialize(owner.targetctx)
            return owner._cache._load_overload(signature, owner.targetctx)


THREADS: int = min(8, numba.config.NUMBA_NUM_THREADS)
_pool: ThreadPoolExecutor
_compiling: threading.Lock


def _renew_threading() -> None:
    """A forked child inherits the pool and the lock, but not the threads that would release them."""
    global _pool, _compiling
    _pool = ThreadPoolExecutor(max(1, THREADS - 1), "streammetrics")
    _compiling = threading.Lock()


_renew_threading()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_threading)


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order. The caller works too, so nested use cannot deadlock."""
    if THREADS == 1 or len(items) < 2:
        return [function(item) for item in items]
    futures = {i: _pool.submit(function, items[i]) for i in reversed(range(1, len(items)))}
    own = {i: function(item) for i, item in enumerate(items) if i == 0 or futures[i].cancel()}
    return [own[i] if i in own else futures[i].result() for i in range(len(items))]


def spans(rows: int, longest: int | None = None, lead: int = 0) -> list[slice]:
    """Cut `rows` into one slice a thread, or more where a slice would exceed `longest`.

    The first is longer by `lead`: the rows that the caller gets through while the other threads wake.
    """
    length = max(1, min(-(-(rows - lead) // THREADS), longest or rows))
    edges = [0, *range(lead + length, rows, length), rows]
    return [slice(*pair) for pair in itertools.pairwise(edges)]
