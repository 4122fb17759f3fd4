import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(12, 2, dropout=0.1)
        self.norm = nn.LayerNorm(12)

    def forward(self, x):
        y = self.norm(self.attention(x, x, x, need_weights=False)[0])
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.FLASH_ATTENTION):
            y = y.unsqueeze(0)
            return nn.functional.scaled_dot_product_attention(y, y, y, is_causal=True)


def get_init_inputs():
    return []


def get_inputs():
    return [torch.randn(5, 2, 12)]
