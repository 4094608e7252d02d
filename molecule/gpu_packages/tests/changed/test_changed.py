from support.package_managers import held, nvidia


def test_every_package_has_moved_and_the_new_module_is_loaded(host, manager):
    versions = nvidia(host.check_output, manager)
    assert versions == {name: "1.20.0" if "container" in name else "595.91.07" for name in versions}
    assert host.check_output("cat /sys/module/nvidia/version") == "595.91.07"
    assert "1.20.0" in host.check_output("nvidia-ctk --version")


def test_the_holds_are_the_new_set_and_the_administrator_s_own(host, manager):
    own = {"kubelet"} if manager == "dnf" else set()
    assert held(host.check_output, manager) == nvidia(host.check_output, manager).keys() | own


def test_the_new_module_was_compiled_once_and_at_low_priority(host):
    compilations = [line.split() for line in host.file("/var/log/lab-compiler").content_string.splitlines()]
    assert [nice for version, _time, nice in compilations if version.startswith("595.")] == ["19"]
