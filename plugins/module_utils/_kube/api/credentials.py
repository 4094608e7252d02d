"""Find the cluster as kubectl does, or by kubernetes.core's options, and give Helm the very same one."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from . import proxy
from .errors import ClusterError
from .libraries import kubernetes, yaml

# A module's validated arguments.
Options = dict[str, Any]

FIX = "Set gpu_kubeconfig, gpu_kube_context or the K8S_AUTH_* variables; or gpu_cluster_enabled=false for hosts only."
OVERRIDES = {"host": "host", "ca_cert": "ssl_ca_cert", "client_cert": "cert_file", "client_key": "key_file"}


def load(options: Options) -> Any:
    """A kubernetes.client.Configuration."""
    configuration = kubernetes().client.Configuration()
    # Releases of the client differ in what they take from the environment.
    configuration.proxy = configuration.no_proxy = None
    if not (options["host"] and (options["api_key"] or options["client_cert"])):
        _load_kubeconfig(configuration, options["kubeconfig"], options["context"])
    _override(configuration, options)
    proxy.configure(configuration)
    if refresh_token := configuration.refresh_api_key_hook:
        # The client's hook, which runs before each request, also puts the kubeconfig's server back.
        def refresh(target: Any) -> None:
            refresh_token(target)
            _override(target, options)
            target.refresh_api_key_hook = refresh

        configuration.refresh_api_key_hook = refresh
    return configuration


def _override(configuration: Any, options: Options) -> None:
    for option, attribute in OVERRIDES.items():
        # AWX writes an empty CA file for a credential that verifies and names no CA.
        if options[option] and not (option == "ca_cert" and _is_empty(Path(options[option]))):
            setattr(configuration, attribute, options[option])
    configuration.host = configuration.host.rstrip("/")
    if options["validate_certs"] is not None:
        configuration.verify_ssl = options["validate_certs"]
    if options["api_key"]:
        # Releases of the client differ in the name that they look up.
        configuration.api_key = dict.fromkeys(("authorization", "BearerToken"), f"Bearer {options['api_key'].strip()}")


def _is_empty(file: Path) -> bool:
    return file.is_file() and not file.stat().st_size


def _load_kubeconfig(configuration: Any, path: str | None, context: str | None) -> None:
    location = path or os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        if files := _files(location):
            # The client takes the last file's current context, and kubectl the first that is set.
            context = context or next(filter(None, (found.get("current-context") for found in files.values())), None)
            kubernetes().config.load_kube_config(os.pathsep.join(files), context, configuration, persist_config=False)
        elif not path and "KUBERNETES_SERVICE_HOST" in os.environ:
            kubernetes().config.load_incluster_config(configuration)
        else:
            raise ClusterError("cluster_unreachable", f"There is no kubeconfig at {location}.", FIX)
    except (yaml.YAMLError, UnicodeError, TypeError, AttributeError) as error:
        # The parser's own message quotes the file, which holds credentials.
        raise ClusterError("cluster_unreachable", f"{location} is not a kubeconfig file.", FIX) from error
    except (kubernetes().config.ConfigException, OSError) as error:
        raise ClusterError("cluster_unreachable", f"Cannot use the kubeconfig {location}: {error}.", FIX) from error


def _files(location: str) -> dict[str, Any]:
    """What each file holds. As kubectl does, it passes over those that are missing or empty."""
    paths = (Path(os.path.expanduser(part)) for part in location.split(os.pathsep) if part)  # noqa: PTH111
    return {str(path): found for path in paths if path.exists() and (found := yaml.safe_load(path.read_bytes()))}


def as_kubeconfig(configuration: Any) -> dict[str, Any]:
    bearer = configuration.auth_settings().get("BearerToken", {}).get("value") or ""
    scheme, _space, token = bearer.partition(" ")
    cluster = {
        "server": configuration.host,
        "certificate-authority": configuration.verify_ssl and configuration.ssl_ca_cert,
        "insecure-skip-tls-verify": not configuration.verify_ssl,
        "tls-server-name": configuration.tls_server_name,
        "proxy-url": configuration.proxy,
    }
    user = {
        "token": scheme.lower() == "bearer" and token,
        "client-certificate": configuration.cert_file,
        "client-key": configuration.key_file,
    }
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "target",
        "contexts": [{"name": "target", "context": {"cluster": "target", "user": "target"}}],
        "clusters": [{"name": "target", "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": "target", "user": {key: value for key, value in user.items() if value}}],
    }
