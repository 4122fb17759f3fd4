"""The Python side of the CPU executor: tensors in, faults out. `kettlecorn.cpu` is its public face."""
