"""A registry with nvcr.io's habits and any fault on demand, and a proxy to put before it. Both take a free port.

    with QuirkyRegistry(["nvcr.io/nvidia/driver:580.178.04-ubuntu24.04"], delay=0.1) as registry:
        image_info(images=[f"{registry.host}/nvidia/driver:580.178.04-ubuntu24.04"], registries=registry.settings)

As on nvcr.io: public images need a token too; the challenge has no `service`; the root's 401 has no challenge; an
expired token is pointed at a realm that refuses anonymous clients; the token server answers 403 for a repository that
is private or absent; and tag lists hold signatures and come in pages with a relative Link.
"""

import base64
import contextlib
import hashlib
import json
import re
import secrets
import select
import socket
import ssl
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

INDEX = "application/vnd.oci.image.index.v1+json"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
TOKEN_PATH = "/proxy_auth"
OTHER_REALM_PATH = "/authn/token"
TLS_HANDSHAKE = b"\x16"


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: dict
    form: dict

    @property
    def authorization(self):
        return self.headers.get("authorization")


@dataclass
class Answer:
    status: int
    headers: dict = field(default_factory=dict)
    body: bytes | dict = b""


HANG = Answer(0)
HANG_UP = Answer(-1)


def basic(username, password):
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _error(status, code, **headers):
    return Answer(status, {"Content-Type": "application/json", **headers}, {"errors": [{"code": code}]})


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Clients hang up and refuse certificates on purpose. Anything else is a fault of the stand-in."""
        with contextlib.suppress(OSError):
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_arguments):
        pass

    def handle(self):
        # As Go's server does. Python's would wait for the end of a line that a TLS greeting may not have.
        if self.rfile.peek(1)[:1] == TLS_HANDSHAKE:
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        else:
            super().handle()

    def serve(self):
        owner, url = self.server.owner, urlsplit(self.path)
        form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(self.command, url.path, parse_qs(url.query), headers, form)
        owner.closing.wait(owner.delay)
        with owner.lock:
            owner.requests.append(seen)
            answer = owner.scripted(seen) or owner.answer(seen)
        if answer is HANG:
            owner.closing.wait()
        if answer is HANG or answer is HANG_UP:
            self.close_connection = True
            return
        body = json.dumps(answer.body).encode() if isinstance(answer.body, dict) else answer.body
        self.send_response_only(answer.status)
        for name, value in ({"Date": self.date_time_string(), "Content-Length": len(body)} | answer.headers).items():
            self.send_header(name, value)
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = serve


class _Server:
    def __init__(self, handler, tls=None):
        self.requests, self.lock, self.closing = [], threading.RLock(), threading.Event()
        self._listener = _Listener(("127.0.0.1", 0), handler)
        self._listener.owner = self
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self._listener.socket = context.wrap_socket(self._listener.socket, True, do_handshake_on_connect=False)
        self.port = self._listener.server_address[1]
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_error):
        self.closing.set()
        self._listener.shutdown()
        self._listener.server_close()


class QuirkyRegistry(_Server):
    """`references` is a list, or a mapping to each one's architectures. Their hosts are ignored: it mirrors them all.

    `auth` is "token", "basic" or None. With `login`, a user and a password, every repository is private.
    `tls` is the paths of a certificate and its key. `delay` is the seconds that each reply takes.
    """

    def __init__(self, references=(), *, auth="token", login=None, tls=None, delay=0, page_size=100):
        super().__init__(_Handler, tls)
        self.auth, self.login, self.delay, self.page_size = auth, login, delay, page_size
        self.challenge = 'Bearer realm="{url}/proxy_auth",scope="repository:{name}:pull"'
        self.refresh_token = None
        self.token_uses = float("inf")
        self._tokens, self._script = {}, []
        self.manifests, self.blobs = {}, {}
        access = {"ca_file": str(tls[0])} if tls else {"plain_http": True}
        self.settings = {self.host: access | dict(zip(("username", "password"), login or (), strict=False))}
        for reference in references:
            self.add(reference, *([references[reference]] if isinstance(references, dict) else []))

    def add(self, reference, architectures=("amd64", "arm64")):
        """A list of architectures makes an index, and one name a single manifest. Returns the digest.

        A digest in the reference passes a HEAD, but no content can be made to match it: pin the one returned.
        """
        name, tag, pinned = re.fullmatch(r"[^/]+/([^:@]+)(?::([^@]+))?(?:@(.+))?", reference).groups()
        if isinstance(architectures, str):
            document = self._image(reference, architectures)
        else:
            entries = [
                {"mediaType": MANIFEST, "digest": self.put(name, self._image(reference, each))}
                | {"platform": {"os": "linux", "architecture": each}}
                for each in architectures
            ]
            document = {"schemaVersion": 2, "mediaType": INDEX, "manifests": entries}
        digest = self.put(name, document, *filter(None, (tag, pinned)))
        self.put(name, self._image("signature", "unknown"), f"{digest.replace(':', '-')}.sig")
        return digest

    def put(self, name, document, *tags):
        body = json.dumps(document).encode()
        digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
        headers = {"Content-Type": document.get("mediaType", MANIFEST), "Docker-Content-Digest": digest}
        self.manifests.setdefault(name, {}).update(dict.fromkeys((digest, *tags), Answer(200, headers, body)))
        return digest

    def _image(self, label, architecture):
        config = json.dumps({"os": "linux", "architecture": architecture, "config": {"Labels": {"a": label}}}).encode()
        digest = f"sha256:{hashlib.sha256(config).hexdigest()}"
        self.blobs[digest] = config
        descriptor = {"mediaType": CONFIG, "digest": digest, "size": len(config)}
        return {"schemaVersion": 2, "mediaType": MANIFEST, "config": descriptor, "layers": []}

    def on(self, pattern, answer, times=float("inf")):
        """Give this Answer, or what this function makes of the request, where "METHOD path" matches the pattern."""
        self._script.append({"pattern": pattern, "answer": answer, "times": times})

    def seen(self, pattern):
        return [each for each in self.requests if re.search(pattern, f"{each.method} {each.path}")]

    @property
    def token_requests(self):
        return self.seen(TOKEN_PATH)

    def scripted(self, seen):
        for rule in self._script:
            if rule["times"] and re.search(rule["pattern"], f"{seen.method} {seen.path}"):
                rule["times"] -= 1
                return rule["answer"](seen) if callable(rule["answer"]) else rule["answer"]
        return None

    def answer(self, seen):
        if seen.path == TOKEN_PATH:
            return self._issue(seen)
        route = re.fullmatch(r"/v2/(.+)/(manifests|blobs|tags)/([^/]+)", seen.path)
        if not route:
            return Answer(401 if self.auth else 200, {"Content-Type": "text/html"}, b"<html></html>")
        name, kind, target = route.groups()
        if refusal := self._refusal(seen, name):
            return refusal
        if name not in self.manifests:
            return _error(404, "NAME_UNKNOWN")
        if kind == "tags":
            return self._tags(seen, name)
        if kind == "blobs":
            return Answer(200, {}, self.blobs[target]) if target in self.blobs else _error(404, "BLOB_UNKNOWN")
        found = self.manifests[name].get(target)
        is_accepted = found and found.headers["Content-Type"] in seen.headers.get("accept", "")
        return found if is_accepted else _error(404, "MANIFEST_UNKNOWN")

    def _refusal(self, seen, name):
        if self.auth is None or (self.auth == "basic" and seen.authorization == basic(*self.login)):
            return None
        challenge = 'Basic realm="lab"' if self.auth == "basic" else self.challenge.format(url=self.url, name=name)
        token = self._tokens.get(seen.authorization)
        if token and token["uses"] <= 0:
            challenge = f'Bearer realm="{self.url}{OTHER_REALM_PATH}",error="invalid_token"'
        elif token and token["name"] == name:
            token["uses"] -= 1
            return None
        return _error(401, "UNAUTHORIZED", **{"WWW-Authenticate": challenge})

    def _issue(self, seen):
        scope = re.fullmatch(r"repository:(.+):pull(,push)?", (seen.form or seen.query).get("scope", [""])[0])
        if seen.method == "POST":
            if (seen.form["grant_type"], seen.form["refresh_token"]) != (["refresh_token"], [self.refresh_token]):
                return Answer(400, {}, {"error": "invalid_grant"})
        elif self.login and seen.authorization != basic(*self.login):
            return _error(401 if seen.authorization else 403, "DENIED")
        if not scope or scope[1] not in self.manifests:
            return _error(403, "DENIED")
        token = secrets.token_hex(16)
        self._tokens[f"Bearer {token}"] = {"name": scope[1], "uses": self.token_uses}
        return Answer(200, {}, {"access_token" if seen.method == "POST" else "token": token, "expires_in": 600})

    def _tags(self, seen, name):
        size = min(int(seen.query.get("n", [self.page_size])[0]), self.page_size)
        rest = sorted(tag for tag in self.manifests[name] if ":" not in tag and tag > seen.query.get("last", [""])[0])
        link = {"Link": f'</v2/{name}/tags/list?n={size}&last={rest[size - 1]}>; rel="next"'} if rest[size:] else {}
        return Answer(200, {"Content-Type": "application/json", **link}, {"name": name, "tags": rest[:size]})


class _ProxyHandler(_Handler):
    def serve(self):
        owner = self.server.owner
        owner.requests.append(f"{self.command} {self.path}")
        self.close_connection = True
        if owner.login and self.headers.get("Proxy-Authorization") != basic(*owner.login):
            self.send_error(407)
            return
        with socket.create_connection(("127.0.0.1", owner.target.port)) as upstream:
            if self.command == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                lines = [f"{name}: {value}" for name, value in self.headers.items() if not name.startswith("Proxy-")]
                upstream.sendall("\r\n".join([self.requestline, *lines, "Connection: close", "", ""]).encode())
            other = {upstream: self.connection, self.connection: upstream}
            while not owner.closing.is_set():
                for source in select.select(list(other), [], [], 0.1)[0]:
                    if not (data := source.recv(65536)):
                        return
                    other[source].sendall(data)

    do_GET = do_HEAD = do_CONNECT = serve


class Proxy(_Server):
    """Leads to the one target, whatever host is asked for. `requests` holds the first line of each connection."""

    def __init__(self, target, login=None):
        super().__init__(_ProxyHandler)
        self.target, self.login = target, login
