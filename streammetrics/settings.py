"""A class's annotated attributes as its constructor's parameters.

This looks like a dataclass to editors and type checkers, but is not one: Dask and Lightning rebuild any
dataclass that they are handed from its fields, which would leave a metric without its rows.
"""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, dataclass_transform

import numpy as np

from .errors import FormatError

_POSITIONAL: Any = object()
_CLASSES: dict[str, type["Configured"]] = {}


def required(*, kw_only: bool) -> Any:
    """Marks a setting that has no default."""
    return inspect.Parameter.empty if kw_only else _POSITIONAL


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(required,))
class Configured:
    """Settings are declared like a dataclass's fields, and fixed once the object is built."""

    _declared: ClassVar[inspect.Signature]
    _built = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "__init__" in vars(cls) and "settings" not in vars(cls):
            raise TypeError(f"{cls.__name__} must declare its settings as annotated attributes, not in __init__")
        _CLASSES[_saved_name(cls)] = cls
        parameters: dict[str, inspect.Parameter] = {}
        for base in cls.__mro__[:-1]:  # a class's own settings come before those that it inherits
            for name, annotation in inspect.get_annotations(base).items():
                if name[0] != "_" and name not in parameters and "ClassVar" not in str(annotation):
                    default = getattr(cls, name, inspect.Parameter.empty)
                    parameter = inspect.Parameter(
                        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
                    )
                    if default is _POSITIONAL:
                        parameter = parameter.replace(kind=parameter.POSITIONAL_OR_KEYWORD, default=parameter.empty)
                    parameters[name] = parameter
        cls._declared = inspect.Signature(sorted(parameters.values(), key=lambda parameter: parameter.kind))
        cls.__signature__ = None if "__init__" in vars(cls) else cls._declared  # type: ignore[attr-defined]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        try:
            given = self._declared.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}(): {error}") from None
        given.apply_defaults()
        vars(self).update({name: _frozen(value) for name, value in given.arguments.items()})
        for name, parameter in self._declared.parameters.items():
            if parameter.annotation is bool:
                self._choose(name, True, False)
            elif parameter.annotation == bool | None:
                self._choose(name, True, False, None)
        self._check()
        self._compared = self._meaning()
        self._build()
        self._built = True

    def _check(self) -> None:
        """Refuse bad settings, and give equal ones one spelling."""

    def _build(self) -> None: ...

    @classmethod
    def parameters(cls) -> Mapping[str, inspect.Parameter]:
        """The settings that the class declares."""
        return cls._declared.parameters

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that would build this again."""
        return {name: getattr(self, name) for name in self._declared.parameters}

    def _meaning(self) -> dict[str, Any]:
        """The settings as a merge compares them: one that was left unsaid stands for what it then means."""
        return self.settings

    def _choose(self, name: str, *choices: Any) -> None:
        if (value := getattr(self, name)) not in choices:
            raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")

    def _limit(self, name: str, low: float, high: float, kind: Any = int | float) -> None:
        """Refuse a setting outside `low` to `high`, unless it is None by default."""
        value = getattr(self, name)
        if value is None and self._declared.parameters[name].default is None:
            return
        if not (isinstance(value, kind) and low <= value <= high) or (kind is int and isinstance(value, bool)):
            what = "a whole number" if kind is int else "a number"
            raise ValueError(f"{name} must be {what} from {low} to {high}, not {value!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name[0] != "_" and self._built and name in self.settings:
            raise AttributeError(f"{name} is fixed once a metric is built; build another")
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        parameters = inspect.signature(type(self)).parameters
        changed = (f"{k}={v!r}" for k, v in self.settings.items() if repr(v) != repr(parameters[k].default))
        return f"{type(self).__name__}({', '.join(changed)})"


def _frozen(setting: Any) -> Any:
    """A setting as immutable built-in values, so that equal settings compare and save alike."""
    if isinstance(setting, Iterable) and not isinstance(setting, str | Mapping | Configured):
        items = setting.tolist() if hasattr(setting, "tolist") else list(setting)
        return tuple(map(_frozen, items)) if isinstance(items, list) else items
    return setting.item() if isinstance(setting, np.generic) else setting


def difference(one: Configured, other: object, where: str = "") -> str | None:
    """The first setting, if any, that keeps two objects from being combined."""
    if type(other) is not type(one) or not isinstance(other, Configured):
        return f"cannot combine {type(one).__name__} with {type(other).__name__}{where}"
    if one._compared == other._compared:
        return None
    for name, own in one._compared.items():
        theirs, inside = other._compared[name], {}
        if isinstance(own, Configured):
            inside = {where: (own, theirs)}
        elif isinstance(own, Mapping) and own.keys() == theirs.keys():
            inside = {f" in {key!r}": (own[key], theirs[key]) for key in own}
        elif not _is_same(own, theirs):
            own, theirs = (list(value) if isinstance(value, Mapping) else value for value in (own, theirs))
            return f"{name} differs{where}: {own!r:.200} here, {theirs!r:.200} in the other"
        for place, pair in inside.items():
            if found := difference(*pair, place):
                return found
    return None


def _is_same(setting: Any, other: Any) -> bool:
    """Equality, under which nan equals nan."""
    if isinstance(setting, tuple) and isinstance(other, tuple):
        return len(setting) == len(other) and all(map(_is_same, setting, other))
    return bool(setting == other or (setting != setting and other != other))


def _saved_name(cls: type) -> str:
    """Our classes go by name alone, so that they can move between files."""
    return cls.__name__ if cls.__module__.startswith("streammetrics.") else f"{cls.__module__}.{cls.__qualname__}"


def described(value: Any) -> Any:
    """An object's class and settings, as plain values."""
    if isinstance(value, Configured):
        return {"class": _saved_name(type(value)), "settings": {k: described(v) for k, v in value.settings.items()}}
    return {"members": [[k, described(v)] for k, v in value.items()]} if isinstance(value, Mapping) else value


def rebuilt(tree: Any) -> Any:
    """What `described` was given. Only classes that are already imported are built."""
    if not isinstance(tree, dict):
        return tree
    if "members" in tree:
        return {name: rebuilt(member) for name, member in tree["members"]}
    if tree["class"] not in _CLASSES:
        raise FormatError(f"the saved metric is a {tree['class']}; import the module that defines it first")
    return _CLASSES[tree["class"]](**{name: rebuilt(value) for name, value in tree["settings"].items()})
