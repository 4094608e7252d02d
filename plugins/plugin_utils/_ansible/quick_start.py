"""Start a module sooner on its host, where compiling the zip file that Ansible sends is most of what it costs."""

from __future__ import annotations

from typing import TypeVar

Input = TypeVar("Input")

LAST_LINES = b"\nif __name__ == "
# Any Python must be able to parse it, so that one that is too old fails as it would have.
PRELUDE = b"""
def _gpufleet_quick_start():
    import atexit, gc, sys, zipimport

    if sys.version_info < (3, 10):
        return

    class CompilingOnce(zipimport.zipimporter):
        # zipimport compiles a file to learn its name, and then again to run it. Ansible zips only sources.
        def get_filename(self, fullname):
            ending = "/__init__.py" if self.is_package(fullname) else ".py"
            return self.archive + "/" + self.prefix + fullname.rpartition(".")[2] + ending

    sys.path_hooks.insert(0, CompilingOnce)
    # Nearly all objects are code that lives to the end, and the collector would go through them again and again.
    gc.set_threshold(50000)
    atexit.register(gc.freeze)

_gpufleet_quick_start()
"""


def added_to(piped: Input) -> Input | bytes:
    """Anything but a pipelined module's wrapper stays as it is."""
    if not (isinstance(piped, bytes) and b"_ansiballz_main(" in piped and LAST_LINES in piped):
        return piped
    start, middle, end = piped.rpartition(LAST_LINES)
    return start + PRELUDE + middle + end
