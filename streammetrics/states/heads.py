"""Several states that each see rows of their own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ..batch import Batch, Schema, Segments
from ..batch.schema import agree, checked_schema
from ..errors import DataError, MergeError
from ..kernel import IntArray
from ..messages import Message, message_of
from ..storage import require
from .composite import AnyState, CompositeState
from .state import SlotMap


class HeadBatches(Batch):
    """A batch for each head that has one. It has no columns of its own, only what an accumulator asks of a batch."""

    def __init__(self, heads: dict[str, Batch]) -> None:
        self.heads, self.learned = heads, {}
        self.omitted = sum(batch.omitted for batch in heads.values())
        self.size = max((batch.size + batch.omitted for batch in heads.values()), default=0)


@dataclass(slots=True)
class _Staged:
    head: str
    batch: Batch
    staged: Any


@dataclass(slots=True)
class InHead:
    """A context whose refusals of a batch or a merge say which head they came from."""

    head: str

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and isinstance(error, DataError | MergeError):
            error.args = (Message(f"in the head {self.head!r}, ", message_of(error)),)


class HeadStates(CompositeState):
    """No two heads share a state, and each has its own schema and count of omitted rows. There is only one slot."""

    def __init__(self, templates: Mapping[str, AnyState], owners: Mapping[str, str] | None = None) -> None:
        super().__init__(templates, {head: head for head in templates})
        self.schemas: dict[str, Schema] = {head: {} for head in templates}
        self.omitted = dict.fromkeys(templates, 0)

    def stage(self, batch: Batch, segments: Segments | None) -> list[Any]:
        assert isinstance(batch, HeadBatches)
        staged = []
        for head, own in batch.heads.items():
            with InHead(head):
                staged.append(_Staged(head, own, self[head].stage(own, None) if own.size else None))
        return staged

    def commit(self, staged: list[_Staged], slots: IntArray | None) -> None:
        for part in staged:
            self.omitted[part.head] += part.batch.omitted
            if part.batch.size:
                self[part.head].commit(part.staged, None)
                self.schemas[part.head] |= part.batch.known | part.batch.learned

    def check_merge(self, other: Self) -> None:
        for head, schema in self.schemas.items():
            with InHead(head):
                for name, value in other.schemas[head].items():
                    agree(schema, name, value, MergeError)
                self[head].check_merge(other[head])

    def merge(self, other: Self, slot_map: SlotMap) -> None:
        super().merge(other, slot_map)
        for head in self.parts:
            self.schemas[head] |= other.schemas[head]
            self.omitted[head] += other.omitted[head]

    def dump(self) -> dict[str, Any]:
        return {"heads": [[head, self[head].dump(), self.schemas[head], self.omitted[head]] for head in self.parts]}

    def restore(self, saved: dict[str, Any], schema: Schema) -> None:
        require([head for head, *_ in saved["heads"]] == list(self.parts), "the heads do not match the settings")
        for head, state, own_schema, omitted in saved["heads"]:
            require(type(omitted) is int and omitted >= 0, "the rows omitted are no count")
            self.schemas[head], self.omitted[head] = checked_schema(own_schema), omitted
            self[head].restore(state, self.schemas[head])
