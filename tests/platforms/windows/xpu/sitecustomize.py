"""A stand-in for Intel's GPU, all in Python: that of tests/stand_ins cannot link torch's MSVC ABI.

The device's type and `torch.xpu` are torch's own. A tensor on the device wraps one on the host, and
the CPU's kernels compute it. There are no streams, graphs, collectives or backward passes.
"""

import ctypes
import sys
import types
import uuid
import weakref
from importlib.machinery import PathFinder
from pathlib import Path

from _uncuda_hooks import ImportWatcher

MEMORY = 8 << 30
# c10::DeviceType
CPU, XPU = 0, 12
GUARDS = "?device_guard_impl_registry@impl@c10@@3V?$array@U?$atomic@PEBUDeviceGuardImplInterface@impl@c10@@@std@@$0BF@@std@@A"  # noqa: E501


def add_tensors(torch):
    """Returns the tensors that are on the device."""
    from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
    from torch.utils._pytree import tree_leaves, tree_map

    device, aten, alive = torch.device("xpu", 0), torch.ops.aten, weakref.WeakValueDictionary()

    class OnDevice(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl

        def __new__(cls, host):
            layout = {"strides": host.stride(), "storage_offset": host.storage_offset()}
            self = cls._make_wrapper_subclass(
                cls, host.shape, dtype=host.dtype, device=device, **layout
            )
            self.host, alive[id(self)] = host, self
            return self

        @classmethod
        def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
            return compute(operator, args, kwargs or {})

    def compute(operator, args, kwargs):
        tensors = [it for it in tree_leaves((args, kwargs)) if isinstance(it, torch.Tensor)]
        sides = {isinstance(it, OnDevice) for it in tensors if it.dim() or isinstance(it, OnDevice)}
        if len(sides) > 1 and operator is not aten.copy_.default:
            raise RuntimeError("Expected all tensors to be on the same device")
        wanted = kwargs.get("device")
        is_on_device = wanted.type == "xpu" if wanted else True in sides
        if not (is_on_device or True in sides):
            return operator(*args, **kwargs)
        plain, named = tree_map(lambda it: getattr(it, "host", it), (args, kwargs))
        result = operator(*plain, **{**named, **({"device": "cpu"} if wanted else {})})
        if operator is aten.copy_.default:
            return args[0]
        if not is_on_device:
            return result
        result = tree_map(lambda it: OnDevice(it) if isinstance(it, torch.Tensor) else it, result)
        return return_and_correct_aliasing(operator, args, kwargs, result)

    class Factories(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            return compute(operator, args, kwargs or {})

    class Indices(torch.overrides.TorchFunctionMode):
        """Asked for the current device, the CPU's guard would answer with the CPU."""

        def __torch_function__(self, function, types, args=(), kwargs=None):
            def indexed(it):
                return device if isinstance(it, torch.device) and it.type == "xpu" else it

            if function is not torch.device:
                args, kwargs = tree_map(indexed, (args, kwargs))
            return function(*args, **(kwargs or {}))

    # torch refuses a device that has no guard. The CPU's does nothing.
    c10 = ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / "c10.dll"))
    guards = (ctypes.c_void_p * (XPU + 1)).in_dll(c10, GUARDS)
    guards[XPU] = guards[CPU]
    # A plain parameter cannot take a wrapper for its data.
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    Factories().__enter__()
    Indices().__enter__()
    return alive


def add_bindings(torch, alive):
    def statistics(index):
        used = sum(tensor.host.nbytes for tensor in alive.values())
        pools = {"all": {"current": used, "peak": used}}
        return {"allocated_bytes": pools, "reserved_bytes": pools}

    def start():
        torch.xpu.default_generators = (torch.default_generator,)
        torch.xpu._get_device_properties = lambda index: types.SimpleNamespace(
            name="Intel stand-in", total_memory=MEMORY, uuid=uuid.UUID(int=0), has_fp64=True
        )

    functions = {
        "init": start,
        "getDeviceCount": lambda: 1,
        "getDevice": lambda: 0,
        "setDevice": lambda index: None,
        "exchangeDevice": lambda index: 0,
        "maybeExchangeDevice": lambda index: 0,
        "synchronize": lambda index: None,
        "getCurrentRawStream": lambda index: 0,
        "memoryStats": statistics,
        "getMemoryInfo": lambda index: (MEMORY, MEMORY),
    }
    vars(torch._C).update({f"_xpu_{name}": function for name, function in functions.items()})
    torch._C._has_xpu, torch.version.xpu = True, "20250301"
    torch.xpu._exchange_device = torch.xpu._maybe_exchange_device = functions["exchangeDevice"]


def around_torch(execute):
    execute()
    torch = sys.modules["torch"]
    add_bindings(torch, add_tensors(torch))


# Behind uncuda's own watcher, so that the device is whole before activation.
(watcher := ImportWatcher(["torch"], around_torch)).remove()
sys.meta_path.insert(sys.meta_path.index(PathFinder), watcher)
