import hashlib
import re
import subprocess

import pytest
import tomlkit
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.okd import containerfile, recipe
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._platforms.coreos import System

from tools.example_facts import read_settings

SYSTEMS = [System("fcos", 38, None), System("scos", 9, None), System("scos", 10, None), System("rhcos", 9, None)]


def recipe_of(**variables):
    settings = read_settings(**variables)
    return recipe.choose(settings, "gpu", {"a": recipe.desired_by(settings)}, [], None)


def commands(text, start):
    return [line.strip().removesuffix("; \\") for line in text.splitlines() if line.strip().startswith(start)]


def bash(script, *options):
    return subprocess.run(["bash", *options, "-c", script], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("system", SYSTEMS, ids=str)
def test_every_kind_is_valid_shell_that_never_asks_for_the_builders_kernel(system):
    full = recipe_of(gpu_driver_version="580.178.04", gpu_toolkit_version="1.20.0", gpu_okd_fabric_manager=True)
    in_cluster = containerfile.for_cluster(full, system)
    # Room for mirrors' longer addresses, and for options.
    assert len(in_cluster) < containerfile.MOST_CHARACTERS - 300
    assert "FROM configs AS final" in in_cluster
    for text in (in_cluster, containerfile.for_user(full, system, "base", "extensions")):
        scripts = re.findall(r"(?m)^RUN (.*)", text.replace("\\\n", ""))
        assert len(scripts) == 3
        for script in scripts:
            bash(script, "-n")
        assert "uname" not in text
        assert "dnf" not in scripts[-1]
        assert scripts[-1].endswith("nvidia-fabricmanager;     ostree container commit")


@pytest.mark.parametrize(
    ("system", "kernel", "folder", "headers"),
    [
        (
            SYSTEMS[0],
            "6.4.15-200.fc38.x86_64",
            "rhel9/x86_64",
            "kojipkgs.fedoraproject.org/packages/kernel/6.4.15/200.fc38/x86_64",
        ),
        (
            SYSTEMS[1],
            "6.12.0-142.el10.aarch64",
            "rhel10/sbsa",
            "kojihub.stream.centos.org/kojifiles/packages/kernel/6.12.0/142.el10/aarch64",
        ),
    ],
)
def test_the_images_kernel_chooses_headers_and_repository(system, kernel, folder, headers):
    text = containerfile.for_cluster(recipe_of(), system)
    chosen = [commands(text, start)[0] for start in ("K=$(cat", "curl", "case", "U=")]
    script = [f"cat() {{ echo {kernel}; }}", 'curl() { echo "$4"; }', *chosen, 'echo "$U"']
    assert bash("\n".join(script)).split() == [
        f"https://{headers}/kernel-devel-{kernel}.rpm",
        f"https://developer.download.nvidia.com/compute/cuda/repos/{folder}",
    ]


def test_users_text_stays_text():
    odd = "it's$(echo)`echo`;$HOME,{{x}}"
    chosen = recipe_of(gpu_driver_repository=f"http://r/{odd}", gpu_driver_module_options={"nvidia": {"Odd": odd}})
    text = containerfile.for_cluster(chosen, SYSTEMS[1])
    (options,) = commands(text, "printf '%s\\n' 'options nvidia")
    assert bash(options.rpartition(">")[0]) == f'options nvidia Odd="{odd}"\n'
    url = bash(commands(text, "U=")[0] + '; echo "$U"')
    assert url == "http://r/it%27s%24%28echo%29%60echo%60%3B%24HOME%2C%7B%7Bx%7D%7D//\n"


@pytest.mark.parametrize("as_default", [False, True])
def test_crio_gets_the_handler(as_default):
    text = containerfile.for_cluster(recipe_of(gpu_runtime_default=as_default), SYSTEMS[1])
    (line,) = commands(text, "printf '%s\\n' '[crio")
    runtime = tomlkit.parse(bash(line.rpartition(">")[0]))["crio"]["runtime"]
    assert runtime["runtimes"]["nvidia"]["runtime_path"] == "/usr/bin/nvidia-container-runtime"
    assert runtime.get("default_runtime") == ("nvidia" if as_default else None)


def test_your_build_for_rhcos_takes_the_headers_from_the_release():
    text = containerfile.for_user(recipe_of(), SYSTEMS[3], "base", "quay.example/extensions")
    assert text.index("ARG EXTENSIONS=quay.example/extensions") < text.index("FROM ")
    assert "eus-rpms" not in text


def test_a_site_without_the_internet_can_name_every_source():
    mirrored = {f"gpu_{name}_repository": "http://m.example" for name in ("driver", "toolkit", "okd_headers")}
    chosen = recipe_of(gpu_okd_builder_image="m.example/gcc:9", **mirrored)
    for system in SYSTEMS:
        text = containerfile.for_user(chosen, system, "base", "extensions")
        assert set(re.findall(r"https?://([\w.]+)", text)) == {"m.example"}
        assert re.findall(r"FROM (\S+)", text) == ["$BASE", "m.example/gcc:9", "$BASE"]


@pytest.mark.parametrize("major", [8, 9])
def test_your_build_for_rhcos_installs_nothing_that_needs_a_subscription(major):
    text = containerfile.for_user(recipe_of(), System("rhcos", major, None), "base", "extensions")
    assert "elfutils-libelf-devel" not in text
    # Linux 4.18 builds no module unless -lelf links.
    assert text.index("/usr/lib64/libelf.so") < text.index("make -C")


@pytest.mark.parametrize(("kind", "digest"), [("scos", "416aceeb938bba81"), ("rhcos", "22e57fb3c965993c")])
def test_the_clusters_text_is_still_that_of_1_0(kind, digest):
    """Any other text makes the cluster build a new image, and reboot every node of the pool into it."""
    chosen = recipe_of(gpu_driver_version="580.178.04", gpu_toolkit_version="1.20.0")
    assert hashlib.sha256(containerfile.for_cluster(chosen, System(kind, 9, None)).encode()).hexdigest()[:16] == digest
