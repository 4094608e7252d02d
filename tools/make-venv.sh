#!/bin/sh
# usage: make-venv.sh PYTHON FOLDER REQUIREMENTS
set -eu
python=$1 venv=$2 requirements=$3
stamp=$venv/.$requirements.installed
wanted=$(cat requirements*.txt | cksum)
[ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || exit 0

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
  echo "Python 3.10 or later is needed. Name one with: make PYTHON=python3.12" >&2
  exit 1
fi
echo "Installing $requirements into $venv"
if [ ! -e "$venv/bin/pip" ]; then
  if "$python" -c 'import ensurepip' 2>/dev/null; then
    "$python" -m venv "$venv"
  else
    # Debian and Ubuntu ship pip apart. Unpacking it needs no root.
    "$python" -m venv --without-pip "$venv"
    (cd "$venv" && apt-get download -qq python3-pip-whl && dpkg-deb --extract python3-pip-whl_*.deb wheels)
    wheel=$(find "$venv/wheels" -name 'pip-*.whl')
    "$venv/bin/python" "$wheel/pip" install --quiet --no-index "$wheel"
  fi
fi
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$requirements"
echo "$wanted" >"$stamp"
