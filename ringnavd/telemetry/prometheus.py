"""Telemetry as Prometheus text. What cannot be measured has no series."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ringnavd.daemon.feed import Reading
from ringnavd.heading.estimate import State
from ringnavd.telemetry.host_health import MEGABYTE
from ringnavd.telemetry.sample import Sample

PREFIX = "ringnavd_"

# A sample's field: the metric's name, the factor to its base unit, and its help.
SAMPLE_METRICS = {
    "uptime_s": ("uptime_seconds", 1, "Since the daemon started"),
    "run": ("run", 1, "The number of the run being logged"),
    "camera_fps": ("camera_frames_per_second", 1, "Frames that the camera made"),
    "processed_fps": ("processed_frames_per_second", 1, "Frames that gave an estimate"),
    "dropped_fps": ("dropped_frames_per_second", 1, "Frames skipped because a newer one was ready"),
    "frames_processed": ("frames_processed_total", 1, "Frames that gave an estimate"),
    "frames_dropped": ("frames_dropped_total", 1, "Frames skipped because a newer one was ready"),
    "latency_median_ms": ("latency_median_seconds", 1e-3, "Capture to estimate, over the last ten seconds"),
    "latency_p99_ms": ("latency_p99_seconds", 1e-3, "Capture to estimate, over the last ten seconds"),
    "rss_mb": ("resident_memory_bytes", MEGABYTE, "The daemon's memory"),
    "peak_rss_mb": ("peak_resident_memory_bytes", MEGABYTE, "The most memory that the daemon has held"),
    "cpu_percent": ("cpu_cores", 0.01, "Processor cores that the daemon keeps busy"),
    "free_memory_mb": ("free_memory_bytes", MEGABYTE, "Memory that the computer has available"),
    "free_disk_mb": ("free_disk_bytes", MEGABYTE, "Room for logs and recordings"),
    "temperature_c": ("temperature_celsius", 1, "The processor's temperature"),
    "throttled": ("throttled", 1, "1 while the processor is being slowed"),
    "throttled_since_boot": ("throttled_since_boot", 1, "1 if the processor has been slowed since boot"),
    "under_voltage": ("under_voltage", 1, "1 while the supply is too low"),
    "under_voltage_since_boot": ("under_voltage_since_boot", 1, "1 if the supply has been too low since boot"),
}
ESTIMATE_METRICS = {
    "heading_deg": ("heading_degrees", "Clockwise, 0 to 360"),
    "yaw_deg": ("yaw_degrees", "Unwrapped, counter-clockwise"),
    "sigma_deg": ("sigma_degrees", "One standard deviation of yaw; 180 means unknown"),
    "rate_dps": ("rate_degrees_per_second", "How fast yaw grows"),
    "epoch": ("epoch", "Changes whenever yaw is not continuous"),
    "north_set": ("north_set", "1 if the heading has been set, and that still holds"),
}
LINK_METRICS = {
    "connected": ("link_connected", "1 while the vehicle answers"),
    "sending": ("link_sending", "1 while yaw is being sent"),
    "armed": ("link_armed", "1 while the vehicle is armed"),
    "gyro_checked": ("link_gyro_checked", "1 once a turn has agreed with the vehicle's gyro"),
    "age_s": ("link_attitude_age_seconds", "Since the vehicle's newest attitude"),
    "drift_sigma_deg": ("link_drift_sigma_degrees", "Uncertainty gained since the last alignment"),
    "sent": ("link_samples_sent_total", "Samples of yaw that were sent"),
    "alignments": ("link_alignments_total", "Times that our yaw was aligned to the vehicle's, to be sent"),
    "connections": ("link_connections_total", "Times that the link has connected"),
}


def _family(name: str) -> type[CounterMetricFamily | GaugeMetricFamily]:
    return CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily


class _Snapshot(Collector):
    def __init__(self, sample: Sample, reading: Reading | None, links: Sequence[Mapping[str, Any]]) -> None:
        self._sample, self._reading, self._links = sample, reading, links

    def collect(self) -> Iterator[Metric]:
        for field, (name, factor, about) in SAMPLE_METRICS.items():
            if (value := getattr(self._sample, field)) is not None:
                yield _family(name)(PREFIX + name, about, value * factor)
        yield GaugeMetricFamily(
            PREFIX + "log_failing", "1 while the log cannot be written", bool(self._sample.log_error)
        )

        if reading := self._reading:
            yield GaugeMetricFamily(PREFIX + "estimate_age_seconds", "Since the newest estimate's frame", reading.age_s)
            for field, (name, about) in ESTIMATE_METRICS.items():
                yield GaugeMetricFamily(PREFIX + name, about, getattr(reading.estimate, field))
            states = GaugeMetricFamily(PREFIX + "state", "1 for the present state", labels=["state"])
            for state in State:
                states.add_metric([state], state == reading.estimate.state)
            yield states

        for field, (name, about) in LINK_METRICS.items():
            by_link = _family(name)(PREFIX + name, about, labels=["link"])
            for link in self._links:
                if link.get(field) is not None:
                    by_link.add_metric([link["name"]], link[field])
            yield by_link


def metrics_text(sample: Sample, reading: Reading | None, links: Sequence[Mapping[str, Any]]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Snapshot(sample, reading, links))
    return generate_latest(registry)
