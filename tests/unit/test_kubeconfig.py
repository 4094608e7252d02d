"""The collection and Helm reach the cluster that kubectl would, by the same route."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api import credentials
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.client import Api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.module import CONNECTION
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.helm.program import Helm

OPTIONS = dict.fromkeys(CONNECTION)
PROXY = "http://proxy.invalid:3128"


def kubeconfig(name, current=None, **cluster):
    return json.dumps(
        {
            "current-context": name if current is None else current,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid:6443"} | cluster}],
            "users": [{"name": name, "user": {"token": f"of-{name}"}}],
        }
    )


@pytest.fixture
def use(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def use(*texts, **environment):
        paths = [tmp_path / str(number) for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            if text is not None:
                path.write_text(text)
        for name, value in (environment | {"KUBECONFIG": os.pathsep.join(map(str, paths))}).items():
            monkeypatch.setenv(name, value)

    return use


def for_helm(**options):
    written = credentials.as_kubeconfig(credentials.load(OPTIONS | options))
    return written["clusters"][0]["cluster"] | written["users"][0]["user"]


@pytest.mark.parametrize(
    "texts",
    [
        [kubeconfig("staging"), kubeconfig("prod")],
        [kubeconfig("prod", current=""), kubeconfig("staging"), kubeconfig("test")],
        [kubeconfig("staging"), kubeconfig("prod", current="")],
        ["current-context: staging", kubeconfig("prod"), kubeconfig("staging", current="prod")],
        [None, "", "# nothing yet\n", kubeconfig("staging")],
        [kubeconfig("staging"), kubeconfig("staging", server="https://prod.invalid")],
    ],
    ids=["two", "first names none", "last names none", "context alone", "missing and empty", "same names"],
)
def test_the_first_file_to_set_something_wins(use, texts):
    use(*texts)
    assert for_helm() == {"server": "https://staging.invalid:6443", "token": "of-staging"}


def test_a_named_context_outranks_the_files(use):
    use(kubeconfig("staging"), kubeconfig("prod"))
    assert for_helm(context="prod")["server"] == "https://prod.invalid:6443"


@pytest.mark.parametrize("texts", [[""], ["[1]"], ["token: 'hunter2"], [kubeconfig("prod", current="")]])
def test_an_unusable_file_is_named_and_not_quoted(use, texts, tmp_path):
    use(*texts)
    with pytest.raises(ClusterError, match=str(tmp_path)) as raised:
        credentials.load(OPTIONS)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("cluster", "environment", "proxy"),
    [
        ({}, {"HTTPS_PROXY": PROXY, "NO_PROXY": "other,.invalid"}, None),
        ({"server": "https://192.0.2.7:6443"}, {"https_proxy": PROXY, "no_proxy": "192.0.2.0/24"}, None),
        ({"server": "https://127.0.0.1:6443"}, {"HTTPS_PROXY": PROXY}, None),
        ({}, {"HTTP_PROXY": PROXY}, None),
        ({}, {"HTTPS_PROXY": PROXY, "NO_PROXY": "other"}, PROXY),
        ({}, {"HTTPS_PROXY": "proxy.invalid:3128"}, PROXY),
        ({"proxy-url": PROXY}, {"HTTPS_PROXY": "http://other.invalid", "NO_PROXY": "*"}, PROXY),
    ],
)
def test_helm_gets_a_proxy_only_where_the_plan_used_it(use, cluster, environment, proxy):
    use(kubeconfig("prod", **cluster), **environment)
    assert for_helm().get("proxy-url") == proxy


def test_the_proxy_gets_its_login_and_no_message_does(use):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(20)
        use(kubeconfig("prod"), HTTPS_PROXY=f"http://me:hunter%402@127.0.0.1:{proxy.getsockname()[1]}")
        with ThreadPoolExecutor() as pool:
            asking = pool.submit(Api(OPTIONS).call, "GET", "/version")
            connection, _address = proxy.accept()
            proxy.close()
            with connection:
                request = connection.recv(4096).decode()
    assert request.startswith("CONNECT prod.invalid:6443")
    assert "Basic bWU6aHVudGVyQDI=" in request
    assert "hunter" not in str(asking.exception())


def test_helm_reaches_the_cluster_by_its_kubeconfig_and_charts_by_the_environment(use, tmp_path):
    use(HTTPS_PROXY=PROXY)
    (tmp_path / "helm").write_text('#!/bin/sh\necho "v3.19.0 $HTTPS_PROXY"\n')
    (tmp_path / "helm").chmod(0o700)
    helm = Helm(str(tmp_path / "helm"), tmp_path, 10)
    assert PROXY in helm.run("helm_failed", "pull")
    assert PROXY not in helm.run("helm_failed", "uninstall", "--kubeconfig=file")


def test_what_a_failed_credential_plugin_prints_is_not_logged(use, caplog, tmp_path):
    config = json.loads(kubeconfig("a"))
    script = f"touch {tmp_path}/ran; echo a-secret >&2; exit 1"
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}
    config["users"][0]["user"] = {"exec": plugin}
    use(json.dumps(config))
    credentials.load(OPTIONS)
    assert (tmp_path / "ran").exists()
    assert "a-secret" not in caplog.text
