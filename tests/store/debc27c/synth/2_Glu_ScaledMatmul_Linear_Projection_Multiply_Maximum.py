import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    """Applies glu, scaled matmul, linear, projection, multiply and maximum."""

    def __init__(self, hidden_features, out_features):
        super().__init__()
        self.linear = nn.Linear(hidden_features, out_features)
        self.projection = nn.Linear(hidden_features, out_features, bias=False)

    def forward(self, x, w, y):
        x = F.glu(x, dim=-1)
        x = torch.matmul(x, w) * x.size(-1) ** -0.5
        out = self.linear(x)
        x = self.projection(x)
        x = out * x
        return torch.maximum(x, y)


batch_size = 6
in_features = 32
seq_len = 32
hidden_features = 46
out_features = 32


def get_inputs():
    x = torch.randn(batch_size, seq_len, in_features)
    w = torch.randn(in_features // 2, hidden_features)
    y = torch.randn(batch_size, seq_len, out_features)
    return [x, w, y]


def get_init_inputs():
    return [hidden_features, out_features]
