"""awx/execution-environment.yml through the real ansible-builder and buildah, and a job in the image."""

import hashlib
import json
import shutil

import pytest
import yaml
from lab import build, charts, registry
from lab.family_packages import Package
from lab.family_repositories import MACHINE
from lab.paths import CHART, PROJECT, RUN, WEB, WEB_ROOT
from lab.processes import run
from support.saved_nodes import as_yaml, node

from images import buildah, downloads
from images.buildah import SYSTEM, base_image, build_text, shell

SYSTEM_PACKAGES = ["createrepo_c", "gzip", "openssh-clients", "skopeo", "sshpass", "tar"]
PYTHON = "/opt/python/bin/python3.12"


def centos_stream():
    """Its package python3.12 brings a real CPython to light, and its pip knows only the lab's wheels."""
    (WEB_ROOT / "wheels").symlink_to(downloads.WHEELS)
    text = f"FROM {SYSTEM}\nCOPY --from=python / /opt/python/\nENV PATH=$PATH:/opt/python/bin\n"
    parent = build_text("with-python", text, f"--build-context=python={downloads.PYTHON}")
    python = Package("python3.12", "3.12-1", after_install=f"ln -s {PYTHON} /usr/bin/")
    pip = {"etc/pip.conf": f"[global]\nno-index = true\nfind-links = {WEB}/wheels/\n"}
    return base_image("centos", "centos 9", [python, *SYSTEM_PACKAGES], pip, parent)


def served_programs():
    """programs.txt for the lab's builds of the programs, packed as their makers pack them."""
    folder = WEB_ROOT / "programs"
    (folder / "linux").mkdir(parents=True)
    shutil.copy(build.conda_prefix("helm3") / "bin/helm", folder / "linux")
    run("tar", "--create", "--use-compress-program=gzip -1", "--file=helm.tar.gz", "linux/helm", cwd=folder)
    shutil.copy(build.conda_prefix("talos") / "bin/talosctl", folder)
    return "".join(
        f"{name} {MACHINE} {hashlib.sha256((folder / file).read_bytes()).hexdigest()} {WEB}/programs/{file}\n"
        for name, file in {"helm": "helm.tar.gz", "talosctl": "talosctl"}.items()
    )


@pytest.fixture(scope="module")
def image():
    context = RUN / "execution-environment"
    create = ("create", "--file=awx/execution-environment.yml", "--output-filename=Containerfile")
    run("ansible-builder", *create, f"--context={context}", cwd=PROJECT)
    (context / "_build/programs/programs.txt").write_text(served_programs())
    return buildah.build("gpufleet-ee", context, f"--build-arg=EE_BASE_IMAGE={centos_stream()}")


def test_it_has_the_packages_and_programs_for_a_user_who_is_not_root(image):
    assert shell(image, "id -u") == "1000"
    assert (
        shell(image, f"rpm --query --queryformat '%{{name}} ' {' '.join(SYSTEM_PACKAGES)}").split() == SYSTEM_PACKAGES
    )
    assert "v3.19" in shell(image, "helm version --short")
    assert "Talos v1." in shell(image, "talosctl version --client --short")


def test_a_job_plans_with_the_images_own_collection(image):
    registry.start()
    charts.publish()
    job = RUN / "job"
    for name in ("project", "env"):
        (job / name).mkdir(parents=True)
    shutil.copy(CHART, job / "project/chart.tgz")
    (job / "project/plan.yml").write_text("- import_playbook: gpufleet.nvidia.plan\n")
    lab = yaml.safe_load((PROJECT / "inventories/lab/group_vars/all.yml").read_text())
    variables = {key: lab[key] for key in ("gpu_registry_mirrors", "gpu_registries", "gpu_verify_image")}
    (job / "project/nodes.yml").write_text(as_yaml([node("gpu-1")]))
    variables |= {"gpu_operator_chart": "chart.tgz", "gpu_plan_nodes_file": "nodes.yml"}
    (job / "env/extravars").write_text(json.dumps(variables))
    run("chown", "--recursive", "1000:0", job)

    output = shell(
        image, "/opt/builder/bin/entrypoint dumb-init ansible-runner run /runner -p plan.yml", f"-v={job}:/runner"
    )
    plan = json.loads((job / "project/gpu-reports/plan.json").read_text())
    assert (plan["component"], plan["blockers"]) == ("gpu-operator", []), output
    assert {found["status"] for found in plan["images"]} == {"present"}, output
