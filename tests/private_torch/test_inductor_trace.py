import pytest
import torch
from torch import fx
from torch.nn.functional import scaled_dot_product_attention as attention

from kettlecorn.private_torch.inductor_trace import Source, UnsupportedOperator, record


def trace_of(function, *tensors):
    return record(lambda: [function(*tensors)], [Source(tensor) for tensor in tensors])


def replay(trace, *tensors):
    return fx.Interpreter(torch.nn.Module(), graph=trace.graph).run(*(tensors[i] for i in trace.used), *trace.constants)


def write_through_views(x, y):
    out = torch.zeros(3, 6)
    out[:, 1:5] = y
    out[0].mul_(x[0, 0])
    return out.t_().unsqueeze_(0)


def reassign_data(x, y):
    holder = torch.nn.Parameter(x + 1)
    holder.data = holder.data * y
    return torch.autograd.Variable(holder) - x


def change_a_constant(x, y):
    first, second = torch.tensor([1.0, 2, 3, 4]), torch.tensor([1.0, 2, 3, 4])
    first += x[0]
    return first * second + y


@pytest.mark.parametrize(
    "function",
    [
        write_through_views,
        reassign_data,
        change_a_constant,
        lambda x, y: attention(x[:2], y, y * 2, None, 0.0, True),
        lambda x, y: attention(x, y, y * 2, scale=0.3),
        lambda x, y: attention(x, y, y * 2, torch.arange(9).view(3, 3) > 3),
        lambda x, y: torch.tensor([1.0, 2, 3, 4]) - y,
        lambda x, y: x[:, torch.arange(4) % 2 == 0] * int(torch.arange(4).sum()),
        lambda x, y: torch.nn.functional.one_hot(x.argmax(1), 4) * torch.nn.functional.rrelu(y),
    ],
)
def test_a_graph_is_functional_and_right_on_other_values(function):
    trace = trace_of(function, torch.randn(3, 4), torch.randn(3, 4))
    x, y = torch.randn(3, 4), torch.randn(3, 4)
    torch.testing.assert_close(replay(trace, x, y), [function(x, y).detach()])
    assert not trace.value_reads
    assert not trace.random_operator_names()
    assert not any(op._schema.is_mutable for op in trace.operators())


def test_a_changed_source_becomes_a_further_result():
    trace = trace_of(lambda x, y: x + y[0].neg_(), torch.randn(2, 2), torch.randn(2, 2))
    x, y = torch.zeros(2, 2), torch.ones(2, 2)
    result, new_y = replay(trace, x, y)
    assert trace.mutated == [1]
    assert (result.tolist(), new_y.tolist(), y.tolist()) == ([[-1, -1]] * 2, [[-1, -1], [1, 1]], [[1, 1]] * 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * float(x.sum()),
        lambda x: x * x.tolist()[0],
        lambda x: torch.from_numpy(x.numpy() * 2),
        lambda x: x + torch.tensor([x[0], x[1]]).sum(),
        lambda x: x.nonzero(),
        lambda x: x * torch.zeros(3).copy_(x)[0].item(),
        lambda x: x * torch.rand(()).item(),
    ],
)
def test_values_that_reach_python_are_noticed(function):
    assert trace_of(function, torch.randn(3)).value_reads


def test_sparse_tensors_are_refused():
    with pytest.raises(UnsupportedOperator, match="sparse"):
        trace_of(lambda x: x.to_sparse(), torch.randn(3))
