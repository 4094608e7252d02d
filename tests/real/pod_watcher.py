"""A witness of every pod that a DaemonSet ever made, however short its life."""

import threading
from collections import defaultdict

from lab.watcher import Watcher


class PodWatcher(Watcher):
    def __enter__(self):
        super().__enter__()
        self.containers = defaultdict(set)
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
