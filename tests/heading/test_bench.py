import json
import time

import pytest

from ringnavd.config import load_config
from ringnavd.evaluation.daemon_timing import time_daemon
from ringnavd.telemetry.frames import FrameMeter, holds_paper_rate


def test_bench_times_each_start_of_each_model_within_the_whole_daemon(ringnavd):
    timings = json.loads(ringnavd("bench", "--frames", "12", "--size", "324", "244", "--json").stdout)
    cases = [(timing["model"], timing["calibrated"], list(timing["stages_ms"])) for timing in timings]
    stages = ["picture and state", "tracker", "network", "corrections"]
    assert cases == [("default", True, stages), ("paper", True, stages[::2]), ("default", False, stages)]
    for timing in timings:
        assert timing["daemon_ms"] > timing["stages_ms"]["network"] > 0


@pytest.mark.parametrize(("burnt_ms", "holds"), [(0, True), (40, False)])
def test_work_outside_the_estimator_decides_whether_27_hz_holds(recording, tmp_path, monkeypatch, burnt_ms, holds):
    def burn(*_):
        end_s = time.thread_time() + burnt_ms / 1000
        while time.thread_time() < end_s:
            pass

    monkeypatch.setattr(FrameMeter, "count", burn)
    config = load_config(None, {"source": str(recording), "data_dir": tmp_path / "data"})
    frame_ms = time_daemon(config, frame_count=5, longest_s=60).frame_ms
    assert (frame_ms > burnt_ms, holds_paper_rate(frame_ms)) == (True, holds)
    assert not config.data_dir.exists()


def test_bench_names_a_wrong_model(ringnavd):
    done = ringnavd("bench", "--model", "absent.onnx")
    assert done.returncode == 1
    assert "no model 'absent.onnx'" in done.stderr
