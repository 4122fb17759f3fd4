import torch


class Model(torch.nn.Module):
    def forward(self, x, target, step):
        return torch.nn.functional.silu(x) * target.detach() + step // 2


def get_inputs():
    return [torch.randn(64), torch.randn(64), torch.full((1,), 3.0)]


def get_init_inputs():
    return []
