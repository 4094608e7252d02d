#!/bin/bash
# usage: boot.sh 'CGROUP...' NSPAWN-OPTION...
# Keeps one host running. systemd-nspawn exits with 133 when the host reboots, and needs an unused cgroup each time.
groups=$1
shift
for ((boot = 1; ; boot++)); do
  (
    for group in $groups; do
      mkdir -p "$group/$boot"
      echo "$BASHPID" >"$group/$boot/cgroup.procs"
    done
    exec systemd-nspawn --boot --register=no --keep-unit --link-journal=no --console=read-only \
      --resolv-conf=off --timezone=off "$@"
  )
  [ $? = 133 ] || break
done
