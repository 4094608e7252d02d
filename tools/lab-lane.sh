#!/bin/bash
# usage: lab-lane.sh STEP...
# One sandbox's part of lab-lanes.sh. A step is a molecule scenario, or "integration".
set -uo pipefail
log=/run/gpu-lab/lane.log
status=0

run_step() {
  if [ "$1" = integration ]; then
    pytest tests/integration tests/mirror -p lab.shared_queue -p no:cacheprovider --basetemp=/run/gpu-lab/pytest --durations=10
  else
    MOLECULE_EPHEMERAL_DIRECTORY="$MOLECULE_EPHEMERAL_DIRECTORY-$1" \
      molecule --base-config molecule/base.yml test --scenario-name "$1"
  fi
}

for step; do
  [ "$step" = integration ] || mkdir "$GPU_LAB_QUEUE/$step" 2>/dev/null || continue
  SECONDS=0
  # Not through a pipe, which the servers that a step leaves running would hold open.
  : >"$log"
  (trap - INT QUIT; run_step "$step") >>"$log" 2>&1 &
  tail --pid=$! --sleep-interval=0.2 --lines=+1 --follow "$log"
  if ! wait $!; then
    status=1
    {
      echo "Failed: $step"
      grep --text --extended-regexp '(FAILED|ERROR) .*::|fatal: |\[ERROR\]|(^|[ m])E   ' "$log" | cut -c1-240 | tail -n 8
    } >>"$GPU_LAB_QUEUE/failures"
    python -m lab down
  fi
  echo "$step took $SECONDS seconds."
done
exit "$status"
