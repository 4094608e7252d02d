"""QEMU's command line."""

MACHINE = (
    *(
        "qemu-system-x86_64",
        "-machine",
        "pc",
        "-accel",
        "tcg,thread=multi",
        "-cpu",
        "qemu64",
        "-smp",
        "2",
        "-m",
        "2048",
    ),
    *("-nodefaults", "-display", "none", "-serial", "stdio", "-device", "virtio-rng-pci"),
)


def command(disk, *options):
    return [*MACHINE, "-drive", f"file={disk},format=qcow2,if=virtio,cache=unsafe", *options]
