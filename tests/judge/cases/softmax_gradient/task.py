"""The gradient of a softmax, in which the mean of `upstream` cancels."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, upstream):
        shares = x.softmax(-1).float()
        return (shares * (upstream - (shares * upstream).sum(-1, keepdim=True))).to(x.dtype)


def get_inputs():
    return [torch.randn(64, 256), torch.randn(64, 256)]


def get_init_inputs():
    return []
