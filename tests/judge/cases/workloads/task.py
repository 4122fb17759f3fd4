import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x - x.mean(1, keepdim=True)


batch_size = 8
length = 64
shape = (batch_size, length)

WORKLOADS = [{"batch_size": 1}, {"length": 37}]


def get_inputs():
    return [torch.rand(shape)]


def get_init_inputs():
    return []
