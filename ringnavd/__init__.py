"""Which way a small drone faces, from one camera and no compass."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ringnavd.errors import InputError
    from ringnavd.heading.estimate import Estimate, State
    from ringnavd.heading.estimator import HeadingEstimator
    from ringnavd.heading.lens.camera import Camera

__all__ = ["Camera", "Estimate", "HeadingEstimator", "InputError", "State"]

_HOMES = {
    "Camera": "heading.lens.camera",
    "Estimate": "heading.estimate",
    "HeadingEstimator": "heading.estimator",
    "InputError": "errors",
    "State": "heading.estimate",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `ringnavd --help` and `ringnavd status` do not wait for numpy and ONNX Runtime.
    if name not in _HOMES:
        raise AttributeError(f"module 'ringnavd' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ringnavd.{_HOMES[name]}"), name)
