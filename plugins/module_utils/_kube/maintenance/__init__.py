"""Cordon, drain and uncordon nodes, in turn with other runs."""
