"""The compiler that each kernel was built with. DKMS uses it if it is installed, and otherwise the default one."""

import re
from typing import Any, Dict, List

from ..shell import read, which


def facts(kernels: List[str], root: str = "") -> Dict[str, Dict[str, Any]]:
    found = {}
    for kernel in kernels:
        config = read(f"{root}/boot/config-{kernel}") or read(f"{root}/lib/modules/{kernel}/build/.config") or ""
        named = re.search(r'(?m)^CONFIG_CC_VERSION_TEXT="?([^"\s]+)', config)
        if named:
            found[kernel] = {"program": named.group(1), "is_installed": which(named.group(1)) is not None}
    return found
