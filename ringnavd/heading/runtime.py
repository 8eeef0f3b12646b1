"""Opens a model in ONNX Runtime, on one thread and with its telemetry off."""

import os
from functools import lru_cache
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, during the import; the API's own switch acts too late

from onnxruntime import InferenceSession, SessionOptions

from ringnavd.common.small_files import read_small_file
from ringnavd.errors import InputError

__all__ = ["InferenceSession", "open_session"]


def open_session(path: Path) -> InferenceSession:
    content = read_small_file(path, "the model", max_mb=16)
    try:
        return _session_of(content)
    except Exception:  # ONNX Runtime's errors share no narrower base
        raise InputError(f"{path} is not an ONNX model: use the .onnx file that `ringnavd train` writes") from None


@lru_cache(maxsize=1)  # a session keeps nothing between runs, so every estimator can share it
def _session_of(content: bytes) -> InferenceSession:
    options = SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = False  # the models are too small to gain from a pool of memory
    options.enable_mem_reuse = False  # nor from sharing buffers between layers
    options.log_severity_level = 4  # failures reach us as exceptions
    return InferenceSession(content, options, providers=["CPUExecutionProvider"])
