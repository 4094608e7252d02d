"""The little of the Kubernetes API that the stand-ins need, with the standard library alone."""

import json
import ssl
import time
import traceback
import urllib.error
import urllib.request


class Api:
    def __init__(self, credentials):
        self.server, self.token = credentials["server"], credentials["token"]
        self.tls = ssl.create_default_context(cadata=credentials["ca"])

    def call(self, method, path, body=None, content_type="application/json"):
        """Returns None for 404."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.server + path, data, headers, method=method)
        try:
            with urllib.request.urlopen(request, context=self.tls, timeout=20) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            if error.code == 404:
                return None
            raise OSError(f"{method} {path}: {error.code} {error.read().decode()}") from None

    def get(self, path):
        return self.call("GET", path)

    def items(self, path):
        return (self.get(path) or {"items": []})["items"]

    def patch(self, path, body):
        return self.call("PATCH", path, body, "application/merge-patch+json")

    def apply(self, path, body):
        return self.call("PATCH", f"{path}?fieldManager=lab&force=true", body, "application/apply-patch+yaml")


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def forever(step):
    while True:
        try:
            step()
        except Exception:
            traceback.print_exc()
        time.sleep(0.7)
