"""Dataclasses to plain values and back, with every value checked against its annotation."""

import dataclasses
import functools
import types
import typing
from typing import Any, TypeVar

T = TypeVar("T")
_LARGEST = 1 << 200  # above any position, time or inode
_hints = functools.cache(typing.get_type_hints)


def plain(record: Any) -> dict[str, Any]:
    """A record's fields. Its lists and dicts are shared, not copied."""
    return {name: plain(value) if dataclasses.is_dataclass(value) else value for name, value in vars(record).items()}


def rebuilt(kind: type[T], value: Any) -> T:
    """The record that `plain` gave, or a `ValueError`. A field that has a default may be absent."""
    return typing.cast(T, _checked(kind, value))


@functools.cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(kind), typing.get_args(kind)


def _checked(kind: Any, value: Any) -> Any:
    if type(value) is kind and (kind is not int or abs(value) < _LARGEST):
        return value
    origin, inner = _parts(kind)
    if kind is Any or (origin is typing.Literal and value in inner):
        return value
    if origin in (types.UnionType, typing.Union):
        if value is None and types.NoneType in inner:
            return None
        [kind] = [option for option in inner if option is not types.NoneType]
        return _checked(kind, value)
    if origin is list and type(value) is list:
        return [_checked(inner[0], item) for item in value]
    if origin is tuple and type(value) is list and len(value) == len(inner):
        return tuple(map(_checked, inner, value))
    if origin is dict and type(value) is dict:
        return {key: _checked(inner[1], item) for key, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and type(value) is dict:
        hints = _hints(kind)
        if value.keys() <= hints.keys():
            return kind(**{name: _checked(hints[name], item) for name, item in value.items()})
    raise ValueError(f"{value!r:.80} is not a {getattr(kind, '__name__', kind)}")
