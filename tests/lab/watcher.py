"""An independent witness of a roll-out. It follows the API's watch stream, and so misses no state, however short."""

import json
import threading
import time
import urllib.request
from collections import Counter

from . import cluster


def is_ready(found):
    return any(each["type"] == "Ready" and each["status"] == "True" for each in found["status"].get("conditions", []))


class Watcher:
    """Use it with `with`. The pods that it counts are those with the label app=job."""

    def __init__(self):
        self.api = cluster.api()
        self.nodes, self.jobs = {}, {}
        # Every set of nodes that was ever out of service at one time.
        self.out_of_service = []
        self.reboots, self.cordons = Counter(), Counter()
        # For each node, when its latest cordon came and went.
        self.cordoned_at, self.uncordoned_at = {}, {}
        # Without a cordon, or with the operator's pods not paused.
        self.rebooted_in_service = set()
        self.fewest_jobs = float("inf")
        self.broken = []

    def __enter__(self):
        self.is_over = False
        for path, query, known, note in (
            ("/api/v1/nodes", "", self.nodes, self._note_node),
            ("/api/v1/pods", "labelSelector=app%3Djob", self.jobs, self._note_job),
        ):
            listed = self.api.get(f"{path}?{query}")
            known |= {found["metadata"]["name"]: found for found in listed["items"]}
            url = f"{self.api.server}{path}?{query}&watch=1&resourceVersion={listed['metadata']['resourceVersion']}"
            threading.Thread(target=self._follow, args=(url, note), daemon=True).start()
        self.fewest_jobs = min(self.fewest_jobs, self._running_jobs())
        return self

    def __exit__(self, *_error):
        self.is_over = True
        assert not self.broken, f"The watch ended early: {self.broken}"

    @property
    def most_out(self):
        return max(map(len, self.out_of_service), default=0)

    def _follow(self, url, note):
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {self.api.token}"})
        try:
            with urllib.request.urlopen(request, context=self.api.tls) as stream:
                for line in stream:
                    if self.is_over:
                        return
                    note(**json.loads(line))
        except Exception as error:
            self.broken.append(error)
        else:
            self.broken.append(url)

    def _note_node(self, type, object):
        name = object["metadata"]["name"]
        before, self.nodes[name] = self.nodes[name], object
        if before["status"]["nodeInfo"]["bootID"] != object["status"]["nodeInfo"]["bootID"]:
            self.reboots[name] += 1
            has_plugin = object["metadata"]["labels"].get("nvidia.com/gpu.deploy.device-plugin") == "true"
            if has_plugin or not object["spec"].get("unschedulable"):
                self.rebooted_in_service.add(name)
        was_cordoned, is_cordoned = (bool(it["spec"].get("unschedulable")) for it in (before, object))
        if was_cordoned != is_cordoned:
            self.cordons[name] += is_cordoned
            (self.cordoned_at if is_cordoned else self.uncordoned_at)[name] = time.time()
        out = {name for name, node in self.nodes.items() if node["spec"].get("unschedulable") or not is_ready(node)}
        if [out] != self.out_of_service[-1:]:
            self.out_of_service.append(out)

    def _note_job(self, type, object):
        self.jobs[object["metadata"]["name"]] = object
        if type == "DELETED":
            del self.jobs[object["metadata"]["name"]]
        self.fewest_jobs = min(self.fewest_jobs, self._running_jobs())

    def _running_jobs(self):
        return sum(is_ready(pod) and "deletionTimestamp" not in pod["metadata"] for pod in self.jobs.values())
