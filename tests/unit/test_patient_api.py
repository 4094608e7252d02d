import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api import patient_api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.client import Api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.module import CONNECTION

NODE, PATIENCE = "/api/v1/nodes/a", 900


class Server:
    """Each path gives its statuses in turn, and then keeps to the last. None is no answer."""

    def __init__(self, monkeypatch, node, readiness):
        self.statuses, self.now = {NODE: list(node), "/readyz": list(readiness)}, 0
        monkeypatch.setattr(Api, "text", self.text)
        monkeypatch.setattr(patient_api, "time", self)
        options = dict.fromkeys(CONNECTION) | {"host": "https://api.invalid", "api_key": "x"}
        self.client = patient_api.PatientApi(options, PATIENCE, print)

    def text(self, _method, path, *_arguments, **_query):
        left = self.statuses[path]
        if (status := left.pop(0) if left[1:] else left[0]) == 200:
            return '{"kind": "Node"}'
        raise ClusterError("cluster_error" if status else "cluster_unreachable", "No.", status=status)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.mark.parametrize(
    ("node", "readiness"),
    [([None, 503, 403, 200], [200]), ([403, 200], [403, 500, 200]), ([403, 200], [200]), ([403, None, 200], [None])],
    ids=["seen going", "seen only starting", "ready just after it refused", "gone again"],
)
def test_an_api_server_that_restarts_is_waited_for(monkeypatch, node, readiness):
    server = Server(monkeypatch, node, readiness)
    assert server.client.call("GET", NODE) == {"kind": "Node"}
    assert server.statuses["/readyz"] == readiness[-1:]


@pytest.mark.parametrize(
    ("status", "readiness", "seconds"), [(403, 200, 0), (403, 404, 0), (403, 403, 30), (401, 500, 0), (409, 500, 0)]
)
def test_a_real_refusal_is_reported_soon_and_is_no_outage(monkeypatch, status, readiness, seconds):
    server = Server(monkeypatch, [status], [readiness])
    with pytest.raises(ClusterError) as raised:
        server.client.call("GET", NODE)
    assert (raised.value.status, server.client.outages) == (status, 0)
    assert server.now == pytest.approx(seconds, rel=0.1)


def test_a_server_that_stays_away_is_given_up(monkeypatch):
    server = Server(monkeypatch, [None], [None])
    with pytest.raises(ClusterError):
        server.client.call("GET", NODE)
    assert server.now == pytest.approx(PATIENCE, abs=5)
