import pytest
import torch

from executor.random_kernels import generate


def assert_agree(found, expected):
    torch.testing.assert_close(found[0].cpu(), expected[0].cpu(), rtol=2e-5, atol=2e-5 * expected[0].abs().max().item())
    assert torch.equal(found[1].cpu(), expected[1].cpu())
    assert torch.equal(found[2].cpu(), expected[2].cpu())


@pytest.mark.parametrize("seed", range(90))
def test_a_random_kernel_agrees_with_pytorch(seed, tmp_path, vector_sets, monkeypatch):
    monkeypatch.setenv("KETTLECORN_VECTORS", vector_sets[seed % len(vector_sets)])
    case = generate(seed)
    assert_agree(case.run(case.load(tmp_path / "kernel.py")), case.expected())
