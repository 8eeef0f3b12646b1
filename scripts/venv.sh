#!/bin/bash
# Makes .venv hold this checkout, with the extras named as arguments. It does nothing if that is already so.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}

fail() {
    printf '%s\n' "$1" \
        "  Debian, Ubuntu, Raspberry Pi OS:  sudo apt install build-essential python3-dev python3-venv" \
        "  Fedora:                           sudo dnf install gcc python3-devel" \
        "  macOS:                            xcode-select --install && brew install python" >&2
    exit 1
}

# Everything that an editable install does not follow by itself.
compiled() { grep -rl --include='*.py' '^# cython:' ringnavd; find ringnavd -name '*.pxd'; }
fingerprint=$(compiled | sort | xargs cat pyproject.toml setup.py | cksum)
stamps=(.venv/installed-base "${@/#/.venv/installed-}")
is_current() { [ "$(cat "$1" 2> /dev/null)" = "$fingerprint" ]; }
for stamp in "${stamps[@]}"; do
    is_current "$stamp" || stale=yes
done
[ -n "${stale:-}" ] || exit 0

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2> /dev/null ||
    fail "ringnavd needs Python 3.11 or later. Set PYTHON to one, or install one:"
compiler=${CC:-$("$python" -c 'import sysconfig; print(sysconfig.get_config_var("CC") or "cc")')}
command -v "${compiler%% *}" > /dev/null || fail "ringnavd needs a C compiler, and ${compiler%% *} was not found. Install one:"
[ -e "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
    fail "ringnavd needs Python's C headers. Install them:"
[ -x .venv/bin/pip ] || "$python" -m venv .venv > /dev/null || fail "ringnavd needs Python's venv module. Install it:"

install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }
if is_current .venv/installed-base; then  # naming the project again would compile it again
    echo "Installing into .venv: $*" >&2
    .venv/bin/python -c 'import sys, tomllib
extras = tomllib.load(sys.stdin.buffer)["project"]["optional-dependencies"]
print(*(need for extra in sys.argv[1:] for need in extras[extra]), sep="\n")' "$@" < pyproject.toml > .venv/extras.txt
    install --requirement .venv/extras.txt
else
    echo "Installing ringnavd into .venv. The first time takes a minute or two." >&2
    install --editable ".$(IFS=,; echo "${*:+[$*]}")"
fi
echo "$fingerprint" | tee "${stamps[@]}" > /dev/null
