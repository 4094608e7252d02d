"""Where the lab keeps things, and the addresses of its servers."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
STANDINS = SOURCE / "standins"
CACHES = SOURCE / "caches"
PROJECT = SOURCE.parents[1]

# Outside the checkout: a root file system in there would end up in builds and lint runs.
CACHE = Path(os.environ.get("GPU_LAB_CACHE", "/var/cache/gpufleet-lab"))

# /run and the loopback network are private to the sandbox, so fixed names cannot collide with anything.
RUN = Path("/run/gpu-lab")
KUBECONFIG = RUN / "kubeconfig"
SSH_CONFIG = RUN / "ssh_config"
CHART = RUN / "gpu-operator.tgz"
WEB_ROOT = RUN / "www"
BYTECODE = Path("/run/gpu-lab-bytecode")

API_SERVER = "https://127.0.0.1:6443"
# Where pods look for it.
API_SERVICE_ADDRESS = "10.96.0.1"
REGISTRY = "127.0.0.1:5000"
WEB = "http://127.0.0.1:8080"
