"""A GPU's small tensors are handled on the host, and its large ones where they are, to the same effect."""

import pytest
import torch

from kettlecorn.worker.judge import instruments, measure, variations

pytestmark = pytest.mark.gpu


@pytest.fixture(params=[100, 1000])
def tensor(request: pytest.FixtureRequest) -> torch.Tensor:
    made = torch.rand(request.param, 1001, device="cuda").T
    assert instruments.on_host_if_small(made).is_cuda == (request.param == 1000)
    return made


def test_one_element_shows_in_the_digest_and_the_distance(tensor: torch.Tensor) -> None:
    other = tensor.clone()
    assert instruments.digest_values(other) == instruments.digest_values(tensor)
    other[-1, -1] += 1
    assert instruments.digest_values(other) != instruments.digest_values(tensor)
    distance = measure.distance(other, tensor, 1, 0.01)
    assert (distance.beyond, distance.index) == (1, tensor.numel() - 1)


@pytest.mark.parametrize("variation", ["scale", "spread", "fill", "spikes", "shifted", "sorted"])
def test_a_variation_keeps_the_device_and_the_strides(tensor: torch.Tensor, variation: str) -> None:
    (varied,) = variations.vary([tensor], variation, 3)
    assert (varied.device, varied.stride()) == (tensor.device, tensor.stride())
    assert not torch.equal(varied, tensor)
