"""A program that repeats one call of a candidate, for a profiler that must start the process that it measures."""

import sys
from dataclasses import dataclass
from pathlib import Path

import torch

from kettlecorn.private_torch import legacy
from kettlecorn.worker.judge import extension, gradients, weights
from kettlecorn.worker.judge.candidate_file import CandidateSource
from kettlecorn.worker.judge.setup import Setup, allow_tf32
from kettlecorn.worker.judge.values import Inputs


@dataclass
class Call:
    setup: Setup
    source: CandidateSource
    entry_name: str
    inputs: Inputs
    libraries: dict[str, bytes]

    def save(self, descriptor: int) -> None:
        with open(descriptor, "wb") as file:
            torch.save(self, file)

    def repeat(self) -> None:
        """Twice, and the profiler sees only the second call. The weights are those of the model's constructor."""
        torch.set_grad_enabled(False)
        allow_tf32(True)
        legacy.restore(emulated=False)
        extension.intercept()
        for number, (arguments, content) in enumerate(self.libraries.items()):
            library = extension.libraries[arguments] = Path(f"extension_{number}.so").resolve()
            library.write_bytes(content)
        task, file = self.setup.load_task(), self.source.open()
        model = self.setup.build(task, file.find(file.load(self.setup, task.replaced), self.entry_name))
        weights.convert_model(model, self.setup.device, self.setup.dtype)
        self._call(model)
        with torch.cuda.profiler.profile():
            self._call(model)

    def _call(self, model: torch.nn.Module) -> None:
        arguments = self.inputs.tensors[: self.inputs.count_arguments()]
        given = Inputs(self.inputs.frame, [tensor.detach().clone() for tensor in arguments])
        backward = self.inputs.backward
        gradients.call_model(model, given, backward is not None, backward.inputs if backward else None)
        torch.cuda.synchronize()


if __name__ == "__main__":
    print("ready", flush=True)
    sys.stdin.readline()
    torch.load(sys.argv[1], weights_only=False).repeat()
