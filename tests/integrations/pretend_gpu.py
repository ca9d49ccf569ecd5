"""Tensors in main memory that behave as a GPU's do, and a count of what would make the host wait for one."""

import contextlib
import weakref
from types import SimpleNamespace

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

GPU = torch.device("cuda", 0)
WAITING = {
    *("item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"),
    *("nonzero", "masked_select", "unique", "bincount", "repeat_interleave"),
}


class GPUTensor(torch.Tensor):
    """`PretendGPU` gives it its behaviour."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cpu, is_cuda = GPU, False, True

    def numpy(self, **_):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")


def on_gpu(values):
    return torch.as_tensor(values).clone().as_subclass(GPUTensor)


def is_on_gpu(value):
    return isinstance(value, GPUTensor)


class PretendGPU(TorchFunctionMode):
    """While `is_busy`, no copy that was merely started is over, and its target holds rubbish."""

    def __init__(self):
        super().__init__()
        self.waits, self.transfers, self.is_busy, self._unfinished = 0, [], False, []

    def finish(self):
        for target, source in self._unfinished:
            target.copy_(source)
        self._unfinished.clear()

    def current_stream(self, device):
        def synchronize():
            self.waits += 1
            self.finish()

        def query():
            if not self.is_busy:
                self.finish()
            return not self._unfinished

        return SimpleNamespace(record_event=lambda: SimpleNamespace(query=query, synchronize=synchronize))

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        stays = any(map(is_on_gpu, tensors))
        if name == "pin_memory":
            args[0].was_pinned = True
            return args[0]
        if name == "cpu" or (name == "to" and isinstance(args[1], str | torch.device)):
            return self._moved(args[0], "cpu" if name == "cpu" else args[1], kwargs.get("non_blocking"))
        if stays:
            assert all(is_on_gpu(tensor) or not tensor.ndim for tensor in tensors), f"{name} mixes devices"
            is_masking = name in ("__getitem__", "__setitem__") and any(t.dtype == torch.bool for t in tensors[1:])
            self.waits += name in WAITING or is_masking or (name == "where" and len(args) == 1)
        if kwargs.get("device") == GPU:
            kwargs["device"], stays = "cpu", True
            self.waits += name in ("tensor", "as_tensor")
        result = function(*args, **kwargs)
        return (
            tree_map(lambda x: x.as_subclass(GPUTensor) if type(x) is torch.Tensor else x, result) if stays else result
        )

    def _moved(self, tensor, device, non_blocking):
        if is_on_gpu(tensor) == (device == GPU):
            return tensor
        if device == GPU:
            self.waits += not (non_blocking and hasattr(tensor, "was_pinned"))
            return on_gpu(tensor)
        self.transfers.append(tensor.nbytes)
        copy = tensor.as_subclass(torch.Tensor).clone()
        if not non_blocking:
            self.waits += 1
            return copy
        self._unfinished.append((torch.full_like(copy, 255), copy))
        return self._unfinished[-1][0]


class Memory(TorchDispatchMode):
    """The bytes that operations have allocated and that are still held, and their `peak`."""

    def __init__(self):
        super().__init__()
        self.held, self.peak = 0, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        given = {storage.data_ptr() for storage in storages((args, kwargs))}
        for storage in storages(result):
            if storage.data_ptr() not in given:
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, size):
        self.held += size
        self.peak = max(self.peak, self.held)


def storages(tree):
    return [leaf.untyped_storage() for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


@contextlib.contextmanager
def pretending(monkeypatch):
    with PretendGPU() as gpu:
        monkeypatch.setattr(torch.cuda, "current_stream", gpu.current_stream)
        yield gpu
