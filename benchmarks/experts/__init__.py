"""The cases of `expert_kernels.py`, and what their candidates import."""
