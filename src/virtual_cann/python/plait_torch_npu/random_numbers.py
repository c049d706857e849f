"""Random numbers from the CPU's generator, which follow the state of the NPU's.

An NPU generator's state is a seed and an offset. Each operator seeds a CPU generator from the two,
and moves the offset on. So whatever saves, restores or sets that state works as on an NPU.
"""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch_npu

# torch_npu takes only multiples of four.
_OFFSET_STEP = 4
_lock = threading.RLock()


def next_seed(generator: torch.Generator | None, device: int) -> int:
    source = generator or torch_npu.npu.default_generators[device]
    if source.device.type != "npu":
        raise RuntimeError(
            f"Expected a 'npu' device type for generator but found '{source.device.type}'"
        )
    with _lock:
        offset = source.get_offset()
        source.set_offset(offset + _OFFSET_STEP)
    digest = hashlib.blake2b(f"{source.initial_seed()} {offset}".encode(), digest_size=7).digest()
    return int.from_bytes(digest, "little")


def cpu_generator(seed: int) -> torch.Generator:
    return torch._C.Generator("cpu").manual_seed(seed)


@contextmanager
def default_cpu_generator(seed: int) -> Iterator[None]:
    """For a kernel that takes no generator. The program's own CPU numbers are not disturbed."""
    with _lock:
        state = torch.default_generator.get_state()
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            torch.default_generator.set_state(state)
