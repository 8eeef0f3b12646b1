#!/bin/bash
# Runs the given tests on a copy in which every compiled module checks its bounds. The ordinary build checks none.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z | xargs -0 cp --parents -t "$copy"
cd "$copy"
RINGNAVD_CHECKED_BUILD=1 python setup.py -q build_ext --inplace
ln -s ../models ../web ../firmware ringnavd/
# Python's own allocator would hide small arrays from the sanitiser, and Python never frees everything.
export PYTHONPATH=$copy PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0
sanitiser="$(cc -print-file-name=libasan.so) $(cc -print-file-name=libstdc++.so)"
check() { LD_PRELOAD=$sanitiser python -m pytest -q --capture=sys "$@"; }

# The checked renderer would take half of every flight's time, so it has its own test, and the ordinary one flies.
check tests/heading/test_renderer.py
(cd "$checkout" && find ringnavd/simulation -name '*.so' -exec cp --parents -t "$copy" {} +)
check "$@"
