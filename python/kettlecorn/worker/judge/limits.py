"""The peak rates of the GPU, or of the one that the executor stands in for."""

from dataclasses import dataclass

import torch


@dataclass
class GpuLimits:
    major: int
    minor: int
    multiprocessors: int
    clock_khz: int
    memory_clock_khz: int
    bus_bits: int
    threads_per_multiprocessor: int
    shared_memory_per_multiprocessor: int


def gpu_limits() -> GpuLimits:
    gpu = torch.cuda.get_device_properties(0)
    return GpuLimits(
        gpu.major,
        gpu.minor,
        gpu.multi_processor_count,
        gpu.clock_rate,
        gpu.memory_clock_rate,
        gpu.memory_bus_width,
        gpu.max_threads_per_multi_processor,
        gpu.shared_memory_per_multiprocessor,
    )
