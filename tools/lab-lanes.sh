#!/bin/bash
# usage: lab-lanes.sh PYTHON SCENARIO...
# Sandboxes take these scenarios, and then the integration tests' files, from one queue.
# It ends with what failed: CI may keep only the last lines.
GPU_LAB_QUEUE=$(mktemp -d)
export GPU_LAB_QUEUE PYTHONPATH=tests
trap 'rm -r "$GPU_LAB_QUEUE"' EXIT
lane="exec $1 -m lab run -- tools/lab-lane.sh ${*:2} integration"
# A lane waits for half of its time, so four keep two cores busy.
tools/side-by-side.sh "$lane" "$lane" "$lane" "$lane" && exit
cat "$GPU_LAB_QUEUE/failures" >&2
exit 1
