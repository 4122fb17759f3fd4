"""One timed verdict in KernelBench's way, as the baseline of verdicts.py: fresh_process_verdict.py TASK CANDIDATE.

One process, five trials compared with `allclose`, and a hundred timed calls of each model from a cold cache. It runs
the files unsandboxed, so give it only the benchmark's own.
"""

import importlib.util
import statistics
import sys

import torch


def load(path: str, name: str):
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def milliseconds(model: torch.nn.Module, inputs: list[torch.Tensor]) -> float:
    times = []
    for _ in range(103):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.empty(256 << 20, dtype=torch.uint8, device="cuda").zero_()
        start.record()
        model(*inputs)
        end.record()
        torch.cuda.synchronize()
        times.append(start.elapsed_time(end))
    return statistics.mean(times[3:])


@torch.no_grad()
def main() -> None:
    task, candidate = load(sys.argv[1], "task"), load(sys.argv[2], "candidate")
    reference, model = task.Model(*task.get_init_inputs()).cuda(), candidate.ModelNew(*task.get_init_inputs()).cuda()
    for _ in range(5):
        inputs = [tensor.cuda() for tensor in task.get_inputs()]
        if not torch.allclose(reference(*inputs), model(*inputs), 1e-4, 1e-4):
            sys.exit("wrong")
    print(milliseconds(reference, inputs) / milliseconds(model, inputs))


if __name__ == "__main__":
    main()
