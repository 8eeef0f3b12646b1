"""What a forwarding link costs: CPU time on its threads, and time taken from the frame loop.
Also how long a vehicle that comes back after a silence waits for its first sample.

    python benchmarks/link_cost.py

The vehicle is the tests' fake, in another process so that its time is not counted.
"""

import multiprocessing
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from links.world import LIVE, ScriptedEye

from ringnavd.daemon.feed import Feed
from ringnavd.daemon.publisher import Publisher
from ringnavd.links.checked import CheckedFolder, optics_name
from ringnavd.links.configured import Links
from ringnavd.links.settings import LinkSettings

FPS, WARM_UP_S, MEASURE_S = 30, 3, 10
SILENCES_S = (5.0, 7.3, 9.6, 11.9, 20.2)


def vehicle(name, pipe):
    from links.fake_autopilot import FakeAutopilot
    from links.fake_crazyflie import FakeCrazyflie

    with FakeCrazyflie() if name == "crazyflie" else FakeAutopilot() as fake:
        pipe.send(fake.uri if name == "crazyflie" else fake.address)
        pipe.recv()


def film(publisher, eye, duration_s):
    """Returns the CPU time of each publication."""
    spent_s = []
    for _ in range(duration_s * FPS):
        time.sleep(1 / FPS)
        (estimate, _), started_s = eye.look(time.monotonic(), 0), time.thread_time()
        publisher.publish(estimate, estimate.t)
        spent_s.append(time.thread_time() - started_s)
    return spent_s


def measure(name):
    with ExitStack() as stack:
        data_dir, settings = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        CheckedFolder(data_dir).add(optics_name(LIVE))
        if name != "no link":
            ours, theirs = multiprocessing.Pipe()
            multiprocessing.Process(target=vehicle, args=(name, theirs)).start()
            stack.callback(ours.send, "done")
            settings = {name: ours.recv(), "forward": True}
        feed, eye, process = Feed(LIVE), ScriptedEye(), psutil.Process()
        publisher, settings = Publisher(feed), LinkSettings(**settings)
        rss_before = process.memory_info().rss
        links = stack.enter_context(Links(settings, feed, data_dir))
        film(publisher, eye, WARM_UP_S)
        sent, others_s = sum(link["sent"] for link in links.statuses()), time.process_time() - time.thread_time()
        spent_s = film(publisher, eye, MEASURE_S)
        others_s = time.process_time() - time.thread_time() - others_s
        sent = sum(link["sent"] for link in links.statuses()) - sent
        print(
            f"{name:10} {sent / MEASURE_S:4.1f} samples/s, {others_s / MEASURE_S:4.1%} of a core, "
            f"{(process.memory_info().rss - rss_before) / 1e6:4.1f} MB, "
            f"publishing a frame {median(spent_s) * 1e6:.0f} us"
        )


def wait_after_silence_s(name, silence_s):
    from links.bench import Bench
    from links.fake_autopilot import FakeAutopilot
    from links.fake_crazyflie import FakeCrazyflie

    fake = FakeCrazyflie(flying=True) if name == "crazyflie" else FakeAutopilot()
    fake.heartbeat_period_s = 1

    def received():
        return fake.poses if name == "crazyflie" else fake.samples

    with tempfile.TemporaryDirectory() as folder, Bench(Path(folder)) as bench:
        bench.start(fake)
        bench.wait(received)
        fake.silent = True
        time.sleep(silence_s)
        fake.silent, back_s = False, time.monotonic()
        return bench.wait_for_more(received, 1)[0].at_s - back_s


if __name__ == "__main__":
    for name in "no link", "crazyflie", "mavlink":
        (child := multiprocessing.Process(target=measure, args=[name])).start()
        child.join()
    for name in "crazyflie", "mavlink":
        waits_s = [wait_after_silence_s(name, silence_s) for silence_s in SILENCES_S]
        print(f"{name:10} back after a silence: first sample within {max(waits_s):.2f} s")
