"""Check one setting's value. Surveys, INI files and -e give text, so "false" and "2" mean what they say."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml
from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._registry import mirrors
from ...module_utils._registry.access import REGISTRY_KEYS
from ...module_utils._shared import reference
from .._model import hardware
from .._model.chart_values import ChartValues

# Settings by their names, each of the type that its argument spec gives.
Values = dict[str, Any]

DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,51}[a-z0-9])?"
REPOSITORY = r"(https?://[^\s/@#\[\]]+|https?://\[[0-9a-fA-F:]+\](:\d+)?|file://)(/[^\s#\"]*)?"
REPOSITORY_FORM = "an http, https or file URL without credentials (those go in the node's /etc/apt/auth.conf.d)"
FORMS = {
    "gpu_driver_branch": (r"\d{3}", 'a branch such as "580"'),
    "gpu_driver_version": (
        r"\d{3}\.\d+(\.\d+)?",
        'a full version such as "580.178.04"; a branch goes in gpu_driver_branch',
    ),
    "gpu_driver_key_fingerprint": (r"[0-9A-F]{40}", "40 hexadecimal digits"),
    "gpu_driver_repository": (REPOSITORY, REPOSITORY_FORM),
    "gpu_toolkit_version": (r"\d+\.\d+\.\d+", 'a version such as "1.20.0"'),
    "gpu_toolkit_key_fingerprint": (r"[0-9A-F]{40}", "40 hexadecimal digits"),
    "gpu_toolkit_repository": (REPOSITORY, REPOSITORY_FORM),
    "gpu_rdma_version": (r"\d+\.\d+\.\d+", 'a release such as "3.2.3"'),
    "gpu_rdma_key_fingerprint": (r"[0-9A-F]{40}", "40 hexadecimal digits"),
    "gpu_rdma_repository": (REPOSITORY, REPOSITORY_FORM),
    "gpu_mirror_repository": (REPOSITORY, "an http, https or file URL without credentials; those go in gpu_registries"),
    "gpu_operator_version": (r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", 'a release such as "v26.7.0"'),
    "gpu_operator_chart": (r"(?!\w+://[^/]*@).+", "free of credentials; those go in gpu_registries"),
    "gpu_operator_namespace": (DNS_LABEL, "lower-case letters, digits and hyphens"),
    "gpu_operator_release": (DNS_LABEL, "lower-case letters, digits and hyphens"),
    "gpu_device_plugin_version": (r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", 'a release such as "0.19.0"'),
    "gpu_device_plugin_chart": (r"(?!\w+://[^/]*@).+", "free of credentials; those go in gpu_registries"),
    "gpu_device_plugin_namespace": (DNS_LABEL, "lower-case letters, digits and hyphens"),
    "gpu_device_plugin_release": (DNS_LABEL, "lower-case letters, digits and hyphens"),
    "gpu_nic_operator_version": (r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", 'a release such as "26.4.1"'),
    "gpu_nic_operator_chart": (r"(?!\w+://[^/]*@).+", "free of credentials; those go in gpu_registries"),
    "gpu_nic_operator_namespace": (DNS_LABEL, "lower-case letters, digits and hyphens"),
    "gpu_nic_operator_release": (DNS_LABEL, "lower-case letters, digits and hyphens"),
    "gpu_nic_operator_resource": (
        r"[a-z0-9.-]+/(?!_)[\w.-]{0,62}[A-Za-z0-9]",
        "a full name such as rdma/shared_devices",
    ),
    "gpu_max_unavailable": (r"[1-9]\d*|([1-9]\d?|100)%", "a number of nodes from 1, or a percentage such as 25%"),
    "gpu_repair_max_unhealthy": (r"[1-9]\d*|([1-9]\d?|100)%", "a number of nodes from 1, or a percentage such as 20%"),
    "gpu_rollout_max_waiting": (r"\d+|([1-9]\d?|100)%", "a number of nodes from 0, or a percentage such as 10%"),
    "gpu_maintain_reason": (r".+", "one line of text"),
}
# A whole number loses nothing on its way through YAML.
MAY_BE_INTEGER = (
    *("gpu_driver_branch", "gpu_maintain_reason"),
    *("gpu_max_unavailable", "gpu_repair_max_unhealthy", "gpu_rollout_max_waiting"),
)
# Left empty by a slip, these would do more than was meant, and a mapping would drop what it held.
NEVER_EMPTY = ("gpu_cluster_enabled", "gpu_plan_require_approval")
PATHS = (
    *("gpu_audit_advisories", "gpu_doctor_file", "gpu_plan_nodes_file", "gpu_report_dir", "gpu_talos_config"),
    *("gpu_mirror_bundle", "gpu_mirror_lock_file", "gpu_mirror_repository_dir"),
)
CHART_VALUES = ("gpu_operator_values", "gpu_device_plugin_values", "gpu_nic_operator_values")
HOOKS = ("before_drain", "after_change", "before_uncordon", "on_failure")


class BadValue(Exception):
    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem)
        self.problem, self.fix = problem, fix


def convert(name: str, value: Any, option: Values, directory: Path) -> Any:
    # An optional question of a survey that was left empty. From AWX, ansible-core 2.19 reads that as null.
    if value is None or (isinstance(value, str) and not value.strip()):
        if option["type"] == "dict" or name in NEVER_EMPTY:
            raise BadValue("has no value", "Give it one, or remove it.")
        value = option.get("default")
    if value is None or option["type"] == "raw":
        return value
    by_type: dict[str, Callable[[Any], Any]] = {"bool": _bool, "int": _int, "list": _list, "dict": _dict}
    value = by_type[option["type"]](value) if option["type"] in by_type else _text(name, value, option)
    if name in CHART_VALUES:
        _refuse_numeric_versions(value)
    elif name == "gpu_registries":
        return {host: _registry(host, access, directory) for host, access in value.items()}
    elif name == "gpu_hooks":
        return _hooks(value, directory)
    elif name == "gpu_registry_mirrors":
        return _mirrors(value)
    elif name == "gpu_driver_module_options":
        return {module: _module_options(module, options) for module, options in value.items()}
    elif name == "gpu_verify_image":
        _require_reference(value)
    elif name == "gpu_driver_device_ids":
        return _device_ids(value)
    elif name == "gpu_kubeconfig":
        return os.pathsep.join(absolute(part, directory) for part in value.split(os.pathsep))
    elif name == "gpu_network_ca_files":
        return [absolute(path, directory) for path in value]
    elif name in ("gpu_mirror_registry", "gpu_talos_factory"):
        return value.rstrip("/")
    elif (
        name in PATHS
        or (name in ("gpu_helm_binary", "gpu_talos_binary") and "/" in value)
        or (name.endswith("_chart") and "://" not in value)
    ):
        return absolute(value, directory)
    return value


def absolute(value: str, directory: Path) -> str:
    # Modules start in the playbook's folder, which for an installed collection is not where the user is.
    return str(directory / os.path.expanduser(value))  # noqa: PTH111


def _bool(value: Any) -> bool:
    try:
        return bool(boolean(value))
    except TypeError as error:
        raise BadValue(f"is {value!r}", "It must be true or false.") from error


def _int(value: Any) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]*", str(value).strip()):
        raise BadValue(f"is {value!r}", "It must be a whole number from 1.")
    return int(value)


def _list(value: Any) -> list[Any]:
    if isinstance(value, str):
        # A survey's answer has one to a line, or commas, unless it is written as JSON or YAML.
        is_written = re.match(r"""\s*(\[\s*["'\]]|- )""", value)
        value = _parsed(value) if is_written else [item.strip() for item in re.split("[,\n]", value) if item.strip()]
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise BadValue(f"is {value!r}", "It must be a list of quoted words.")
    return value


def _dict(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        value = _parsed(value)
    if not isinstance(value, dict):
        raise BadValue(f"is a {type(value).__name__}", "It must be a mapping, or one written as JSON or YAML.")
    return value


def _parsed(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(text)
    try:
        # Through JSON, as a date or a number as a key would not reach a module as it is.
        return json.loads(json.dumps(yaml.safe_load(text), default=str))
    except (yaml.YAMLError, ValueError, TypeError) as error:
        # The parser's own words quote the text, which can hold a password.
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1}, column {mark.column + 1})" if mark else ""
        raise BadValue(f"is text that is neither JSON nor YAML{where}", "Correct it.") from None


def _text(name: str, value: Any, option: Values) -> str:
    pattern, form = FORMS.get(name, (r".+", "text"))
    if isinstance(value, int) and not isinstance(value, bool) and name in MAY_BE_INTEGER:
        value = str(value)
    if type(value) in (int, float):
        # Ansible splits a host's line as a shell does, which takes the first pair of quotes away.
        fix = f"It must be {form}. Put it in quotes, or on an INI host line in two pairs: {name}='\"VALUE\"'"
        raise BadValue(f"was read as the number {value}, which may have lost digits", fix)
    if not isinstance(value, str):
        raise BadValue(f"is a {type(value).__name__}", f"It must be {form}.")
    text = re.sub(r"\s", "", value).upper() if name.endswith("_fingerprint") else value.strip()
    if "choices" in option and value not in option["choices"]:
        raise BadValue(f"is {value!r}", f"It must be one of {', '.join(option['choices'])}.")
    if not re.fullmatch(pattern, text, re.ASCII):
        raise BadValue("is not valid" if "@" in text else f"is {text!r}", f"It must be {form}.")
    return text.rstrip("/") if name.endswith("_repository") else text


def _numeric_versions(values: ChartValues, prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _numeric_versions(value, f"{prefix}{key}.")
        elif key in ("version", "tag") and isinstance(value, float):
            yield f"{prefix}{key} as the number {value}"


def _refuse_numeric_versions(values: ChartValues) -> None:
    if found := list(_numeric_versions(values)):
        raise BadValue(f"has {' and '.join(found)}, which may have lost digits", "Put versions in quotes.")


def _device_ids(values: list[Any]) -> list[str]:
    try:
        return [f"{hardware.parse_device_id(value):04x}" for value in values]
    except ValueError as error:
        raise BadValue(f"is wrong: {error}", "Correct it.") from error


def _module_options(module: Any, options: Any) -> dict[str, str]:
    fix = "Write it as {nvidia: {NVreg_EnableGpuFirmware: 0}}."
    if not re.fullmatch(r"nvidia([-_][a-z]+)*", str(module)) or not isinstance(options, dict):
        raise BadValue(f"has {module!r}, which is not an NVIDIA module with a mapping of options", fix)
    texts = {name: str(int(value) if isinstance(value, bool) else value) for name, value in options.items()}
    for name, text in texts.items():
        is_plain = isinstance(options[name], (str, int)) and re.fullmatch(r'[^"\\\x00-\x1f\x7f]+', text)
        if not re.fullmatch(r"\w+", str(name), re.ASCII) or not is_plain:
            raise BadValue(f"has the option {name!r} with the value {options[name]!r}, which modprobe cannot take", fix)
    return texts


def _hooks(given: dict[str, Any], directory: Path) -> dict[str, str]:
    for name, path in given.items():
        if name not in HOOKS:
            raise BadValue(f"has the key {name!r}", f"Its keys are {', '.join(HOOKS)}.")
        if not isinstance(path, str) or not path.strip():
            raise BadValue(f"has no path for {name}", "Name one file of tasks, which may include others.")
    return {name: absolute(given[name], directory) for name in HOOKS if name in given}


def _require_reference(text: str) -> None:
    try:
        reference.parse(text)
    except reference.Malformed as error:
        raise BadValue(f"is not an image reference, because {error}", "Correct it.") from error


def _mirrors(given: dict[str, Any]) -> dict[str, str]:
    fix = "Give a registry, and perhaps a path, on both sides: {nvcr.io: mirror.example/nvcr}."
    if fault := next(mirrors.faults(given), None):
        raise BadValue(f"is wrong: {fault}", fix)
    prefixes = {prefix.rstrip("/"): target.rstrip("/") for prefix, target in given.items()}
    for target in prefixes.values():
        try:
            reference.parse(f"{target}/image")
        except reference.Malformed as error:
            raise BadValue(f"has {target}, under which no image can be, because {error}", fix) from error
        if not re.match(r"[^/]*[.:]|localhost(/|$)", target):
            raise BadValue(f"has {target}, which runtimes would take for an account on Docker Hub", fix)
    return prefixes


def _registry(host: str, access: Any, directory: Path) -> dict[str, Any]:
    if "/" in str(host) or "@" in str(host):
        raise BadValue("has a key that is not a host", "Use host or host:port, with no scheme or path.")
    if not isinstance(access, dict) or access.keys() - set(REGISTRY_KEYS):
        raise BadValue(f"has a wrong entry for {host}", f"An entry's keys are {', '.join(REGISTRY_KEYS)}.")
    if not all(isinstance(access.get(key, ""), str) for key in ("username", "password", "ca_file")):
        raise BadValue(f"has a value for {host} that is not text", "Put it in quotes.")
    ca_file = {"ca_file": absolute(access["ca_file"], directory)} if access.get("ca_file") else {}
    return access | ca_file | {"plain_http": _bool(access.get("plain_http", False))}
