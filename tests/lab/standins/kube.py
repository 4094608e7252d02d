"""The little of the Kubernetes API that the stand-ins need, with the standard library alone."""

import http.client
import json
import select
import ssl
import threading
import time
import traceback
import urllib.request


class Api:
    def __init__(self, credentials):
        self.server, self.token = credentials["server"], credentials["token"]
        self.tls = ssl.create_default_context(cadata=credentials["ca"])
        self.of_thread = threading.local()

    def call(self, method, path, body=None, content_type="application/json"):
        """Returns None for 404."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        connection = self._connection()
        try:
            connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
            reply = connection.getresponse()
            text = reply.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise OSError(f"{method} {path}: {error!r}") from None
        if reply.status == 404:
            return None
        if reply.status >= 400:
            raise OSError(f"{method} {path}: {reply.status} {text.decode()}")
        return json.loads(text)

    def _connection(self):
        """Kept open: a handshake costs the server more than most requests do."""
        if not hasattr(self.of_thread, "connection"):
            address = self.server.removeprefix("https://")
            self.of_thread.connection = http.client.HTTPSConnection(address, context=self.tls, timeout=20)
        connection = self.of_thread.connection
        # An idle one is readable only once the server has closed it.
        if connection.sock and select.select([connection.sock], [], [], 0)[0]:
            connection.close()
        return connection

    def get(self, path):
        return self.call("GET", path)

    def items(self, path):
        return (self.get(path) or {"items": []})["items"]

    def watch(self, path):
        """Yields each object as it is now, and again whenever it changes."""
        url = f"{self.server}{path}{'&' if '?' in path else '?'}watch=1"
        request = urllib.request.Request(url, None, {"Authorization": f"Bearer {self.token}"})
        with urllib.request.urlopen(request, context=self.tls) as events:
            for line in events:
                yield json.loads(line)["object"]

    def patch(self, path, body):
        return self.call("PATCH", path, body, "application/merge-patch+json")

    def apply(self, path, body):
        return self.call("PATCH", f"{path}?fieldManager=lab&force=true", body, "application/apply-patch+yaml")


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def forever(step, pause=lambda: time.sleep(0.4)):
    while True:
        try:
            step()
        except Exception:
            traceback.print_exc()
        pause()
