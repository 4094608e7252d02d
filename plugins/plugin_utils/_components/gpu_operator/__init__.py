"""The GPU Operator's values and labels, and whether they can work."""
