"""Refused credentials end every wait, and an API server that is only starting does not."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api import patient_api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.client import Api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.module import CONNECTION
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance import node_gate
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift import pool_wait
from support import certificates, saved_nodes

PATIENCE = 1200
# Each look costs a handshake, so the clock takes long steps.
STEP = 5


class Clock:
    now = 0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, STEP)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """The server's `phases` are (until when, the status of /readyz, that of any other path)."""
        _until, readiness, other = next(phase for phase in self.server.phases if self.server.clock.now < phase[0])
        status = readiness if self.path == "/readyz" else other
        node = saved_nodes.node("a")
        node["metadata"].pop("resourceVersion", None)
        found = (
            node | {"items": [node] * ("/nodes?" in self.path)}
            if status == 200
            else {"message": self.responses[status][0]}
        )
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(found).encode())

    def log_message(self, *_words):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificates.for_loopback(tmp_path))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket, server.clock = context.wrap_socket(server.socket, server_side=True), Clock()
        for module in (node_gate, patient_api, pool_wait):
            monkeypatch.setattr(module, "time", server.clock)
        server.options = dict.fromkeys(CONNECTION) | {
            "host": f"https://127.0.0.1:{server.server_port}",
            "api_key": "x",
            "ca_cert": str(tmp_path / "ca.crt"),
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def for_the_node(options):
    node_gate.wait_until_ready(Api(options), "a", PATIENCE, None, None)


def for_the_server(options):
    patient_api.PatientApi(options, PATIENCE, print).call("GET", "/api/v1/nodes/a")


def for_the_pools(options):
    pool_wait.next_news(Api(options), pool_wait.Goal(nodes=[]), "", PATIENCE)


each_wait = pytest.mark.parametrize("wait", [for_the_node, for_the_server, for_the_pools])
FOR_GOOD = float("inf")


@each_wait
@pytest.mark.parametrize(
    ("phases", "seconds"),
    [([(FOR_GOOD, 401, 401)], 0), ([(FOR_GOOD, 200, 403)], STEP), ([(10, 503, 503), (FOR_GOOD, 200, 403)], 15)],
    ids=["expired", "not allowed", "not allowed after a restart"],
)
def test_a_refusal_ends_the_wait_at_once(server, wait, phases, seconds):
    server.phases = phases
    with pytest.raises(ClusterError) as raised:
        wait(server.options)
    assert raised.value.code == "cluster_denied"
    assert server.clock.now <= seconds


@pytest.mark.parametrize(("wait", "seconds"), [(for_the_node, 45), (for_the_server, 45), (for_the_pools, 315)])
def test_a_token_that_expired_during_a_restart_is_named_once_the_server_has_had_time(server, wait, seconds):
    server.phases = [(10, 503, 503), (FOR_GOOD, 401, 401)]
    with pytest.raises(ClusterError, match="may have expired"):
        wait(server.options)
    assert server.clock.now <= seconds


@each_wait
def test_a_certificate_that_does_not_verify_ends_the_wait_at_once(server, wait, tmp_path):
    other, _key = certificates.make(tmp_path, "other")
    with pytest.raises(ClusterError, match="CERTIFICATE_VERIFY_FAILED"):
        wait(server.options | {"ca_cert": str(other)})
    assert server.clock.now == 0


@each_wait
@pytest.mark.parametrize(
    "phases",
    [[(20, 403, 403)], [(10, 503, 503), (80, 403, 403)], [(10, 503, 503), (20, 401, 401)]],
    ids=["has not read its roles", "is slow to read them", "has not reached its OIDC issuer"],
)
def test_a_server_that_is_starting_is_waited_for(server, wait, phases):
    server.phases = [*phases, (FOR_GOOD, 200, 200)]
    wait(server.options)
    assert phases[-1][0] <= server.clock.now < phases[-1][0] + 6
