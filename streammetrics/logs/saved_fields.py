"""Dataclasses to plain values and back, with every value checked against its annotation."""

import dataclasses
import functools
import itertools
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_LARGEST = 1 << 200  # above any position, time or inode
_PAIR = tuple[int, int]
_hints = functools.cache(typing.get_type_hints)
_is_record: Callable[[Any], bool] = functools.cache(dataclasses.is_dataclass)


def plain(record: Any) -> dict[str, Any]:
    """A record's fields. Its lists and dicts are shared, not copied."""
    return {name: plain(value) if _is_record(type(value)) else value for name, value in vars(record).items()}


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
        return _checked_list(inner[0], value)
    if origin is tuple and type(value) is list and len(value) == len(inner):
        return tuple(map(_checked, inner, value))
    if origin is dict and type(value) is dict:
        return {key: _checked(inner[1], item) for key, item in value.items()}
    if _is_record(kind) and type(value) is dict:
        hints = _hints(kind)
        if value.keys() <= hints.keys():
            return kind(**{name: _checked(hints[name], item) for name, item in value.items()})
    raise ValueError(f"{value!r:.80} is not a {getattr(kind, '__name__', kind)}")


def _checked_list(kind: Any, items: list[Any]) -> list[Any]:
    """Checksums, alone or in pairs, are most of a checkpoint of many files, so they are checked a list at a time."""
    if kind is int and _are_integers(items):
        return items
    are_pairs = kind == _PAIR and set(map(type, items)) == {list} and set(map(len, items)) == {2}
    if are_pairs and _are_integers([*itertools.chain.from_iterable(items)]):
        return [*map(tuple, items)]
    return [_checked(kind, item) for item in items]


def _are_integers(items: list[Any]) -> bool:
    return set(map(type, items)) == {int} and max(map(abs, items)) < _LARGEST
