#!/bin/sh
# usage: sanity.sh VENV [OPTION...]   Builds the collection, installs it, and runs `ansible-test sanity` on that copy.
# Without options, antsibull's tools also lint its changelog and the documentation of its plugins and roles.
set -eu
cd "$(dirname "$0")/.."
PATH=$(cd "$1/bin" && pwd):$PATH
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

# ansible-test keeps its tools in ~/.ansible, whatever ANSIBLE_HOME says. It gets a home with only pip's settings.
home=${XDG_CACHE_HOME:-$HOME/.cache}/gpufleet-sanity
cache=$home/.ansible/test/cache
mkdir -p "$cache" "$home/.config"
ln -sfn "${XDG_CONFIG_HOME:-$HOME/.config}/pip" "$home/.config/pip"
ln -sfn "$HOME/.pip" "$home/.pip"
export HOME="$home"

# Unless this file is there, it downloads get-pip.py from a server of its own. With it, a package index is enough.
ln -sfn "$(python -c 'import pip; print(*pip.__path__)')" "$cache/pip"
wanted=$(python -c '
import sys, types
from ansible_test._internal.python_requirements import get_venv_packages
print(get_venv_packages(types.SimpleNamespace(version="%d.%d" % sys.version_info[:2]))["pip"].replace(".", "_"))')
cat >"$cache/get_pip_$wanted.py" <<'END'
import sys
from pip._internal.cli.main import main
sys.exit(main(["install", *(word for word in sys.argv[1:] if word not in ("--no-setuptools", "--no-wheel"))]))
END

# Without shellcheck, ansible-test skips that test with a warning. Unpacking Debian's needs no root.
PATH=$PATH:$home/shellcheck/usr/bin
if ! command -v shellcheck >/dev/null && command -v apt-get >/dev/null; then
  (cd "$work" && apt-get download -qq shellcheck && dpkg-deb --extract shellcheck_*.deb "$home/shellcheck") || true
fi

export ANSIBLE_COLLECTIONS_PATH="$work"
exec </dev/null
ansible-galaxy collection build --output-path "$work" >/dev/null
ansible-galaxy collection install --offline "$work"/*.tar.gz >/dev/null
cd "$work/ansible_collections/gpufleet/nvidia"
python=$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')

if [ $# -eq 0 ]; then
  # In a folder of their own, so that their many dependencies constrain no other tool's.
  docs=2.28.0 changelog=0.36.0
  antsibull=$home/antsibull-$docs-$changelog-python$python
  if [ ! -d "$antsibull" ]; then
    python -m pip install --quiet --disable-pip-version-check --no-warn-conflicts --upgrade --target "$antsibull.new" \
      "antsibull-docs<=$docs" "antsibull-changelog<=$changelog"
    mv "$antsibull.new" "$antsibull"
  fi
  echo "Running antsibull-changelog and antsibull-docs"
  PYTHONPATH=$antsibull python "$antsibull/bin/antsibull-changelog" \
    lint-changelog-yaml --strict changelogs/changelog.yaml
  PYTHONPATH=$antsibull python "$antsibull/bin/antsibull-docs" lint-collection-docs --plugin-docs \
    --validate-collection-refs dependent --disallow-unknown-collection-refs .
fi
ansible-test sanity --local --python "$python" "$@"
