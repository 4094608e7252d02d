"""Certificates that openssl makes for a test."""

import subprocess

NEW = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"


def make(folder, name, signed_by=None, names=None):
    """A CA, or with `signed_by` a server of that name or of `names`. Returns the paths of its certificate and key."""
    pair = folder / f"{name}.crt", folder / f"{name}.key"
    command = [*NEW.split(), "-subj", f"/CN={name}", "-out", pair[0], "-keyout", pair[1]]
    if signed_by:
        command += ["-CA", signed_by[0], "-CAkey", signed_by[1], "-addext", "basicConstraints=critical,CA:FALSE"]
        command += ["-addext", f"subjectAltName={names or f'DNS:{name}'}"]
    else:
        # Python 3.13 refuses a CA that does not say so.
        command += ["-addext", "keyUsage=critical,digitalSignature,keyCertSign"]
    subprocess.run(command, check=True, capture_output=True)
    return pair


def for_loopback(folder, *more_names):
    """A server's certificate and key, from a new CA, `ca.crt`, beside them."""
    return make(folder, "server", make(folder, "ca"), ",".join(["IP:127.0.0.1", *more_names]))
