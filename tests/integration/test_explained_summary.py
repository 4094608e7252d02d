"""A failure inside gpu_driver reaches site.yml's summary with its cause."""

from lab.hosts import Host
from support.ansible_runs import site


def test_a_failed_build_is_explained_by_its_log(lab_hosts):
    host = Host("debian")
    lab_hosts(host)
    host.write("/etc/lab/faults/compile-error", "")
    result = site([host.name], gpu_cluster_enabled=False).failed("Why it failed on debian (kernel_too_new)")
    assert result.text.count("Why it failed") == 1
