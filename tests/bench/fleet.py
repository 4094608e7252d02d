"""A converged fleet that can grow. Each host is a running copy of one that site.yml has provisioned."""

from lab import cluster, hosts, virtual_nodes
from lab.hosts import Host
from lab.paths import RUN
from support.ansible_runs import site

IMAGE = RUN / "provisioned"
STARTS = "/var/tmp/python-starts"
AT_ONCE = 10


class Fleet:
    def __init__(self):
        self.hosts = []
        cluster.start()
        virtual_nodes.start("watching_kubelet.py")
        first = Host("first", containerd="2.1")
        hosts.start(first)
        site([first.name], gpu_cluster_enabled=False).passed()
        self.kernel = first.ssh("uname -r")
        hosts.save(first, IMAGE)
        hosts.stop(first.name)

    @property
    def names(self):
        return [host.name for host in self.hosts]

    def grow_to(self, size):
        new = [Host(f"gpu-{number + 1}", containerd="2.1", image=IMAGE) for number in range(len(self.hosts), size)]
        for start in range(0, len(new), AT_ONCE):
            hosts.start(*new[start : start + AT_ONCE])
        for host in new:
            # In place of the lab's bytecode cache, which real hosts do not have.
            host.write("/usr/lib/python3/dist-packages/lab.pth", f"import os; open('{STARTS}', 'a').write('.')\n")
            virtual_nodes.add(
                host.name,
                wait=False,
                os_image="Debian GNU/Linux 12 (bookworm)",
                kernel=self.kernel,
                boot_id=host.ssh("cat /proc/sys/kernel/random/boot_id"),
                runtime="containerd://2.1.9",
                features={"system-os_release.ID": "debian", "system-os_release.VERSION_ID": "12"},
                driver=True,
                handler=True,
            )
        self.hosts += new
        virtual_nodes.wait_until_schedulable(*self.names)
        site(self.names).passed()

    def stop(self):
        """One by one. When the sandbox ends 100 hosts at once, a small machine can stall for a minute."""
        while self.hosts:
            hosts.stop(self.hosts.pop().name)

    def take_python_starts(self):
        """The most that any host has had since the last call. Each module run is one."""
        most = max(len(host.read(STARTS)) for host in self.hosts)
        for host in self.hosts:
            host.write(STARTS, "")
        return most
