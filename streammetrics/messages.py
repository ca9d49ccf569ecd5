"""Messages that name a setting, which Python and the command line each spell in their own way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Setting:
    """A setting that a message names, under its Python name, and perhaps the value to give it."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"{self.name}=" if self.value is None else f"{self.name}={self.value!r}"


@dataclass(frozen=True)
class Advice:
    """A mend that takes different steps in Python and on the command line."""

    python: str
    command_line: str

    def __str__(self) -> str:
        return self.python


class Message(str):
    """Text as Python's users read it, which remembers its parts. An f-string would forget them.

    >>> Message("the scores are logits; pass ", Setting("from_logits", True))
    'the scores are logits; pass from_logits=True'
    """

    parts: tuple[str | Setting | Advice, ...]

    def __new__(cls, *parts: str | Setting | Advice) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, self.parts


def message_of(error: BaseException) -> str:
    """What an error says, with its parts if it has any."""
    return error.args[0] if len(error.args) == 1 and isinstance(error.args[0], Message) else str(error)


def for_command_line(text: str | Setting | Advice, option: Callable[[Setting], str]) -> str:
    """A message with each setting spelled by `option`."""
    if isinstance(text, Message):
        return "".join(for_command_line(part, option) for part in text.parts)
    if isinstance(text, Advice):
        return for_command_line(text.command_line, option)
    return option(text) if isinstance(text, Setting) else text
