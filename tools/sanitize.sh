#!/usr/bin/env bash
# Runs the tests under AddressSanitizer and UBSan, with GCC on Linux. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/venv"
source "$scratch/venv/bin/activate"
CXXFLAGS=-O1 pip install --quiet ".[test]" -C cmake.build-type=Sanitized \
  -C cmake.define.LOGITCORE_SANITIZE=ON

# Python is not built with the sanitizer, so its runtime must be loaded first, and libstdc++ with it
# for exceptions to be intercepted. The interpreter keeps memory at exit on purpose.
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0 pytest --capture=sys "$@"
