PACKAGES = {
    "libnvidia-container-tools",
    "libnvidia-container1",
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
}


def test_all_four_packages_are_held_at_the_newest_version(host):
    assert set(host.check_output("apt-mark showhold").split()) == PACKAGES
    assert {host.package(name).version for name in PACKAGES} == {"1.20.0-1"}


def test_the_key_is_trusted_for_this_repository_only(host):
    source = host.file("/etc/apt/sources.list.d/gpufleet-nvidia-toolkit.list")
    assert "[signed-by=/etc/apt/keyrings/gpufleet-nvidia-toolkit.asc]" in source.content_string
    assert "nvidia" not in host.check_output("ls /etc/apt/trusted.gpg.d")


def test_nothing_but_the_toolkit_was_touched(host):
    assert not host.exists("nvidia-smi")
    assert not host.file("/etc/containerd/config.toml").contains("nvidia")
