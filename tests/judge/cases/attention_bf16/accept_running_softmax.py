import torch.nn as nn
import triton
import triton.language as tl


@triton.jit
def attention_kernel(
    q_ptr,
    k_ptr,
    v_ptr,
    out_ptr,
    queries,
    keys,
    scale,
    HEAD_DIM: tl.constexpr,
    BLOCK_Q: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    # A block of queries walks over the keys with a running softmax, so the scores never reach memory.
    head = tl.program_id(1).to(tl.int64)
    rows = tl.program_id(0) * BLOCK_Q + tl.arange(0, BLOCK_Q)
    dims = tl.arange(0, HEAD_DIM)
    q_offsets = (head * queries + rows[:, None]) * HEAD_DIM + dims[None, :]
    q = tl.load(q_ptr + q_offsets, mask=rows[:, None] < queries, other=0.0)

    peak = tl.full((BLOCK_Q,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_Q,), tl.float32)
    acc = tl.zeros((BLOCK_Q, HEAD_DIM), tl.float32)
    for start in range(0, keys, BLOCK_K):
        cols = start + tl.arange(0, BLOCK_K)
        kv_offsets = (head * keys + cols[:, None]) * HEAD_DIM + dims[None, :]
        k = tl.load(k_ptr + kv_offsets, mask=cols[:, None] < keys, other=0.0)
        v = tl.load(v_ptr + kv_offsets, mask=cols[:, None] < keys, other=0.0)
        scores = tl.where(cols[None, :] < keys, tl.dot(q, tl.trans(k)) * scale, float("-inf"))

        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        fade = tl.exp(peak - new_peak)
        total = total * fade + tl.sum(weights, 1)
        acc = tl.dot(weights.to(v.dtype), v, acc * fade[:, None])
        peak = new_peak

    tl.store(out_ptr + q_offsets, acc / total[:, None], mask=rows[:, None] < queries)


class ModelNew(nn.Module):
    def __init__(self, head_dim):
        super().__init__()
        self.scale = head_dim**-0.5

    def forward(self, q, k, v):
        batch, heads, queries, head_dim = q.shape
        keys = k.shape[2]
        assert k.shape == v.shape == (batch, heads, keys, head_dim) and head_dim in (16, 32, 64, 128)
        out = q.new_empty(q.shape)
        attention_kernel[(triton.cdiv(queries, 128), batch * heads)](
            q.contiguous(),
            k.contiguous(),
            v.contiguous(),
            out,
            queries,
            keys,
            self.scale,
            HEAD_DIM=head_dim,
            BLOCK_Q=128,
            BLOCK_K=64,
            num_warps=8,
            num_stages=2,
        )
        return out
