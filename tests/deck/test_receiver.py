"""The C core's own lines, through every fault of the console."""

import random

import pytest
from deck.films import console

from ringnavd.deck.console_lines import Announcement, parse
from ringnavd.deck.receiver import Receiver

FRAMES, YAW_STEP_DEG = 150, 360 / 65536


def heard(receiver, lines, delay_s=100):
    return [sample for t, text, *_ in lines for sample in receiver.take(text, t + delay_s)]


def assert_true_to_the_core(samples, lines):
    yaws_deg = {round(t, 3): yaw_deg for t, _, yaw_deg in lines}
    assert all(abs(sample.estimate.yaw_deg - yaws_deg[sample.estimate.t]) <= YAW_STEP_DEG for sample in samples)
    estimates = [sample.estimate for sample in samples]
    assert not any(sample.new_stream for sample in samples[1:])
    assert sum(e.turn_deg for e in estimates[1:]) == pytest.approx(estimates[-1].yaw_deg - estimates[0].yaw_deg)


def test_a_heading_fits_one_packet_and_an_announcement_one_print():
    lines = [text for _, text, _ in console(FRAMES)]
    announcements = [text for text in lines if isinstance(parse(text), Announcement)]
    assert len(announcements) == 3
    assert {len(text) for text in lines if text not in announcements} == {30}


def test_lost_lines_cost_no_yaw():
    lines, receiver = console(FRAMES), Receiver()
    samples = heard(receiver, lines[:60] + lines[90:])
    assert_true_to_the_core(samples, lines)
    (after,) = [sample for sample in samples if sample.missed]
    assert after.missed == receiver.counts.missing == 30
    assert after.estimate.turn_sigma_deg > 3 * samples[-1].estimate.turn_sigma_deg


def test_each_fault_is_counted():
    lines, receiver = console(FRAMES), Receiver()
    heard(receiver, lines[:30])
    before = vars(receiver.counts).copy()
    a, b, c, d, e, f = (text for _, text, _ in lines[30:36])
    packets = [
        a[:7],
        a[7:],
        "STAB: ready" + b,
        c[:20] + "SYS: hello\n",
        c[20:],
        d[:25] + "<F>\n\0",
        e,
        e,
        "SYS: x\n",
        f,
    ]
    samples = heard(receiver, [(1.4, packet) for packet in packets])
    changes = {name: count - before[name] for name, count in vars(receiver.counts).items()}
    assert changes == dict(headings=4, split=1, interleaved=1, garbled=2, old=1, missing=2, other=2, reboots=0)  # noqa: C408
    assert_true_to_the_core(samples, lines)


def test_a_backlog_is_never_taken_for_now():
    lines, receiver = console(FRAMES), Receiver()
    assert not heard(receiver, [(4 + index / 200, text) for index, (_, text, _) in enumerate(lines[:100])])
    samples = heard(receiver, lines[113:])
    assert samples and receiver.counts.old >= 98
    assert all(sample.captured_s == pytest.approx(sample.estimate.t + 100, abs=0.05) for sample in samples)


def test_lines_that_waited_show_their_age_or_are_dropped():
    lines, receiver = console(FRAMES), Receiver()
    heard(receiver, lines[:50])
    samples = heard(receiver, [(4, text) for _, text, _ in lines[50:100]])
    assert 20 < len(samples) < 26
    assert all(sample.captured_s == pytest.approx(sample.estimate.t + 100, abs=0.05) for sample in samples)


@pytest.mark.parametrize("boot", [0, 7])
def test_a_reboot_is_a_new_epoch_that_must_announce_itself_again(boot):
    receiver = Receiver()
    before = heard(receiver, console(FRAMES))[-1].estimate
    after, *_, new_stream = heard(receiver, console(FRAMES, boot)[1:50], delay_s=110)[0]
    assert (receiver.counts.reboots, receiver.announcement) == (1, None)
    assert new_stream and after.turn_deg == 0 and abs(after.yaw_deg) < abs(before.yaw_deg) / 3


def test_fuzzed_lines_never_give_a_wrong_yaw():
    rng, lines = random.Random(0), console(FRAMES)
    for _ in range(30):
        packets = []
        for t, text, _ in lines:
            if rng.random() < 0.3:
                at = rng.randrange(len(text))
                text = (
                    text[:at] + "".join(rng.choices("Az9+~\n\0 é٣", k=rng.randrange(3))) + text[at + rng.randrange(3) :]
                )
            at = rng.randrange(len(text))
            packets += [(t, text[:at]), (t, text[at:])]
        assert_true_to_the_core(heard(Receiver(), packets), lines)
