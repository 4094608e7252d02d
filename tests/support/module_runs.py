"""Count a lab host's module runs as the benchmark does: each is one start of Python that came in over SSH."""

from contextlib import contextmanager

HOOK, STARTS = "/usr/lib/python3/dist-packages/lab-count.pth", "/var/tmp/module-runs"
# The stand-ins' own services have this from systemd, and a login has not.
COUNT = f"import os; 'INVOCATION_ID' in os.environ or open('{STARTS}', 'a').write('.')\n"


@contextmanager
def expect_module_runs(host, count):
    host.write(STARTS, "", 0o666)
    host.write(HOOK, COUNT)
    try:
        yield
    finally:
        (host.root / HOOK[1:]).unlink()
    assert len(host.read(STARTS)) == count, f"{host.name} ran {len(host.read(STARTS))} modules, not {count}"
