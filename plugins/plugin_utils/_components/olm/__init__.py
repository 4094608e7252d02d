"""The GPU Operator from an OLM subscription, in place of its chart."""
