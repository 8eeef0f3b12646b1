"""Readings and runs with known values."""

from ringnavd.daemon.feed import Event, Feed, Reading, Setup
from ringnavd.heading.estimate import Estimate, State
from ringnavd.telemetry import tables
from ringnavd.telemetry.run_log import RunLog
from ringnavd.telemetry.sample import Sample


def new_feed(source="sim"):
    return Feed(Setup(source=source, kind="sim", live=False, model="default"))


def reading(at_s, state=State.TRACKING, latency_ms=2.0, dropped=0, epoch=1, rate_dps=10.0):
    yaw_deg = 10.0 * at_s
    estimate = Estimate(at_s, yaw_deg, -yaw_deg % 360, rate_dps, 0.3, 0.01, 0.0, 1.5, state, epoch, False)
    return Reading(1, estimate, at_s, at_s + latency_ms / 1000, dropped, true_yaw_deg=yaw_deg - 2)


def write_run(logs_dir, rows, cap_mb=500, source="sim"):
    """`rows` are pairs of a table's name and a line. Returns the run's folder."""
    log = RunLog(logs_dir, cap_mb, new_feed(source), {}, started_s=0.0)
    for table, row in rows:
        log.add(table, row)
    log.start()
    log.close("stopped")
    return log.run.folder


def flight(message="Lost, in the dark."):
    """Twenty seconds at 10 Hz: dark from 5 s to 7 s, a new epoch after it, and a link that sends for the last half."""
    for index in range(201):
        at_s = index / 10
        state = State.DARK if 5 <= at_s < 7 else State.TRACKING
        frame = reading(at_s, state, dropped=int(index % 50 == 1), epoch=1 + (at_s >= 7))
        yield "headings", tables.heading_row(frame, started_s=0.0)
    for second in range(1, 21):
        sample = Sample(uptime_s=float(second), processed_fps=10.0, rss_mb=90.0 + second, temperature_c=60.0)
        yield "stats", tables.stats_row(sample)
        link = {"name": "mavlink", "connected": True, "sending": second > 10, "vehicle_yaw_deg": 9.0 * second}
        yield "links", tables.link_row(link, second)
    yield "events", tables.event_row(Event(1, 5.0, "warning", "state", message), started_s=0.0)
