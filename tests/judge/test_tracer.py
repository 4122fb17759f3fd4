import torch

from kettlecorn.worker.judge.tracer import Tracer
from kettlecorn.worker.judge.values import Inputs, Outputs


def test_a_result_lists_only_the_outputs_that_it_resembles():
    given = Inputs.of([torch.linspace(1, 2, 1000)])
    x, tracer = given.tensors[0], Tracer()
    tracer.start_recording([x], [1000, 10])
    with tracer:
        results = [x[:10].exp(), *(x * factor for factor in (1, 3, 1.001)), x / 0]
    events = tracer.finish_recording(given, {}, Outputs.of(results)).events
    assert [dict(event.resembles) for event in events] == [{0: 1}, {1: 1, 3: 1}, {2: 1}, {1: 1, 3: 1}, {4: 1}]
