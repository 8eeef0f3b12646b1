import math

import pytest

from ringnavd.daemon.feed import Feed, Setup
from ringnavd.daemon.publisher import Publisher
from ringnavd.sources.tilt import TiltHistory


@pytest.fixture
def feed():
    return Feed(Setup("sim", "sim", False, "default"))


def test_a_slow_consumer_gets_only_the_newest(feed):
    assert feed.wait(0, timeout_s=0) is None
    publisher = Publisher(feed)
    for _ in range(3):
        publisher.publish_blind(None, "the cable is loose")
    assert feed.wait(1, timeout_s=0).seq == 3
    assert feed.wait(3, timeout_s=0) is None
    assert [event.message for event in feed.events()] == ["No camera: the cable is loose."]


def test_a_faulty_consumer_stops_neither_the_loop_nor_the_others(feed, caplog):
    seen, publisher = [], Publisher(feed)
    feed.on_reading.add(lambda reading: 1 / 0)
    feed.on_reading.add(seen.append)
    for _ in range(2):
        publisher.publish_blind(None, "a problem")
    assert (len(seen), caplog.text.count("will not be called again")) == (2, 1)


def test_tilt_is_matched_in_time_and_never_stale():
    history = TiltHistory()
    assert history.at(10) is None
    for sample in [(10.0, 170, 0), (10.05, math.nan, 0), (10.1, -170, 8), (10.0, 99, 99)]:
        history.add(*sample)
    assert history.at(10.025) == pytest.approx((175, 2))
    assert history.at(10.075) == pytest.approx((-175, 6))
    assert history.at(10.2) == (-170, 8)
    assert history.at(10.4) is None
    assert history.at(9.7) is None
