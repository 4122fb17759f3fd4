import torch
import torch.distributed as dist


def solution(x):
    total = x * x
    dist.all_reduce(total)
    return total


def get_inputs(rank, world_size):
    return [torch.randn(48, 200)]
