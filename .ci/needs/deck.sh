#!/bin/sh
# A compiler for the GAP8's base instruction set, for tests/deck/test_firmware.py.
set -eu
command -v riscv64-unknown-elf-gcc > /dev/null && exit
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends gcc-riscv64-unknown-elf > /dev/null
