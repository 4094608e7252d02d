"""A PCI function with an H100's identity and nothing behind it, served to QEMU's x-pci-proxy-dev.

The protocol is QEMU's own: include/hw/remote/mpqemu-link.h and hw/remote/proxy.c.
Usage: device.py DESCRIPTOR, of a connected socket whose other end QEMU holds.
"""

import enum
import socket
import struct
import sys

HEADER = struct.Struct("<i4xQ")
CONFIG_ACCESS = struct.Struct("<IIi")
BAR_SIZE = 16 << 20
ALL_ONES = 0xFFFFFFFF

# Offset in configuration space: (value, the bits that a write can change).
CONFIG_WORDS = {
    0x00: (0x2330_10DE, 0),  # device and vendor
    0x04: (0, 0x0407),  # command
    0x08: (0x0302_00A1, 0),  # a 3D controller
    # The driver refuses a device without memory regions or an interrupt pin.
    **dict.fromkeys((0x10, 0x14, 0x18), (0, ALL_ONES & -BAR_SIZE)),
    0x3C: (0x0100, 0x00FF),
}
# The two registers that name the chip. All others read as those of a card that has dropped off the bus.
REGISTERS = {0x000: 0x180000A1, 0xA00: 0x180A1000}


class Command(enum.IntEnum):
    SYNC_MEMORY = 0
    REPLY = 1
    CONFIG_WRITE = 2
    CONFIG_READ = 3
    BAR_WRITE = 4
    BAR_READ = 5
    SET_INTERRUPT = 6
    RESET = 7


class Device:
    """Configuration space is one little-endian number, so that an access of any width is a shift and a mask."""

    def __init__(self):
        self.config = sum(value << 8 * offset for offset, (value, _) in CONFIG_WORDS.items())
        self.writable = sum(bits << 8 * offset for offset, (_, bits) in CONFIG_WORDS.items())

    def answer(self, command, body):
        if command == Command.BAR_READ:
            return REGISTERS.get(int.from_bytes(body[:8], "little") % BAR_SIZE, ALL_ONES)
        if command not in (Command.CONFIG_READ, Command.CONFIG_WRITE):
            return 0
        offset, value, width = CONFIG_ACCESS.unpack_from(body)
        shift = 8 * offset
        window = ((1 << 8 * width) - 1) << shift
        if command == Command.CONFIG_WRITE:
            self.config ^= (self.config ^ value << shift) & window & self.writable
        return (self.config & window) >> shift


def serve(link):
    device, messages = Device(), link.makefile("rb")
    while header := messages.read(HEADER.size):
        command, size = HEADER.unpack(header)
        value = device.answer(command, messages.read(size))
        if command not in (Command.SYNC_MEMORY, Command.SET_INTERRUPT):
            link.sendall(HEADER.pack(Command.REPLY, 8) + value.to_bytes(8, "little"))


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
