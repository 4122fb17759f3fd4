import numpy
import torch

from kettlecorn.private_torch.storages import owns_its_memory


def test_a_tensor_owns_its_memory_only_while_nothing_else_views_it():
    weight = torch.nn.Linear(3, 4).weight
    assert owns_its_memory(weight)
    row = weight.data[0]
    assert not owns_its_memory(weight)
    del weight
    assert not owns_its_memory(row)
    assert not owns_its_memory(torch.from_numpy(numpy.zeros(3)))
    assert not owns_its_memory(torch.zeros(1).expand(3).detach())
