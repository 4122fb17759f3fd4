import numpy
import pytest
import torch

from kettlecorn.worker import repeating
from kettlecorn.worker.probe_meter import Meter, TooLarge


def test_a_write_changes_only_its_own_element():
    tensor = repeating.full([3, repeating.PERIOD + 5], 2)
    tensor[0, 0] = 7
    assert (tensor != 2).nonzero().tolist() == [[0, 0]]
    assert repeating.refill(tensor, torch.tensor([1.0, 3.0]))
    assert torch.equal(tensor.view(-1), torch.arange(tensor.numel()) % 2 * 2.0 + 1)
    assert not repeating.refill(tensor[:1], torch.ones(1))
    assert not repeating.refill(torch.zeros(3), torch.ones(1))


def test_a_trials_large_weight_is_drawn_and_one_that_is_not_initialised_is_nan():
    with Meter(1e12, is_building=True):
        layer, blank = torch.nn.Linear(numpy.prod([50, 50]), 2000), torch.empty(2500, 2000)
    assert blank.isnan().all() and not layer.weight.untyped_storage().resizable()
    assert layer.weight.abs().max() <= 0.02 and layer.weight.std(0).min() > 0.005


def test_a_request_beyond_memory_adds_nothing_to_a_trials_work():
    meter = Meter(1e9, is_building=True)
    with pytest.raises(RuntimeError, match="allocate"), meter:
        torch.empty(1 << 30, 1 << 20)
    assert meter.elements == 0
    with pytest.raises(TooLarge), meter:
        torch.empty(1 << 14, 1 << 14)
