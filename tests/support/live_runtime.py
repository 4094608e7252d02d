"""Ask a lab host's runtime for its handlers, without the code under test."""

import json
import shlex

import tomlkit
from lab.runtimes import SOCKETS

ASK_CONTAINERD = """
import grpc, sys
reply = grpc.insecure_channel("unix://" + sys.argv[1]).unary_unary("/runtime.v1.RuntimeService/Status")(b"\\x08\\x01")
print(reply[reply.index(b'{"containerd":'):].decode("ascii", "ignore"))
"""
ASK_CRIO = """
import socket, sys
crio = socket.socket(socket.AF_UNIX)
crio.connect(sys.argv[1])
crio.sendall(b"GET /config HTTP/1.0\\r\\n\\r\\n")
print(crio.makefile().read().split("\\n\\n", 1)[1])
"""


def live_handlers(ssh, kind):
    """Each handler's program, and under "" the name of the default one."""
    reply = ssh(shlex.join(["python3", "-c", ASK_CRIO if kind == "crio" else ASK_CONTAINERD, SOCKETS[kind]]))
    if kind == "crio":
        runtime = tomlkit.parse(reply)["crio"]["runtime"]
        programs = {name: table.get("runtime_path") for name, table in runtime["runtimes"].items()}
        return programs | {"": runtime["default_runtime"]}
    config = json.JSONDecoder().raw_decode(reply)[0]["containerd"]
    programs = {name: (table["options"] or {}).get("BinaryName") for name, table in config["runtimes"].items()}
    return programs | {"": config["defaultRuntimeName"]}
