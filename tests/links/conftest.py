import pytest
from links.bench import Bench
from links.world import names_the_next_step

from ringnavd.links.crazyflie import link


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "LISTEN_FIRST_S", 0)  # one test has it; the rest need not wait
    with Bench(tmp_path) as bench:
        yield bench
    for event in bench.feed.events():
        assert event.kind != "link" or names_the_next_step(event.message.partition(": ")[2]), event.message
