"""image_info against the real registry, with and without TLS and a login."""

import base64
import json

import pytest
from lab import processes, registry
from lab.paths import REGISTRY, RUN
from support.ansible_runs import module, playbook

CERTIFICATE, KEY, USERS = (RUN / f"image-info.{suffix}" for suffix in ("crt", "key", "htpasswd"))
LOGIN, PASSWORD = registry.LOGIN, registry.LOGIN["password"]
PLAIN, TLS = {"plain_http": True}, {"ca_file": str(CERTIFICATE)}
OPEN_TLS, PRIVATE_PLAIN, PRIVATE_TLS = "127.0.0.1:5451", "127.0.0.1:5452", "127.0.0.1:5453"
ACCESS = {REGISTRY: PLAIN, OPEN_TLS: TLS, PRIVATE_PLAIN: PLAIN | LOGIN, PRIVATE_TLS: TLS | LOGIN}
NAME = "image-info/driver"
BOTH, ONLY_ARM, SINGLE = "580.178.04-ubuntu24.04", "580.82.07-ubuntu24.04", "580.82.07-rhel9"


@pytest.fixture(scope="module", autouse=True)
def digests():
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=lab -addext subjectAltName=IP:127.0.0.1"
    processes.run(*request.split(), "-keyout", KEY, "-out", CERTIFICATE)
    USERS.write_text(registry.HTPASSWD)
    registry.start()
    extra = {f"registry-{host[-4:]}": host for host in (OPEN_TLS, PRIVATE_PLAIN, PRIVATE_TLS)}
    for name, host in extra.items():
        registry.start(
            name, host, "ca_file" in ACCESS[host] and (CERTIFICATE, KEY), "username" in ACCESS[host] and USERS
        )
    registry.push(f"{REGISTRY}/{NAME}:sha256-{'0' * 64}.sig")
    yield {
        BOTH: registry.push_index(f"{REGISTRY}/{NAME}:{BOTH}"),
        ONLY_ARM: registry.push_index(f"{REGISTRY}/{NAME}:{ONLY_ARM}", ["arm64"]),
        SINGLE: registry.push(f"{REGISTRY}/{NAME}:{SINGLE}", architecture="amd64"),
    }
    for name in extra:
        processes.stop(name)


def image_info(**options):
    result = module("image_info", **{"registries": ACCESS, "use_docker_config": False} | options)
    assert "s3cret" not in json.dumps(result)
    assert not result.get("changed")
    return result


@pytest.mark.parametrize("host", ACCESS)
def test_each_kind_of_registry(host, digests):
    name = f"{host}/{NAME}"
    images = [
        f"{name}:{BOTH}",
        f"{name}:{ONLY_ARM}",
        f"{name}:{SINGLE}",
        {"ref": f"{name}@{digests[SINGLE]}", "architectures": ["x86_64"]},
        {"ref": f"{name}:{ONLY_ARM}", "architectures": []},
        {"ref": f"{name}@{digests[BOTH]}", "architectures": []},
        f"{name}:580.82.07-talosv1.6.1",
        f"{name}@sha256:{'1' * 64}",
        f"{host}/image-info/absent:1",
    ]
    result = image_info(images=images, architectures=["amd64", "arm64"], repository=name, check=True)
    found = result["images"]
    assert [each["ref"] for each in found] == [each["ref"] if isinstance(each, dict) else each for each in images]
    assert [
        (each["status"], each["digest"], each["architectures"], each["missing_architectures"]) for each in found
    ] == [
        ("present", digests[BOTH], ["amd64", "arm64"], []),
        ("wrong_platform", digests[ONLY_ARM], ["arm64"], ["amd64"]),
        ("wrong_platform", digests[SINGLE], ["amd64"], ["arm64"]),
        ("present", digests[SINGLE], ["amd64"], []),
        ("present", digests[ONLY_ARM], None, []),
        ("present", digests[BOTH], None, []),
        *[("missing", None, None, [])] * 3,
    ]
    assert [each["nearest_tags"] for each in found[-3:]] == [[ONLY_ARM, SINGLE, BOTH], [BOTH, ONLY_ARM, SINGLE], []]
    assert "no such repository" in found[-1]["message"]
    assert result["tags"] == [SINGLE, ONLY_ARM, BOTH]


@pytest.mark.parametrize(
    ("host", "access", "status", "fix"),
    [
        (REGISTRY, {}, "unreachable", "set plain_http"),
        (OPEN_TLS, {}, "unreachable", "set ca_file"),
        (OPEN_TLS, PLAIN, "unreachable", "remove plain_http"),
        (PRIVATE_TLS, TLS, "denied", "set username and password"),
        (PRIVATE_TLS, TLS | LOGIN | {"password": "wrong-s3cret"}, "denied", "check that login"),
    ],
)
def test_a_wrong_setting_is_named(host, access, status, fix):
    (image,) = image_info(images=[f"{host}/{NAME}:{BOTH}"], registries={host: access})["images"]
    assert (image["status"], fix in image["message"]) == (status, True), image


def test_the_default_docker_config_can_be_turned_off(tmp_path):
    auth = base64.b64encode(f"robot:{PASSWORD}".encode()).decode()
    (tmp_path / "config.json").write_text(json.dumps({"auths": {f"https://{PRIVATE_TLS}": {"auth": auth}}}))
    options = {"repository": f"{PRIVATE_TLS}/{NAME}", "registries": {PRIVATE_TLS: TLS}}
    env = {"DOCKER_CONFIG": str(tmp_path), "REGISTRY_AUTH_FILE": ""}
    assert BOTH in image_info(**options, env=env, use_docker_config=True)["tags"]
    refused = image_info(**options, env=env)
    assert (refused["failed"], refused["status"]) == (True, "denied")


def test_a_short_password_does_not_corrupt_a_reference():
    ref = f"{REGISTRY}/{NAME}:{BOTH}"
    result = image_info(images=[ref], registries={REGISTRY: PLAIN | {"username": "image", "password": "driver"}})
    assert (result["images"][0]["ref"], result["images"][0]["status"]) == (ref, "present")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"images": [f"{REGISTRY}/{NAME}:-ubuntu22.04"]}, "because its tag starts with a hyphen"),
        ({"images": [f"https://robot:{PASSWORD}@{REGISTRY}/a"]}, "URL scheme"),
        ({"images": [{"image": f"{REGISTRY}/a"}]}, "has the key image"),
        ({"images": [580.1]}, "in quotes"),
        ({"images": [], "architectures": ["x64"]}, "'x64' is not an architecture"),
        ({"repository": f"{REGISTRY}/a:1"}, "has a tag"),
        ({"images": [], "workers": 0}, "from 1 to 64"),
        ({"images": [], "timeout": "soon"}, "timeout"),
        ({}, "images, repository"),
    ],
)
def test_a_bad_option_fails_with_its_cause(options, cause):
    result = image_info(**options)
    assert result["failed"]
    assert cause in result["msg"]


def test_a_verbose_playbook_shows_no_password():
    arguments = {"images": [f"{PRIVATE_TLS}/{NAME}:{BOTH}"], "registries": ACCESS, "use_docker_config": False}
    task = {"gpufleet.nvidia.image_info": arguments, "delegate_to": "localhost"}
    (RUN / "image-info.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task]}]))
    run = playbook(RUN / "image-info.yml", ["gpu-1"], "-vvv").passed()
    assert "status: present" in run.text
    assert PASSWORD not in run.output
