import torch

from kettlecorn.private_torch.dispatch import OperatorMode
from kettlecorn.private_torch.schemas import named_arguments


def test_arguments_get_their_names_and_defaults():
    calls = []

    class Recorder(OperatorMode):
        def handle(self, operator, args, kwargs):
            calls.append(named_arguments(operator, args, kwargs))
            return operator.run(*args, **kwargs)

    x = torch.ones(1)
    with Recorder():
        torch.add(x, 2)
        torch.add(x, 2, alpha=3)
    assert calls == [{"self": x, "other": 2, "alpha": 1}, {"self": x, "other": 2, "alpha": 3}]
