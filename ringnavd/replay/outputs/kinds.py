"""Chooses an output by its file's suffix. Each kind is imported only when it is used."""

from pathlib import Path
from typing import IO, Protocol

from ringnavd.common.extras import require_extra
from ringnavd.replay.outputs.plain_text import RowsOutput, TrajectoryOutput
from ringnavd.replay.steps import Replay, Step
from ringnavd.replay.summary import Summary


class Output(Protocol):
    def add(self, step: Step) -> None: ...

    def close(self) -> None:
        """Also called when the replay has failed, so that what there is can be opened."""


def check_output(path: Path) -> None:
    """Before any work is done."""
    if path.suffix.lower() == ".mcap":
        require_extra("ros", f"writing {path}", "rosbags", "mcap")


def new_output(path: Path, file: IO[bytes], replay: Replay, summary: Summary, source_name: str) -> Output:
    match path.suffix.lower():
        case ".tum":
            return TrajectoryOutput(file, replay.footage)
        case ".mcap":
            from ringnavd.replay.outputs.ros_recording import RosOutput

            return RosOutput(file, replay)
        case ".mp4":
            from ringnavd.replay.outputs.film import FilmOutput

            return FilmOutput(file, replay)
        case ".html" | ".htm":
            from ringnavd.replay.outputs.replay_report import ReportOutput

            return ReportOutput(file, replay, summary, source_name)
        case _:
            return RowsOutput(file, replay.has_log)
