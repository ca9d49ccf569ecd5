"""Compiling Numba kernels with a safe cache, and spreading large jobs over threads."""

import contextlib
import dis
import functools
import hashlib
import itertools
import os
import sys
import threading
import types
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
Out = Annotated[Array, "written to"]
"""Marks the arguments that a kernel writes to. Every other array is compiled as read-only."""
Signature = tuple[Any, ...]

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

# Reordering lets sums vectorise. `nnan` and `ninf` would let the compiler delete our input checks.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def callee(function: F) -> F:
    """Compile a function that only kernels call."""
    return cast(F, numba.njit(**_OPTIONS)(function))


def strict(function: F) -> F:
    """Compile a callee whose arithmetic the compiler may not reorder, because it would cancel or underflow."""
    return cast(F, numba.njit(**_OPTIONS | {"fastmath": False})(function))


def kernel(function: F) -> F:
    """Compile a function on first use, once for each combination of dtypes.

    Arrays must be contiguous and in native byte order, and a scalar argument must keep one type.
    """
    if numba.config.DISABLE_JIT:
        return cast(F, _interpreted(function))
    compiled: dict[Signature, Any] = {}
    shared = None  # one dispatcher for every signature, which chooses among them faster than Python can

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        if shared is not None:
            try:
                return shared(*args)
            except TypeError:
                pass  # no overload for these dtypes yet
            except SystemError as error:  # how Numba reports a Ctrl-C that comes while it wraps arrays for return
                raise _first_cause(error) from None
        return compiled_for(tuple(map(_numba_type, args, function.__annotations__.values())))(*args)

    def compiled_for(signature: Signature) -> Any:
        nonlocal shared
        with _compiling:
            if signature not in compiled:
                compiled[signature] = _compile(function, signature)
                with contextlib.suppress(Exception):  # these names are not public
                    dispatcher = shared or numba.njit(function)
                    dispatcher.add_overload(compiled[signature].overloads[signature])
                    dispatcher.disable_compile()
                    shared = dispatcher
            return compiled[signature]

    return cast(F, call)


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if isinstance(error, SystemError) and error.__cause__ else error


def _borrowed(_: Any, array: Any) -> Any:
    def without_owner(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        owner = context.data_model_manager[array].get_field_position("meminfo")
        return builder.insert_value(arguments[0], arguments[0].type.elements[owner](None), owner)

    return array(array), without_owner


borrowed: Callable[[Array], Array] = np.asarray if numba.config.DISABLE_JIT else numba.extending.intrinsic(_borrowed)
"""A kernel's argument, as a view whose slices count no references. Each count costs more than a short loop."""


def as_kernel(function: F) -> F:
    """A callee that Python can call too."""
    return kernel(getattr(function, "py_func", function))


def _numba_type(value: Any, annotation: Any) -> Any:
    if isinstance(value, np.ndarray):
        return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C", readonly=annotation != Out)
    return numba.typeof(value)


def _interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel under `NUMBA_DISABLE_JIT=1`, with Numba's arithmetic: 64 bits wide, and silent on overflow."""

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        with np.errstate(all="ignore"):
            return _unboxed(function(*map(_widened, args, function.__annotations__.values())))

    return call


def _widened(value: Any, annotation: Any) -> Any:
    if isinstance(value, float):
        return np.float64(value)  # which, unlike Python's, can be divided by zero
    if annotation == Out or not isinstance(value, np.ndarray | np.generic) or value.itemsize >= 8:
        return value
    return value.astype({"f": np.float64, "i": np.int64, "u": np.int64}.get(value.dtype.kind, value.dtype))


def _unboxed(result: Any) -> Any:
    """Compiled code returns Python's scalars, not NumPy's."""
    if type(result) is tuple:
        return tuple(map(_unboxed, result))
    return result.item() if isinstance(result, np.generic) else result


def _compile(function: Any, signature: Signature) -> Any:
    """A dispatcher for this signature alone."""
    # The cache only saves time, so nothing that goes wrong in it may stop a run. A fault in the kernel raises again.
    with contextlib.suppress(Exception):
        return _compile_with_cache(function, signature)
    return numba.njit([signature], **_OPTIONS)(function)


def _compile_with_cache(function: Any, signature: Signature) -> Any:
    name = _cache_name(function, signature)
    twin = types.FunctionType(function.__code__, function.__globals__, function.__name__, None, function.__closure__)
    twin.__qualname__ = name  # Numba names cache files by this
    dispatcher = numba.njit(cache=True, **_OPTIONS)(twin)

    # Numba would run damaged machine code as it is, so a checksum of its files lies beside them.
    folder = Path(dispatcher.stats.cache_path)
    checksum = folder / f"{name}.crc"
    if checksum.exists() and checksum.read_bytes() == _checksum(_cache_files(folder, name)):
        _load_quickly(dispatcher, signature)
    else:
        for path in _cache_files(folder, name):
            path.unlink(missing_ok=True)
    if not dispatcher.signatures:
        dispatcher.compile(signature)
        checksum.write_bytes(_checksum(_cache_files(folder, name)))
    dispatcher.disable_compile()
    return dispatcher


def _cache_files(folder: Path, name: str) -> list[Path]:
    return sorted(folder.glob(f"*.{name}-*.nb[ci]"))


def _checksum(paths: list[Path]) -> bytes:
    return b"%08x" % zlib.crc32(b"".join(path.read_bytes() for path in paths))


def _load_quickly(dispatcher: Any, signature: Signature) -> None:
    """Numba's own way to its cache first imports the whole compiler, which costs 0.3 s and 50 MB."""
    with contextlib.suppress(Exception):  # these names are not public
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.runtime import rtsys

        with global_compiler_lock:
            rtsys.initialize(dispatcher.targetctx)
            if overload := dispatcher._cache._load_overload(signature, dispatcher.targetctx):
                dispatcher.add_overload(overload)


def _cache_name(function: Any, signature: Signature) -> str:
    """A name for one piece of machine code.

    Processes that add different signatures or CPUs to one file at once corrupt it, and Numba notices a change only
    in the kernel's own file. So all that the machine code depends on goes in the name.
    """
    dispatcher = numba.njit(**_OPTIONS)(function)
    cpu = dispatcher.targetctx.codegen().magic_tuple()
    compiler = sys.version, numba.__version__, numba.config.BOUNDSCHECK
    description = repr([signature, cpu, compiler, *_ingredients(dispatcher, set())])
    return f"{function.__name__}_{hashlib.sha256(description.encode()).hexdigest()[:16]}"


def _ingredients(value: Any, seen: set[Any]) -> Iterator[Any]:
    """What compiling freezes of a callee or a constant, and of all that it reaches, alike in every process."""
    parts: Iterable[Any] = ()
    if numba.extending.is_jitted(value):
        parts = value.py_func, value.targetoptions
    elif isinstance(value, types.FunctionType):
        yield value.__qualname__
        if value not in seen:
            seen.add(value)
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = value.__code__, value.__defaults__, enclosed, _globals_read(value.__code__, value.__globals__)
    elif isinstance(value, types.CodeType):
        parts = value.co_code, value.co_names, value.co_consts
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, dict):
        parts = sorted(value.items())
    elif isinstance(value, set | frozenset):
        parts = sorted(value, key=repr)
    elif isinstance(value, tuple | list):
        parts = len(value), getattr(value, "_fields", None), *value
    elif callable(value):  # a class or a library's function, whose repr may hold its address
        yield [getattr(value, name, None) for name in ("__name__", "_fields", "__members__")]
    else:
        yield value
    for part in parts:
        yield from _ingredients(part, seen)


def _globals_read(code: types.CodeType, namespace: dict[str, Any]) -> list[Any]:
    """The globals that `code` names, with `module.name` followed into the module."""
    values, module = [], None
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            value = namespace.get(instruction.argval)
        elif module and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            value = getattr(module, instruction.argval, None)
        elif isinstance(instruction.argval, types.CodeType):
            value = _globals_read(instruction.argval, namespace)
        else:
            continue
        module = value if isinstance(value, types.ModuleType) else None
        values.append(None if module else value)
    return values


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
