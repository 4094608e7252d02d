"""A folder on a web server, or at a file URL. Nodes read the mirrored packages from it, and an import writes them."""

import contextlib
import hashlib
import http.client
import ssl
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, Dict, Iterator, Optional

from .names import without_credentials

SECONDS = 60
CHUNK = 2**20


class WebError(Exception):
    def __init__(self, message: str, status: Optional[int] = None) -> None:
        super().__init__(without_credentials(message))
        self.status = status


class _Redirects(urllib.request.HTTPRedirectHandler):
    """The login goes along only to the same server."""

    def redirect_request(self, req: Any, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        request: Any = super().redirect_request(req, fp, code, msg, headers, newurl)
        request.method = req.get_method()
        is_same = urllib.parse.urlsplit(newurl)[:2] == urllib.parse.urlsplit(req.full_url)[:2]
        if is_same and req.has_header("Authorization"):
            request.add_unredirected_header("Authorization", req.get_header("Authorization"))
        return request


def https_handler(certificates: str = "") -> urllib.request.HTTPSHandler:
    # Python 3.13's default context refuses many private CAs that apt and curl accept.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    if certificates:
        context.load_verify_locations(cadata=certificates)
    return urllib.request.HTTPSHandler(context=context)


class Site:
    def __init__(self, url: str, authorization: str = "", certificates: str = "") -> None:
        self.url, self._authorization = url.rstrip("/"), authorization
        self._opener = urllib.request.build_opener(https_handler(certificates), _Redirects)

    def address(self, path: str) -> str:
        return f"{self.url}/{urllib.parse.quote(path)}"

    @contextlib.contextmanager
    def request(
        self, method: str, path: str, data: Any = None, headers: Optional[Dict[str, str]] = None
    ) -> Iterator[Any]:
        url = self.address(path)
        request = urllib.request.Request(url, data, headers or {}, method=method)
        if self._authorization:
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            response = self._opener.open(request, timeout=SECONDS)
        except urllib.error.HTTPError as error:
            error.close()
            raise WebError(f"{url}: {error.code} {error.reason}", error.code) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason = error.reason if isinstance(error, urllib.error.URLError) else error
            raise WebError(f"{url}: {reason}", 404 if isinstance(reason, FileNotFoundError) else None) from None
        with response:
            yield response

    def _chunks(self, path: str, most: int) -> Iterator[bytes]:
        with self.request("GET", path) as response:
            try:
                for chunk in iter(lambda: response.read(CHUNK), b""):
                    yield chunk
                    most -= len(chunk)
                    if most < 0:
                        return
            except (OSError, http.client.HTTPException) as error:
                raise WebError(f"{self.address(path)}: {error}") from None

    def fault(self, file: Dict[str, Any]) -> Optional[str]:
        """As far as the server tells without sending it. `file` has a path, a size and a sha256."""
        try:
            with self.request("HEAD", file["path"]) as response:
                size, digest = response.headers["Content-Length"], response.headers["X-Checksum-Sha256"]
        except WebError as error:
            if error.status != 404:
                raise
            return "is missing"
        if size not in (None, str(file["size"])):
            return f"has {size} bytes, and not {file['size']}"
        return None if digest in (None, file["sha256"]) else "is altered"

    def download(self, file: Dict[str, Any], target: str) -> Optional[str]:
        """Returns the fault in what has come, if any."""
        digest, size = hashlib.sha256(), 0
        with open(target, "wb") as copy:
            for chunk in self._chunks(file["path"], file["size"]):
                digest.update(chunk)
                size += copy.write(chunk)
        if size < file["size"]:
            return f"is cut short, to {size} of {file['size']} bytes"
        return None if digest.hexdigest() == file["sha256"] else "is altered"


def checksum_of(path: str, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm)
    with open(path, "rb") as file:
        for chunk in iter(lambda: file.read(CHUNK), b""):
            digest.update(chunk)
    return digest.hexdigest()
