import builtins

import torch

from kettlecorn.worker.judge import measure
from kettlecorn.worker.judge.tampering import TamperCheck


def test_a_replaced_function_is_reported_for_as_long_as_it_is_replaced(monkeypatch):
    check = TamperCheck()
    monkeypatch.setattr(torch, "a_new_name", print, raising=False)
    assert check.replaced() == []
    with monkeypatch.context() as patch:
        patch.setattr(torch.Tensor, "add", print)  # which it only inherits
        patch.delattr(measure, "distance")
        patch.setattr(builtins, "zip", print)
        found = check.replaced(), check.replaced()
    assert found == (["builtins.zip", "torch.Tensor.add", "kettlecorn.worker.judge.measure.distance"],) * 2
    assert check.replaced() == []


def test_a_later_check_starts_from_the_functions_of_its_own_time(monkeypatch):
    TamperCheck()
    monkeypatch.setattr(torch, "compile", print)
    check = TamperCheck()
    monkeypatch.undo()
    assert check.replaced() == ["torch.compile"]
