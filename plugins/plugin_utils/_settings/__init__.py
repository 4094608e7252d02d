"""The gpu_* variables, checked and typed."""
