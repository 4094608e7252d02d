"""A stage's failure, through the real rescue and summary. The tasks that fail only print, on the controller."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.filter._diagnose_results import diagnose_results
from lab.paths import PROJECT

SECRET = "hunter2-of-the-registry"
REJECTED = "modprobe: ERROR: could not insert 'nvidia': Key was rejected by service {{ undefined }}"
BUILD_LOG = (
    "The NVIDIA open module 535.1 was not built for kernel 6.8.0.\n"
    "ERROR: modpost: GPL-incompatible module nvidia.ko uses GPL-only symbol '__rcu_read_lock'"
)


def rolling(tasks_from, **variables):
    return {"import_role": {"name": "gpufleet.nvidia._gpu_rolling", "tasks_from": tasks_from}, "vars": variables}


def summary_of(folder, stage, tasks, hosts, *options, end="failed"):
    note = rolling("failure", __gpu_rolling_end=end, __gpu_rolling_reason="{{ __gpu_rolling_said }}")
    expected = {host: {"before": "1", "after": "2", "stages": ["hosts"]} for host in hosts}
    play = {
        "hosts": "all",
        "gather_facts": False,
        "vars": {"__gpu_rolling_stage": stage, "__gpu_plan_fleet": {"expected": expected}},
        "tasks": [{"block": tasks, "rescue": [note]}, rolling("end_stage")],
    }
    (folder / "play.json").write_text(json.dumps([play]))
    (folder / "stderr").write_text(REJECTED)
    done = subprocess.run(
        [
            Path(sys.executable).with_name("ansible-playbook"),
            *("-c", "local", "-i", ",".join(hosts) + ",", "-e", f"ansible_python_interpreter={sys.executable}"),
            *(folder / "play.json", *options),
        ],
        env=os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections")},
        input="",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2, done.stdout + done.stderr
    # ansible-core 2.19 itself prints the message of a `fail` with no_log, before the rescue begins.
    assert SECRET not in done.stdout.split("Keep the failure for the summary", 1)[1]
    return " ".join(done.stdout.split("\nSummary\n")[1].split())


def test_each_cause_is_explained_once_and_no_log_output_stays_hidden(tmp_path):
    tasks = [
        {"shell": f"cat {tmp_path}/stderr >&2; exit 1", "when": "inventory_hostname in ['a', 'b']"},
        {"fail": {"msg": BUILD_LOG}, "when": "inventory_hostname == 'build'"},
        {"fail": {"msg": "{{ item }}"}, "loop": ["No space left on device"], "when": "inventory_hostname == 'loop'"},
        {"fail": {"msg": f"pull access denied for {SECRET}"}, "no_log": True, "when": "inventory_hostname == 'quiet'"},
        {"fail": {"msg": "Something of our own."}, "when": "inventory_hostname == 'unknown'"},
    ]
    text = summary_of(tmp_path, "hosts", tasks, ["a", "b", "build", "loop", "quiet", "unknown", "well"], "-vvv")
    assert text.count("Why it failed") == 4
    assert "Why it failed on a, b (secure_boot) The kernel rejects the module" in text
    assert "Why it failed on build (kernel_too_new)" in text
    assert "Fix: Choose a newer gpu_driver_version" in text
    assert "Why it failed on loop (disk_full)" in text
    assert "Why it failed on quiet (image_denied)" in text


def test_a_failure_of_the_cluster_is_no_one_hosts(tmp_path):
    pending = "Error: UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress"
    tasks = [{"block": [{"fail": {"msg": pending}}], "run_once": True}]
    text = summary_of(tmp_path, "cluster", tasks, ["a", "b"])
    assert text.count("Why it failed") == 1
    assert "Why it failed (helm_pending)" in text


def breaking_ssh(folder):
    """Variables for an ssh that can make Ansible's temporary folder, and then gets no answer."""
    ssh = folder / "ssh"
    ssh.write_text(
        '#!/bin/sh\ncase "$*" in *mkdir*) echo /tmp/ansible-tmp-1 ;; *)\n'
        "  echo 'ssh: Could not resolve hostname a: Temporary failure in name resolution' >&2; exit 255 ;; esac\n"
    )
    ssh.chmod(0o755)
    return {
        "ansible_connection": "ssh",
        "ansible_ssh_executable": str(ssh),
        "ansible_ssh_transfer_method": "piped",
        "ansible_remote_tmp": "/tmp",
    }


@pytest.mark.parametrize("pipelining", [True, False])
def test_a_run_that_loses_all_its_hosts_is_summed_up(tmp_path, pipelining):
    only = {
        "a": {"gpufleet.nvidia._builtin": {"command": {"argv": ["true"]}}},
        "b": {"gpufleet.nvidia._builtin": {"systemd_service": {"name": "{{ item }}"}}, "loop": ["one", "two"]},
        "c": {"gpufleet.nvidia._driver_settle": None},
    }
    tasks = [task | {"when": f"inventory_hostname == '{host}'"} for host, task in only.items()]
    variables = breaking_ssh(tmp_path) | {"ansible_pipelining": pipelining}
    text = summary_of(tmp_path, "hosts", [{"block": tasks, "vars": variables}], list(only))
    assert "a, b, c 1 unknown lost run again when it is back" in text
    assert "Why it failed" not in text


def test_a_host_that_is_lost_before_its_change_is_known_to_be_unchanged(tmp_path):
    task = {"gpufleet.nvidia._driver_settle": None, "vars": breaking_ssh(tmp_path)}
    text = summary_of(tmp_path, "hosts", [task], ["a"], end="untouched")
    assert "a 1 1 not changed" in text
    assert "a was lost" in text
    assert "Why it failed" not in text


@pytest.mark.parametrize(
    ("results", "codes"),
    [
        (
            [{"failed": True, "msg": "MODULE FAILURE", "module_stderr": "sudo: a password is required"}],
            ["become_failed"],
        ),
        (
            [
                {"failed": True, "msg": "E: Sub-process /usr/bin/dpkg returned an error code (1)"},
                {"failed": True, "msg": BUILD_LOG},
            ],
            ["kernel_too_new"],
        ),
        ([{"failed": False, "stderr": REJECTED}, {}], []),
        ([{"failed": True, "msg": "No.", "invocation": {"module_args": {"text": REJECTED}}}], []),
        ([{"failed": True, "msg": "The release gpu-operator could not be read."}], []),
    ],
)
def test_what_counts_as_printed_by_a_failure(results, codes):
    assert [found["code"] for found in diagnose_results(results)] == codes
