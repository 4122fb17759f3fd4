"""Each token's loss over GPT-2's vocabulary: rows too long for registers."""

import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def forward(self, logits, targets):
        return F.cross_entropy(logits, targets, reduction="none")


tokens = 3072
vocabulary = 50257


def get_inputs():
    return [3 * torch.randn(tokens, vocabulary), torch.randint(0, vocabulary, (tokens,))]


def get_init_inputs():
    return []
