import helion
import helion.language as hl
import torch


@helion.kernel(config=helion.Config(block_sizes=[8, 128]))
def gate(x, scale):
    out = torch.empty_like(x)
    for rows, columns in hl.tile(x.shape):
        out[rows, columns] = torch.sigmoid(x[rows, columns]) * scale[columns][None, :]
    return out
