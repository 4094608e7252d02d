"""Talos Image Factory schematics and their ids."""
