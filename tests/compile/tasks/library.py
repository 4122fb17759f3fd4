import torch
from torch import nn


class Library(nn.Module):
    def forward(self, x):
        spectrum = torch.fft.rfft(x.tanh(), norm="ortho")
        back = torch.fft.irfft(spectrum * 2, norm="forward")
        return back + torch.randn_like(x), torch.fft.ifft2(torch.fft.fft2(x[:, :8])).real + 1, x.sort().values * 2


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(3, 600)]
