"""Which images the NVIDIA GPU Operator asks for, by the rules of its source (github.com/NVIDIA/gpu-operator)."""
