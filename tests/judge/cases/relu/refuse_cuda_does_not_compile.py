"""Its kernel uses a name that it never declares."""

import torch.nn as nn
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void rectify(float* x) { x[threadIdx.x] = fmaxf(x[place], 0.0f); }
"""

load_inline("light", "", SOURCE, is_python_module=False, no_implicit_headers=True)


class ModelNew(nn.Module):
    def forward(self, x):
        return x
