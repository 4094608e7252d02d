"""Failures on the way to any server. Registries and repositories have their own for the rest."""

from __future__ import annotations

from ..reasons import NO_CONNECTION
from ..signature import Depth, Signature

BAD_CERTIFICATE = ("certificate_untrusted", "certificate_expired", "certificate_wrong_name")
BAD_CONNECTION = (*BAD_CERTIFICATE, "proxy_failed")

SIGNATURES = (
    Signature(
        "certificate_expired",
        "The server's TLS certificate has expired or is not valid yet, or this machine's clock is wrong.",
        "Check the clock, and renew the certificate.",
        (
            r"certificate has expired",
            r"certificate is not yet valid",
            r"certificate chain uses (expired|not yet valid) certificate",
        ),
    ),
    Signature(
        "certificate_wrong_name",
        "The server's TLS certificate is for another name or address.",
        "Use a name that the certificate lists, or reissue it with this one as a subject alternative name.",
        (
            r"x509: certificate (is valid for|is not valid for any names|relies on legacy common name)",
            r"x509: cannot validate certificate for",
            r"no alternative certificate subject name matches",
            r"name in the certificate does not match",
        ),
    ),
    Signature(
        "certificate_untrusted",
        "The TLS certificate of the registry, repository or proxy is signed by a CA that is not trusted here.",
        "Add the CA to gpu_network_ca_files, and as ca_file in gpu_registries. The operator's driver pod takes it "
        "from driver.certConfig. For the API server, it belongs in the kubeconfig.",
        (
            r"certificate signed by unknown authority",
            r"certificate (verification|verify) failed",
            r"ssl certificate problem",
            r"unable to get local issuer certificate",
            r"self.signed certificate in certificate chain",
            r"peers? certificate (issuer (is not recognized|has been marked as not trusted)|cannot be authenticated)",
            r"curl error \(60\)",
            r"cannot verify \S+ certificate, issued by",
            r"(failed to verify certificate|remote error: tls: (bad certificate|unknown certificate)"
            r"|the certificate is not trusted)",
        ),
        explained_by=("certificate_expired", "certificate_wrong_name"),
    ),
    Signature(
        "proxy_failed",
        "The proxy cannot be reached, wants a login, or refuses this address.",
        "Correct gpu_network_proxy and its login. Put internal names and ranges in gpu_network_no_proxy.",
        (
            r"proxyconnect tcp",
            r"proxy authentication required",
            r"(could not|couldnt) resolve proxy",
            r"(received http code \d+ from proxy|connect tunnel failed|tunnel connection failed)",
            r"invalid response from proxy",
            # Go reports a refused tunnel by the status's words alone.
            r"(get|head) https://\S+/v2/\S* method not allowed",
            r"(cannot|unable to) connect to proxy",
        ),
    ),
    Signature(
        "tls_mismatch",
        "One side speaks TLS and the other plain HTTP, as with an insecure registry.",
        "Serve the registry over TLS, or set plain_http in gpu_registries and allow it in the nodes' runtime.",
        (
            r"server gave http response to https client",
            r"first record does not look like a tls handshake",
            r"client sent an http request to an https server",
            r"ssl.*wrong[_ ]version[_ ]number",
            r"transport connection broken: malformed http response",
        ),
        explained_by=("proxy_failed",),
    ),
    Signature(
        "dns_failed",
        "A name cannot be resolved: DNS does not know it, or cannot be reached from here.",
        "Check the name and the node's resolver. Without internet access, use gpu_network_proxy or "
        "gpu_registry_mirrors.",
        (
            r"lookup \S+( on \S+)? (no such host|server misbehaving|read udp)",
            r"(temporary failure in name resolution|could not resolve host)",
            r"(name or service not known|unable to resolve host address)",
        ),
        Depth.VAGUE,
    ),
    Signature(
        "network_unreachable",
        "A server cannot be reached: it is down, or there is no route or proxy to it.",
        "Try that address from the node. Without internet access, use gpu_network_proxy or a mirror.",
        (r"curl: \((7|28|35|56)\) ",),
        Depth.VAGUE,
        explained_by=("repository_unreachable", "image_unreachable", "cluster_unreachable"),
        hints=(rf"(dial|read) tcp .*{NO_CONNECTION}",),
        unless=r"probe failed",
    ),
)
