"""Stand-in for Node Feature Discovery beside a real kubelet: it labels the Node while the chart's worker pod runs.

The file /etc/lab/nfd-delay holds the seconds by which the first labels come late.
"""

import time
from pathlib import Path

from kube import forever
from node_agent import LOOK_SECONDS, NAME, Agent

DELAY = Path("/etc/lab/nfd-delay")


def step(agent):
    pods = agent.api.items(f"/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName={NAME},status.phase=Running")
    if any("node-feature-discovery-worker" in pod["metadata"]["name"] for pod in pods):
        if DELAY.exists():
            time.sleep(float(DELAY.read_text()))
            DELAY.unlink()
        agent.label()
        time.sleep(LOOK_SECONDS)


if __name__ == "__main__":
    labeller = Agent()
    forever(lambda: step(labeller))
