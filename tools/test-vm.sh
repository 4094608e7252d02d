#!/bin/sh
# usage: test-vm.sh VENV [PYTEST-OPTION...]
# Runs the roles in a QEMU guest with a real kernel. docs/vm.md describes the test.
set -eu
python=$1/bin/python
shift

if [ "$(dpkg --print-architecture)" != amd64 ]; then
  echo "The VM test needs an x86-64 machine: it builds the guest's driver natively." >&2
  exit 1
fi
missing=
for package in e2fsprogs fdisk qemu-system-x86 qemu-utils; do
  [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
    missing="$missing $package"
done
if [ -n "$missing" ]; then
  echo "Installing:$missing"
  apt-get update -qq || echo "Going on without some of apt's sources."
  # shellcheck disable=SC2086
  DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get install -qq --no-install-recommends $missing >/dev/null
fi

export LC_ALL=C.UTF-8 PYTHONPATH=tests PATH="$PATH:/usr/sbin:/sbin"
"$python" -m vm
exec "$python" -m lab run -- pytest --verbose --durations=0 --durations-min=5 tests/vm "$@"
