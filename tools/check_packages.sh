#!/usr/bin/env bash
# Builds the committed tree in each way that users get it, and tries it outside the checkout.
# Arguments choose among: wheel git oldest serial. PYTHON names the interpreter.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
# Found before leaving the checkout, where .python-version applies.
interpreter=$("${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$project" source

fresh_environment() {
  "$interpreter" -m venv --clear environment
  source environment/bin/activate
}

# From the sdist, by way of auditwheel.
build_wheel() {
  [[ -d wheels ]] && return
  fresh_environment
  pip install --quiet auditwheel build patchelf
  python -m build --outdir built source >/dev/null
  auditwheel repair --wheel-dir wheels built/*.whl
  deactivate
}

check_wheel() {
  build_wheel && fresh_environment
  pip install --quiet wheels/*.whl
  python source/examples/quickstart.py
  pip install --quiet "$(echo wheels/*.whl)[test]"
  pytest --quiet source
}

check_git() {
  fresh_environment
  pip install --quiet "git+file://$scratch/source"
  python source/examples/quickstart.py
}

# Each dependency at the lower bound that pyproject.toml declares.
check_oldest() {
  build_wheel && fresh_environment
  grep -oP '"\K[a-z-]+>=[0-9.]+(?=")' source/pyproject.toml | sed 's/>=/==/' >oldest.txt
  pip install --quiet --constraint oldest.txt "$(echo wheels/*.whl)[test]"
  pytest --quiet source -W ignore::DeprecationWarning
}

check_serial() {
  fresh_environment
  pip install --quiet "./source[test]" -C cmake.define.CMAKE_DISABLE_FIND_PACKAGE_OpenMP=ON
  pytest --quiet source
}

for check in ${*:-wheel git oldest serial}; do
  echo "== $check"
  ("check_$check")
done
