"""Fetch a chart from a repository, a registry or a file, and render it."""

from __future__ import annotations

import base64
import hashlib
import io
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..api.client import Object
from ..api.errors import ClusterError
from ..api.libraries import jmespath, yaml
from .program import Helm, causes

# Their shape is the chart's, and the user's.
Values = dict[str, Any]
FETCH_FIX = "Check gpu_operator_chart and gpu_operator_version; credentials and a private CA go in gpu_registries."


@dataclass(frozen=True)
class Chart:
    package: Path
    name: str
    version: str
    app_version: str

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.package.read_bytes()).hexdigest()


@dataclass(frozen=True)
class Rendered:
    crds: list[Object]
    objects: list[Object]
    hooks: list[Object]


def _unavailable(message: str, fix: str = FETCH_FIX) -> ClusterError:
    return ClusterError("chart_unavailable", message, fix)


def is_remote(source: str) -> bool:
    return source.startswith(("oci://", "http://", "https://"))


def fetch(helm: Helm, source: str, name: str, version: str | None, registries: Values) -> Chart:
    if not is_remote(source):
        chart = _open(Path(source).expanduser().absolute())
        if version and version.lstrip("v") != chart.version.lstrip("v"):
            message = f"Version {version} was asked for, but {source} holds {chart.version}."
            raise _unavailable(message, "Unset gpu_operator_version, or name the matching package.")
        return chart
    if "@" in urlsplit(source).netloc:
        raise _unavailable("The chart's address holds credentials.")
    access = registries.get(urlsplit(source).netloc) or {}
    options = [f"--version={version}"] if version else []
    if access.get("ca_file"):
        options.append(f"--ca-file={access['ca_file']}")
    locate = _in_registry if source.startswith("oci://") else _in_repository
    downloads = helm.folder / "download"
    downloads.mkdir()
    location = locate(helm, source.rstrip("/"), name, access)
    helm.run("chart_unavailable", "pull", f"--destination={downloads}", *options, *location, fix=FETCH_FIX)
    return _open(next(downloads.iterdir()))


def require_checksum(chart: Chart, source: str, expected: str | None) -> None:
    if expected and (found := chart.sha256) != expected:
        message = f"The chart {source} {chart.version} now has the SHA-256 {found}, and not the locked {expected}."
        fix = "Find out who replaced it. To put it back, import with gpu_mirror_allow_moved_tags=true."
        raise ClusterError("tag_moved", message, fix)


def _in_registry(helm: Helm, source: str, _name: str, access: Values) -> list[str]:
    options = ["--plain-http"] if access.get("plain_http") else []
    if access.get("username"):
        login = base64.b64encode(f"{access['username']}:{access.get('password', '')}".encode()).decode()
        config = helm.private_file("registries.json", {"auths": {urlsplit(source).netloc: {"auth": login}}})
        options.append(f"--registry-config={config}")
    return [*options, source]


def _in_repository(helm: Helm, source: str, name: str, access: Values) -> list[str]:
    entry = {"name": "source", "url": source, "caFile": access.get("ca_file", "")}
    entry |= {key: access.get(key, "") for key in ("username", "password")}
    options = [
        f"--repository-config={helm.private_file('repositories.json', {'repositories': [entry]})}",
        f"--repository-cache={helm.folder / 'index'}",
    ]
    if source.endswith(".tgz"):
        if access.get("username"):
            raise _unavailable("A package's URL takes no credentials.", "Name its repository instead.")
        return [source]
    said = helm.run("chart_unavailable", "repo", "update", *options, fix=FETCH_FIX)
    # Helm 3 exits with 0 when the index cannot be had.
    if not (helm.folder / "index/source-index.yaml").exists():
        raise _unavailable(f"Cannot read the chart repository {source}: {causes(said)}")
    return [*options, f"source/{name}"]


def _open(package: Path) -> Chart:
    if (package / "Chart.yaml").is_file():
        message = (
            f"{package} is a chart's source folder. In a git checkout it names a development build, even at a tag."
        )
        fix = "Use a published chart: leave gpu_operator_chart at its default, or name a release's .tgz."
        raise ClusterError("development_chart", message, fix)
    try:
        with tarfile.open(package) as archive:
            member = next(entry for entry in archive if entry.name.split("/")[1:] == ["Chart.yaml"])
            about = yaml.load(archive.extractfile(member) or "", yaml.BaseLoader)
        return Chart(package, about["name"], about["version"], about.get("appVersion", ""))
    except (OSError, EOFError, tarfile.TarError, yaml.YAMLError, StopIteration, KeyError, TypeError) as error:
        cause = getattr(error, "strerror", None) or "it is not a chart package"
        fix = "Set gpu_operator_chart to a repository URL, an oci:// reference or the path of a .tgz."
        raise _unavailable(f"Cannot read the chart {package}: {cause}.", fix) from error


def layered(base: Values, over: Values) -> Values:
    """As Helm layers values, except that a null is kept, for Helm to act on."""
    merged = dict(base)
    for key, value in over.items():
        both_nest = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = layered(base[key], value) if both_nest else value
    return merged


def default_values(chart: Chart) -> Values:
    """The package's own values, with each subchart's under its alias or name."""
    try:
        return _defaults(_unpack(chart.package.read_bytes()))
    except (OSError, EOFError, tarfile.TarError, yaml.YAMLError, KeyError, TypeError) as error:
        message = f"Cannot read the default values of {chart.name} {chart.version}: the package is damaged."
        raise _unavailable(message) from error


def sources(chart: Chart) -> str:
    """The templates and dependency lists of the package and its subcharts: whatever can read a value."""
    return _sources(_unpack(chart.package.read_bytes()))


def _sources(files: dict[str, bytes]) -> str:
    own = [text for path, text in files.items() if path.startswith(("templates/", "Chart.yaml", "requirements.yaml"))]
    return "\n".join([*(text.decode(errors="replace") for text in own), *map(_sources, _subcharts(files))])


def _unpack(package: bytes) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(package)) as archive:
        files = ((entry.name, archive.extractfile(entry)) for entry in archive if entry.isfile())
        return {name.partition("/")[2]: file.read() for name, file in files if file}


def _mapping(content: bytes) -> Values:
    return {**next(iter(parse_manifests(content.decode(errors="replace"))), {})}


def _subcharts(files: dict[str, bytes]) -> Iterator[dict[str, bytes]]:
    for path, content in files.items():
        if re.fullmatch(r"charts/[^/]+\.tgz", path):
            yield _unpack(content)
        elif found := re.fullmatch(r"(charts/[^/]+/)Chart\.yaml", path):
            yield {name.removeprefix(found[1]): inner for name, inner in files.items() if name.startswith(found[1])}


def _defaults(files: dict[str, bytes]) -> Values:
    # Charts of apiVersion v1 list their dependencies in a file of their own.
    dependencies = _mapping(files.get("requirements.yaml") or files["Chart.yaml"]).get("dependencies") or []
    inherited = {}
    for subchart in _subcharts(files):
        name = _mapping(subchart["Chart.yaml"])["name"]
        for alias in [found.get("alias") or name for found in dependencies if found["name"] == name] or [name]:
            inherited[alias] = _defaults(subchart)
    return layered(inherited, _mapping(files.get("values.yaml", b"")))


def parse_manifests(text: str | bytes) -> list[Object]:
    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        pass

    # Kubernetes reads both of these as text.
    for tag in ("timestamp", "value"):
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _loader, node: node.value)
    return [document for document in yaml.load_all(text, Loader) if document]


def _is_object(manifest: Any) -> bool:
    found = jmespath.search("[apiVersion, kind, metadata.name]", manifest)
    return bool(found) and all(word and isinstance(word, str) for word in found)


def render(
    helm: Helm, chart: Chart, release: str, namespace: str, values: Values, kube_version: str | None, apis: list[str]
) -> Rendered:
    output = helm.folder / "rendered"
    output.mkdir()
    helm.run(
        "chart_unrenderable",
        *("template", "--include-crds", "--skip-tests", f"--output-dir={output}", f"--namespace={namespace}"),
        f"--values={helm.private_file('values.json', values)}",
        *([f"--kube-version={kube_version}"] if kube_version else []),
        *(f"--api-versions={api}" for api in apis),
        *("--", release, str(chart.package)),
        fix="Correct gpu_operator_values.",
    )
    rendered = Rendered([], [], [])
    for file in sorted(path for path in output.rglob("*") if path.is_file()):
        folders = file.relative_to(output).parts
        for manifest in parse_manifests(file.read_text(encoding="utf-8")):
            if not _is_object(manifest):
                message = f"{file.name} renders an object without an apiVersion, a kind or a metadata.name."
                raise ClusterError("chart_unrenderable", message, "Correct gpu_operator_values.")
            if "crds" in folders and "templates" not in folders:
                rendered.crds.append(manifest)
            elif "helm.sh/hook" in (manifest["metadata"].get("annotations") or {}):
                rendered.hooks.append(manifest)
            else:
                rendered.objects.append(manifest)
    return rendered
