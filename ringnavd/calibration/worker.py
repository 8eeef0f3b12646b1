"""The process that calibrates for the daemon, whose frame loop so shares neither its interpreter nor its memory.

Standard input has the pictures' lens with the camera's roll, then each picture with its time, pickled. Standard output
has a line of JSON for each change of status.
"""

import json
import os
import pickle
import signal
import sys
from contextlib import suppress
from typing import Any

from ringnavd.calibration.collector import Collector
from ringnavd.calibration.guide import Guide
from ringnavd.calibration.result import UndeterminedError
from ringnavd.calibration.solver import find_lens

SOLVING = "Working out the lens. You can stop turning."


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # if the daemon has gone, so do we
    # Below the frame loop, but not so far that a busy machine starves it of the turn.
    os.nice(max(1, -os.nice(0)))
    with suppress(EOFError):
        collector = _collect()
        _say("solving", 0, SOLVING)
        try:
            result = find_lens(collector, lambda share: _say("solving", share, SOLVING))
        except UndeterminedError as refusal:
            _say("failed", 0, str(refusal))
        else:
            _say("done", 1, "", result.as_json())


def _collect() -> Collector:
    collector = Collector(*pickle.load(sys.stdin.buffer))
    guide, said = Guide(collector), None
    with suppress(EOFError, pickle.UnpicklingError):
        while not guide.finished:
            advice = guide.look(collector.add(*pickle.load(sys.stdin.buffer)))
            if said != (said := (guide.progress, advice)):
                _say("collecting", *said)
    return collector


def _say(phase: str, progress: float, advice: str, result: dict[str, Any] | None = None) -> None:
    print(json.dumps({"phase": phase, "progress": progress, "advice": advice, "result": result}), flush=True)


if __name__ == "__main__":
    main()
