"""The Image Factory client against stand-in servers on the loopback address."""

import os
from contextlib import ExitStack

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._registry.transport import Limits
from ansible_collections.gpufleet.nvidia.plugins.module_utils._talos.factory import Factory, FactoryError
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._schematics import schematic
from lab.standins.image_factory import RELEASES, ImageFactory

ABSENT = "0" * 64
LOGINS = {"alice": "s3cret", "bob": "other"}
RICH = """
overlay: {name: rpi, image: siderolabs/sbc, options: {b: [1, {c: d}], a: "x=1\\ny=2\\n"}}
customization: {meta: [{key: 12, value: '{"a": 1}'}, {key: 0}], extraKernelArgs: ["1", "off", "a: b", -console]}
"""


@pytest.fixture
def start(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(ImageFactory(port=0, **options))


def failure(call, *arguments):
    with pytest.raises(FactoryError) as raised:
        call(*arguments)
    return raised.value


def test_from_schematic_to_installer(start):
    server = start()
    factory = Factory(server.url + "/", {})
    text = schematic.canonical(schematic.with_nvidia(RICH, "v1.13.9"))
    made = factory.register(text)
    assert made == schematic.identify(text) == factory.register(text)
    assert (factory.schematic(made), factory.schematic(ABSENT)) == (text, None)
    ref = factory.installer(made, "1.13.9", "aws", True)
    assert ref == f"{server.host}/aws-installer-secureboot/{made}:v1.13.9"
    verdict = factory.check_installer(ref, ["arm64"])
    assert (verdict.status, verdict.architectures) == ("present", ["amd64", "arm64"])
    assert factory.check_installer(ref, ["s390x"]).status == "wrong_platform"


@pytest.mark.parametrize("platform", [None, "", "equinixMetal"])
def test_a_platform_that_cannot_be_in_a_name_gets_the_older_form(platform):
    ref = Factory("https://Factory.test", {}).installer(ABSENT, "v1.6.1", platform, False)
    assert ref == f"factory.test/installer/{ABSENT}:v1.6.1"


def test_every_name_that_we_choose_is_offered(start):
    server = start()
    factory = Factory(server.host, {server.host: {"plain_http": True}})
    for version, (lts, production, _toolkit) in RELEASES.items():
        offered = factory.extensions(version)
        for channel, driver in {"lts": lts, "production": production}.items():
            for flavour in ("open", "proprietary") if driver else ():
                for name in schematic.extension_names(version, flavour, channel, True):
                    assert offered[name].startswith(f"ghcr.io/{name}:{driver}")


def test_a_build_may_take_longer_than_other_requests(start):
    server = start(build_seconds=0.5)
    factory = Factory(server.url, {}, Limits(timeout=0.25, retries=0))
    ref = factory.installer(factory.register("{}"), "v1.12.6", "metal", False)
    assert "timed out" in factory.check_installer(ref, timeout=0.05).message
    assert factory.check_installer(ref).status == "present"


def test_an_installer_that_cannot_be_built_says_why(start):
    factory = Factory(start().url, {})
    made = factory.register(schematic.canonical(schematic.with_nvidia({}, "v1.13.9")))
    for schematic_id, version, reason in [
        (made, "v1.7.7", '"siderolabs/nvidia-open-gpu-kernel-modules-lts" is not available for Talos version v1.7.7.'),
        (made, "v1.99.0", "version 1.99.0 is not available"),
        (ABSENT, "v1.13.9", "not found"),
    ]:
        verdict = factory.check_installer(factory.installer(schematic_id, version, "metal", False))
        assert verdict.status == "missing"
        assert reason in verdict.message


def test_refusals(start):
    factory = Factory(start().url, {})
    refused = failure(factory.register, "owner: alice")
    assert (refused.code, "Enterprise" in refused.message) == ("talos_schematic_refused", True)
    assert failure(factory.extensions, "v1.99.0").code == "talos_version_unavailable"


def test_an_enterprise_factory_needs_a_login_and_gives_its_own_id(start):
    server = start(logins=LOGINS)
    alice, bob = (Factory(server.url, {server.host: {"username": u, "password": p}}) for u, p in LOGINS.items())
    made = alice.register("{}")
    assert made == schematic.identify({"owner": "alice"}) != schematic.identify({})
    ref = alice.installer(made, "v1.13.9", "metal", False)
    assert [factory.check_installer(ref).status for factory in (alice, bob)] == ["present", "denied"]
    assert "another owner's" in failure(bob.schematic, made).message
    assert "Set username and password" in failure(Factory(server.url, {}).register, "{}").fix
    wrong = Factory(server.url, {server.host: {"username": "bob", "password": "s3cret"}})
    assert "s3cret" not in str(failure(wrong.register, "{}"))


def test_a_server_that_is_no_factory(start):
    factory = Factory(f"http://{start().storage_host}", {})
    for call, argument in ((factory.register, "{}"), (factory.extensions, "v1.13.9")):
        assert "HTTP 404 with something else in place of an Image Factory's reply" in failure(call, argument).message


def test_a_factory_without_tls_names_the_setting(start):
    factory = Factory(f"https://{start().host}", {})
    assert "set plain_http" in failure(factory.register, "{}").message
    assert factory.check_installer(factory.installer(ABSENT, "v1.13.9", "metal", False)).status == "unreachable"


@pytest.mark.parametrize("url", ["", "ftp://f.test", "https://f.test/api", "https://a:s3cret@f.test", "http://factory"])
def test_bad_addresses(url):
    error = failure(Factory, url, {})
    assert "gpu_talos_factory is not the address" in error.message
    assert "s3cret" not in str(error)
