"""The libraries that are installed only on request."""

from importlib.util import find_spec

from ringnavd.errors import InputError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        if not find_spec(module):
            raise InputError(f"{purpose} needs {module}: install ringnavd with its [{extra}] extra")
