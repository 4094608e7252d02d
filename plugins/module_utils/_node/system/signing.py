"""Whether the kernel demands signed modules, and whether it trusts the key that DKMS signs with."""

import os
from typing import Any, Dict, Tuple

from .. import dkms
from ..shell import read, read_bytes, read_word
from .operating_system import parse_assignments

SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
# Where shim shows the enrolled certificates, whole. The first has no size limit.
ENROLLED = (
    "/sys/firmware/efi/mok-variables/MokListRT",
    "/sys/firmware/efi/efivars/MokListRT-605dab50-e046-4300-abb6-3dd810dd8b23",
)
# The defaults in dkms.in.
DKMS_KEY = ("/var/lib/dkms/mok.key", "/var/lib/dkms/mok.pub")
UBUNTU_KEY = ("/var/lib/shim-signed/mok/MOK.priv", "/var/lib/shim-signed/mok/MOK.der")


def facts(os_id: str) -> Dict[str, Any]:
    # Four bytes of attributes come before the value.
    secure_boot = (read_bytes(SECURE_BOOT) or b"")[4:] == b"\x01"
    lockdown = read_word("/sys/kernel/security/lockdown")
    enforced = is_enforced(secure_boot, lockdown, read_word("/sys/module/module/parameters/sig_enforce"))
    key, certificate = _dkms_key(os_id)
    der = read_bytes(certificate) if enforced else None
    can_sign = key.startswith("pkcs11:") or os.path.exists(key)
    enrolled = bool(der and can_sign and any(der in (read_bytes(path) or b"") for path in ENROLLED))
    return {
        "secure_boot": secure_boot,
        "signing": {"enforced": enforced, "certificate": certificate, "enrolled": enrolled},
    }


def is_enforced(secure_boot: bool, lockdown: str, sig_enforce: str) -> bool:
    """Most distributions lock the kernel down under Secure Boot. Arch does not, and others do without it."""
    return sig_enforce == "Y" or ("[none]" not in lockdown if lockdown else secure_boot)


def _dkms_key(os_id: str) -> Tuple[str, str]:
    settings: Dict[str, str] = {}
    for path in dkms.settings_files():
        settings.update(parse_assignments(read(path) or ""))
    if os_id == "ubuntu" and not settings.get("mok_signing_key"):
        return UBUNTU_KEY
    return settings.get("mok_signing_key") or DKMS_KEY[0], settings.get("mok_certificate") or DKMS_KEY[1]
