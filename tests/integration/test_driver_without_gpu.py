"""The VM test's story on a lab host: the driver installs and loads, and then no GPU answers."""

from lab.hosts import Host
from lab.packages import BAD_VERSION
from support.ansible_runs import roles

HOST = Host("no-answer")
NO_GPU = "is loaded, but no usable GPU answers"


def test_a_repeat_of_an_installation_that_did_not_verify_changes_nothing(lab_hosts):
    lab_hosts(HOST)
    options = {"gpu_driver_module_options": {"nvidia": {"NVreg_RestrictProfilingToAdminUsers": 0}}}
    options["gpu_driver_version"] = BAD_VERSION
    roles(["gpu_driver"], [HOST.name], **options).failed(NO_GPU)
    repeat = roles(["gpu_driver"], [HOST.name], "--diff", **options).failed(NO_GPU)
    assert repeat.changed == {HOST.name: 0}, repeat
