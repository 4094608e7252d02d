"""MIG and time-slicing."""
