import pytest
import torch

from kettlecorn.private_torch.inductor_decompositions import all_decompositions

aten = torch.ops.aten


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


IMAGE, VOLUME, MATRIX = normal(2, 3, 13, 17), normal(2, 7, 8, 9), normal(5, 7)
BAGS = (MATRIX, torch.tensor([0, 4, 2, 2, 1, 3]), torch.tensor([0, 2, 2]), False)

CASES = [
    (aten.addbmm.default, (normal(4, 6), normal(3, 4, 5), normal(3, 5, 6)), {"beta": 0.5, "alpha": 2}),
    (aten.baddbmm.default, (normal(4, 6) / 0, normal(3, 4, 5), normal(3, 5, 6)), {"beta": 0}),
    (aten._trilinear.default, (MATRIX, normal(2, 7, 3), normal(5, 3), [1, 3], [0], [1, 2], [2, 3]), {}),
    (aten._cdist_forward.default, (MATRIX, normal(3, 7), 3.0, None), {}),
    (aten._adaptive_avg_pool2d.default, (IMAGE, [2, 20]), {}),
    (aten._adaptive_avg_pool3d.default, (VOLUME, [7, 4, 3]), {}),
    (aten._adaptive_avg_pool3d.default, (VOLUME, [2, 3, 4]), {}),
    (aten.adaptive_max_pool2d.default, (IMAGE, [3, 5]), {}),
    (aten.adaptive_max_pool3d.default, (VOLUME, [2, 3, 4]), {}),
    (aten.avg_pool2d.default, (IMAGE, [6, 6], [4, 5], [2, 3], True, False), {}),
    (aten.avg_pool2d.default, (IMAGE, [6, 6], [4, 5], [2, 3], True, True), {}),
    (aten.avg_pool3d.default, (VOLUME, [3, 3, 3], [1, 2, 2], [1, 0, 1], False, True, 5), {}),
    (aten._upsample_bilinear2d_aa.default, (IMAGE, [5, 30], False), {}),
    (aten._upsample_bicubic2d_aa.default, (IMAGE, [22, 10], False, 1.7, 0.6), {}),
    (aten.polar.default, (MATRIX.abs(), normal(7)), {}),
    (aten.mul.Tensor, (torch.view_as_complex(normal(5, 3, 2)), torch.view_as_complex(normal(3, 2))), {}),
    (aten.embedding_renorm.default, (MATRIX, torch.tensor([[0, 3], [3, 4]]), 2.0, 2.0), {}),
    (aten.median.dim, (torch.cat([MATRIX, torch.tensor([[1.0] + [torch.nan] * 6])]), -2, True), {}),
    (aten.topk.default, (MATRIX, 2, 0, False), {}),
    (aten.kthvalue.default, (MATRIX, 3, 1, True), {}),
    (aten._embedding_bag.default, (*BAGS, 0, False, normal(6)), {}),
    (aten._embedding_bag.default, (*BAGS, 1, False, None, False, 2), {}),
    (aten._embedding_bag.default, (*BAGS, 2), {}),
]


@pytest.mark.parametrize(("op", "args", "kwargs"), CASES, ids=[str(case[0]) for case in CASES])
def test_a_rewrite_computes_what_its_operator_does(op, args, kwargs):
    got, expected = all_decompositions()[op](*args, **kwargs), op(*args, **kwargs)
    if op is aten._embedding_bag.default:
        got, expected = got[0], expected[0]
    torch.testing.assert_close(got, expected, atol=1e-4, rtol=1e-4, equal_nan=True)
