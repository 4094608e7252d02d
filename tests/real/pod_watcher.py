"""A witness of every pod that a DaemonSet ever made, however short its life."""

import threading
import time
from collections import defaultdict

from lab.watcher import Watcher, is_ready


class PodWatcher(Watcher):
    def __enter__(self):
        super().__enter__()
        self.containers = defaultdict(set)
        # By node and the label `app`: the seconds that its last pod took to end, and whether it has one that is Ready.
        self.seconds_to_end, self.is_ready, self._ending_since = {}, {}, {}
        # By node: the apps that were Ready at its last uncordon.
        self.ready_at_uncordon = {}
        url = f"{self.api.server}/api/v1/pods?watch=1&resourceVersion=0"
        threading.Thread(target=self._follow, args=(url, self._note_pod), daemon=True).start()
        return self

    def _note_pod(self, type, object):
        spec = object["spec"]
        if any(owner["kind"] == "DaemonSet" for owner in object["metadata"].get("ownerReferences", [])):
            # It names its node here even before it is scheduled.
            required = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            (node,) = required["nodeSelectorTerms"][0]["matchFields"][0]["values"]
            self.containers[node] |= {container["name"] for container in spec["containers"]}
            key, uid = (node, object["metadata"]["labels"].get("app")), object["metadata"]["uid"]
            self.is_ready[key] = is_ready(object) and "deletionTimestamp" not in object["metadata"]
            if "deletionTimestamp" in object["metadata"]:
                self.seconds_to_end[key] = time.monotonic() - self._ending_since.setdefault(uid, time.monotonic())

    def _note_node(self, type, object):
        name = object["metadata"]["name"]
        if self.nodes[name]["spec"].get("unschedulable") and not object["spec"].get("unschedulable"):
            apps = self.is_ready.copy().items()
            self.ready_at_uncordon[name] = {app for (node, app), is_up in apps if node == name and is_up}
        super()._note_node(type, object)
