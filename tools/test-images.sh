#!/bin/sh
# usage: test-images.sh VENV [PYTEST-OPTION...]
# Builds the execution environment and OKD's layer with buildah. docs/slow-suites.md describes the test.
set -eu
python=$1/bin/python
shift

if ! command -v buildah >/dev/null; then
  echo "Installing: buildah"
  apt-get update -qq || echo "Going on without some of apt's sources."
  DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get install -qq --no-install-recommends buildah >/dev/null
fi

export LC_ALL=C.UTF-8 PYTHONPATH=tests PATH="$PATH:/usr/sbin:/sbin"
"$python" -m images.downloads
exec "$python" -m lab run -- pytest --verbose tests/images "$@"
