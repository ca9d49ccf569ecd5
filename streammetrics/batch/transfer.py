"""The tensors among the arguments of `update`, packed on their device so that one copy brings them all over."""

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .scores import ReducedScores
from .tensors import Tensor, dense, is_out_of_reach, is_tensor

Arguments = dict[str, Any]

_ALIGNMENT = 16  # bytes, so that a place can be viewed as any dtype
_MOST_COLUMNS = 16  # a longer tuple is a column of values, not a tuple of columns


@dataclass(frozen=True)
class _Place:
    """Where a tensor lies among the packed bytes."""

    start: int
    size: int
    dtype: Any
    shape: tuple[int, ...]

    def within(self, packed: Tensor) -> Tensor:
        return packed[self.start : self.start + self.size].view(self.dtype).view(self.shape)


class Parcel:
    """One batch's arguments. Packing copies its device's tensors, and never waits for them."""

    def __init__(self, arguments: Arguments, copies_the_rest: bool = False) -> None:
        """With `copies_the_rest`, the caller may reuse the arguments in main memory too."""
        self.size = 0
        """The bytes that it holds on the device."""
        tensors: list[tuple[Tensor, _Place]] = []

        def stowed(value: Any) -> Any:
            if not is_out_of_reach(value):
                return _copied(value) if copies_the_rest else value
            tensor = dense(value)
            place = _Place(self.size, tensor.numel() * tensor.element_size(), tensor.dtype, tuple(tensor.shape))
            self.size += (place.size // _ALIGNMENT + 1) * _ALIGNMENT
            tensors.append((tensor, place))
            return place

        self._arguments = _mapped(stowed, arguments)
        self.packed: Tensor = None
        if tensors:
            self.packed = tensors[0][0].new_empty(self.size, dtype=sys.modules["torch"].uint8)
        for tensor, place in tensors:
            place.within(self.packed).copy_(tensor, non_blocking=True)

    def opened(self, arrived: Tensor) -> Arguments:
        """The arguments, given a copy of `packed` in main memory."""
        return _mapped(lambda value: value.within(arrived) if type(value) is _Place else value, self._arguments)


class Shipment:
    """Parcels on their way to main memory in one copy. They let go of their device's memory."""

    def __init__(self, parcels: Sequence[Parcel]) -> None:
        self._parcels, self._copied = parcels, None
        torch, parts = sys.modules["torch"], [parcel.packed for parcel in parcels if parcel.size]
        self._arrived = torch.empty(0)
        if parts:
            device = parts[0].device
            packed = torch.cat([part.to(device, non_blocking=True) for part in parts])
            self._arrived = packed.to("cpu", non_blocking=device.type == "cuda")
            if device.type == "cuda":
                self._copied = torch.cuda.current_stream(device).record_event()
        for parcel in parcels:
            parcel.packed = None

    def has_arrived(self) -> bool:
        return self._copied is None or self._copied.query()

    def opened(self) -> list[Arguments]:
        """Each parcel's arguments, waiting for them if they have not arrived."""
        if self._copied is not None and not self._copied.query():
            self._copied.synchronize()
        parts = self._arrived.split([parcel.size for parcel in self._parcels])
        return [parcel.opened(part) for parcel, part in zip(self._parcels, parts, strict=True)]


def holds_device_tensors(value: Any) -> bool:
    if value is None or type(value) is np.ndarray:
        return False
    return is_out_of_reach(value) or any(map(holds_device_tensors, _likely_tensors(value)))


def fetched(arguments: Arguments) -> Arguments:
    """The arguments in main memory, after one wait at most."""
    if not holds_device_tensors(arguments):
        return arguments
    parcel = Parcel(arguments)
    return parcel.opened(parcel.packed.cpu())


def _likely_tensors(value: Any) -> Any:
    """The parts of a container that tell whether it holds tensors, without a look at every row of a long list."""
    if isinstance(value, list | tuple):
        return value[: _MOST_COLUMNS if isinstance(value, tuple) else 1]
    if isinstance(value, ReducedScores):
        return value.columns.values()
    return value.values() if isinstance(value, Mapping) else ()


def _holds_tensors(value: Any) -> bool:
    return is_tensor(value) or type(value) is _Place or any(map(_holds_tensors, _likely_tensors(value)))


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """With `function` of each tensor in its place, and of each other part that holds none."""
    if isinstance(value, ReducedScores):
        return value.map(function)
    if isinstance(value, Mapping):
        return {name: _mapped(function, part) for name, part in value.items()}
    if isinstance(value, list | tuple) and _holds_tensors(value):
        parts = [_mapped(function, part) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    return function(value)


def _copied(value: Any) -> Any:
    return value.detach().clone() if is_tensor(value) else copy.deepcopy(value)
