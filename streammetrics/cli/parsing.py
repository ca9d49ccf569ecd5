"""Two things that Typer does not do: take options in records, and refuse one that is given twice."""

import dataclasses
import functools
import inspect
from collections import Counter
from collections.abc import Callable
from typing import Any

from typer.core import TyperCommand


def with_records(command: Callable[..., None]) -> Callable[..., None]:
    """A command whose parameters may be dataclasses, as one that has an option for each of their fields."""
    own = inspect.signature(command).parameters
    records: dict[str, Any] = {name: p.annotation for name, p in own.items() if dataclasses.is_dataclass(p.annotation)}
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (inspect.signature(records[name]).parameters.values() if name in records else [own[name]])
    ]

    @functools.wraps(command)
    def call(**given: Any) -> None:
        for name, record in records.items():
            given[name] = record(**{field.name: given.pop(field.name) for field in dataclasses.fields(record)})
        command(**given)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


class StrictCommand(TyperCommand):
    """Refuses a second value for an option that takes one, where the first would be dropped without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, times in Counter(given).items():
            if times > 1 and not (parameter.multiple or getattr(parameter, "is_flag", False)):
                raise ValueError(f"{parameter.opts[0]} takes one value, but is given {times} times")
        return super().parse_args(ctx, args)
