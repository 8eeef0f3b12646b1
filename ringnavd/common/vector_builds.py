"""Picks the fastest build of the compiled modules that this processor can run.

Every 64-bit Arm processor has vector instructions, but a portable x86 wheel may not assume the wide ones. So on x86
Linux each module is also compiled for them, from the same source, into a folder beside the plain build.
"""

from collections.abc import MutableSequence
from functools import cache
from pathlib import Path

# For each folder, what the processor must have. Linux and the compiler use the same names. The last is the fastest.
X86_BUILDS = {"avx2": ["avx2", "fma"], "avx512": ["avx512f", "avx512bw", "avx512dq", "avx512vl", "fma"]}


@cache
def can_run(build: str) -> bool:
    with Path("/proc/cpuinfo").open() as lines:
        flags = next((line for line in lines if line.startswith("flags")), "")
    return set(flags.split()).issuperset(X86_BUILDS[build])


def prefer_fastest_build(package_path: MutableSequence[str]) -> None:
    package = Path(package_path[0])
    for name in X86_BUILDS:
        if (package / name).is_dir() and can_run(name):
            package_path.insert(0, str(package / name))
