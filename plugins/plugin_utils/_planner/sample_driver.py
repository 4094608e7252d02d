"""Whether the CUDA sample's image accepts each node's driver."""

from __future__ import annotations

from .._model import hardware
from .._model.facts import Preview
from .._model.findings import Finding, Verdict
from .._model.node_plan import NodePlan

# From NVIDIA_REQUIRE_CUDA in NVIDIA's CUDA 12.5 images. The older branches are listed for every brand but GeForce
# and Titan. A mirror keeps the tag.
TAG, FIRST_BRANCH, OLDER_BRANCHES = ":vectoradd-cuda12.5.", 555, (470, 535, 550)
OLDER_SAMPLE = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda11.7.1-ubuntu20.04"
# In the PCI ID Project's list from Maxwell to Ada, the ids of professional and data-centre GPUs have both bits set.
PROFESSIONAL_BITS = 0x30
MAXWELL_TO_ADA, HOPPER = range(0x1340, 0x2900), range(0x2300, 0x2400)


def _is_geforce(spelling: str) -> bool:
    device_id = hardware.parse_device_id(spelling)
    is_professional = device_id & PROFESSIONAL_BITS == PROFESSIONAL_BITS or device_id in HOPPER
    return device_id in MAXWELL_TO_ADA and not is_professional


def _branch(version: object) -> int | None:
    """A chart's YAML gives a bare branch as a number."""
    number = str(version).partition(".")[0]
    return int(number) if number.isdecimal() else None


def judge(image: str, nodes: list[NodePlan], preview: Preview | None) -> Verdict:
    """It blocks only a new driver behind the nvidia handler. CDI does not check what an image asks for."""
    verdict = Verdict()
    for node in nodes if TAG in image else ():
        by_operator = preview["driver_version"] if preview and node.driver["source"] == "operator" else None
        branch = _branch(node.driver["version"] or by_operator or node.driver["branch"])
        if not node.node or not branch or branch >= FIRST_BRANCH:
            continue
        is_geforce = any(map(_is_geforce, node.gpus))
        if branch in OLDER_BRANCHES and not is_geforce:
            continue
        on_card = " on a GeForce card" * is_geforce
        message = f"The sample {image} needs CUDA 12.5, which driver {branch} does not give{on_card}."
        fix = (
            f"Set gpu_verify_image={OLDER_SAMPLE}, and copy that to your mirror if you have one. "
            f"Or use a driver of branch {FIRST_BRANCH} or later."
        )
        is_new = node.driver["source"] in ("host", "talos") and node.steps and branch != _branch(node.found_driver)
        found = verdict.blockers if is_new and preview and preview["runtime_class"] else verdict.warnings
        found.append(Finding("sample_too_new", message, fix, [node.name]))
    return verdict
