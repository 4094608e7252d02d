"""Stand-in for Node Feature Discovery beside a real kubelet: it labels the Node while the chart's worker pod runs."""

import time

from kube import forever
from node_agent import LOOK_SECONDS, NAME, Agent


def step(agent):
    pods = agent.api.items(f"/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName={NAME},status.phase=Running")
    if any("node-feature-discovery-worker" in pod["metadata"]["name"] for pod in pods):
        agent.label()
        time.sleep(LOOK_SECONDS)


if __name__ == "__main__":
    labeller = Agent()
    forever(lambda: step(labeller))
