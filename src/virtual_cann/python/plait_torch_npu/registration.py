"""Gives PyTorch's dispatcher a replacement for each of torch_npu's kernels that computes.

An operator for which torch_npu has no kernel is left alone. As on an NPU, it is made of other
operators, or else torch_npu copies its operands to the CPU and warns.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch._C._dynamo import eval_frame
from torch._ops import OpOverload

from plait_torch_npu import attention, batch_norm, fused, recurrent
from plait_torch_npu.copies import Copy
from plait_torch_npu.host_kernel import HostKernel

Kernel = Callable[..., Any]

_NPU = "PrivateUse1"
_NPU_AUTOGRAD = "AutogradPrivateUse1"
_COMPOSITE = "CompositeImplicitAutograd"
_RUN_ON_CPU = ("CPU", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")

# These kernels of torch_npu's only allocate, make views, move bytes or call other operators.
_KEPT = {
    *("_copy_from_and_resize", "_fused_sdp_choice", "_lazy_clone", "_local_scalar_dense"),
    *("_npu_format_cast", "_pin_memory", "_reshape_alias", "_to_copy", "as_strided", "as_strided_"),
    *("contiguous", "copy_memory_", "empty", "empty_like", "empty_strided", "empty_with_format"),
    *("get_npu_format", "get_storage_size", "is_pinned", "is_set_to", "new_empty_strided"),
    *(
        "npu_change_data_ptr",
        "npu_format_cast",
        "npu_format_cast_",
        "npu_reshape",
        "record_stream",
        "resize_",
    ),
    *("resize_as_", "scaled_dot_product_attention", "set_", "squeeze", "unfold", "unsqueeze"),
    *("unsafe_empty_with_format", "view", "view_as_complex", "view_as_real"),
}
# One of its results stays on the host, so PyTorch's own composition is run on the NPU.
_COMPOSED = {"_pack_padded_sequence"}
# For operators that the CPU lacks: functions of CPU tensors, each of which counts as one operator.
_ON_HOST: dict[str, Kernel] = {**attention.KERNELS, **batch_norm.KERNELS, **fused.KERNELS}

# A registration lasts as long as its library.
_libraries: list[torch.library.Library] = []

_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key


def replace_kernels() -> None:
    libraries = {name: torch.library.Library(name, "IMPL") for name in ("aten", "npu")}
    _libraries.extend(libraries.values())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for full_name in torch._C._dispatch_get_all_op_names():
            namespace, _, name = full_name.partition("::")
            if namespace in libraries and name.partition(".")[0] not in _KEPT:
                _replace(libraries[namespace], full_name, name)


def _replace(library: torch.library.Library, full_name: str, overload: str) -> None:
    name = overload.partition(".")[0]
    if name in recurrent.COMPOSITIONS and name == overload:
        for key in (_NPU, _NPU_AUTOGRAD):
            library.impl(overload, recurrent.COMPOSITIONS[name], key)
        return
    if not _has_kernel(full_name, _NPU):
        return
    runs_on_cpu = any(_has_kernel(full_name, key) for key in _RUN_ON_CPU)
    is_composite = _has_kernel(full_name, _COMPOSITE) and not runs_on_cpu
    if overload == "copy_":
        library.impl(overload, _untraced(Copy()), _NPU)
    elif overload in _ON_HOST:
        library.impl(overload, _on_first_call(full_name, HostKernel, _ON_HOST[overload]), _NPU)
    elif is_composite or name in _COMPOSED:
        library.impl(overload, _on_first_call(full_name, _kernel_at, "CPU"), _NPU, with_keyset=True)
    elif runs_on_cpu:
        library.impl(overload, _on_first_call(full_name, HostKernel), _NPU)
    else:
        library.impl(overload, partial(_refuse, full_name), _NPU)
    # torch_npu's formulas for the gradients of PyTorch's operators call kernels of its own.
    if (
        library.ns == "aten"
        and (runs_on_cpu or is_composite)
        and _has_kernel(full_name, _NPU_AUTOGRAD)
    ):
        kernel = _on_first_call(full_name, _kernel_at, "AutogradCPU")
        library.impl(overload, kernel, _NPU_AUTOGRAD, with_keyset=True)


def _on_first_call(full_name: str, make: Callable[..., Kernel], *arguments: object) -> Kernel:
    """A program uses few of the 2,000 operators, so each kernel is made when it is needed."""
    kernel = cache(lambda: make(_operator_named(full_name), *arguments))
    return _untraced(lambda *args, **kwargs: kernel()(*args, **kwargs))


def _untraced(kernel: Kernel) -> Kernel:
    """torch.compile would trace a kernel that is written in Python as if it were the program."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return kernel(*args, **kwargs)

    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(call.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return call


def _operator_named(full_name: str) -> OpOverload:
    namespace, _, rest = full_name.partition("::")
    name, _, overload = rest.partition(".")
    operator: OpOverload = getattr(
        getattr(getattr(torch.ops, namespace), name), overload or "default"
    )
    return operator


def _kernel_at(operator: OpOverload, key: str) -> Kernel:
    return torch.library.get_kernel(operator, key).call_boxed


def _refuse(full_name: str, *args: object, **kwargs: object) -> None:
    raise NotImplementedError(
        f"the virtual CANN does not serve {full_name}: PyTorch has no such operator for the CPU, "
        "and Plait has no composition for it"
    )
