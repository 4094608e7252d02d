"""The registry client against stand-in servers on the loopback address."""

import base64
import json
import os
import socket
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._registry import options, proxies, tag_list, transport
from ansible_collections.gpufleet.nvidia.plugins.module_utils._registry.access import Origin
from ansible_collections.gpufleet.nvidia.plugins.module_utils._registry.client import Client
from ansible_collections.gpufleet.nvidia.plugins.module_utils._registry.docker_config import DockerConfig
from ansible_collections.gpufleet.nvidia.plugins.module_utils._registry.errors import BadOption, Unavailable
from lab.standins.quirky_registry import HANG, HANG_UP, INDEX, OTHER_REALM_PATH, Answer, Proxy, QuirkyRegistry, basic

IMAGE = "nvidia/driver:580.1-ubuntu22.04"
ABSENT = "nvidia/driver:580.2-ubuntu22.04"
MANY = [f"nvidia/driver:{number}" for number in range(40)]
LOGIN = ("$oauthtoken", "s3cret:é")
AUTH = base64.b64encode(":".join(LOGIN).encode()).decode()
PAGE = Answer(200, {"Content-Type": "text/html"}, b"<html>Sign in</html>")


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    """The pauses between tries, recorded and not taken. This machine's proxies and logins are put out of reach."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("REGISTRY_AUTH_FILE", raising=False)
    monkeypatch.delenv("DOCKER_CONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    pauses = []
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=pauses.append, time=transport.time.time))
    return pauses


@pytest.fixture
def servers():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def serve(servers):
    return lambda images=(IMAGE,), **more: servers(QuirkyRegistry([f"any.example/{each}" for each in images], **more))


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=lab"
    names = "-addext subjectAltName=IP:127.0.0.1,DNS:registry-1.docker.io -out crt -keyout key"
    subprocess.run(f"{command} {names}".split(), cwd=folder, check=True, capture_output=True)
    return folder / "crt", folder / "key"


def client(settings, configs=(), **limits):
    return Client(options.registries(settings), configs, transport.Limits(**limits))


def check_all(registry, images, architectures=(), host=None, settings=None, **more):
    wanted = options.images([f"{host or registry.host}/{image}" for image in images], list(architectures))
    verdicts = client(registry.settings if settings is None else settings, **more).check(wanted)
    assert "s3cret" not in repr(verdicts)
    assert all("nvidia/driver" not in verdict.message for verdict in verdicts)
    return verdicts


def check(registry, image=IMAGE, **more):
    return check_all(registry, [image], **more)[0]


def assert_verdict(verdict, status, *phrases):
    assert verdict.status == status, verdict
    assert all(phrase in verdict.message for phrase in phrases), verdict


def anonymous(registry):
    return {registry.host: {"plain_http": True}}


def tags(registry):
    return client(registry.settings).tags(options.repository(f"{registry.host}/nvidia/driver"))


def test_tags_and_digests_need_only_head(serve):
    registry = serve([])
    digest = registry.add(f"a/{IMAGE}")
    gone = "sha256:" + "0" * 64
    asked = [IMAGE, f"nvidia/driver:other@{digest}", ABSENT, f"nvidia/driver@{gone}", f"{IMAGE}@{gone}", "nvidia/no:1"]
    assert [(each.status, each.digest, each.nearest_tags) for each in check_all(registry, asked)] == [
        *[("present", digest, [])] * 2,
        *[("missing", None, ["580.1-ubuntu22.04"])] * 3,
        ("denied", None, []),
    ]
    assert not registry.seen("GET .*/manifests/")
    assert len(registry.seen("/tags/list")) == 1


def test_one_token_for_each_repository_granted_or_not(serve):
    registry = serve([*MANY, "nvidia/cuda:1"], delay=0.005)
    verdicts = check_all(registry, [*MANY, "nvidia/cuda:1", *(f"private:{number}" for number in range(20))])
    assert [each.status for each in verdicts] == ["present"] * 41 + ["denied"] * 20
    assert len(registry.token_requests) == 3


@pytest.mark.parametrize(
    "challenge",
    [
        'Bearer realm="{url}/proxy_auth",scope=""',
        'Bearer realm="{url}/proxy_auth"',
        'Bearer realm="/proxy_auth?a=b",scope="repository:{name}:pull,push"',
        'Basic realm="x", Bearer realm="{url}/proxy_auth",service="lab"',
    ],
)
def test_forms_of_challenge(serve, challenge):
    registry = serve()
    registry.challenge = challenge
    assert_verdict(check(registry), "present")
    assert registry.token_requests[0].query.get("service") == (["lab"] if "service" in challenge else None)


def test_a_bare_401(serve):
    registry = serve()
    registry.on("manifests", Answer(401), times=2)
    assert_verdict(check(registry), "present")
    registry.challenge = ""
    assert_verdict(check(registry), "denied", "without saying how to log in")
    registry.on("GET /v2/$", Answer(401, {"WWW-Authenticate": 'Bearer realm="/proxy_auth",scope="registry:catalog:*"'}))
    assert_verdict(check(registry), "present")


@pytest.mark.parametrize("workers", [1, 8])
def test_an_expired_token_is_replaced_from_the_first_realm(serve, workers):
    registry = serve(MANY)
    registry.token_uses = 15
    assert {each.status for each in check_all(registry, MANY, workers=workers)} == {"present"}
    assert (len(registry.token_requests), registry.seen(OTHER_REALM_PATH)) == (3, [])


def test_tokens_that_never_work(serve):
    registry = serve()
    registry.token_uses = 0
    assert_verdict(check(registry), "denied")
    assert len(registry.token_requests) == 4
    without_rights = serve()
    without_rights.on("proxy_auth", Answer(200, {}, {"token": "no-rights"}))
    assert_verdict(check(without_rights), "denied", "private or does not exist")
    assert len(without_rights.token_requests) == 1


def test_an_anonymous_token_is_asked_for_again_but_a_login_is_tried_once(serve):
    registry = serve()
    registry.on("proxy_auth", Answer(401), times=2)
    assert_verdict(check(registry), "present")
    private = serve(login=LOGIN)
    private.settings[private.host]["password"] = "wrong-s3cret"
    assert_verdict(check(private), "denied", "with the login from the registries entry")
    assert len(private.token_requests) == 1


@pytest.mark.parametrize("auth", ["token", "basic"])
def test_a_login_and_never_that_of_netrc(serve, auth, tmp_path):
    registry = serve(auth=auth, login=("robot", "s3cret"))
    assert_verdict(check(registry), "present")
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login robot password s3cret\n")
    assert_verdict(check(registry, settings=anonymous(registry)), "denied", "set username and password")


@pytest.mark.parametrize(
    ("pattern", "answer", "status", "phrase"),
    [
        ("manifests", PAGE, "unreachable", "captive portal"),
        ("manifests", Answer(200, {}, {"hello": 1}), "unreachable", "in place of a registry's reply"),
        ("manifests", Answer(200, {}, {"schemaVersion": 1}), "wrong_platform", "schema 1"),
        ("manifests", Answer(200, {}, b" " * (17 << 20)), "unreachable", "16 MiB"),
        ("manifests", Answer(403), "denied", "refuses access"),
        ("manifests", Answer(429), "rate_limited", "limits requests"),
        ("manifests", Answer(503), "unreachable", "HTTP 503"),
        ("manifests", Answer(503, {"Retry-After": "31"}), "rate_limited", "over 30 seconds"),
        ("manifests", HANG_UP, "unreachable", "broke"),
        ("manifests", Answer(302, {"Location": "again"}), "unreachable", "redirects more than 10"),
        ("manifests", Answer(302, {"Location": "ftp://127.0.0.1/?s3cret"}), "unreachable", "not an HTTP URL"),
        ("manifests", Answer(302, {"Location": "http://["}), "unreachable", "not an HTTP URL"),
        ("proxy_auth", PAGE, "unreachable", "without a token"),
        ("proxy_auth", Answer(404), "unreachable", "without a token"),
        ("proxy_auth", Answer(200, {}, {"token": "s3cret\r\n"}), "unreachable", "without a token"),
        ("proxy_auth", Answer(429), "rate_limited", "limits requests"),
        ("proxy_auth", Answer(500), "unreachable", "HTTP 500"),
        ("blobs", PAGE, "unreachable", "does not match its digest"),
        ("blobs", Answer(404), "missing", "config blob"),
    ],
)
def test_what_a_fault_means(serve, pattern, answer, status, phrase):
    registry = serve([])
    registry.add(f"a/{IMAGE}", "amd64")
    registry.on(pattern, answer)
    assert_verdict(check(registry, architectures=["amd64"] if pattern == "blobs" else []), status, phrase)


@pytest.mark.parametrize("answer", [Answer(405), Answer(200, {"Content-Type": INDEX}), HANG_UP, Answer(502)])
def test_a_poor_head_is_made_up_for(serve, answer):
    registry = serve([], auth=None)
    digest = registry.add(f"a/{IMAGE}")
    registry.on("HEAD", answer, times=1)
    assert check(registry).digest == digest


def test_architectures(serve):
    registry = serve([])
    single = registry.add("a/nvidia/driver:single", "aarch64")
    registry.add("a/nvidia/driver:both")
    attestation = {"vnd.docker.reference.type": "attestation-manifest"}
    entries = [
        {"platform": {"os": "windows", "architecture": "amd64"}},
        {"platform": {"os": "unknown", "architecture": "unknown"}},
        {"platform": {"os": "linux", "architecture": "amd64"}, "annotations": attestation},
        {"digest": single},
    ]
    registry.put("nvidia/driver", {"mediaType": INDEX, "manifests": entries}, "odd")
    verdicts = check_all(registry, [f"nvidia/driver:{tag}" for tag in ("both", "single", "odd")], ["x86_64", "arm64"])
    assert [(each.status, each.architectures, each.missing_architectures) for each in verdicts] == [
        ("present", ["amd64", "arm64"], []),
        *[("wrong_platform", ["arm64"], ["amd64"])] * 2,
    ]


@pytest.mark.parametrize(
    ("headers", "status", "pauses"),
    [
        ({"Retry-After": "7"}, "present", [7, 7]),
        ({"Retry-After": "Thu, 01 Jan 2026 00:00:09 GMT", "Date": "Thu, 01 Jan 2026 00:00:04 GMT"}, "present", [5, 5]),
        ({}, "present", [0.25, 0.5]),
        ({"Retry-After": "20"}, "rate_limited", [20]),
        ({"Retry-After": "3600"}, "rate_limited", []),
    ],
)
def test_retry_after(serve, waits, headers, status, pauses):
    registry = serve()
    registry.on("manifests", Answer(429, headers), times=2)
    assert (check(registry).status, waits) == (status, pauses)


def test_a_failing_registry_soon_gets_no_more_retries(serve):
    registry = serve()
    registry.on("", Answer(503))
    assert len({each.message for each in check_all(registry, MANY, workers=1)}) == 1
    assert len(registry.requests) == len(MANY) + 3 * 3


def test_a_silent_registry_is_given_up_on_for_all_its_images(serve):
    registry = serve()
    registry.on("", HANG)
    for verdict in check_all(registry, MANY, workers=2, timeout=0.1):
        assert_verdict(verdict, "unreachable", "timed out")
    assert len(registry.requests) <= 4


def test_a_connection_that_times_out_is_tried_once_and_shares_its_time_among_the_addresses(monkeypatch):
    timeouts = []

    class Dropped(socket.socket):
        def connect(self, _address):
            timeouts.append(self.gettimeout())
            raise TimeoutError

    addresses = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", 1))] * 2
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_arguments, **_options: addresses)
    monkeypatch.setattr(socket, "socket", Dropped)
    for verdict in check_all(None, MANY, host="registry.invalid", settings={}, workers=1):
        assert_verdict(verdict, "unreachable", "connection to registry.invalid timed out", "HTTPS_PROXY")
    assert timeouts == [5, 5]


def test_a_refused_connection_and_an_unknown_host_get_no_retry(monkeypatch, waits):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        assert_verdict(check(None, host=host, settings={}), "unreachable", f"{host} was refused")
    lookups = []

    def no_address(name, *_arguments, **_options):
        lookups.append(name)
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", no_address)
    for verdict in check_all(None, MANY, host="registry.invalid", settings={}, workers=1):
        assert_verdict(verdict, "unreachable", "DNS has no address for registry.invalid")
    assert (lookups, waits) == (["registry.invalid"], [])


def test_tls_causes(serve, tls, waits):
    registry = serve(tls=tls)
    assert_verdict(check(registry), "present")
    assert_verdict(check(registry, settings={}), "unreachable", "TLS certificate", "set ca_file")
    host = f"localhost:{registry.port}"
    assert_verdict(check(registry, host=host, settings={host: {"ca_file": str(tls[0])}}), "unreachable", "another name")
    assert waits == []
    assert_verdict(check(registry, settings=anonymous(registry)), "unreachable", "remove plain_http")
    assert_verdict(check(serve(), settings={}), "unreachable", "set plain_http")


@pytest.mark.parametrize("auth", ["token", "basic"])
def test_no_credential_follows_a_redirect_or_a_link(serve, tls, auth):
    registry, other = serve([], auth=auth, login=LOGIN, tls=tls), serve(MANY[:2], auth=None)
    for server in (registry, other):
        server.add(f"a/{IMAGE}", "amd64")
    registry.on("blobs", lambda seen: Answer(307, {"Location": f"{other.url}{seen.path}?signature=s3cret"}))
    link = {"Link": f'<{other.url}/v2/nvidia/driver/tags/list>; rel="next"'}
    registry.on("tags", lambda seen: Answer(200, link, {"tags": ["7"]}) if seen.authorization else None)
    assert_verdict(check(registry, architectures=["amd64"]), "present")
    assert tags(registry) == ["0", "1", "7", "580.1-ubuntu22.04"]
    other.on("blobs", Answer(401, {"WWW-Authenticate": 'Basic realm="x"'}))
    assert_verdict(check(registry, architectures=["amd64"]), "denied", f"on to {other.host}")
    assert [each.authorization for each in other.requests] == [None] * 3


def test_a_redirect_to_another_registry_gets_an_anonymous_token(serve):
    registry, other = serve(auth="basic", login=LOGIN), serve()
    registry.on("manifests", lambda seen: seen.authorization and Answer(307, {"Location": other.url + seen.path}))
    assert_verdict(check(registry), "present")
    assert [each.authorization for each in other.token_requests] == [None]


def test_a_login_stays_with_the_token_server_and_off_plain_http(serve, tls):
    other = serve(login=LOGIN)
    redirecting = serve(login=LOGIN)
    redirecting.on("proxy_auth", Answer(307, {"Location": f"{other.url}/proxy_auth"}))
    assert_verdict(check(redirecting), "denied")
    secure = serve(login=LOGIN, tls=tls)
    secure.challenge = f'Bearer realm="{other.url}/proxy_auth"'
    assert_verdict(check(secure), "denied", "has no TLS")
    assert [each.authorization for each in other.requests] == [None, None]


def test_pages_of_tags(serve):
    registry = serve(MANY, page_size=7)
    assert tags(registry) == [str(number) for number in range(40)]
    registry.on("tags", lambda seen: Answer(400) if seen.query.get("n") == ["1000"] else None)
    assert len(tags(registry)) == 40


def test_full_pages_without_a_link(serve):
    registry, names = serve(), sorted(map(str, range(1500)))
    registry.on("tags", lambda seen: Answer(200, {}, {"tags": names[1000:] if "last" in seen.query else names[:1000]}))
    assert len(tags(registry)) == 1500


def test_pages_are_bounded(serve):
    circle, endless = serve(), serve()
    circle.on("tags", Answer(200, {"Link": "<list?last=1>; rel=next"}, {"tags": ["1"]}))
    assert (tags(circle), len(circle.requests)) == (["1"], 2)
    endless.on(
        "tags", lambda _: Answer(200, {"Link": f"<list?last={len(endless.requests)}>; rel=next"}, {"tags": None})
    )
    with pytest.raises(Unavailable, match="pages of tags"):
        tags(endless)
    assert len(endless.requests) == tag_list.MAX_PAGES


@pytest.mark.parametrize("answer", [Answer(403), Answer(429), Answer(404), PAGE, HANG_UP])
def test_failing_to_list_tags_changes_no_status(serve, answer):
    registry = serve()
    registry.on("tags", answer)
    verdicts = check_all(registry, [ABSENT, IMAGE], workers=1)
    assert [(each.status, each.nearest_tags) for each in verdicts] == [("missing", []), ("present", [])]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy(serve, servers, tls, monkeypatch, scheme):
    registry = serve(tls=tls if scheme == "https" else None)
    proxy = servers(Proxy(registry, login=("me", "s3cret@")))
    variable = f"{scheme.upper()}_PROXY"
    monkeypatch.setenv(variable, f"me:s3cret%40@{proxy.host}")
    assert_verdict(check(registry), "present")
    assert registry.host in proxy.requests[0]
    assert not any("proxy-authorization" in each.headers for each in registry.requests)
    monkeypatch.setenv(variable, f"http://me:wrong-s3cret@{proxy.host}")
    assert_verdict(check(registry), "unreachable", f"the proxy {proxy.host}", f"login in {variable}")
    monkeypatch.setenv(variable, f"socks5://me:s3cret@{proxy.host}")
    assert_verdict(check(registry), "unreachable", f"{variable} is not")
    monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")
    assert_verdict(check(registry), "present")


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"),
    [("*", True), (".corp.example", True), ("a, CORP.example", True), ("*.example", True), ("m.corp.example:443", True)]
    + [(entry, False) for entry in ("", "orp.example", "m.corp.example:5000", "10.0.0.0/8", ".")],
)
def test_no_proxy(monkeypatch, no_proxy, is_direct):
    monkeypatch.setenv("https_proxy", "http://proxy.example:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (proxies.for_origin(Origin("https", "m.corp.example", 443)) is None) == is_direct


@pytest.fixture
def config(tmp_path):
    def write(**content):
        (tmp_path / "config.json").write_text(json.dumps(content))
        return [DockerConfig(tmp_path / "config.json")]

    return write


def test_docker_hubs_names(serve, servers, tls, monkeypatch, config):
    registry = serve(["library/ubuntu:latest"], auth="basic", login=LOGIN, tls=tls)
    proxy = servers(Proxy(registry))
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    configs = config(auths={"https://index.docker.io/v1/": {"auth": AUTH}})
    hub = client({"index.docker.io": {"ca_file": str(tls[0])}}, configs)
    assert_verdict(hub.check(options.images(["ubuntu"], []))[0], "present")
    assert set(proxy.requests) == {"CONNECT registry-1.docker.io:443"}


@pytest.mark.parametrize(
    ("key", "entry", "status"),
    [
        ("{}", {"auth": AUTH}, "present"),
        ("http://{}/v2/", dict(zip(("username", "password"), LOGIN, strict=True)), "present"),
        ("{}/nvidia", {"auth": AUTH.rstrip("=")}, "present"),
        ("{}", {"identitytoken": "refresh-s3cret"}, "present"),
        ("{}", {"identitytoken": "old-s3cret"}, "denied"),
        ("{}/nvid", {"auth": AUTH}, "denied"),
        ("127.0.0.1", {"auth": AUTH}, "denied"),
        ("{}", {"auth": "s3cret"}, "denied"),
    ],
)
def test_docker_config_entries(serve, config, key, entry, status):
    registry = serve(login=LOGIN)
    registry.refresh_token = "refresh-s3cret"
    configs = config(auths={key.format(registry.host): entry})
    assert_verdict(check(registry, settings=anonymous(registry), configs=configs), status)
    assert_verdict(check(registry, configs=configs), "present")


def test_an_identity_token_follows_no_redirect(serve, config):
    registry, other = serve(), serve()
    registry.on("proxy_auth", Answer(307, {"Location": f"{other.url}/proxy_auth"}))
    configs = config(auths={registry.host: {"identitytoken": "s3cret"}})
    assert_verdict(check(registry, configs=configs), "denied", "redirects the login")
    assert other.requests == []


def test_credential_helpers(serve, config, tmp_path, monkeypatch):
    registry, public = serve([IMAGE, "nvidia/cuda:1"], login=LOGIN), serve()
    helper = tmp_path / "docker-credential-lab"
    answer = json.dumps({"Username": LOGIN[0], "Secret": LOGIN[1]})
    helper.write_text(f"#!/bin/sh\necho \"$1 $(cat)\" >> {tmp_path}/calls\nprintf %s '{answer}'\n")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    configs = config(credsStore="absent", credHelpers={registry.host: "lab"})
    verdicts = check_all(registry, [IMAGE, "nvidia/cuda:1"], settings=anonymous(registry), configs=configs)
    assert [each.status for each in verdicts] == ["present"] * 2
    assert registry.token_requests[0].authorization == basic(*LOGIN)
    assert (tmp_path / "calls").read_text() == f"get {registry.host}\n"
    assert_verdict(check(public, configs=configs), "present")
    assert_verdict(check(public, "private:1", configs=configs), "denied", "docker-credential-absent cannot be run")


def test_default_config_files(tmp_path, monkeypatch):
    warnings = []
    assert options.docker_configs(None, warnings.append) == []
    paths = [tmp_path / "auth.json", tmp_path / ".docker/config.json"]
    paths[1].parent.mkdir()
    for path in paths:
        path.write_text("{}")
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(paths[0]))
    assert [each.path for each in options.docker_configs(None, warnings.append)] == paths
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text('{"auths": s3cret')
    assert [each.path for each in options.docker_configs(None, warnings.append)] == paths[:1]
    assert warnings == [f"The Docker config file {tmp_path}/config.json is not JSON. It is not used."]
    with pytest.raises(BadOption, match="is not JSON"):
        options.docker_configs(str(tmp_path / "config.json"), warnings.append)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"https://me:s3cret@a.example": {}}, "Give only the host"),
        ({"a.example": {"pasword": "s3cret"}}, "only the keys"),
        ({"a.example": "s3cret"}, "must be a mapping"),
        ({"a.example": {"username": "me", "password": 1234}}, "in quotes"),
        ({"a.example": {"password": "s3cret"}}, "no username"),
        ({"a.example": {"plain_http": "perhaps"}}, "true or false"),
        ({"a.example": {"ca_file": "/nonexistent"}}, "No such file"),
        ({"a.example": {"ca_file": __file__}}, "holds no certificate"),
    ],
)
def test_bad_registries(settings, cause):
    with pytest.raises(BadOption, match=cause) as raised:
        options.registries(settings)
    assert "s3cret" not in str(raised.value)
