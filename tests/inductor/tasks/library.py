import torch
from torch import nn


class Library(nn.Module):
    def forward(self, x):
        spectrum = torch.fft.rfft(x.tanh(), norm="ortho")
        back = torch.fft.irfft(spectrum * 2, norm="forward")
        corner = torch.fft.ifft2(torch.fft.fft2(torch.complex(x[:, :8], x[:, 8:16]))).real + 1
        return back + torch.randn_like(x), corner, x.sort().values * 2


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(3, 600)]
