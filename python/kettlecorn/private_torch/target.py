"""The target GPU as `torch.cuda.get_device_properties` would describe it."""

from types import SimpleNamespace

import torch

from kettlecorn.target import GPU

H100 = SimpleNamespace(
    name=GPU.name.decode(),
    major=GPU.major,
    minor=GPU.minor,
    multi_processor_count=GPU.multiprocessors,
    regs_per_multiprocessor=GPU.registers_per_multiprocessor,
    max_threads_per_multi_processor=GPU.threads_per_multiprocessor,
    max_threads_per_block=GPU.threads_per_block,
    warp_size=GPU.warp_size,
    total_memory=GPU.memory,
    shared_memory_per_block=48 << 10,  # on every architecture, unless a kernel opts in to more
    shared_memory_per_block_optin=GPU.shared_memory_per_block,
    L2_cache_size=GPU.l2_cache,
    clock_rate=1_980_000,  # in kHz, like the next
    memory_clock_rate=2_619_000,
    memory_bus_width=5120,
    gcnArchName="",
)


def follow_torch_cuda() -> None:
    """Inductor keeps the functions that `torch.cuda` had when it was imported. This gives it those that it has now."""
    from torch._dynamo.device_interface import CudaInterface

    for name in ("get_device_properties", "current_device", "set_device", "synchronize"):
        setattr(CudaInterface, name, staticmethod(getattr(torch.cuda, name)))
