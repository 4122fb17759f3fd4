import torch

from kettlecorn.private_torch.versions import write_count


def test_a_write_through_a_view_is_counted_and_a_read_is_not():
    tensor = torch.zeros(4)
    before = write_count(tensor)
    tensor.sum()
    assert write_count(tensor) == before
    tensor[1:].fill_(1)
    assert write_count(tensor) > before


def test_an_inference_tensor_has_no_count():
    with torch.inference_mode():
        assert write_count(torch.zeros(4)) is None
