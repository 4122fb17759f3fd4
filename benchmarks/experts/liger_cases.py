"""Kernels of `liger-kernel`."""

from experts.case import ROWS, SCALE, SHIFT, Case

_X, _XY = {"x": ROWS}, {"x": ROWS, "y": ROWS}
_WEIGHT, _AFFINE = {"w": SCALE}, {"w": SCALE, "b": SHIFT}
# A backward pass shares its rows among 132 programs. With fewer rows, skipping the last program would do no damage.
_MANY_ROWS = dict.fromkeys("xy", "torch.randn(264, 200)")
_LABELLED = {"x": ROWS, "labels": "torch.randint(0, 200, (37,))"}
_HEADS = {"q": "torch.randn(2, 3, 21, 48)", "k": "torch.randn(2, 3, 21, 48)"}
_RMS = "F.rms_norm({}, (200,), self.w, 1e-6)"


def _function(module: str, name: str) -> str:
    return f"liger_kernel.ops.{module}:Liger{name}Function.apply"


CASES = [
    Case("rms_norm", _function("rms_norm", "RMSNorm"), _X, _RMS.format("x"), "expert(x, self.w, 1e-6)", _WEIGHT),
    Case(
        "rms_norm_backward",
        _function("rms_norm", "RMSNorm"),
        _MANY_ROWS,
        f"gradient(lambda x: {_RMS.format('x')}, x, y)",
        "gradient(lambda x: expert(x, self.w, 1e-6), x, y)",
        _WEIGHT,
        kernel="backward",
    ),
    Case(
        "add_rms_norm",
        _function("fused_add_rms_norm", "FusedAddRMSNorm"),
        _XY,
        _RMS.format("x + y") + ", x + y",
        "expert(x, y, self.w, 1e-6)",
        _WEIGHT,
    ),
    Case(
        "modulated_rms_norm",
        _function("modulated_rms_norm", "ModulatedRMSNorm"),
        {"x": "torch.randn(3, 13, 200)", "scale": "torch.randn(3, 200)", "shift": "torch.randn(3, 200)"},
        _RMS.format("x") + " * (1 + scale[:, None]) + shift[:, None]",
        "expert(x, self.w, scale, shift, 1e-6)",
        _WEIGHT,
    ),
    Case(
        "layer_norm",
        _function("layer_norm", "LayerNorm"),
        _X,
        "F.layer_norm(x, (200,), self.w, self.b)",
        "expert(x, self.w, self.b, 1e-5)",
        _AFFINE,
    ),
    Case(
        "layer_norm_backward",
        _function("layer_norm", "LayerNorm"),
        _MANY_ROWS,
        "gradient(lambda x: F.layer_norm(x, (200,), self.w, self.b), x, y)",
        "gradient(lambda x: expert(x, self.w, self.b, 1e-5), x, y)",
        _AFFINE,
        kernel="backward",
    ),
    Case(
        "group_norm",
        _function("group_norm", "GroupNorm"),
        {"x": "torch.randn(3, 200, 7)"},
        "F.group_norm(x, 4, self.w, self.b)",
        "expert(x, self.w, self.b, 200, 4, 1e-5)",
        _AFFINE,
    ),
    Case(
        "poly_norm",
        _function("poly_norm", "PolyNorm"),
        _X,
        """
        terms = [F.rms_norm(x.float() ** (3 - i), (200,), eps=1e-6) * self.w[i] for i in range(3)]
        (sum(terms) + self.b).to(x.dtype)
        """,
        "expert(x, self.w, self.b, 1e-6)",
        {"w": "0.2 + torch.rand(3)", "b": "0.1 * torch.randn(1)"},
    ),
    Case(
        "dyt",
        _function("dyt", "DyT"),
        _X,
        "torch.tanh(self.alpha * x) * self.w + self.b",
        "expert(x, self.alpha, self.w, self.b)",
        {"alpha": "0.5 + torch.rand(1)", **_AFFINE},
    ),
    Case("swiglu", _function("swiglu", "SiLUMul"), _XY, "F.silu(x) * y", "expert(x, y)"),
    Case(
        "swiglu_backward",
        _function("swiglu", "SiLUMul"),
        {**_XY, "upstream": ROWS},
        "gradient(lambda x: F.silu(x) * y, x, upstream)",
        "gradient(lambda x: expert(x.clone(), y.clone()), x, upstream)",
        kernel="backward",
    ),
    Case(
        "gate_up_swiglu",
        _function("swiglu", "FusedGateUpSiLUMul"),
        _X,
        "F.silu(x[:, :100]) * x[:, 100:]",
        "expert(x)",
        masked_load=1,
    ),
    Case("geglu", _function("geglu", "GELUMul"), _XY, "F.gelu(x, approximate='tanh') * y", "expert(x, y)"),
    Case(
        "geglu_backward",
        _function("geglu", "GELUMul"),
        {**_XY, "upstream": ROWS},
        "gradient(lambda x: F.gelu(x, approximate='tanh') * y, x, upstream)",
        "gradient(lambda x: expert(x.clone(), y.clone()), x, upstream)",
        kernel="backward",
    ),
    Case("relu_squared", _function("relu_squared", "ReLUSquared"), _X, "F.relu(x).square()", "expert(x)"),
    Case(
        "relu_squared_backward",
        _function("relu_squared", "ReLUSquared"),
        _XY,
        "2 * F.relu(x) * y",
        "gradient(expert, x, y)",
        kernel="backward",
    ),
    Case("softmax", _function("softmax", "Softmax"), _X, "x.softmax(-1)", "expert(x)"),
    Case(
        "softmax_backward",
        _function("softmax", "Softmax"),
        _XY,
        "gradient(lambda x: x.softmax(-1), x, y)",
        "gradient(expert, x, y)",
        kernel="backward",
    ),
    Case(
        "sparsemax",
        _function("sparsemax", "Sparsemax"),
        _X,
        """
        means = (x.float().sort(-1, descending=True).values.cumsum(-1) - 1) / torch.arange(1, 201, device=x.device)
        (x.float() - means.amax(-1, keepdim=True)).clamp(min=0).to(x.dtype)
        """,
        "expert(x, -1)",
    ),
    Case(
        "cross_entropy",
        _function("cross_entropy", "CrossEntropy"),
        _LABELLED,
        "F.cross_entropy(x, labels, reduction='none')",
        "expert(x, labels, None, -100, 0.0, 0.0, 'none')[0].to(x.dtype)",
    ),
    Case(
        "kl_div",
        _function("kl_div", "KLDivLoss"),
        _XY,
        "F.kl_div(x.log_softmax(-1), y.log_softmax(-1), reduction='none', log_target=True)",
        "expert(x.log_softmax(-1), y.log_softmax(-1), 'none', True).to(x.dtype)",
    ),
    Case(
        "jsd",
        _function("jsd", "JSD"),
        {"x": "torch.randn(5, 200)", "y": "torch.randn(5, 200)"},
        """
        p, q = x.float().log_softmax(-1), y.float().log_softmax(-1)
        mixture = torch.logaddexp(p, q) - 0.6931471805599453
        ((p.exp() * (p - mixture) + q.exp() * (q - mixture)).sum() / 10).to(x.dtype)
        """,
        "expert(x.float().log_softmax(-1), y.float().log_softmax(-1)).to(x.dtype)",
    ),
    Case("tvd", _function("tvd", "TVDLoss"), _XY, "0.5 * (x - y).abs()", "expert(x, y, None, 'none').to(x.dtype)"),
    Case(
        "rope",
        _function("rope", "Rope"),
        {**_HEADS, "cos": "torch.randn(1, 21, 24)", "sin": "torch.randn(1, 21, 24)"},
        """
        halves = [t.chunk(2, -1) for t in (q, k)]
        tuple(torch.cat([a * cos - b * sin, b * cos + a * sin], -1) for a, b in halves)
        """,
        "expert(q.clone(), k.clone(), cos.repeat(1, 1, 2), sin.repeat(1, 1, 2))",
        masked_load=2,
    ),
    Case(
        "embedding",
        _function("experimental.embedding", "Embedding"),
        {"indices": "torch.randint(0, 50, (3, 70))"},
        "F.embedding(indices, self.table)",
        "expert(self.table, indices)",
        {"table": "torch.randn(50, 200)"},
    ),
    Case(
        "attention_residual",
        _function("attn_res", "AttnRes"),
        {"x": "torch.randn(3, 2, 11, 200)"},
        f"""
        shares = ({_RMS.format("x")}.float() @ self.query.float()).softmax(0)
        (shares[..., None] * x).sum(0).to(x.dtype)
        """,
        "expert(x, self.query, self.w, 1e-6)",
        {"query": "0.05 * torch.randn(200)", **_WEIGHT},
    ),
]
