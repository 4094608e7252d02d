"""Test hosts, a control plane and a registry in a sealed sandbox. docs/lab.md says what is real and what stands in."""
