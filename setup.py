"""Compiles the typed-Python hot loops, and puts the top-level data folders inside the package."""

import itertools
import runpy
import shlex
import shutil
import sys
import sysconfig
from functools import partial
from os import environ
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

DATA_FOLDERS = ["web", "models", "firmware"]
COMPILED = sorted(path for path in Path("ringnavd").rglob("*.py") if path.read_bytes().startswith(b"# cython:"))
SUPPORT = "ringnavd.common.cython_support"  # Cython's own code, which each module would otherwise carry a copy of
# Reordered sums let the compiler use vector instructions. These modules never meet NaN or infinity.
FLAGS = ["-O3", "-g0", "-ffast-math", "-fsingle-precision-constant", "-fno-wrapv"]
# For .ci/checked.sh. Cython checks only its own arrays, so the compiler's sanitisers look after C's and the pointers.
CHECKED = environ.get("RINGNAVD_CHECKED_BUILD") == "1"
CHECKS = ["-O1", "-g1", "-fsanitize=address,bounds", "-fsanitize-undefined-trap-on-error"]
DIRECTIVES = {
    "boundscheck": CHECKED,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "infer_types": True,
    "legacy_implicit_noexcept": True,
}

compiler = shlex.split(environ.get("CC") or sysconfig.get_config_var("CC") or "cc")[0]
if not shutil.which(compiler):
    raise SystemExit(
        f"ringnavd needs a C compiler to build, and {compiler!r} was not found. Install one:\n"
        "  Debian, Ubuntu, Raspberry Pi OS:  sudo apt install build-essential python3-dev\n"
        "  Fedora:                           sudo dnf install gcc python3-devel\n"
        "  macOS:                            xcode-select --install"
    )

if CHECKED:
    FLAGS += CHECKS
elif sysconfig.get_platform() != "linux-x86_64":
    FLAGS.append("-funroll-loops")  # Arm's vectors are short, so a loop's own instructions count
extension = partial(Extension, libraries=["m"])  # a loop that calls libm may come to call its vector half
sources = [extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=FLAGS) for path in COMPILED]
support = extension(SUPPORT, [], extra_compile_args=FLAGS)
options = {"compiler_directives": DIRECTIVES, "shared_utility_qualified_name": SUPPORT}
modules = cythonize([support, *sources], build_dir="build/cython", quiet=True, **options)
if sysconfig.get_platform() == "linux-x86_64" and not CHECKED:
    vector_builds = runpy.run_path("ringnavd/common/vector_builds.py")
    builds = vector_builds["X86_BUILDS"]
    if "editable_wheel" in sys.argv:  # it stays on this computer, which loads only its fastest build
        for stale in [path for folder in builds for path in Path("ringnavd").rglob(f"{folder}/*.so")]:
            stale.unlink()  # another processor may have left it, and would load it again
        runnable = [build for build in builds.items() if vector_builds["can_run"](build[0])]
        builds = dict(runnable[-1:])
    for module, (folder, features) in itertools.product(modules[1:], builds.items()):
        package, name = module.name.rsplit(".", 1)
        flags = [*FLAGS, *(f"-m{feature}" for feature in features), "-mprefer-vector-width=512"]
        source = Path(module.sources[0])  # each build gets a copy, or they would share one object file
        copy = shutil.copy2(source, source.with_stem(f"{name}_{folder}"))
        modules.append(extension(f"{package}.{folder}.{name}", [str(copy)], extra_compile_args=flags))
        Path(*package.split("."), folder).mkdir(exist_ok=True)  # an editable install copies into it

setup(
    packages=find_packages(include=["ringnavd*"]) + [f"ringnavd.{name}" for name in DATA_FOLDERS],
    package_dir={"ringnavd": "ringnavd"} | {f"ringnavd.{name}": name for name in DATA_FOLDERS},
    package_data={"ringnavd": ["py.typed"]} | {f"ringnavd.{name}": ["**/*"] for name in DATA_FOLDERS},
    exclude_package_data={"": ["__pycache__/*"]},
    ext_modules=modules,
    options={"build_ext": {"parallel": int(environ.get("MAX_JOBS") or 1)}},  # one at a time fits in a Pi
)
