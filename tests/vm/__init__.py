"""A QEMU guest with a real kernel. docs/vm.md describes it."""
