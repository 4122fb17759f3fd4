"""Kernels of `flag-gems`."""

from experts.case import ROWS, SCALE, SHIFT, Case

_X, _XY = {"x": ROWS}, {"x": ROWS, "y": ROWS}
_IMAGE = {"x": "torch.randn(2, 5, 19, 23)"}
_OPS = "flag_gems.ops."

CASES = [
    Case("gelu", _OPS + "gelu:gelu", _X, "F.gelu(x)", "expert(x)"),
    Case("lerp", _OPS + "lerp:lerp_tensor", {**_XY, "t": ROWS}, "torch.lerp(x, y, t)", "expert(x, y, t)"),
    Case("log_softmax", _OPS + "log_softmax:log_softmax", _X, "x.log_softmax(1)", "expert(x, 1)"),
    Case("column_softmax", _OPS + "softmax:softmax", _IMAGE, "x.softmax(1)", "expert(x, 1)"),
    Case(
        "layer_norm",
        _OPS + "layernorm:layer_norm",
        _X,
        "F.layer_norm(x, (200,), self.w, self.b)",
        "expert(x, (200,), self.w, self.b)[0]",
        {"w": SCALE, "b": SHIFT},
    ),
    Case("argmax", _OPS + "argmax:argmax", _X, "x.argmax(1)", "expert(x, 1)"),
    Case("max", _OPS + "max:max_dim", _X, "tuple(x.max(1))", "tuple(expert(x, 1))"),
    Case("sum", _OPS + "sum:sum_dim", _X, "x.sum(1)", "expert(x, [1])"),
    Case("var_mean", _OPS + "var_mean:var_mean", _X, "torch.var_mean(x, 1)", "expert(x, [1])"),
    Case("norm", _OPS + "vector_norm:vector_norm", _X, "torch.linalg.vector_norm(x, dim=1)", "expert(x, 2, [1])"),
    Case("cumsum", _OPS + "cumsum:cumsum", _X, "x.float().cumsum(1).to(x.dtype)", "expert(x, 1)"),
    Case("topk", _OPS + "topk:topk", _X, "x.topk(4).values", "expert(x, 4)[0]"),
    Case("triu", _OPS + "triu:triu", _X, "x.triu(3)", "expert(x, 3)"),
    Case("mv", _OPS + "mv:mv", {"x": ROWS, "y": "torch.randn(200)"}, "x @ y", "expert(x, y)"),
    Case(
        "addmm",
        _OPS + "addmm:addmm",
        {"x": "torch.randn(300, 75)"},
        "torch.addmm(self.b, x, self.w)",
        "expert(self.b, x, self.w)",
        {"w": "0.1 * torch.randn(75, 200)", "b": SHIFT},
    ),
    Case(
        "conv2d",
        _OPS + "conv2d:conv2d",
        _IMAGE,
        "F.conv2d(x, self.w, self.b, padding=1)",
        "expert(x, self.w, self.b, padding=1)",
        {"w": "0.2 * torch.randn(20, 5, 3, 3)", "b": "0.3 * torch.randn(20)"},
    ),
    Case("avg_pool2d", _OPS + "avg_pool2d:avg_pool2d", _IMAGE, "F.avg_pool2d(x, 3, 2, 1)", "expert(x, 3, 2, 1)"),
    Case(
        "index_select",
        _OPS + "index_select:index_select",
        {"x": ROWS, "index": "torch.randint(0, 200, (75,))"},
        "x.index_select(1, index)",
        "expert(x, 1, index)",
    ),
]
