"""The real stack: NVIDIA's own programs in the lab. docs/real-stack.md describes it."""
