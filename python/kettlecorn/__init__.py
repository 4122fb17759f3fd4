"""Training data, scores and rewards for language models that write GPU kernels."""
