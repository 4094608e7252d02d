"""Code that runs on nodes: the standard library only, and Python 3.6."""

import atexit
import gc
import os
import sys
import zipimport


class _Importer(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        """From Python 3.10 zipimport compiles a file to learn this, and then again to run it."""
        name = fullname.rpartition(".")[2]
        return os.path.join(self.archive, self.prefix, name + ("/__init__.py" if self.is_package(fullname) else ".py"))


# Only in the zip file that Ansible sends, which holds sources alone and gets a process of its own.
if isinstance(globals()["__loader__"], zipimport.zipimporter) and sys.version_info >= (3, 10):
    sys.path_hooks.insert(0, _Importer)
    # Nearly all objects are code that lives to the end, where Python would otherwise go through them several times.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
