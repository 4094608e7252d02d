"""Talos, whose driver comes from system extensions."""
