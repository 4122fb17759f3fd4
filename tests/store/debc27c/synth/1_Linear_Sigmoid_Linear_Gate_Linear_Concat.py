import torch
import torch.nn as nn


class Model(nn.Module):
    """Applies linear, sigmoid, linear, gate, linear and concat."""

    def __init__(self, in_features, hidden_features, out_features):
        super().__init__()
        self.linear1 = nn.Linear(in_features, hidden_features)
        self.linear2 = nn.Linear(hidden_features, out_features)
        self.linear3 = nn.Linear(out_features, out_features)

    def forward(self, x, y):
        x = self.linear1(x)
        x = torch.sigmoid(x)
        x = self.linear2(x)
        out = x * torch.sigmoid(y)
        out = self.linear3(out)
        x = torch.cat([out, x], dim=-1)
        return x


batch_size = 4
in_features = 41
seq_len = 32
hidden_features = 26
out_features = 16


def get_inputs():
    x = torch.randn(batch_size, seq_len, in_features)
    y = torch.randn(batch_size, seq_len, out_features)
    return [x, y]


def get_init_inputs():
    return [in_features, hidden_features, out_features]
