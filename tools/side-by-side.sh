#!/bin/bash
# usage: side-by-side.sh COMMAND...
# Runs all at once, and fails if any does. The others' output follows the first one's.
set -u
logs=$(mktemp -d)
others=()
for command in "${@:2}"; do
  sh -c "$command" >"$logs/${#others[@]}" 2>&1 &
  others+=($!)
done
trap 'cat "$logs"/*; rm -r "$logs"' EXIT
trap 'kill "${others[@]}" 2>/dev/null; exit 130' INT TERM
status=0
sh -c "$1" || status=$?
for other in "${others[@]}"; do
  wait "$other" || status=$?
done
exit "$status"
