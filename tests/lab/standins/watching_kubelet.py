"""virtual_kubelet.py for a large, steady fleet. It watches pods, as to poll for 100 nodes would take a core."""

import json
import queue
import sys
import threading
import time
from pathlib import Path

from kube import Api, forever
from virtual_kubelet import VirtualNode

HEARTBEAT_SECONDS = 20


def watch_pods(api, news):
    for pod in api.watch("/api/v1/pods"):
        news.put(pod.get("spec", {}).get("nodeName"))


def serve(api, folder, nodes, news):
    for file in folder.glob("*.json"):
        if file.stem not in nodes:
            nodes[file.stem] = VirtualNode(api, file)
    due = {name for name, node in nodes.items() if time.monotonic() - node.reported_at > HEARTBEAT_SECONDS}
    while not news.empty():
        due.add(news.get())
    for name in due & nodes.keys():
        earlier = nodes[name].running
        nodes[name].step()
        # A node's labels follow its pods one step later.
        if nodes[name].running != earlier:
            news.put(name)


if __name__ == "__main__":
    cluster, known, named = Api(json.loads(Path(sys.argv[1]).read_text())), {}, queue.SimpleQueue()
    threading.Thread(target=forever, args=(lambda: watch_pods(cluster, named),), daemon=True).start()
    forever(lambda: serve(cluster, Path(sys.argv[2]), known, named))
