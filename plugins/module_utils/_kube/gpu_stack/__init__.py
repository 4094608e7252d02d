"""The operator, its operands and the standalone device plugin, as they run."""
