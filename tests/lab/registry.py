"""A real OCI registry, holding stand-in images."""

import gzip
import hashlib
import io
import json
import platform
import tarfile
import urllib.request

from . import build, processes
from .paths import REGISTRY, RUN
from .processes import wait_for

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
LOGIN = {"username": "robot", "password": "lab-s3cret"}
# With the password's bcrypt hash: the registry takes no other kind.
HTPASSWD = "robot:$2b$04$.rDwh7F2iB//rFQGxE.P4.0uX6MrOx9fEtC3BAfn.yfsj4n9h5h02\n"
PROGRAM = build.DEBIAN / "registry/usr/bin/docker-registry"


def configuration(address, storage, tls=None, htpasswd=None):
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(storage)}, "delete": {"enabled": True}},
        "http": {"addr": address},
    }
    if tls:
        config["http"]["tls"] = {"certificate": str(tls[0]), "key": str(tls[1])}
    if htpasswd:
        config["auth"] = {"htpasswd": {"realm": "lab", "path": str(htpasswd)}}
    return json.dumps(config)


def start(name="registry", address=REGISTRY, tls=None, htpasswd=None, storage=RUN / "registry"):
    if processes.is_started(name):
        return
    (RUN / f"{name}.yml").write_text(configuration(address, storage, tls, htpasswd))
    processes.start(name, PROGRAM, "serve", RUN / f"{name}.yml")
    host, port = address.split(":")
    wait_for("the registry", lambda: processes.listens(host, int(port)), log=name)


def _request(method, url, data=None, **headers):
    url = url if url.startswith("http") else f"http://{REGISTRY}/v2/{url}"
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method), timeout=30) as reply:
        return reply.headers


def _split(reference):
    """The lab registry mirrors every registry, so the host part does not matter."""
    return reference.split("/", 1)[1].rsplit(":", 1)


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _push_blob(repository, data, media_type):
    location = _request("POST", f"{repository}/blobs/uploads/", b"")["Location"]
    _request("PUT", f"{location}&digest={_digest(data)}", data, Content_Type="application/octet-stream")
    return {"mediaType": media_type, "digest": _digest(data), "size": len(data)}


def push(reference, script="#!/bin/sh\n", architecture=ARCHITECTURE, layers=()):
    """Push an image whose `entrypoint` is the script, under more layers of {path: content}. Returns its digest."""
    repository, tag = _split(reference)
    return _push_manifest(repository, _image(reference, script, architecture, layers), tag)["digest"]


def push_archives(reference, archives, settings):
    """Push an image of these tar archives, with `settings` such as Entrypoint and Env. Returns its digest."""
    repository, tag = _split(reference)
    return _push_manifest(repository, _manifest(repository, archives, settings, ARCHITECTURE), tag)["digest"]


def push_driver_toolkit(reference, kernel, architecture=ARCHITECTURE):
    """As openshift/driver-toolkit's Dockerfile leaves it: the last layer names the kernel. Returns its digest."""
    release = {"etc/driver-toolkit-release.json": json.dumps({"KERNEL_VERSION": kernel})}
    return push(reference, architecture=architecture, layers=[release])


def push_index(reference, architectures=("amd64", "arm64")):
    """Push an image for several architectures, with an attestation entry as BuildKit adds one. Returns its digest."""
    repository, tag = _split(reference)

    def entry(system, architecture):
        descriptor = _push_manifest(repository, _image(reference, "#!/bin/sh\n", architecture))
        return descriptor | {"platform": {"os": system, "architecture": architecture}}

    entries = [entry("linux", architecture) for architecture in architectures]
    entries.append(entry("unknown", "unknown") | {"annotations": {"vnd.docker.reference.type": "attestation-manifest"}})
    return _push_manifest(repository, {"schemaVersion": 2, "mediaType": INDEX, "manifests": entries}, tag)["digest"]


def push_docker_list(reference, architectures=("amd64", "arm64")):
    """As `push_index`, with Docker's media types. Returns its digest."""
    repository, tag = _split(reference)
    docker, entries = "application/vnd.docker.", []
    for architecture in architectures:
        manifest = _image(reference, f"#!/bin/sh\n# {architecture}\n", architecture)
        manifest["mediaType"] = f"{docker}distribution.manifest.v2+json"
        manifest["config"]["mediaType"] = f"{docker}container.image.v1+json"
        manifest["layers"][0]["mediaType"] = f"{docker}image.rootfs.diff.tar.gzip"
        about = {"platform": {"os": "linux", "architecture": architecture}}
        entries.append(_push_manifest(repository, manifest) | about)
    listed = {"schemaVersion": 2, "mediaType": f"{docker}distribution.manifest.list.v2+json", "manifests": entries}
    return _push_manifest(repository, listed, tag)["digest"]


def _push_manifest(repository, manifest, tag=None):
    data = json.dumps(manifest).encode()
    _request("PUT", f"{repository}/manifests/{tag or _digest(data)}", data, Content_Type=manifest["mediaType"])
    return {"mediaType": manifest["mediaType"], "digest": _digest(data), "size": len(data)}


def tar(files, links=None):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for path, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
        for path, target in (links or {}).items():
            entry = tarfile.TarInfo(path)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return layer.getvalue()


def _image(reference, script, architecture, layers=()):
    """Pushes the blobs, and returns the manifest."""
    repository, _tag = _split(reference)
    archives = [tar(files) for files in ({"entrypoint": script}, *layers)]
    settings = {"Entrypoint": ["/entrypoint"], "Labels": {"reference": reference}}
    return _manifest(repository, archives, settings, architecture)


def _manifest(repository, archives, settings, architecture):
    config = {
        "architecture": architecture,
        "os": "linux",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [_digest(archive) for archive in archives]},
    }
    return {
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": _push_blob(repository, json.dumps(config).encode(), "application/vnd.oci.image.config.v1+json"),
        "layers": [_push_blob(repository, gzip.compress(archive, 1, mtime=0), LAYER) for archive in archives],
    }


def delete(reference):
    repository, tag = _split(reference)
    digest = _request("HEAD", f"{repository}/manifests/{tag}", Accept=f"{MANIFEST}, {INDEX}")["Docker-Content-Digest"]
    _request("DELETE", f"{repository}/manifests/{digest}")
