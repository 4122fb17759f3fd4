"""Kernels of `fla-core`, the operators of flash-linear-attention."""

from experts.case import ROWS, SCALE, SHIFT, Case

_X, _XY = {"x": ROWS}, {"x": ROWS, "y": ROWS}
_WEIGHT, _AFFINE = {"w": SCALE}, {"w": SCALE, "b": SHIFT}
_SEQUENCE = "torch.randn(2, 75, 200)"
_HEADS = "torch.randn(2, 75, 2, 48)"  # batch, time, head, channel
_QKV = {"q": _HEADS, "k": _HEADS, "v": _HEADS}
_GATE = "torch.randn(2, 75, 2)"

_ACTIVATIONS = "fla.modules.activations.ops:"
_NORMS = "fla.modules.norm."

_SCORES = "scores = torch.einsum('bthd,bshd->bhts', q.float(), k.float()) * 48**-0.5"
_MIXED = "torch.einsum('bhts,bshd->bthd', scores, v.float()).to(v.dtype)"
_LINEAR = f"{_SCORES}\nscores = scores.tril()\n{_MIXED}"
_DECAYED = f"""
{_SCORES}
total = (F.logsigmoid(g.float()) / 16).cumsum(1).transpose(1, 2)
scores = (scores * (total[..., None] - total[..., None, :]).clamp(max=0).exp()).tril()
{_MIXED}
"""

CASES = [
    Case("sigmoid", _ACTIVATIONS + "sigmoid", _X, "x.sigmoid()", "expert(x)"),
    Case("logsigmoid", _ACTIVATIONS + "logsigmoid", _X, "F.logsigmoid(x) / 4", "expert(x, 4.0)"),
    Case("swish", _ACTIVATIONS + "swish", _X, "F.silu(x)", "expert(x)"),
    Case(
        "swish_backward",
        _ACTIVATIONS + "swish",
        _XY,
        "gradient(F.silu, x, y)",
        "gradient(expert, x, y)",
        kernel="bwd",
    ),
    Case("elu_plus_one", _ACTIVATIONS + "elu_p1", _X, "F.elu(x) + 1", "expert(x)"),
    Case("swiglu", _ACTIVATIONS + "swiglu", _XY, "F.silu(x) * y", "expert(x, y)"),
    Case("sigmoid_glu", _ACTIVATIONS + "sigmoidglu", _XY, "x.sigmoid() * y", "expert(x, y)"),
    Case(
        "l2_norm",
        _NORMS + "l2norm:l2norm",
        _X,
        "(x * (x.float().square().sum(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype)",
        "expert(x)",
    ),
    Case(
        "layer_norm",
        _NORMS + "layernorm:layer_norm",
        _XY,
        "F.layer_norm(x + y, (200,), self.w, self.b)",
        "expert(x, self.w, self.b, residual=y)",
        _AFFINE,
    ),
    Case(
        "gated_rms_norm",
        _NORMS + "fused_norm_gate:rms_norm_gated",
        _XY,
        "F.rms_norm(x, (200,), self.w, 1e-6) * F.silu(y)",
        "expert(x, y, self.w, None)",
        _WEIGHT,
    ),
    Case(
        "gated_layer_norm",
        _NORMS + "layernorm_gated:layernorm_fn",
        _XY,
        "F.layer_norm(x, (200,), self.w, self.b, 1e-6) * F.silu(y)",
        "expert(x, self.w, self.b, y)",
        _AFFINE,
    ),
    Case(
        "cross_entropy",
        "fla.modules.fused_cross_entropy.ops:cross_entropy_loss",
        {"x": ROWS, "labels": "torch.randint(0, 200, (37,))"},
        "F.cross_entropy(x, labels, reduction='none', label_smoothing=0.1)",
        "expert(x, labels, label_smoothing=0.1)[0].to(x.dtype)",
    ),
    Case(
        "rotary",
        "fla.modules.rotary.ops:rotary_embedding",
        {"x": _HEADS, "cos": "torch.randn(75, 24)", "sin": "torch.randn(75, 24)"},
        """
        (a, b), cos, sin = x.chunk(2, -1), cos[:, None], sin[:, None]
        torch.cat([a * cos - b * sin, b * cos + a * sin], -1)
        """,
        "expert(x, cos, sin)",
    ),
    Case(
        "token_shift",
        "fla.modules.token_shift.ops:token_shift",
        {"x": _SEQUENCE},
        "F.pad(x, (0, 0, 1, -1)) - x",
        "expert(x)",
    ),
    Case(
        "causal_conv1d",
        "fla.modules.causal_conv1d.ops:causal_conv1d",
        {"x": _SEQUENCE},
        "F.silu(F.conv1d(F.pad(x.mT, (3, 0)), self.w[:, None], self.b, groups=200)).mT",
        "expert(x, self.w, self.b, activation='silu')[0]",
        {"w": "0.5 * torch.randn(200, 4)", "b": SHIFT},
    ),
    Case("softmax", "fla.ops.utils.softmax:softmax_fwd", _X, "x.softmax(-1)", "expert(x, x.dtype)"),
    Case("logsumexp", "fla.ops.utils.logsumexp:logsumexp_fwd", _X, "x.logsumexp(-1)", "expert(x, dtype=x.dtype)"),
    Case(
        "cumsum",
        "fla.ops.utils.cumsum:chunk_global_cumsum",
        {"x": _HEADS},
        "x.float().cumsum(1).to(x.dtype)",
        "expert(x, output_dtype=x.dtype)",
    ),
    Case(
        "mean_pooling",
        "fla.ops.utils.pooling:mean_pooling",
        {"x": _HEADS},
        "torch.stack([chunk.mean(1) for chunk in x.split(16, 1)], 1)",
        "expert(x, 16)",
    ),
    Case(
        "matmul",
        "fla.ops.utils.matmul:matmul",
        {"x": "torch.randn(300, 75)", "y": "torch.randn(75, 90)"},
        "x @ y",
        "expert(x, y)",
    ),
    Case(
        "recurrent_hgrn",
        "fla.ops.hgrn.fused_recurrent:fused_recurrent_hgrn",
        {"x": "torch.randn(2, 21, 200)", "g": "torch.randn(2, 21, 200)"},
        """
        state, states = 0, []
        for value, kept in zip(x.float().unbind(1), g.float().sigmoid().unbind(1)):
            state = kept * state + value
            states.append(state)
        torch.stack(states, 1).to(x.dtype)
        """,
        "expert(x, F.logsigmoid(g.float()))[0]",
    ),
    Case(
        "recurrent_linear_attention",
        "fla.ops.linear_attn.fused_recurrent:fused_recurrent_linear_attn",
        _QKV,
        _LINEAR,
        "expert(q, k, v)[0]",
    ),
    Case(
        "chunk_simple_gla",
        "fla.ops.simple_gla.chunk:chunk_simple_gla",
        {**_QKV, "g": _GATE},
        _DECAYED,
        "expert(q, k, v, F.logsigmoid(g.float()) / 16)[0]",
        kernel="chunk_fwd_kernel_o",
    ),
    Case(
        "recurrent_delta_rule",
        "fla.ops.delta_rule.fused_recurrent:fused_recurrent_delta_rule",
        dict.fromkeys("qkv", "torch.randn(2, 21, 2, 48)") | {"beta": "torch.randn(2, 21, 2)"},
        """
        k, state, outputs = F.normalize(k.float(), dim=-1).to(k.dtype), q.new_zeros(2, 2, 48, 48).float(), []
        for query, key, value, rate in zip(*(t.float().unbind(1) for t in (q, k, v, beta.sigmoid()))):
            error = value - (state * key[..., None]).sum(-2)
            state = state + key[..., None] * (rate[..., None] * error)[..., None, :]
            outputs.append((state * query[..., None]).sum(-2) * 48**-0.5)
        torch.stack(outputs, 1).to(v.dtype)
        """,
        "expert(q, F.normalize(k.float(), dim=-1).to(k.dtype), v, beta.sigmoid())[0]",
    ),
    Case(
        "attention",
        "fla.ops.attn.parallel:parallel_attn",
        _QKV,
        "F.scaled_dot_product_attention(*(t.transpose(1, 2) for t in (q, k, v)), is_causal=True).transpose(1, 2)",
        "expert(q, k, v)",
    ),
]
