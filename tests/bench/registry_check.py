"""How much checking images at once saves. Run: PYTHONPATH=tests:collections python -m bench.registry_check"""

import json
import os
import subprocess
import sys
import time

from lab.standins.quirky_registry import QuirkyRegistry

IMAGES, REPOSITORIES, DELAY, LEAST_SPEEDUP = 200, 10, 0.1, 8
MODULE = "ansible_collections.gpufleet.nvidia.plugins.modules.image_info"


def measure(label, **options):
    """The seconds that the whole module takes, and whether it found everything with one token for each repository."""
    names = [f"nvidia/part-{number * REPOSITORIES // IMAGES}:{number}" for number in range(IMAGES)]
    with QuirkyRegistry([f"any.example/{name}" for name in names], delay=DELAY) as registry:
        options |= {"images": [f"{registry.host}/{name}" for name in names], "architectures": ["amd64"]}
        options |= {"registries": registry.settings, "use_docker_config": False}
        started = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", MODULE],
            input=json.dumps({"ANSIBLE_MODULE_ARGS": options}).encode(),
            env=os.environ | {"no_proxy": "*"},
            stdout=subprocess.PIPE,
            check=True,
        )
        seconds = time.monotonic() - started
    present = sum(image["status"] == "present" for image in json.loads(done.stdout)["images"])
    tokens = len(registry.token_requests)
    print(f"{label:<18} {seconds:5.2f} s, {present} present, {len(registry.requests)} requests, {tokens} for tokens")
    return seconds, (present, tokens) == (IMAGES, REPOSITORIES)


def main() -> int:
    print(f"{IMAGES} images in {REPOSITORIES} repositories, {DELAY * 1000:.0f} ms for each reply")
    serial, serial_is_right = measure("one after another", workers=1)
    parallel, parallel_is_right = measure("default workers")
    is_met = serial_is_right and parallel_is_right and serial / parallel >= LEAST_SPEEDUP
    target = f"{LEAST_SPEEDUP} times with one token request for each repository"
    print(f"{serial / parallel:.1f} times faster. The target of {target} is {'met' if is_met else 'MISSED'}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
