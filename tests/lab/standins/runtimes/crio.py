#!/usr/bin/python3 -B
"""Stand-in for CRI-O: it loads and checks its files as the real one does, and serves CRI's Version and GET /config."""

import contextlib
import select
import shutil
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import common
import grpc
import tomllib

ADDRESS, GRPC_ADDRESS = Path("/run/crio/crio.sock"), "/run/crio/grpc-half"
VERSION_REPLY = b"\x0a\x050.1.0\x12\x05cri-o\x1a\x061.35.6\x22\x02v1"


def load():
    config = {"runtime": {"default_runtime": "crun", "cgroup_manager": "systemd"}, "image": {"pause_image": "pause"}}
    handlers = {"crun": {}}
    for file in [Path("/etc/crio/crio.conf"), *sorted(Path("/etc/crio/crio.conf.d").rglob("*"))]:
        for section, table in tomllib.loads(file.read_text()).get("crio", {}).items() if file.is_file() else ():
            handlers |= table.pop("runtimes", {})
            config.setdefault(section, {}).update(table)
    default = config["runtime"]["default_runtime"]
    usable = {name: table for name, table in handlers.items() if shutil.which(table.get("runtime_path") or name)}
    if default not in usable:
        sys.exit(f"validating runtime config: invalid runtime_path for runtime '{default}'")
    for name, table in usable.items():
        if not shutil.which(table.get("monitor_path") or "conmon"):
            sys.exit(f'failed to translate monitor fields for runtime {name}: "conmon" not found in $PATH')
    # The real list comes from a Go map, so its order differs between starts.
    marker, annotations = Path("/run/crio-order"), ["cpu-quota.crio.io", "io.kubernetes.cri-o.Devices"]
    marker.write_text("" if marker.exists() and marker.read_text() else "reversed")
    disallowed = {"DisallowedAnnotations": sorted(annotations, reverse=bool(marker.read_text()))}
    config["runtime"]["runtimes"] = {name: table | disallowed for name, table in usable.items()}
    return common.as_toml({"crio": config}).encode()


def serve(client, config):
    with client, socket.socket(socket.AF_UNIX) as backend, contextlib.suppress(OSError):
        if client.recv(11, socket.MSG_PEEK) == b"GET /config":
            client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(config), config))
            return
        backend.connect(GRPC_ADDRESS)
        while data := (source := select.select([client, backend], [], [])[0][0]).recv(65536):
            (backend if source is client else client).sendall(data)


def main():
    config = load()
    ADDRESS.parent.mkdir(exist_ok=True)
    ADDRESS.unlink(missing_ok=True)
    methods = {"Version": grpc.unary_unary_rpc_method_handler(lambda _request, _context: VERSION_REPLY)}
    server = grpc.server(
        ThreadPoolExecutor(), [grpc.method_handlers_generic_handler("runtime.v1.RuntimeService", methods)]
    )
    server.add_insecure_port(f"unix:{GRPC_ADDRESS}")
    server.start()
    with socket.create_server(str(ADDRESS), family=socket.AF_UNIX) as listener:
        common.notify_ready()
        while True:
            threading.Thread(target=serve, args=(listener.accept()[0], config), daemon=True).start()


if __name__ == "__main__":
    main()
