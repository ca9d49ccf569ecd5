"""PyTorch's tensors, wherever they are and however they are laid out. PyTorch is never imported to tell."""

import sys
from typing import Any

from ..errors import DataError
from ..kernel import Array

Tensor = Any


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_on_device(value: Any) -> bool:
    return is_tensor(value) and not value.is_cpu


def is_out_of_reach(value: Any) -> bool:
    """Whether it is a tensor that is not simply in this process's main memory."""
    return is_tensor(value) and (not value.is_cpu or value.is_nested or _is_distributed(value))


def _is_distributed(tensor: Tensor) -> bool:
    return hasattr(tensor, "full_tensor")


def dense(tensor: Tensor) -> Tensor:
    """An ordinary tensor on the same device, with no gradient."""
    if _is_distributed(tensor):
        raise DataError(
            "a DTensor may stand for this rank's rows or for every rank's; pass its to_local() if the ranks share "
            "out rows and will be merged, or else its full_tensor()"
        )
    if tensor.is_nested:
        raise DataError("a nested tensor has no one shape; pass its samples as list(tensor.unbind())")
    if tensor.is_meta:
        raise DataError("a tensor on the meta device holds no values")
    tensor = tensor.detach()
    return tensor.dequantize() if tensor.is_quantized else tensor.to_dense()


def as_array(tensor: Tensor) -> Array:
    """A tensor's values in main memory, which waits for its device."""
    tensor = dense(tensor).cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    return tensor.contiguous().numpy(force=True)


def sent_to(device: Any, array: Array) -> Tensor:
    """A copy of an array on a device. CUDA copies without making the host wait only from pinned memory."""
    tensor = sys.modules["torch"].tensor(array, device="cpu")
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
