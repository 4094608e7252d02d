import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.nvidia.plugins.filter.driver_image import driver_image
from ansible_collections.gpufleet.nvidia.plugins.filter.operator_images import operator_images
from lab.paths import PROJECT
from support.operator_cases import cases

NFD = "feature.node.kubernetes.io/"
ARCH = {f"{NFD}system-os_release.ID": "arch", f"{NFD}kernel-version.full": "6.1"}
ROCKY = ARCH | {f"{NFD}system-os_release.ID": "rocky", f"{NFD}system-os_release.VERSION_ID": "9.5"}
TALOS = ARCH | {f"{NFD}system-os_release.ID": "talos", f"{NFD}system-os_release.VERSION_ID": "v1.6.1"}
DRIVER = {"repository": "r.test", "image": "driver", "version": "580"}
DIGEST = "sha256:" + "a" * 64
POOLED = {"nvidiaDriverCRD": {"enabled": True}}
PRECOMPILED = {"usePrecompiled": True}
OBJECTS = {case["id"]: case["objects"] for case in cases()}


@pytest.mark.parametrize(
    ("labels", "version", "changes", "ref"),
    [
        (ROCKY, "26.7.0", {}, "r.test/driver:580-rocky9"),
        (ROCKY, 26.7, {"version": 580}, "r.test/driver:580-rocky9"),
        (ROCKY, 25.10, {}, "r.test/driver:580-rocky9.5"),
        (ROCKY | {f"{NFD}system-os_release.VERSION_ID": 9.5}, "v27.1.0", {}, "r.test/driver:580-rocky9"),
        (ROCKY, "v26.7.0", POOLED | PRECOMPILED, "r.test/driver:580-6.1-rocky9"),
        (ARCH, "v23.9.1", {}, "r.test/driver:580-"),
        (ROCKY, "v26.3.3", {"version": None}, "r.test/driver:-rocky9"),
        (ROCKY, "v26.7.0", PRECOMPILED | {"version": DIGEST}, f"r.test/driver:{DIGEST}-6.1"),
    ],
)
def test_driver_image(labels, version, changes, ref):
    assert driver_image(labels, version, DRIVER | changes) == ref


@pytest.mark.parametrize(
    ("labels", "version", "values", "cause"),
    [
        (ARCH, "v26.3.0", DRIVER, "no label .*VERSION_ID"),
        (ARCH, "v25.3.4", DRIVER | POOLED, "no label .*VERSION_ID"),
        ({}, "v25.3.4", DRIVER, "no label .*kernel-version.full"),
        (TALOS, "v26.3.0", DRIVER, "'v1.6.1'.*v26.3.1 or newer"),
        (ROCKY, "v26.7.0", DRIVER | {"version": ""}, "driver.version"),
        (ROCKY, "v26.3.3", DRIVER | POOLED | {"version": ""}, "version is empty"),
        (ROCKY, "v26.7.0", DRIVER | POOLED | PRECOMPILED | {"version": DIGEST}, "precompiled driver by digest"),
        (ROCKY, "v25.3.4", {}, "driver.repository and driver.image and driver.version"),
        (ROCKY, "v25.3.4", PRECOMPILED, "driver.repository"),
        (ROCKY, "devel-ubi8", DRIVER, "'devel-ubi8' is not one of them"),
        (ROCKY, "v26.7.0", None, "driver values"),
        ("rocky", "v26.7.0", DRIVER, "as a dictionary"),
        ({"metadata": {"labels": ROCKY}}, "v26.7.0", DRIVER, "metadata.labels"),
    ],
)
def test_driver_image_names_the_cause(labels, version, values, cause):
    with pytest.raises(AnsibleFilterError, match=cause):
        driver_image(labels, version, values)


@pytest.mark.parametrize(
    ("objects", "version", "cause"),
    [
        (OBJECTS["v26.7.0/seed-arch-host-driver"], "v26.7.0", "gpu-1: The node has no label .*VERSION_ID"),
        (OBJECTS["v25.3.4/crd-precompiled"], "v25.3.4", "API server rejects NVIDIADriver/default"),
        ([], None, "'' is not one of them"),
        ({"kind": "Node"}, "v26.7.0", "takes a list"),
        (["kind: Node"], "v26.7.0", "each a dictionary"),
    ],
)
def test_operator_images_names_the_cause(objects, version, cause):
    with pytest.raises(AnsibleFilterError, match=cause):
        operator_images(objects, version)


def test_both_filters_in_a_playbook(tmp_path):
    objects = OBJECTS["v26.7.0/rocky9.5"]
    images = operator_images(iter(objects), "v26.7.0")
    assert images == sorted(set(images))
    checks = [
        "objects | gpufleet.nvidia.operator_images(26.7) == images",
        "labels | gpufleet.nvidia.driver_image('v26.7.0', driver) == 'r.test/driver:580-rocky9'",
    ]
    variables = {"objects": objects, "images": images, "labels": ROCKY, "driver": DRIVER | {"version": "{{ 580 }}"}}
    task = {"ansible.builtin.assert": {"that": checks}}
    play = {"hosts": "localhost", "gather_facts": False, "vars": variables, "tasks": [task]}
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    done = subprocess.run(
        [Path(sys.executable).with_name("ansible-playbook"), "-i", "localhost,", "play.yml"],
        cwd=tmp_path,
        env=os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections")},
        input="",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
